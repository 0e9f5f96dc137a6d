"""Pages that stand alone: one file, which loads nothing."""
