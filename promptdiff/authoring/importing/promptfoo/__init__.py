"""Reads a promptfoo config. What each key means was checked against promptfoo's source."""
