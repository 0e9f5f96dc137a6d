"""One graded sample, from the cache or the model."""
