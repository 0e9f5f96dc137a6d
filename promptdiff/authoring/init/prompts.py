"""Drafts for a chat file, and for a text with the settings that stand beside it."""

import posixpath
import re
from contextlib import suppress
from typing import Any

from promptdiff.authoring.init.draft import Draft, scalar
from promptdiff.authoring.init.placeholders import input_among, render_for, variables_of
from promptdiff.errors import Refusal
from promptdiff.files.python.constants import constants_in
from promptdiff.files.selectors import parse_frontmatter, parse_selector, selector_of
from promptdiff.suite.arm.chat.formats import read_chat
from promptdiff.suite.arm.chat.parameters import snake_case
from promptdiff.suite.arm.chat.plain import GITHUB_MODELS
from promptdiff.suite.arm.chat.siblings import Place, Sibling, role_of, settings_in, siblings_of
from promptdiff.suite.format.keys import Render
from promptdiff.suite.reader import Reader
from promptdiff.suite.templates.template import Template

_MODEL_CONSTANT = re.compile(r"(?!.*embed)\w+_model(_name|_id)?")
_MODEL_ARGUMENT = re.compile(r"""\bmodel\s*=\s*["']([\w./:-]+)["']""")
_ROLE_REMARKS = {
    "system": "It is sent as the system prompt. For a user's turn, rename `agent` to `template`.",
    "user": "It is sent as the user's message. For a system prompt, rename `template` to `agent`.",
}


def chat_draft(reader: Reader, path: str, selector: str) -> Draft:
    chat = read_chat(reader, _joined(path, selector))
    is_plain = chat.templates and not chat.templates[0].format and chat.provider != GITHUB_MODELS
    render = render_for(chat.templates) if is_plain else Render()
    names = variables_of(chat.templates, render)
    draft = Draft(
        arm=[f"chat: {scalar(_beside(path, selector))}"],
        model=chat.model,
        provider=chat.provider,
        needs_api=True,
        syntax=render.syntax,
        input=input_among(names, chat.user_text, "\n".join(t.text for t in chat.templates)),
    )
    draft.takes_prompt = bool(draft.input) or chat.takes_further_turn
    for name in names:
        if name not in (draft.input, chat.thread):
            draft.variables[name] = "the file has a value for it" * (name in chat.defaults)
    if selector and not (chat.model or chat.settings):
        _take_settings(draft, reader, path, _siblings(reader, path, selector))
    return draft


def text_draft(reader: Reader, path: str, selector: str) -> Draft:
    template = reader.template(_joined(path, selector))
    if not template.text.strip():
        raise Refusal(f"{template.origin} is empty.")
    siblings = _siblings(reader, path, selector) if selector else _frontmatter(template)
    _refuse_one_turn(path, selector, siblings)
    label = str(parse_selector(selector)[-1]) if selector else posixpath.basename(path)
    parts: dict[str, tuple[str, Template]] = {role_of(label) or "": (selector, template)}
    for place, sibling in siblings.items():
        if sibling.kind in ("system", "user"):
            other = selector_of(place)
            parts[sibling.kind] = other, reader.template(_joined(path, other))
    templates = [each for _, each in parts.values()]
    code = reader.text(path)[1] if path.endswith(".py") else ""
    is_formatted = bool(re.search(rf"\b{re.escape(label)}['\"\]]*\.format(_map)?\(", code))
    render = render_for(templates, is_formatted=is_formatted)
    names = variables_of(templates, render)
    draft = Draft(arm=[], syntax=render.syntax)
    if "" in parts:
        named = _role_in_name(label)
        # A text that holds the user's message is that message, unless its name says otherwise.
        role = named or ("user" if input_among(names, "", template.text) else "system")
        parts[role] = parts.pop("")
        if names and not named:
            draft.remarks.append(_ROLE_REMARKS[role])
    for role, key in (("system", "agent"), ("user", "template")):
        if role in parts:
            draft.arm.append(f"{key}: {scalar(_beside(path, parts[role][0]))}")
    if "user" in parts:
        draft.input = input_among(names, parts["user"][1].text, "")
        draft.takes_prompt = bool(draft.input)
    draft.variables = {name: "" for name in names if name != draft.input}
    _take_settings(draft, reader, path, siblings)
    return draft


def _role_in_name(name: str) -> str | None:
    if "system" in name.lower():
        return "system"
    return "user" if re.search("(human|user)_(message|prompt|template)", snake_case(name)) else None


def _siblings(reader: Reader, path: str, selector: str) -> dict[Place, Sibling]:
    data, found = reader.source.read(path), dict[Place, Sibling]()
    if path.endswith(".py"):
        constants = constants_in(data, path)
        models = [name for name in constants if _MODEL_CONSTANT.fullmatch(name.lower())]
        found |= {(name,): Sibling("model", constants[name]) for name in models if not models[1:]}
        found |= settings_in(constants)
    return found | siblings_of(data, path, selector)


def _frontmatter(template: Template) -> dict[Place, Sibling]:
    with suppress(Refusal):  # an agent's description is often not valid YAML
        keys = parse_frontmatter(template.frontmatter, template.origin)
        return dict(settings_in(keys)) if isinstance(keys, dict) else {}
    return {}


def _refuse_one_turn(path: str, selector: str, siblings: dict[Place, Sibling]) -> None:
    for place, sibling in siblings.items():
        if sibling.kind == "turn":
            turns = place[:-3] if place[-3:-2] == ("messages",) else place[:-2]
            turns = turns or (place[:-2] if path.endswith(".py") else ())
            raise Refusal(
                f"{path}#{selector} is one turn of a chat. To gate all of it, name "
                f"'{_joined(path, selector_of(turns))}'."
            )


def _take_settings(draft: Draft, reader: Reader, path: str, found: dict[Place, Sibling]) -> None:
    """Those nearest to the prompt come last, and win."""
    functions = []
    for place, (kind, value) in found.items():
        written = _beside(path, selector_of(place))
        if kind == "model" and _is_models_name(value):
            draft.model, draft.model_source = value, f"{{from: {scalar(written)}}}"
        elif kind == "parameter" and value is not None:
            draft.parameters[snake_case(str(place[-1]))] = written
        elif kind == "tools" and value:
            functions = [f"functions: {scalar(written)}"]
    draft.arm += functions
    draft.needs_api |= bool(draft.parameters or functions)
    called = set(_MODEL_ARGUMENT.findall(reader.text(path)[1])) if path.endswith(".py") else set()
    called = {name for name in called if "embed" not in name}
    if not draft.model and len(called) == 1:
        draft.model = called.pop()
        draft.model_source = f"{scalar(draft.model)}  # as in {posixpath.basename(path)}"


def _is_models_name(value: Any) -> bool:
    """Not an editor's label, a reference to a variable, or Claude Code's `inherit`."""
    return isinstance(value, str) and bool(re.fullmatch(r"(?!inherit$)[\w./:@-]+", value))


def _joined(path: str, selector: str) -> str:
    return f"{path}#{selector}" if selector else path


def _beside(path: str, selector: str) -> str:
    """As a suite in the same folder writes it."""
    return _joined(posixpath.basename(path), selector)
