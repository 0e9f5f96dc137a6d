"""The `local` runner: a small model on the CPU. Only using it needs the `local` extra."""
