"""The per-user process that keeps the engine warm and shares its limits."""
