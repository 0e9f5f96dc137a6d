"""Drafts for a chat file, and for a text with the settings that stand beside it."""

import posixpath
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from promptdiff.authoring.init.draft import Draft, scalar
from promptdiff.authoring.init.placeholders import (
    input_among,
    printed_among,
    render_for,
    variables_of,
)
from promptdiff.errors import Refusal
from promptdiff.files.python.constants import constants_in
from promptdiff.files.selectors import parse_frontmatter, parse_selector, selector_of
from promptdiff.suite.arm.chat.formats import read_chat
from promptdiff.suite.arm.chat.parameters import snake_case
from promptdiff.suite.arm.chat.plain import GITHUB_MODELS
from promptdiff.suite.arm.chat.roles import Role, partners, role_of
from promptdiff.suite.arm.chat.siblings import Place, Sibling, settings_in, siblings_of
from promptdiff.suite.format.keys import Render
from promptdiff.suite.reader import Reader
from promptdiff.suite.templates.template import Template

_KEYS = {"system": "agent", "user": "template"}
_MODEL_CONSTANT = re.compile(r"(?!.*embed)\w+_model(_name|_id)?")
_MODEL_ARGUMENT = re.compile(r"""\bmodel\s*=\s*["']([\w./:-]+)["']""")
_TURN_MARK = r"(?:#+ *{0}:? *$|{0}: *$|<message role=.{0}|<\|(?:im_start\|>)?{0})"
_SEVERAL_TURNS = re.compile(
    rf"\s*{_TURN_MARK.format('system')}.*^\s*{_TURN_MARK.format('(?:user|human)')}",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)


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


def text_draft(reader: Reader, path: str, selector: str, role: Role | None) -> Draft:
    """`role` is what the user says that the text is."""
    written = _joined(path, selector)
    template = reader.template(written)
    if not template.text.strip():
        raise Refusal(f"{template.origin} is empty.")
    if not role and _SEVERAL_TURNS.match(template.text):
        raise Refusal(
            f"{written} marks several turns, which only your own code can split. Use `build` or "
            "`app`. If it is sent as one text, add --role system or --role user."
        )
    siblings = _siblings(reader, path, selector) if selector else _frontmatter(template)
    _refuse_one_turn(path, selector, siblings)
    label = str(parse_selector(selector)[-1]) if selector else Path(path).stem
    others = _other_files(reader, path) if not selector else _other_values(path, siblings)
    role = role or role_of(label) or ("user" if "system" in others else None)
    parts = {each: name for each, name in others.items() if each != role}
    templates = [template, *map(reader.template, parts.values())]
    code = reader.text(path)[1] if path.endswith(".py") else ""
    is_formatted = bool(re.search(rf"\b{re.escape(label)}['\"\]]*\.format(_map)?\(", code))
    render = render_for(templates, is_formatted=is_formatted)
    names = variables_of(templates, render)
    if not role and (printed := printed_among(names, template.text)):
        raise _role_question(written, printed)
    parts[role or "system"] = written
    draft = Draft(arm=[], syntax=render.syntax)
    if render.syntax == "format" and not code:
        draft.remarks.append("Its {braces} are read as placeholders. If text, delete `render`.")
    for each, key in _KEYS.items():
        draft.arm += [f"{key}: {scalar(_from_folder(path, parts[each]))}"] if each in parts else []
    if "user" in parts:
        draft.input = input_among(names, reader.template(parts["user"]).text, "")
        draft.takes_prompt = bool(draft.input)
    draft.variables = {name: "" for name in names if name != draft.input}
    _take_settings(draft, reader, path, siblings)
    return draft


def _role_question(written: str, placeholders: list[str]) -> Refusal:
    """Any placeholder may be the one that takes the user's message."""
    command = f"git promptdiff init {shlex.quote(written)} --role"
    return Refusal(
        f"{written} has placeholders ({', '.join(placeholders)}), and its name does not say how "
        f"production sends it. Say which:\n"
        f"  {command} system  # before the user's message\n"
        f"  {command} user    # filled in, as that message"
    )


def _other_values(path: str, siblings: dict[Place, Sibling]) -> dict[str, str]:
    return {
        sibling.kind: _joined(path, selector_of(place))
        for place, sibling in siblings.items()
        if sibling.kind in _KEYS
    }


def _other_files(reader: Reader, path: str) -> dict[str, str]:
    """Such as the `user.md` beside a `system.md`."""
    own = Path(path)
    files = {
        file.stem: str(file)
        for file in sorted(own.parent.iterdir())
        if file.suffix == own.suffix and role_of(file.stem) and file.is_file()
    }
    found = {role: files[name] for name, role in partners(own.stem, files).items()}
    # A user's file with no placeholder is a sample message, or an empty stub.
    is_turn = {"system": r"\S", "user": r"\{"}
    return {r: file for r, file in found.items() if re.search(is_turn[r], reader.text(file)[1])}


def _siblings(reader: Reader, path: str, selector: str) -> dict[Place, Sibling]:
    data, found = reader.source.read(path), dict[Place, Sibling]()
    if path.endswith(".py"):
        constants = constants_in(data, path)
        models = [name for name in constants if _MODEL_CONSTANT.fullmatch(name.lower())]
        found |= {(name,): Sibling("model", constants[name]) for name in models if not models[1:]}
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
        elif kind in ("text", "foreign") and value not in (None, "", []):
            raise Refusal(
                f"{_joined(path, selector_of(place))} goes with this prompt, but only your own "
                "code knows how it is sent. Use `build` or `app`: docs/recipes.md shows both."
            )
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


def _from_folder(path: str, written: str) -> str:
    """A file or selector in the folder of `path`, as a suite there writes it."""
    folder = posixpath.dirname(path)
    return written.removeprefix(f"{folder}/") if folder else written


def _beside(path: str, selector: str) -> str:
    """As a suite in the same folder writes it."""
    return _joined(posixpath.basename(path), selector)
