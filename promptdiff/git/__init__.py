"""Git itself: repository, objects, trees, index, notes, hooks. No policy."""
