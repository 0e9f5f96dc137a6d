"""Gets git to run promptdiff, alone or under a hook manager."""
