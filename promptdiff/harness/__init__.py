"""What `compare` and `measure` write, in the npm tool's shapes."""
