"""A module for each command: parses, calls, prints."""
