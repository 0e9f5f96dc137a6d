"""What changed in each suite between two revisions, and whether to trust it."""
