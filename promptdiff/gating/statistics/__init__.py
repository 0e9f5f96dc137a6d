"""The tests and intervals that the rule is built from."""
