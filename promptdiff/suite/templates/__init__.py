"""Placeholders: default, format and Jinja."""
