"""Sampling rounds, the cache, sandboxes and budgets."""
