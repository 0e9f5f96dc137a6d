"""Prompty files, of version 2 and of the 0.1 releases before it.

Prompty's own loader reads the disk and the environment, and each version refuses the other's
files. So these are read here, and the tests compare the result with both libraries'.
"""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from promptdiff.contracts.request import Function, Message, as_text
from promptdiff.errors import Refusal, within
from promptdiff.files.documents import DOCUMENT_SUFFIXES
from promptdiff.suite.arm.chat.chat import Chat, with_history, with_listed
from promptdiff.suite.arm.chat.frontmatter import mapping_at, read_fenced
from promptdiff.suite.arm.chat.parameters import Api, snake_case
from promptdiff.suite.arm.chat.prompty_schemas import function_of, output_format, properties_of
from promptdiff.suite.arm.functions import read_functions
from promptdiff.suite.format.keys import Render
from promptdiff.suite.reader import Reader
from promptdiff.suite.templates.template import Template, Variables

_ROLE = re.compile(r"#?\s*(system|user|assistant|developer)(\[.*\])?\s*:", re.IGNORECASE)
_EARLY_ROLE = re.compile(r"#?\s*(system|user|assistant|function)()\s*:", re.IGNORECASE)
_IMAGE = re.compile(r"!\[[^\]]*\]\(([^\s)]*)[^)\n]*\)")
_REFERENCE = re.compile(r"\$\{(env|file):([^}]*)\}", re.IGNORECASE)
_THREAD = "\ue000thread\ue000"
_OPTIONS = {"maxOutputTokens": "max_completion_tokens"}
_OPTIONS |= {"allowMultipleToolCalls": "parallel_tool_calls"}
_SAMPLING = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty")
# What Prompty leaves out of a request to each API.
_LEFT_OUT: dict[Api, tuple[str, ...]] = {
    "chat": (),
    "responses": ("top_k", "seed", "stop_sequences", "parallel_tool_calls", *_SAMPLING[3:]),
    "anthropic": ("seed", "parallel_tool_calls", *_SAMPLING[3:]),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class EarlyPrompty(Chat):
    def turns(self, render: Render, variables: Variables, history: list[Message]) -> list[Message]:
        turns = _split(_rendered(self, variables), _EARLY_ROLE)
        kept = [turn | {"content": _with_images(turn["content"].strip())} for turn in turns]
        return with_history([turn for turn in kept if turn["content"]], history)

    def parameters(self, api: Api, overridden: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name != "tools"}

    def functions(self, api: Api, listed: Sequence[Function]) -> tuple[Function, ...]:
        own = read_functions(self.settings.get("tools", []), f"{self.origin}: tools")
        return with_listed(own, listed)

    @property
    def user_text(self) -> str:
        return _user_text(self.templates[0], _EARLY_ROLE)

    @property
    def takes_further_turn(self) -> bool:
        """With a `sample`, the user's message would follow a turn that holds another one."""
        return super().takes_further_turn and not self.defaults


@dataclass(frozen=True, kw_only=True, eq=False)
class Prompty(Chat):
    is_strict: bool

    def turns(self, render: Render, variables: Variables, history: list[Message]) -> list[Message]:
        if self.is_strict:
            self._refuse_roles_in(variables)
        if self.thread:
            history = self._bound_thread(variables) + history
            variables = variables.with_input(_THREAD, self.thread)
        turns: list[Message] = []
        text = _rendered(self, variables)
        for turn in _split(text, _ROLE, attributes=not self.is_strict):
            before, marker, after = turn["content"].partition(_THREAD)
            if not marker:
                turns.append(turn | {"content": before.strip("\n")})
                continue
            turns += [turn | {"content": before.strip()}] if before.strip() else []
            turns += history
            turns += [turn | {"content": after.strip()}] if after.strip() else []
        if _THREAD in text:
            return turns
        return turns + history if self.thread else with_history(turns, history)

    def parameters(self, api: Api, overridden: Mapping[str, Any]) -> dict[str, Any]:
        options = {k: value for k, value in self.settings.items() if k not in ("tools", "outputs")}
        others = mapping_at(options, "additionalProperties")
        options.pop("additionalProperties", None)
        named = {_OPTIONS.get(name, snake_case(name)): value for name, value in options.items()}
        left_out = _LEFT_OUT[api]
        if api != "anthropic":
            reasons = re.match(r"o[1-9]|gpt-5", (self.model or "").lower())
            left_out += _SAMPLING if reasons else ("reasoning_effort",)
        sent = others | {n: value for n, value in named.items() if n not in left_out}
        if outputs := self.settings.get("outputs"):
            sent["response_format"] = output_format(outputs, strict=api != "anthropic")
        return sent

    def functions(self, api: Api, listed: Sequence[Function]) -> tuple[Function, ...]:
        tools = properties_of(self.settings.get("tools"))
        return with_listed([function_of(tool, api) for tool in tools], listed)

    @property
    def user_text(self) -> str:
        return _user_text(self.templates[0], _ROLE)

    def _bound_thread(self, variables: Variables) -> list[Message]:
        turns = variables[self.thread] if self.thread and self.thread in variables else []
        return turns if isinstance(turns, list) else []

    def _refuse_roles_in(self, variables: Variables) -> None:
        for name in sorted(self.variables(Render())):
            lines = as_text(variables[name]).splitlines() if name in variables else []
            if any(_ROLE.fullmatch(line.strip()) for line in lines):
                raise Refusal(f"`{name}` holds a line that starts a turn, which Prompty refuses.")


def read_prompty(reader: Reader, written: str) -> Chat:
    keys, body = read_fenced(reader, written, "prompty")
    files = [body.origin]

    def resolved(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: resolved(item) for key, item in value.items()}
        found = _REFERENCE.fullmatch(value.strip()) if isinstance(value, str) else None
        if found is None:
            return [resolved(item) for item in value] if isinstance(value, list) else value
        if found[1].lower() == "env":
            return found[2].partition(":")[2] or value
        file = posixpath.join(posixpath.dirname(written), found[2])
        files.append(reader.source.locate(reader.folder, file))
        if reader.source.kind(files[-1]) is None:
            raise Refusal(f"{found[0]} names {files[-1]}, which does not exist, or is not in git.")
        return reader.data(file) if file.endswith(DOCUMENT_SUFFIXES) else reader.text(file)[1]

    with within(body.origin):
        used = ("model", "inputs", "outputs", "tools", "sample", "template")
        keys |= {name: resolved(keys[name]) for name in used if name in keys}
        _refuse_unread(keys)
        own = _early(keys) if _is_early(keys) else _current(keys)
    model, provider = (str(own.pop(name) or "") for name in ("model", "provider"))
    kind = Prompty if "thread" in own else EarlyPrompty
    return kind(
        origin=body.origin,
        identity=list(map(reader.source.content_id, files)),
        templates=(body,),
        model=None if _REFERENCE.fullmatch(model) else model or None,
        provider=provider or None,
        **own,
    )


def _is_early(keys: dict[str, Any]) -> bool:
    model, inputs = keys.get("model"), keys.get("inputs")
    declared = inputs.values() if isinstance(inputs, dict) else ()
    return bool(
        (isinstance(model, dict) and model.keys() & {"api", "configuration", "parameters"})
        or "sample" in keys
        or any(isinstance(each, dict) and "type" in each for each in declared)
    )


def _early(keys: dict[str, Any]) -> dict[str, Any]:
    model, inputs = mapping_at(keys, "model"), mapping_at(keys, "inputs")
    configuration = mapping_at(model, "configuration")
    names = (configuration.get(key) for key in ("azure_deployment", "name", "model"))
    declared = {name: each for name, each in inputs.items() if isinstance(each, dict)}
    defaults = {name: each["default"] for name, each in declared.items() if "default" in each}
    defaults |= mapping_at(keys, "sample")
    return {
        "model": next(filter(None, names), None),
        "provider": configuration.get("type"),
        "settings": mapping_at(model, "parameters"),
        "defaults": defaults,
        "required": tuple(declared),
    }


def _current(keys: dict[str, Any]) -> dict[str, Any]:
    model = {"id": keys["model"]} if isinstance(keys.get("model"), str) else None
    model = model or mapping_at(keys, "model")
    inputs = properties_of(keys.get("inputs"))
    for each in inputs:
        if each.get("kind") in ("image", "file", "audio"):
            raise Refusal(f"the input {each['name']} is of kind {each['kind']}. Use `app`.")
    syntax = mapping_at(keys, "template").get("format")
    return {
        "model": model.get("id"),
        "provider": model.get("provider"),
        "api": "responses" if model.get("apiType") == "responses" else None,
        "settings": mapping_at(model, "options")
        | {name: keys[name] for name in ("tools", "outputs") if keys.get(name)},
        "defaults": {e["name"]: e["default"] for e in inputs if e.get("default") is not None},
        "required": tuple(e["name"] for e in inputs if e.get("required") and e["kind"] != "thread"),
        "thread": next((each["name"] for each in inputs if each["kind"] == "thread"), None),
        "is_strict": not (isinstance(syntax, dict) and syntax.get("strict") is False),
    }


def _refuse_unread(keys: dict[str, Any]) -> None:
    model = keys["model"] if isinstance(keys.get("model"), dict) else {}
    api = model.get("api") or model.get("apiType") or "chat"
    syntax = keys.get("template")
    while isinstance(syntax, dict):
        syntax = syntax.get("format") or syntax.get("type") or syntax.get("kind")
    if api not in ("chat", "responses", "agent"):
        raise Refusal(f"it is for the {api} API, and so no chat.")
    if syntax not in (None, "jinja2", "*"):
        raise Refusal(f"its template is in {syntax}, and only Jinja is read. Use `build` or `app`.")
    if "base" in keys:
        raise Refusal("it inherits from a `base` file. Use `build` or `app`.")


def _rendered(chat: Chat, variables: Variables) -> str:
    from promptdiff.suite.templates.jinja import fill_jinja

    return fill_jinja(chat.templates[0], Render(), variables)


def _split(text: str, role: re.Pattern[str], *, attributes: bool = False) -> list[Message]:
    """A line that holds only a role starts a turn. Text before the first is the system's."""
    turns: list[tuple[Message, list[str]]] = [({"role": "system"}, [])]
    for line in text.splitlines():
        if found := role.fullmatch(line.strip()):
            named = re.findall(r'(\w+)\s*=\s*"?([^",\]]*)', found[2] or "") if attributes else []
            turns.append((dict(named) | {"role": found[1].lower()}, []))
        else:
            turns[-1][1].append(line)
    return [turn | {"content": "\n".join(lines)} for turn, lines in turns if lines]


def _user_text(template: Template, role: re.Pattern[str]) -> str:
    turns = _split(template.text, role)
    return turns[-1]["content"] if turns and turns[-1]["role"] == "user" else ""


def _with_images(text: str) -> str | list[dict[str, Any]]:
    pieces = _IMAGE.split(text)
    parts: list[dict[str, Any]] = []
    for index, piece in enumerate(pieces):
        if index % 2 and not piece.startswith(("http", "data")):
            raise Refusal(f"a turn holds the image file {piece}. Use a URL, or `app`.")
        if index % 2:
            parts.append({"type": "image_url", "image_url": {"url": piece}})
        elif piece.strip():
            parts.append({"type": "text", "text": piece.strip()})
    return parts if pieces[1:] else text
