"""The turns and settings that a file keeps beside a selected prompt."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from promptdiff.errors import Refusal
from promptdiff.files.documents import DOCUMENT_SUFFIXES, Step, parse_document, settled
from promptdiff.files.selectors import parse_selector, select, selector_of
from promptdiff.files.text import decode
from promptdiff.suite.arm.chat.parameters import GROUPS, MODEL_KEYS, PARAMETERS, snake_case
from promptdiff.suite.arm.chat.recognition import is_turns

Place = tuple[Step, ...]
# Under a key such as `config`, a name that no API has may be the application's own.
_PARAMETERS_ONLY = re.compile(r"(model|llm|generation)_(parameters|params|kwargs)$")


class Sibling(NamedTuple):
    kind: Literal["turn", "system", "user", "model", "parameter", "tools"]
    value: Any


def siblings_of(data: bytes, path: str, selector: str) -> dict[Place, Sibling]:
    """In each list or mapping that holds the value. A Python module or class is neither."""
    steps = tuple(parse_selector(selector))
    found: dict[Place, Sibling] = {}
    for depth in range(len(steps)):
        place, holder = steps[:depth], None
        with suppress(Refusal):
            if place:
                holder = select(data, path, selector_of(place))
            elif path.lower().endswith(DOCUMENT_SUFFIXES):
                holder = parse_document(decode(data, path), path)
            if isinstance(holder, dict):
                found |= settings_in(holder, place)
                found |= _other_role(holder, place, str(steps[depth]))
            elif isinstance(holder, list) and is_turns(holder):
                found |= _turns(holder, place)
    return found


def settings_in(holder: dict[str, Any], place: Place = ()) -> Iterator[tuple[Place, Sibling]]:
    holds_parameters = _PARAMETERS_ONLY.search(snake_case("_".join(map(str, place))))
    for key, value in holder.items():
        name = snake_case(key)
        is_models_name = name == "name" and place[-1:] in (("model",), ("llm",))
        if isinstance(value, dict) and GROUPS.fullmatch(name):
            yield from settings_in(value, (*place, key))
        elif name in MODEL_KEYS or is_models_name:
            yield (*place, key), Sibling("model", settled(value))
        elif name in PARAMETERS or (holds_parameters and name != "tools"):
            yield (*place, key), Sibling("parameter", settled(value))
        elif name == "tools" and isinstance(value, list) and all(type(t) is dict for t in value):
            yield (*place, key), Sibling("tools", settled(value))


def role_of(name: str) -> Literal["system", "user"] | None:
    """Of a key such as `system_prompt` or `userTemplate`."""
    found = re.fullmatch(r"(system|user|human)(_(prompt|message|template))*", snake_case(name))
    return None if found is None else "system" if found[1] == "system" else "user"


def _other_role(holder: dict[str, Any], place: Place, own: str) -> Iterator[tuple[Place, Sibling]]:
    for key, value in holder.items() if role_of(own) else ():
        if (role := role_of(key)) and role != role_of(own) and isinstance(value, str):
            yield (*place, key), Sibling(role, str(value))


def _turns(turns: list[Any], place: Place) -> Iterator[tuple[Place, Sibling]]:
    for index, turn in enumerate(turns):
        for key, value in turn.items() if isinstance(turn, dict) else ():
            yield (*place, index, key), Sibling("turn", settled(value))
