"""Tells having no key from having a wrong one, since only the first can be left to CI."""

from promptdiff.runners.protocol import RunnerError


class KeylessError(RunnerError):
    """The call had no key or login to send, or no program to make it with."""
