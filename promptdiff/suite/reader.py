"""Reads the files that a suite names, and says which key named one that is wrong."""

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from promptdiff.errors import Refusal, within
from promptdiff.files.documents import (
    DOCUMENT_SUFFIXES,
    Plain,
    check_not_cut,
    parse_document,
    settled,
)
from promptdiff.files.selectors import select
from promptdiff.files.source import Input, PathKind, Source
from promptdiff.files.text import decode, fenced_block, split_frontmatter
from promptdiff.suite.format.loading import SuiteFile, names_file
from promptdiff.suite.templates.template import Template

_PATH_LIKE = re.compile(r"(\.{1,2}/[\w./-]+|[\w./-]+\.(md|txt|json|ya?ml|csv|html|xml|j2|jinja2?))")


class WrittenBinding(NamedTuple):
    """A variable whose value names a file, or would if there were one of that name."""

    name: str
    value: str
    is_file: bool

    @property
    def is_path_like(self) -> bool:
        return bool(_PATH_LIKE.fullmatch(self.value))


class Reader:
    def __init__(self, source: Source, suite: SuiteFile) -> None:
        self.source = source
        self.folder = posixpath.dirname(suite.path)
        self.paths: dict[str, None] = {}  # every file and folder named so far, in order
        self.selections: list[tuple[str, str]] = []
        self.written_bindings: list[WrittenBinding] = []
        self.warnings: list[str] = []
        self._jinja = suite.keys.render is not None and suite.keys.render.syntax == "jinja"

    def input(self, written: str, kind: PathKind | None = "file") -> Input:
        path = self.source.locate(self.folder, written)
        found = self.source.kind(path)
        if found is None:
            if os.path.isfile(place := self.source.on_disk(path)) or os.path.isdir(place):
                raise Refusal(f"{path} is on disk, but git does not have it here. `git add` it.")
            if os.path.exists(place):
                raise Refusal(f"{path} is a pipe or a device. Save the text in a file.")
            hint = " Write paths with /." if "\\" in written else ""
            raise Refusal(f"{path} does not exist. Paths are relative to the suite file.{hint}")
        if kind and found != kind:
            raise Refusal(f"{path} is a {found}, not a {kind}.")
        self.paths[path] = None
        return Input(self.source, path)

    def text(self, written: str) -> tuple[str, str]:
        """A file's path and text."""
        path = self.input(written).path
        return path, decode(self.source.read(path), path)

    def data(self, written: str) -> Any:
        """A whole YAML, JSON or TOML file, or the value that a selector picks."""
        if self.has_selector(written):
            path, value = self.selected(written)
        else:
            path, text = self.text(written)
            if not path.lower().endswith(DOCUMENT_SUFFIXES):
                raise Refusal(f"{path} is not YAML, JSON or TOML. Name a value in it as FILE#KEY.")
            value = parse_document(text, path)
        with within(path):
            check_not_cut(value, least_words=2)  # one word is a setting, such as a model's name
        return settled(value)

    def template(self, written: str, *, whole: bool = False) -> Template:
        """A prompt file's body (or, if `whole`, all of it), or the text that a selector picks."""
        if self.has_selector(written):
            path, value = self.selected(written)
            origin = f"{path}#{written.partition('#')[2]}"
            with within(path):
                check_not_cut(value)
            if not isinstance(value, str) or (isinstance(value, Plain) and not value):
                raise Refusal(f"{origin} is not text. Select one string.")
            return self.literal(str(value), origin, path)
        path, text = self.text(written)
        frontmatter, body = ("", text) if whole else split_frontmatter(text)
        identity: dict[str, Any] = {"file": self.source.content_id(path)}
        if not (whole or frontmatter) and fenced_block(text).strip():
            identity["opensWithProse"] = True  # a receipt made without that prose must not count
        above = 0 if whole else text.rstrip().count("\n") - body.count("\n")
        template = Template(body, path, identity, path, frontmatter, lines_above=above)
        return self._with_includes(template)

    def literal(self, text: str, origin: str, path: str | None = None) -> Template:
        return self._with_includes(Template(text, origin, {"text": text}, path))

    def bindings(self, written: Mapping[str, Any]) -> dict[str, Any]:
        values = {}
        for name in sorted(written):
            with within(f"render.vars.{name}"):
                values[name] = self._binding(name, written[name])
        return values

    def has_selector(self, written: str) -> bool:
        return "#" in written and not names_file(self.source, self.folder, written)

    def _binding(self, name: str, value: Any) -> Any:
        if isinstance(value, dict) and set(value) == {"text"}:
            return value["text"]
        if isinstance(value, dict) and set(value) == {"file"}:
            file = value["file"]
            self.written_bindings.append(WrittenBinding(name, file, True))
            return self.data(file) if self.has_selector(file) else self.text(file)[1]
        if not isinstance(value, str):
            return value
        written = WrittenBinding(name, value, names_file(self.source, self.folder, value))
        self.written_bindings.append(written)
        if written.is_file:
            return self.text(value)[1]
        if written.is_path_like:
            self.warnings.append(
                f'The variable {name} looks like a path, but no file is named "{value}", so it is '
                "used as text. Write {file: PATH} or {text: …} to say which you mean."
            )
        return value

    def selected(self, written: str) -> tuple[str, Any]:
        file, _, selector = written.partition("#")
        path = self.input(file).path
        self.selections.append((path, selector))
        return path, select(self.source.read(path), path, selector)

    def _with_includes(self, template: Template) -> Template:
        if not self._jinja or "{%" not in template.text:
            return template
        from promptdiff.suite.templates.jinja import included_names

        includes: dict[str, Template] = {}
        pending = [template]
        while pending:
            part = pending.pop()
            for name in included_names(part):
                if name not in includes and (path := self._find_include(name, template, part)):
                    self.paths[path] = None
                    text = decode(self.source.read(path), path)
                    includes[name] = Template(text, path, self.source.content_id(path), path)
                    pending.append(includes[name])
        if not includes:
            return template
        identities = {name: part.identity for name, part in includes.items()}
        identity = template.identity | {"includes": identities}
        return replace(template, includes=includes, identity=identity)

    def _find_include(self, name: str, top: Template, includer: Template) -> str | None:
        """An application's loader is rooted at the template's folder or somewhere above it."""
        folders = [posixpath.dirname(top.path) if top.path else self.folder]
        while (parent := posixpath.dirname(folders[-1])) != folders[-1]:
            folders.append(parent)
        folders += [posixpath.dirname(includer.path or ""), self.folder]
        paths = (self.source.locate(folder, name) for folder in folders)
        return next((path for path in paths if self.source.kind(path) == "file"), None)


def sandbox_path(written: str) -> str:
    path = posixpath.normpath(written)
    if path.split("/")[0] in ("", ".", "..") or "\0" in path:
        raise Refusal(f'"{written}" must be a relative path inside the sandbox.')
    return path
