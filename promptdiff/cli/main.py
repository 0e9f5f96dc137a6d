"""The entry point. It loads almost nothing, since the commit hook comes through here too."""

import gc
import os
import sys

from promptdiff.errors import INTERRUPTED, PASSED, UNFINISHED


def main() -> int:
    # Importing makes many objects and no garbage, and a hook's time is mostly imports.
    gc.set_threshold(100_000)
    words = sys.argv[1:]
    try:
        if words[:2] in (["hook", "pre-commit"], ["hook", "pre-merge-commit"]):
            from promptdiff.git.watch_list import commit_is_unrelated

            if commit_is_unrelated():
                return PASSED
        from promptdiff.cli.registry import dispatch

        code = dispatch(words)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        print("promptdiff: Interrupted. Finished samples are kept.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return UNFINISHED
    except Exception as error:
        from promptdiff.cli.failures import explain

        return explain(error)
    finally:
        gc.freeze()  # spares the collector's last pass, at exit
