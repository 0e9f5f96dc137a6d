"""The first suite for a prompt, a chat file or an application."""
