"""The keys of a plain chat file that no request is made from, though a program may send them."""

import re
from collections.abc import Iterator, Set
from typing import Any

from promptdiff.files.documents import is_comment_key
from promptdiff.suite.arm.chat.parameters import GROUPS, snake_case
from promptdiff.suite.arm.chat.siblings import Place, unless_tagged

# These label the file, test it, or say how a request travels. None can change an answer.
_INERT = re.compile(
    r"(prompt_|schema_|display_)?(name|id|title|version)|revision|slug|summary|status|deprecated"
    r"|(author|owner|maintainer|reviewer|team|contact)s?|license|tags|labels|category|docs|metadata"
    r"|notes?|comments?|changelog|date|(last_)?(created|updated|modified|reviewed)(_at|_by|_on)?"
    r"|test_data|evaluators|stream|stream_options|store|(request_)?timeout|(max_)?retries"
    r"|api_key(_env)?"
)
_PICK_A_MODEL = ("name", "id", "version", "revision", "slug")


def unread_keys(keys: dict[str, Any], read: Set[Place]) -> dict[Place, Any]:
    """`read` has the places that the request is made from. A YAML anchor may lead to those."""
    values = dict(_values(keys, ()))
    sent = {id(leaf) for place in read & values.keys() for leaf in _leaves(values[place])}

    def is_anchor(value: Any) -> bool:
        found = [isinstance(leaf, str) and id(leaf) in sent for leaf in _leaves(value)]
        return bool(found) and all(found)

    return {
        place: unless_tagged(value)
        for place, value in values.items()
        if not (place in read or _is_inert(place) or is_anchor(value))
    }


def _is_inert(place: Place) -> bool:
    *groups, name = (snake_case(str(step)) for step in place)
    if groups[-1:] in (["model"], ["llm"]) and name in _PICK_A_MODEL:
        return False
    return is_comment_key(str(place[-1])) or bool(_INERT.fullmatch(name))


def _values(keys: dict[str, Any], place: Place) -> Iterator[tuple[Place, Any]]:
    for key, value in keys.items():
        if isinstance(value, dict) and GROUPS.fullmatch(snake_case(key)):
            yield from _values(value, (*place, key))
        else:
            yield (*place, key), value


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value
