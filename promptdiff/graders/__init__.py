"""A module for each kind of grader."""
