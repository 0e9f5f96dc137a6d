"""What the runners for HTTP APIs share: connections, one exchange, and what its failure means."""
