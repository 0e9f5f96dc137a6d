"""What the name of a key, a constant or a file says of the turn that its text is."""

import re
from collections.abc import Iterable
from typing import Literal

from promptdiff.suite.arm.chat.parameters import snake_case

Role = Literal["system", "user"]

_ROLES: dict[str, Role] = {"system": "system", "sys": "system", "user": "user", "human": "user"}
_TEXT_WORDS = ("prompt", "template", "message", "msg", "text")
_INSTRUCTIONS = ("instruction", "instructions")  # a user's are mostly about the user


def role_of(name: str) -> Role | None:
    """Of `system`, `TRIAGE_USER_PROMPT` or `systemPromptV2`, but not of `user_profile`."""
    words = _words(name)
    for word, following in zip(words, [*words[1:], "text"], strict=False):
        is_text = following in _TEXT_WORDS or (word == "system" and following in _INSTRUCTIONS)
        if word in _ROLES and is_text:
            return _ROLES[word]
    return None


def partners(own: str, names: Iterable[str]) -> dict[str, Role]:
    """The other half of a pair, such as `triage_user` or `triage_prompt` for `triage_system`."""

    def half(name: str) -> Role | None:
        return role_of(name) or ("user" if {"prompt", "template"} & {*_words(name)} else None)

    halves = {name: half(name) for name in names if _subject(name) == _subject(own)}
    found = {name: role for name, role in halves.items() if role and half(own) not in (role, None)}
    return {name: role for name, role in found.items() if role_of(name)} or found


def _subject(name: str) -> list[str]:
    return [word for word in _words(name) if word not in (*_ROLES, *_TEXT_WORDS, *_INSTRUCTIONS)]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", snake_case(name))
