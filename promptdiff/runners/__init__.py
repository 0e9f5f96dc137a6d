"""The protocol and the registry."""
