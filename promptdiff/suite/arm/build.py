"""`build`: a command of the user's that prints each scenario's request."""

import json
import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from promptdiff import limits
from promptdiff.contracts.request import Function, Message
from promptdiff.errors import Refusal
from promptdiff.files.source import Source
from promptdiff.suite.arm.functions import is_providers_tool, read_functions
from promptdiff.suite.format.keys import Build
from promptdiff.suite.messages import check_messages
from promptdiff.suite.reader import Reader

TIMEOUT_S = 300
_WILDCARD = re.compile(r"[*?]")


class BuiltRequest(NamedTuple):
    system: str
    messages: tuple[Message, ...]
    functions: tuple[Function, ...]
    model: str | None
    params: dict[str, Any]


@dataclass(frozen=True)
class BuildCommand:
    command: str
    source: Source
    folder: str
    files: tuple[str, ...]

    def identity(self) -> dict[str, Any]:
        """Includes the inputs' paths, unlike the rest of an arm: the command opens them by path."""
        inputs = {
            posixpath.relpath(file, self.folder or "."): self.source.content_id(file)
            for file in self.files
        }
        return {"command": self.command, "inputs": inputs}

    def edited_since(self, earlier: "BuildCommand") -> list[str]:
        return [
            file
            for file in self.files
            if file in earlier.files
            and earlier.source.content_id(file) != self.source.content_id(file)
        ]

    def requests(
        self, scenarios: Sequence[dict[str, Any]], environment: Mapping[str, str]
    ) -> list[BuiltRequest]:
        printed = _values(self._run(json.dumps(scenarios).encode(), environment))
        if len(printed) != len(scenarios):
            raise Refusal(
                f"`{self.command}` printed {len(printed)} requests for {len(scenarios)} scenarios. "
                "Print one for each, in order."
            )
        return [
            _request(value, f'the request for "{scenario["name"]}"')
            for value, scenario in zip(printed, scenarios, strict=True)
        ]

    def _run(self, stdin: bytes, environment: Mapping[str, str]) -> bytes:
        import asyncio
        import tempfile

        from promptdiff.processes import Tail, run_process, without_secrets

        printed, complaints = bytearray(), Tail(2000)

        def collect(chunk: bytes) -> None:
            printed.extend(chunk)
            if len(printed) > limits.JOB_BYTES:
                raise Refusal(f"`{self.command}` printed more than a suite's requests may hold.")

        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as export:
            copies = self._export(Path(export))
            search = [*self._import_roots(copies), environment.get("PYTHONPATH")]
            running = run_process(
                ["/bin/sh", "-c", self.command],
                cwd=copies[self.folder],
                environment={
                    **environment,
                    "PROMPTDIFF_CHECKOUT": self._checkout,
                    "PYTHONPATH": os.pathsep.join(filter(None, search)),
                },
                timeout_s=TIMEOUT_S,
                stdin=stdin,
                stdout=collect,
                stderr=complaints,
            )
            try:
                code = asyncio.run(running)
            except TimeoutError:
                raise Refusal(f"`{self.command}` did not end in {TIMEOUT_S} s.") from None
        if code:
            said = without_secrets(complaints.text(), environment)
            raise Refusal(
                f"`{self.command}` exited with {code}. It sees only the files under `inputs`."
                f"\n{said}".rstrip()
            )
        return bytes(printed)

    def _export(self, export: Path) -> dict[str, Path]:
        places = {path: self.source.on_disk(path) for path in (self.folder, *self.files)}
        top = os.path.commonpath([self._checkout, *places.values()])
        copies = {path: export / os.path.relpath(place, top) for path, place in places.items()}
        copies[self.folder].mkdir(parents=True, exist_ok=True)
        for file in self.files:
            copies[file].parent.mkdir(parents=True, exist_ok=True)
            copies[file].write_bytes(self.source.read(file))
            copies[file].chmod(0o755 if self.source.is_executable(file) else 0o644)
        return copies

    def _import_roots(self, copies: dict[str, Path]) -> list[str]:
        """Under an editable install, both sides would otherwise import the checkout's package."""
        roots: dict[str, None] = {}
        for file in self.files:
            folder, copy = posixpath.dirname(file), copies[file].parent
            while file.endswith(".py") and folder.strip("/") and self._is_package(folder):
                (copy / "__init__.py").touch()
                folder, copy = posixpath.dirname(folder), copy.parent
            if copy != copies[file].parent:
                roots[str(copy)] = None
        return list(roots)

    def _is_package(self, folder: str) -> bool:
        inside = self.source.on_disk(folder).startswith(f"{self._checkout}/")
        return inside and self.source.kind(posixpath.join(folder, "__init__.py")) == "file"

    @cached_property
    def _checkout(self) -> str:
        start = Path(self.source.on_disk(self.folder))
        return str(next((up for up in (start, *start.parents) if (up / ".git").exists()), start))


def read_build(reader: Reader, build: Build) -> BuildCommand:
    files = {file for written in build.inputs for file in _input_files(reader, written)}
    return BuildCommand(build.command, reader.source, reader.folder, tuple(sorted(files)))


def _input_files(reader: Reader, written: str) -> list[str]:
    source = reader.source
    wildcard = _WILDCARD.search(written)
    if wildcard is None:
        path = reader.input(written, None).path
        return [path] if source.kind(path) == "file" else source.files_under(path)
    fixed = written[: written.rfind("/", 0, wildcard.start()) + 1]
    folder = reader.input(fixed or ".", "folder").path
    pattern = written[len(fixed) :].split("/")
    found = [
        file
        for file in source.files_under(folder)
        if _matches(posixpath.relpath(file, folder or ".").split("/"), pattern)
    ]
    if not found:
        raise Refusal(f"no file matches {written}.")
    return found


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if not parts or not pattern:
        return not parts and pattern in ([], ["**"])
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _values(printed: bytes) -> list[Any]:
    """One JSON array, or one value after another."""
    text, values, position = printed.decode("utf-8-sig", "replace").strip(), [], 0
    decoder, space = json.JSONDecoder(), re.compile(r"\s*")
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise Refusal(
                f"line {error.lineno} of what the command printed is not JSON: {error.msg}. "
                "Send logging to stderr."
            ) from None
        values += value if isinstance(value, list) else [value]
        position = end + len(gap[0] if (gap := space.match(text, end)) else "")
    return values


def _request(value: Any, place: str) -> BuiltRequest:
    if not isinstance(value, dict) or not isinstance(value.get("messages"), list):
        raise Refusal(f"{place} must be an object with a list of `messages`.")
    params = {name: item for name, item in value.items() if item is not None and name != "stream"}
    messages = params.pop("messages")
    check_messages(messages, f"{place}: messages")
    if system := params.pop("system", None):
        messages.insert(0, {"role": "system", "content": system})
        check_messages(messages[:1], f"{place}: system")
    model = params.pop("model", None)
    if all(turn["role"] == "system" for turn in messages) or not isinstance(model, str | None):
        raise Refusal(f"{place} needs a user message, and a `model` that is text or left out.")
    tools = params.pop("tools", [])
    if isinstance(tools, list) and (provided := list(filter(is_providers_tool, tools))):
        params["tools"], tools = provided, [tool for tool in tools if tool not in provided]
    functions = read_functions(tools, f"{place}: tools")
    return BuiltRequest(_take_system(messages), tuple(messages), functions, model, params)


def _take_system(messages: list[Message]) -> str:
    """Removes and returns a single, plain system turn. Any others are sent as printed."""
    match messages:
        case [{"role": "system", "content": str(text), **rest}, {"role": role}, *_]:
            if not rest and role != "system":
                del messages[0]
                return text
    return ""
