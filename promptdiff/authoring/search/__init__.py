"""Which variants of a prompt to run, and how often. Numbers in, findings out."""
