"""Runs a Python function for user_code.mjs: `python user_code.py FILE NAME`.

It sends a line of JSON once the function is loaded, and then one for each list of arguments.
"""

from __future__ import annotations

import asyncio
import functools
import importlib.util
import json
import os
import sys
from typing import Any

CHANNEL = 3


def send(**message: Any) -> None:
    """numpy's and pandas' values have `tolist`."""
    line = json.dumps(message, allow_nan=False, default=lambda value: value.tolist())
    with open(CHANNEL, "w", encoding="utf-8", closefd=False) as channel:
        channel.write(line + "\n")


def main() -> None:
    file, name = sys.argv[1:]
    sys.path[0] = os.path.dirname(os.path.abspath(file))
    try:
        spec = importlib.util.spec_from_file_location("imported_code", file)
        assert spec and spec.loader
        loaded: Any = sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
        spec.loader.exec_module(loaded)
        function = functools.reduce(getattr, name.split("."), loaded)
        send()
        with open(CHANNEL, "rb", closefd=False) as calls:
            for line in calls:
                result = function(*json.loads(line))
                send(result=asyncio.run(result) if asyncio.iscoroutine(result) else result)
    except Exception as error:
        send(error=f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
