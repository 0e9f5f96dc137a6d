"""The rule that draws samples until it can decide. docs/verdict.md explains it."""
