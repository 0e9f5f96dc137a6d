"""The endpoint that an application under test calls."""
