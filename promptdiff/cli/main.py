"""The entry point. It loads almost nothing, since the commit hook comes through here too."""

import gc
import os
import sys

from promptdiff.errors import INTERRUPTED, PASSED, REFUSED, UNFINISHED, PromptdiffError


def main() -> int:
    # Importing makes many objects and no garbage, and a hook's time is mostly imports.
    gc.set_threshold(100_000)
    words = sys.argv[1:]
    try:
        if words[:2] in (["hook", "pre-commit"], ["hook", "pre-merge-commit"]):
            from promptdiff.git.watch_list import commit_is_unrelated

            if commit_is_unrelated():
                return PASSED
        from promptdiff.cli.commands import dispatch

        code = dispatch(words)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return _fail("Interrupted. Finished samples are kept.", INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return UNFINISHED
    except PromptdiffError as error:
        return _fail(str(error), error.exit_code)
    except OSError as error:
        return _fail(
            f"{error.filename}: {error.strerror}." if error.filename else str(error), REFUSED
        )
    except Exception as error:
        return _fail(f"This is a bug: {type(error).__name__}. See {_log_crash()}.", UNFINISHED)
    finally:
        gc.freeze()  # spares the collector's last pass, at exit


def _fail(message: str, code: int) -> int:
    from promptdiff.cli.terminal import complain

    complain(message)
    return code


def _log_crash() -> str:
    import traceback

    from promptdiff.locations import log_folder
    from promptdiff.processes import without_secrets

    log = log_folder() / "crash.log"
    log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    log.write_text(without_secrets(traceback.format_exc(), os.environ), errors="replace")
    return str(log)
