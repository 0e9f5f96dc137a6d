"""Runs the code that makes or changes a config's tests. Only `--trust` allows it."""

import json
import os
import re
import socket
import tempfile
from contextlib import ExitStack, suppress
from importlib import resources
from io import BufferedRWPair
from pathlib import Path
from typing import Any, NamedTuple

from promptdiff import limits
from promptdiff.authoring.importing.draft import Draft, NotCarried
from promptdiff.errors import Refusal
from promptdiff.masking import in_environment, masked
from promptdiff.processes import running

FUNCTION = "\0function"  # what call.mjs gives in place of one
_TIMEOUT_S = 300
_SHOWN = 300  # characters of a complaint
_SETTING = re.compile(r"""^(?:export )?(\w+) *= *['"]?([^\s'"]+)""", re.MULTILINE)


class Outcome(NamedTuple):
    result: Any
    arguments: list[Any]  # as the call left them


class Node(ExitStack):
    """One process for all its calls, so that a hook sees what an earlier one set."""

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self._draft, self._folder = draft, Path(draft.source).parent
        self._channel: BufferedRWPair | None = None

    def run(
        self, code: str, calls: list[list[Any]], *, usual: str, first: str | None = None
    ) -> list[Outcome]:
        """`usual` is a Python function's default name, and `first` inline code's first parameter.

        With no `first`, the file may export the result in place of a function.
        """
        name = code if code.startswith("file://") else "inline code"
        if not self._draft.options.trust:
            raise NotCarried(f"{name} runs only with --trust")
        self._channel = self._channel or self._started()
        asked = {"code": code, "usual": usual, "first": first, "calls": calls}
        try:
            self._channel.write(f"{json.dumps(asked)}\n".encode())
            self._channel.flush()
            reply = json.loads(self._channel.readline(limits.JOB_BYTES))
        except (OSError, ValueError) as error:
            self.close()
            self._channel = None
            if isinstance(error, TimeoutError):
                raise NotCarried(f"{name} did not end in {_TIMEOUT_S} s") from None
            raise NotCarried(f"{name} ended Node.js, or gave more than a suite may hold") from None
        if "error" in reply:
            said = masked(reply["error"], self._keys).partition("\n")[0]
            raise NotCarried(f"{name} failed: {said[:_SHOWN].removesuffix('.')}")
        return [Outcome(*each) for each in reply["outcomes"]]

    def _started(self) -> BufferedRWPair:
        # The code may copy a key into a test, from its environment or from a .env that it loads.
        self._keys = in_environment(os.environ)
        for folder in (self._folder, Path()):
            with suppress(OSError):
                settings = _SETTING.findall((folder / ".env").read_text(errors="replace"))
                self._keys |= in_environment(dict(settings))
        self._draft.secrets.update(self._keys)
        script = resources.files("promptdiff.authoring.importing") / "scripts" / "call.mjs"
        ours, theirs = socket.socketpair()
        with ours, theirs:
            process = running(
                ["node", str(script), str(theirs.fileno())],
                cwd=self._folder,
                environment=os.environ,
                output=self.enter_context(tempfile.TemporaryFile()),  # noqa: SIM115
                descriptor=theirs.fileno(),
            )
            try:
                self.enter_context(process)
            except FileNotFoundError:
                raise Refusal("--trust runs code in Node.js, which is not on the PATH.") from None
            ours.settimeout(_TIMEOUT_S)
            channel = ours.makefile("rwb")
        self.callback(_close, channel)
        return channel


def _close(channel: BufferedRWPair) -> None:
    with suppress(OSError):  # it flushes what a process that has ended did not read
        channel.close()
