"""The part that tests: scenarios, checks, datasets, policy, calibration."""
