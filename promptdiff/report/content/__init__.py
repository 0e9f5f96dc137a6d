"""What every format says."""
