"""What diff, commit and push decide: overrides, the shipping rule, next steps."""
