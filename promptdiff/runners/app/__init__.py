"""What serves an application under test: its calls passed on, and the worker that runs it."""
