"""The `python` grader, and the worker process that runs the function."""
