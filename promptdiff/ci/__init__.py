"""A run in CI: what to compare, whose code it is, and where the result goes."""
