"""The data that crosses packages: Job, Request, Check, Reply, Order, Result."""
