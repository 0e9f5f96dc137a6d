"""The worker: `python worker.py DESCRIPTOR FILE NAME CHECKOUT`, in the folder of the inputs.

It runs in the project's Python, which may be older and may lack promptdiff, so it uses only the
standard library. It sends a line of JSON once the function is loaded, and then answers each
sample with one that has a `result`, a `failure` or a `fault`.
"""

from __future__ import annotations

import ast
import importlib.util
import inspect
import json
import os
import socket
import sys
import textwrap
import traceback
from contextlib import suppress
from typing import Any

LONGEST_MESSAGE = 20_000


def main() -> None:
    descriptor, file, name, checkout = sys.argv[1:]
    os.set_inheritable(int(descriptor), False)
    connection = socket.socket(fileno=int(descriptor))
    connection.setblocking(True)
    top, seen = os.getcwd(), set(sys.modules)
    try:
        function = load(top, file, name)
    except BaseException as error:
        connection.sendall(json.dumps({"fault": explain(error, top)}).encode() + b"\n")
        return
    connection.sendall(b"{}\n")
    for line in connection.makefile("rb"):
        try:
            answer = json.dumps(call(function, json.loads(line), top), default=plain)
            refuse_imports_from(checkout, top, sys.modules.keys() - seen)
            seen.update(sys.modules)
        except BaseException as error:
            answer = json.dumps({"fault": explain(error, top)})
        connection.sendall(answer.encode() + b"\n")


def load(top: str, file: str, name: str) -> Any:
    path = os.path.join(top, file)
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [os.path.dirname(path), top, *(each for each in sys.path if each != here)]
    # Its dotted name lets it import its neighbours relatively.
    spec = importlib.util.spec_from_file_location(file[:-3].replace("/", "."), path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    return getattr(module, name)


def call(function: Any, sample: dict[str, Any], top: str) -> dict[str, Any]:
    try:
        result = function(sample)
        if inspect.iscoroutine(result):
            import asyncio

            result = asyncio.run(result)
    except AssertionError as error:
        frame = own_frame(error, top)
        return {"failure": str(error) or (frame and frame.line) or "an assert failed"}
    return {"result": True if result is None and only_asserts(function) else result}


def refuse_imports_from(checkout: str, top: str, modules: set[str]) -> None:
    """An editable install finds the project's files, and no receipt would cover edits to them."""
    for name in sorted(modules) if checkout else ():
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        path = os.path.realpath(os.path.join(top, str(file)))
        is_installed = "site-packages" in path or path.startswith(os.path.dirname(os.__file__))
        if path.startswith(checkout + os.sep) and not (is_installed or path.startswith(top)):
            raise ImportError(f"{os.path.relpath(path, checkout)} was imported from the checkout")


def only_asserts(function: Any) -> bool:
    """Otherwise None is a forgotten `return`, or a search that found nothing, and no pass."""
    with suppress(OSError, TypeError, SyntaxError):
        (tree,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
        kinds = {type(n) for n in ast.walk(tree) if not isinstance(n, ast.Return) or n.value}
        return ast.Assert in kinds and ast.Return not in kinds
    return False


def plain(value: Any) -> Any:
    """numpy's and torch's numbers have `item`."""
    return value.item() if hasattr(value, "item") else repr(value)


def own_frame(error: BaseException, top: str) -> traceback.FrameSummary | None:
    frames = traceback.extract_tb(error.__traceback__)
    return next((each for each in reversed(frames) if each.filename.startswith(top)), None)


def explain(error: BaseException, top: str) -> str:
    text = f"raised {type(error).__name__}: {str(error)[:LONGEST_MESSAGE]}"
    if frame := own_frame(error, top):
        text += f"\n  {os.path.relpath(frame.filename, top)}, line {frame.lineno}: {frame.line}"
    if isinstance(error, (ImportError, FileNotFoundError)):
        text += f"\n  List your own files under `inputs`. Packages come from {sys.executable}."
    return text


if __name__ == "__main__":
    main()
