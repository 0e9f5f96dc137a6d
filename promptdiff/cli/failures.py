"""Turns whatever ended a command into one message and an exit code."""

import os

from promptdiff.cli.terminal import complain
from promptdiff.errors import REFUSED, UNFINISHED, PromptdiffError
from promptdiff.locations import log_folder


def explain(error: Exception) -> int:
    match error:
        case PromptdiffError():
            complain(str(error))
            return error.exit_code
        case OSError():
            complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
            return REFUSED
        case UnicodeEncodeError():
            text = error.object[max(error.start - 40, 0) : error.end + 40]
            complain(f'"{text}" is not UTF-8, which file names and arguments must be.')
            return REFUSED
    complain(f"This is a bug: {type(error).__name__}. See {_log_crash(error)}.")
    return UNFINISHED


def _log_crash(error: Exception) -> str:
    import traceback

    from promptdiff.masking import in_environment, masked

    log = log_folder() / "crash.log"
    log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    text = "".join(traceback.format_exception(error))
    log.write_text(masked(text, in_environment(os.environ)), errors="replace")
    return str(log)
