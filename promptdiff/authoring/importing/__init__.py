"""`import`: suites and datasets from the tests and logs that a team already has."""
