"""One call answered: routes, prices, retries, throttling, budget."""
