"""A list of turns in JSON, YAML, TOML or Python. GitHub Models' `.prompt.yml` is one of these."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from promptdiff.contracts.request import Function, Message
from promptdiff.errors import Refusal, within
from promptdiff.files.documents import Plain, check_not_cut, parse_document, settled
from promptdiff.suite.arm.chat.chat import Chat, with_history, with_listed
from promptdiff.suite.arm.chat.parameters import Api, snake_case
from promptdiff.suite.arm.chat.recognition import as_turn, holds_turns
from promptdiff.suite.arm.chat.roles import partners
from promptdiff.suite.arm.chat.siblings import Place, setting_name, settings_in
from promptdiff.suite.arm.chat.unread_keys import unread_keys
from promptdiff.suite.arm.functions import is_providers_tool, read_functions
from promptdiff.suite.format.keys import Render
from promptdiff.suite.messages import check_messages
from promptdiff.suite.reader import Reader
from promptdiff.suite.templates.filling import fill
from promptdiff.suite.templates.template import Template, Variables

GITHUB_MODELS = "github"
CLOSED = "GitHub Models has closed."
_IMAGE_KEYS = ("image_url", "url", "data", "bytes")
_GITHUB_KEYS = {"modelParameters", "responseFormat", "testData", "evaluators"}


@dataclass(frozen=True, kw_only=True, eq=False)
class PlainChat(Chat):
    written: list[Message]  # with a Template in place of each text
    foreign: tuple[str, ...]  # the settings that no runner can send

    def model_at(self, base_url: str | None) -> str | None:
        """GitHub Models put the publisher first, as routers do. OpenAI's own API does not."""
        is_direct = self.provider == GITHUB_MODELS and not base_url
        return self.model.removeprefix("openai/") if self.model and is_direct else self.model

    def turns(self, render: Render, variables: Variables, history: list[Message]) -> list[Message]:
        def filled(template: Template) -> str:
            return fill(template, render, variables, strict=True)

        return with_history([_with_texts(turn, filled) for turn in self.written], history)

    def parameters(self, api: Api, overridden: Mapping[str, Any]) -> dict[str, Any]:
        for name in sorted({*self.foreign} - {*map(snake_case, overridden)}):
            raise Refusal(
                f"`{name}` has no equivalent that a runner can send. Use `build` or `app` or, to "
                f"test without it, set `requestParams: {{{name}: null}}`."
            )
        parameters = dict(self.settings)
        provided = [tool for tool in parameters.pop("tools", []) if is_providers_tool(tool)]
        return parameters | ({"tools": provided} if provided else {})

    def functions(self, api: Api, listed: Sequence[Function]) -> tuple[Function, ...]:
        tools = [tool for tool in self.settings.get("tools", []) if not is_providers_tool(tool)]
        return with_listed(read_functions(tools, f"{self.origin}: tools"), listed)

    @property
    def user_text(self) -> str:
        texts: list[Template] = []
        if self.written[-1]["role"] == "user":
            _with_texts(self.written[-1], texts.append)
        return "\n".join(template.text for template in texts)


def read_plain(reader: Reader, document: Any, path: str, selector: str) -> PlainChat:
    origin = f"{path}#{selector}" if selector else path
    if not holds_turns(document):
        raise Refusal(
            f"{origin} holds no list of turns, each with a `role` and `content`, at its top or "
            "under `messages`. Select one as FILE#KEY, or name a single text with `agent`."
        )
    keys = document if isinstance(document, dict) else {"messages": document}
    prefix = f"{path}#{selector}{'.' * bool(selector)}"
    listed = f"{prefix}messages" if keys is document else f"{path}#{selector}"
    with within(path):
        check_not_cut(keys["messages"])
        turns = [_turn(as_turn(turn)) for turn in keys["messages"]]
        check_messages(turns, "messages")
        places = [f"{listed}[{index}].content" for index in range(len(turns))]
        if system := _system_key(keys, turns):
            check_not_cut(keys[system])
            turns.insert(0, _turn({"role": "system", "content": keys[system]}))
            check_messages(turns[:1], system)
            places.insert(0, f"{prefix}{system}")
        model, settings = _settings(keys)
    templates: list[Template] = []

    def templated(turn: Message, place: str) -> Message:
        def template_of(text: str) -> Template:
            templates.append(reader.literal(text, place, path))
            return templates[-1]

        return _with_texts(turn, template_of)

    written = list(map(templated, turns, places))
    includes = [template.identity.get("includes") for template in templates]
    is_github = "/" in (model or "") and (
        path.lower().endswith(("prompt.yml", "prompt.yaml")) or keys.keys() & _GITHUB_KEYS
    )
    return PlainChat(
        origin=origin,
        identity=json.dumps([keys, turns, settings, includes], default=lambda tag: None),
        templates=tuple(templates),
        model=model,
        provider=GITHUB_MODELS if is_github else None,
        settings=settings,
        unread=unread_keys(keys, _places_read(keys, system)),
        written=written,
        foreign=tuple(
            setting_name(place, found)
            for place, found in settings_in(keys)
            if found.kind == "foreign" and found.value is not None
        ),
    )


def _places_read(keys: dict[str, Any], system: str | None) -> set[Place]:
    """Of a setting that is given twice, the last one is read."""
    settings = list(settings_in(keys))
    last = {setting_name(*each): each[0] for each in settings if each[1].value is not None}
    unset = {place for place, found in settings if found.value is None}
    return {("messages",), ("jsonSchema",), (system or "system",), *last.values(), *unset}


def _system_key(keys: dict[str, Any], turns: list[Message]) -> str | None:
    """Beside a system turn, a key such as `system_prompt` may be only a value for that turn."""
    has_own = any(turn["role"] in ("system", "developer") for turn in turns)
    others = [] if has_own else [*partners("user", keys), "instructions"]
    return next((key for key in ("system", *others) if keys.get(key)), None)


def _turn(written: Any) -> Any:
    """Unquoted content is text, even if it is `1.10` or `no`."""
    turn = settled(written)
    if isinstance(turn, dict) and isinstance(turn.get("role"), str):
        turn["role"] = turn["role"].lower()
        if isinstance(written.get("content"), Plain) and turn["content"] is not None:
            turn["content"] = str(written["content"])
    return turn


def _with_texts(turn: Message, change: Callable[[Any], Any]) -> Message:
    content = turn.get("content")
    if isinstance(content, list):
        return turn | {"content": [_with_part_texts(part, change) for part in content]}
    return turn if content is None else turn | {"content": change(content)}


def _with_part_texts(part: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """Its text, and an image's address or data where that has a placeholder."""

    def changed(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return _with_part_texts(value, change)
        is_text = isinstance(value, str) and (
            key == "text" or (key in _IMAGE_KEYS and "{" in value)
        )
        return change(value) if is_text or isinstance(value, Template) else value

    return {key: changed(key, value) for key, value in part.items()}


def _settings(keys: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """Other keys, such as `description` and `testData`, are not part of a request."""
    flat = {
        setting_name(place, found): found.value
        for place, found in settings_in(keys)
        if found.value is not None
    }
    if keys.get("tools") and "tools" not in flat:
        raise Refusal("`tools` must be a list of function schemas.")
    schema = settled(keys.get("jsonSchema"))
    if isinstance(kind := flat.get("response_format"), str):
        flat["response_format"] = {"type": kind}
        if kind == "json_schema":
            parsed = parse_document(schema, "jsonSchema") if isinstance(schema, str) else schema
            if not isinstance(parsed, dict) or "schema" not in parsed:
                raise Refusal("`responseFormat` needs a `jsonSchema` with a `name` and a `schema`.")
            flat["response_format"]["json_schema"] = parsed
    model = flat.pop("model", None)
    return None if model is None else str(model), flat
