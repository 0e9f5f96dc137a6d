"""Exit codes, and the expected errors: those shown as one message, never as a traceback."""

PASSED = 0
FAILED = 1
REFUSED = 2
UNFINISHED = 3
INTERRUPTED = 130


class PromptdiffError(Exception):
    """Its message gives the cause, the place and the fix."""

    exit_code = REFUSED


class Refusal(PromptdiffError):
    """Stopped before anything was spent."""


class Unfinished(PromptdiffError):
    """The work was sound but could not be completed."""

    exit_code = UNFINISHED
