"""Drafts for an application: a Python function or a script that answers one scenario."""

import ast
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from promptdiff.authoring.init.draft import Draft, scalar
from promptdiff.authoring.used_files import top_of, used_by
from promptdiff.errors import Refusal

Function = ast.FunctionDef | ast.AsyncFunctionDef

_SCENARIO_KEYS = ("prompt", "vars", "messages")
_PROGRAMS = {".py": "python3"} | dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".mts"), "node")
_READS_STDIN = re.compile(r"""readFileSync\(\s*(0|["']/dev/stdin)|\b(process|sys)\.stdin\b""")
_READS_SCENARIO = re.compile(r"""[.\["'{]\s*(prompt|vars|messages)\b""")


def functions_in(path: Path) -> dict[str, Function]:
    with suppress(SyntaxError, ValueError, RecursionError):
        body = ast.parse(path.read_bytes()).body
        return {node.name: node for node in body if isinstance(node, Function)}
    return {}


def takes_scenario(function: Function) -> bool:
    """Whether its one argument is seen to be used as the dict that `app` passes."""
    arguments = [*function.args.posonlyargs, *function.args.args]
    if not arguments or len(arguments) - len(function.args.defaults) > 1:
        return False
    keys = "|".join(_SCENARIO_KEYS)
    return bool(re.search(rf"\b{arguments[0].arg}(\[|\.get\()'({keys})'", ast.unparse(function)))


def reads_scenario(path: Path) -> bool:
    text = path.read_text("utf-8", "replace")
    is_script = path.suffix in _PROGRAMS
    return is_script and bool(_READS_STDIN.search(text) and _READS_SCENARIO.search(text))


def function_draft(path: Path, function: Function) -> Draft:
    if not takes_scenario(function):
        is_async = isinstance(function, ast.AsyncFunctionDef)
        raise Refusal(
            f"{path}#{function.name} does not take a scenario, which is a dict with `prompt`, "
            "`vars` and `messages`. Add a function that does, and name that one:\n"
            f"  {'async ' * is_async}def answer_scenario(scenario):\n"
            f'      return {"await " * is_async}{function.name}(scenario["prompt"])'
        )
    return _draft(f"function: {scalar(f'{path.name}#{function.name}')}", path)


def command_draft(path: Path) -> Draft:
    return _draft(f"command: {scalar(shlex.join([_PROGRAMS[path.suffix], path.name]))}", path)


def _draft(entry: str, path: Path) -> Draft:
    path = Path(os.path.abspath(path))
    top = top_of(path)
    found = _inputs(path, top or path.parent)
    written = (f"/{p.relative_to(top)}" if top else str(p.relative_to(path.parent)) for p in found)
    globs = (f"{each}/**" if p.is_dir() else each for each, p in zip(written, found, strict=True))
    return Draft(
        arm=[
            "app:",
            f"  {entry}",
            "  # It sees only these files, and only they are gated. Add any that it reads.",
            f"  inputs: [{', '.join(map(scalar, globs))}]",
        ]
    )


def _inputs(entry: Path, top: Path) -> list[Path]:
    """The folders of the files that the code imports or names. In the top folder, those files."""
    found = used_by(entry, top)
    places = {path if path.is_dir() or path.parent == top else path.parent for path in found}
    return sorted(place for place in places if places.isdisjoint(place.parents))
