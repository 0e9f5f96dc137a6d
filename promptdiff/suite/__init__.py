"""The suite file format, and its assembly into a job."""
