"""Two arms and a bench into requests."""
