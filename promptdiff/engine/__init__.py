"""A Job in, a Result out: preflight, rounds, rules."""
