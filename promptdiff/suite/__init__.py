"""A suite file in, a Job out."""
