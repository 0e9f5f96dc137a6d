"""The entry point, shared flags and printing."""
