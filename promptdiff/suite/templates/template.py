"""A template, and the variables that fill it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from promptdiff.contracts.request import as_text
from promptdiff.errors import Refusal, did_you_mean
from promptdiff.suite.cells import cell_at, cell_text


class Unbound(Refusal):
    """A placeholder has no value."""


@dataclass(frozen=True, eq=False)
class Template:
    """Text that may hold placeholders."""

    text: str
    origin: str  # its file or key, for messages
    identity: Any  # what stands for it in a manifest
    path: str | None = None
    frontmatter: str = ""
    includes: Mapping[str, "Template"] = field(default_factory=dict)
    lines_above: int = 0  # in its file: frontmatter and blank lines
    # Set if the file's format decides its syntax, in place of `render.syntax`.
    format: Literal["prompty", "dotprompt"] | None = None


class Variables:
    """Bindings by exact name, and a dataset row's columns in any case. Columns win.

    The exception is the column `name`, which may be there only to label the row.
    """

    def __init__(self, bindings: Mapping[str, Any], row: Mapping[str, Any] | None = None) -> None:
        self._bindings = bindings
        self.row = row or {}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.row or name in self._bindings

    def __getitem__(self, name: str) -> Any:
        is_label = name.lower() == "name" and name in self._bindings
        in_row = name.lower() in self.row and not is_label
        return self.row[name.lower()] if in_row else self._bindings[name]

    def text(self, name: str) -> str | None:
        """What a plain placeholder becomes. It may name a part of a cell, as in `who.city`."""
        if name in self:
            return cell_text(self[name]) if name.lower() in self.row else as_text(self[name])
        with suppress(KeyError):
            return cell_text(cell_at(self.row, name))
        return None

    def with_input(self, text: str, name: str = "input") -> "Variables":
        bindings = {key: value for key, value in self._bindings.items() if key != name}
        return Variables(bindings, {**self.row, name.lower(): text})

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Variables":
        missing = {name: value for name, value in defaults.items() if name not in self}
        return Variables({**self._bindings, **missing}, self.row)

    def unbound(self, names: Iterable[str], origin: str) -> Unbound:
        missing = sorted(set(names))
        hint = did_you_mean(missing[0], [*self._bindings, *self.row])
        return Unbound(
            f"{origin}: nothing is bound to {', '.join(missing)}. "
            f"Give a value under `render.vars`.{hint}"
        )
