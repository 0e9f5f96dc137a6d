"""The runners for HTTP APIs, and the exchange that they share."""
