"""Runs the code that makes or changes a config's tests. Only `--trust` allows it."""

import asyncio
import json
import os
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from promptdiff import limits
from promptdiff.authoring.importing.draft import Draft, NotCarried
from promptdiff.errors import Refusal
from promptdiff.masking import in_environment, masked
from promptdiff.processes import Tail, run_process

FUNCTION = "\0function"  # what call.mjs gives in place of one
_TIMEOUT_S = 300
_SHOWN = 300  # characters of a complaint


class Outcome(NamedTuple):
    result: Any
    arguments: list[Any]  # as the call left them


def run(
    draft: Draft, code: str, calls: list[list[Any]], *, usual: str, first: str | None = None
) -> list[Outcome]:
    """`usual` is a Python function's default name, and `first` the first parameter of inline code.

    With no `first`, the file may export the result in place of a function.
    """
    name = code if code.startswith("file://") else "inline code"
    if not draft.options.trust:
        raise NotCarried(f"{name} runs only with --trust")
    script = resources.files("promptdiff.authoring.importing") / "scripts" / "call.mjs"
    printed, complaints = bytearray(), Tail()

    def collect(chunk: bytes) -> None:
        printed.extend(chunk)
        if len(printed) > limits.JOB_BYTES:
            raise Refusal(f"{name} made more than a suite may hold.")

    running = run_process(
        ["node", str(script)],
        cwd=Path(draft.source).parent,
        environment=os.environ,
        timeout_s=_TIMEOUT_S,
        stdin=json.dumps({"code": code, "usual": usual, "first": first, "calls": calls}).encode(),
        stdout=collect,
        stderr=complaints,
    )
    try:
        if asyncio.run(running) == 0 and printed:
            return [Outcome(*each) for each in json.loads(printed)]
    except TimeoutError:
        raise NotCarried(f"{name} did not end in {_TIMEOUT_S} s") from None
    except FileNotFoundError:
        raise Refusal("--trust runs code through Node.js, which is not on the PATH.") from None
    said = masked(complaints.text(), in_environment(os.environ)).rpartition("\n")[2]
    raise NotCarried(f"{name} failed: {said[:_SHOWN].removesuffix('.') or 'it gave no result'}")
