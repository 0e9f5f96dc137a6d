"""The turns and settings that a file keeps beside a selected prompt."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from promptdiff.errors import Refusal
from promptdiff.files.documents import DOCUMENT_SUFFIXES, Step, parse_document, settled
from promptdiff.files.selectors import parse_selector, select, selector_of
from promptdiff.files.text import decode
from promptdiff.suite.arm.chat.parameters import (
    FOREIGN_PARAMETERS,
    GROUPS,
    MODEL_KEYS,
    PARAMETERS,
    snake_case,
)
from promptdiff.suite.arm.chat.recognition import is_turns
from promptdiff.suite.arm.chat.roles import partners, role_of

Place = tuple[Step, ...]
# Under a key such as `config`, a name that no API has may be the application's own.
_PARAMETERS_ONLY = re.compile(r"((model|llm|generation)_(parameters|params|kwargs)|extra_body)$")
_MORE_TEXT = re.compile(r"instructions|examples|few_?shots?(_examples)?")
_CREW_AGENT = ("role", "goal", "backstory")  # CrewAI makes one system prompt of them
# As a Python constant, these are mostly about something else.
_COMMON_CONSTANTS = ("n", "seed", "stop", "verbosity", "reasoning", "thinking")


class Sibling(NamedTuple):
    kind: Literal["turn", "system", "user", "text", "model", "parameter", "foreign", "tools"]
    value: Any


def siblings_of(data: bytes, path: str, selector: str) -> dict[Place, Sibling]:
    """In each list, mapping, class or module that holds the value. The nearest setting wins."""
    steps = tuple(parse_selector(selector))
    found: dict[Place, Sibling] = {}
    for place, holder, is_namespace in _holders(data, path, steps):
        if isinstance(holder, dict):
            own = str(steps[len(place)])
            nearer = {
                at: sibling
                for at, sibling in settings_in(holder, place, unless_tagged)
                if not (is_namespace and snake_case(str(at[len(place)])) in _COMMON_CONSTANTS)
            }
            replaced = {setting_name(*each) for each in nearer.items()}
            found = {
                at: each for at, each in found.items() if setting_name(at, each) not in replaced
            }
            found |= nearer | dict(_other_role(holder, place, own))
            found |= () if is_namespace else _more_text(holder, place, own)
        elif is_turns(holder):
            found |= _turns(holder, place)
    return found


def setting_name(place: Place, sibling: Sibling) -> str:
    is_named = sibling.kind in ("parameter", "foreign")
    return snake_case(str(place[-1])) if is_named else sibling.kind


def settings_in(
    holder: dict[str, Any], place: Place = (), read: Callable[[Any], Any] = settled
) -> Iterator[tuple[Place, Sibling]]:
    holds_parameters = _PARAMETERS_ONLY.search(snake_case("_".join(map(str, place))))
    for key, value in holder.items():
        name = snake_case(key)
        is_models_name = name == "name" and place[-1:] in (("model",), ("llm",))
        if isinstance(value, dict) and GROUPS.fullmatch(name):
            yield from settings_in(value, (*place, key), read)
        elif name in MODEL_KEYS or is_models_name:
            yield (*place, key), Sibling("model", read(value))
        elif name in PARAMETERS or (holds_parameters and name not in ("tools", "functions")):
            yield (*place, key), Sibling("parameter", read(value))
        elif name in FOREIGN_PARAMETERS:
            yield (*place, key), Sibling("foreign", read(value))
        elif name in ("tools", "functions") and _is_schemas(value, name):
            yield (*place, key), Sibling("tools", read(value))


def unless_tagged(value: Any) -> Any:
    """A value such as `!ENV NAME` cannot be read, and must not hide those beside it."""
    try:
        return settled(value)
    except Refusal:
        return None


def _is_schemas(value: Any, key: str) -> bool:
    """`functions` is the earlier name for `tools`, and also what a deployment file lists."""
    return isinstance(value, list) and all(
        isinstance(each, dict) and (key == "tools" or "parameters" in each) for each in value
    )


def _holders(data: bytes, path: str, steps: Place) -> Iterator[tuple[Place, Any, bool]]:
    """From the outermost, and whether each is a Python module or class."""
    namespace = None
    for depth in range(len(steps)):
        place = steps[:depth]
        try:
            if place:
                yield place, select(data, path, selector_of(place)), False
            elif path.lower().endswith(DOCUMENT_SUFFIXES):
                yield place, parse_document(decode(data, path), path), False
            elif path.endswith(".py"):
                from promptdiff.files.python.constants import constants_in

                yield place, (namespace := constants_in(data, path)), True
        except Refusal:  # no selector can name a class
            if isinstance(namespace, dict) and place:
                yield place, (namespace := namespace.get(str(place[-1]))), True


def _other_role(holder: dict[str, Any], place: Place, own: str) -> Iterator[tuple[Place, Sibling]]:
    """Not a user's name, and not a text that is put together from the selected one."""
    selected = holder.get(own)
    for key, role in partners(own, holder).items() if isinstance(selected, str) else ():
        text = holder[key]
        is_other = isinstance(text, str) and str(selected) not in text
        if is_other and (role == "system" or not re.fullmatch(r"[\w.@/-]*", text, re.ASCII)):
            yield (*place, key), Sibling(role, str(text))


def _more_text(holder: dict[str, Any], place: Place, own: str) -> Iterator[tuple[Place, Sibling]]:
    if own in _CREW_AGENT and holder.keys() >= {*_CREW_AGENT}:
        yield from (((*place, k), Sibling("text", unless_tagged(holder[k]))) for k in _CREW_AGENT)
    for key, value in holder.items() if role_of(own) == "system" else ():
        if key == "messages" and is_turns(value):
            yield from _turns(value, (*place, key))
        elif _MORE_TEXT.fullmatch(snake_case(key)):
            yield (*place, key), Sibling("text", unless_tagged(value))


def _turns(turns: list[Any], place: Place) -> Iterator[tuple[Place, Sibling]]:
    for index, turn in enumerate(turns):
        parts = dict(enumerate(turn)) if isinstance(turn, list) else turn
        for key, value in parts.items() if isinstance(parts, dict) else ():
            yield (*place, index, key), Sibling("turn", unless_tagged(value))
