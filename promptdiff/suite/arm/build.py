"""`build`: a command of the user's that prints each scenario's request."""

import json
import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from promptdiff import limits
from promptdiff.errors import Refusal
from promptdiff.files.source import Source
from promptdiff.masking import Secrets, in_environment, masked
from promptdiff.suite.arm.built_requests import BuiltRequest, read_request
from promptdiff.suite.arm.checkout_view import lay_out_view
from promptdiff.suite.format.keys import Build
from promptdiff.suite.reader import Reader

TIMEOUT_S = 300
_SHOWN = 2_000  # characters of a failing command's complaint
_WILDCARD = re.compile(r"[*?]")


@dataclass(frozen=True)
class BuildCommand:
    command: str
    source: Source
    folder: str
    files: tuple[str, ...]
    left_out: tuple[str, ...] = ()  # files of the checkout that this side does not have

    def identity(self) -> dict[str, Any]:
        """Includes the inputs' paths, unlike the rest of an arm: the command opens them by path."""
        inputs = {
            posixpath.relpath(file, self.folder or "."): self.source.content_id(file)
            for file in self.files
        }
        return {"command": self.command, "inputs": inputs}

    def beside(self, later: "BuildCommand") -> "BuildCommand":
        """Hides the inputs that a later revision adds, which the checkout may already hold."""
        added = set(later.files).difference(self.files)
        absent = [file for file in sorted(added) if self.source.kind(file) is None]
        return replace(self, left_out=(*self.left_out, *absent))

    def requests(
        self, scenarios: Sequence[dict[str, Any]], environment: Mapping[str, str], secrets: Secrets
    ) -> list[BuiltRequest]:
        """`secrets` are masked in what a failing command says, along with the environment's."""
        printed = _values(self._run(json.dumps(scenarios).encode(), environment, secrets))
        if len(printed) != len(scenarios):
            raise Refusal(
                f"`{self.command}` printed {len(printed)} requests for {len(scenarios)} scenarios. "
                "Print one for each, in order."
            )
        return [
            read_request(value, f'the request for "{scenario["name"]}"')
            for value, scenario in zip(printed, scenarios, strict=True)
        ]

    def _run(self, stdin: bytes, environment: Mapping[str, str], secrets: Secrets) -> bytes:
        import asyncio
        import tempfile

        from promptdiff.processes import Tail, run_process

        printed, complaints = bytearray(), Tail()

        def collect(chunk: bytes) -> None:
            printed.extend(chunk)
            if len(printed) > limits.JOB_BYTES:
                raise Refusal(f"`{self.command}` printed more than a suite's requests may hold.")

        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
            copies = self._export(Path(temporary, "export"))
            view = Path(temporary, "checkout")
            lay_out_view(view, self._checkout, self._own_files(copies))
            search = [*self._import_roots(copies), environment.get("PYTHONPATH")]
            running = run_process(
                ["/bin/sh", "-c", self.command],
                cwd=copies[self.folder],
                environment={
                    **environment,
                    "PROMPTDIFF_CHECKOUT": str(view),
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
            said = masked(complaints.text(), in_environment(environment) | secrets)[-_SHOWN:]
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

    def _own_files(self, copies: dict[str, Path]) -> dict[Path, Path | None]:
        places = {file: Path(self.source.on_disk(file)) for file in (*self.left_out, *self.files)}
        return {
            place.relative_to(self._checkout): copies.get(file)
            for file, place in places.items()
            if place.is_relative_to(self._checkout)
        }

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
