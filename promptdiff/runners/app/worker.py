"""An application's worker: `python worker.py DESCRIPTOR FILE NAME EXPORT`.

It runs in the project's Python, which may be older and may lack promptdiff, so it uses only the
standard library. It sends a line of JSON once the function is loaded, and then answers each
scenario with one. A line has the `output`, or says that it `crashed`.
"""

from __future__ import annotations

import asyncio
import dataclasses
import importlib
import importlib.util
import inspect
import json
import os
import socket
import sys
import traceback
from typing import Any


def main() -> None:
    descriptor, file, name, top = sys.argv[1:]
    os.set_inheritable(int(descriptor), False)
    connection = socket.socket(fileno=int(descriptor))
    connection.setblocking(True)
    # One loop for all samples: an async client keeps connections that belong to it.
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)

    def send(work: Any) -> None:
        try:
            said = {"output": work()}
        except BaseException as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_code.co_filename == __file__:
                frames = frames.tb_next
            traceback.print_exception(type(error), error, frames)
            said = {"crashed": traceback.format_exception_only(type(error), error)[-1].strip()}
        sys.stderr.flush()
        connection.sendall(json.dumps(said).encode() + b"\n")

    loaded: list[Any] = []
    send(lambda: loaded.append(getattr(load(os.path.join(top, file), top), name)))
    for line in connection.makefile("rb"):
        send(lambda line=line: answer(loaded[0](json.loads(line)), loop))


def load(path: str, top: str) -> Any:
    """As a module of its package, if it is in one, and otherwise as `python FILE` would find it."""
    here, root = os.path.dirname(os.path.abspath(__file__)), os.path.dirname(path)
    while root != top and os.path.exists(os.path.join(root, "__init__.py")):
        root = os.path.dirname(root)
    sys.path[:] = [root, top, *(each for each in sys.path if each != here)]
    if root != os.path.dirname(path):
        return importlib.import_module(dotted(path, root))
    spec = importlib.util.spec_from_file_location(dotted(path, top), path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    return module


def dotted(path: str, root: str) -> str:
    return os.path.relpath(path[:-3], root).replace("/", ".").replace(".__init__", "")


def answer(result: Any, loop: asyncio.AbstractEventLoop) -> str:
    if inspect.isawaitable(result):
        result = loop.run_until_complete(result)
    if inspect.isasyncgen(result):
        result = loop.run_until_complete(joined(result))
    if inspect.isgenerator(result):
        result = "".join(map(str, result))
    if result is None:
        raise TypeError("the function returned None. Return its answer")
    if isinstance(result, str):
        return result.encode(errors="replace").decode()
    return json.dumps(result, default=plain, ensure_ascii=False).encode(errors="replace").decode()


async def joined(pieces: Any) -> str:
    return "".join([piece async for piece in pieces])


def plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):  # pydantic's models, as SDKs give structured output
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    raise TypeError(f"the function returned a {type(value).__name__}. Return text, or JSON data")


if __name__ == "__main__":
    main()
