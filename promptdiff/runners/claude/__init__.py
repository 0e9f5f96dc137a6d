"""The `claude-p` runner: headless Claude Code."""
