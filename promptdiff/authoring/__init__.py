"""Writing and probing suites: init, import, suggest, coverage, blame."""
