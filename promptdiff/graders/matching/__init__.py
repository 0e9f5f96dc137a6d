"""What graders share: assertions, regexes, JSON extraction, schemas."""
