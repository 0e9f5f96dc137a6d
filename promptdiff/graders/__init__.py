"""A module per kind of grader, behind one protocol and one registry."""
