"""Dotprompt files. Their own library renders them, from text that is read here."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from promptdiff.contracts.request import Function, Message
from promptdiff.errors import Refusal, within
from promptdiff.files.text import decode
from promptdiff.suite.arm.chat.chat import Chat, with_listed
from promptdiff.suite.arm.chat.frontmatter import mapping_at, read_fenced
from promptdiff.suite.arm.chat.parameters import PARAMETERS, Api, snake_case
from promptdiff.suite.arm.functions import read_functions
from promptdiff.suite.format.keys import Render
from promptdiff.suite.reader import Reader
from promptdiff.suite.templates import handlebars
from promptdiff.suite.templates.template import Template, Variables

if TYPE_CHECKING:
    import dotpromptz

GOOGLE = ("googleai", "vertexai")
_NOT_CONFIG = ("tools", "toolDefs", "output")
_HISTORY = "\ue000history\ue000"


@dataclass(frozen=True, kw_only=True, eq=False)
class Dotprompt(Chat):
    def turns(self, render: Render, variables: Variables, history: list[Message]) -> list[Message]:
        handlebars.require_library()
        from dotpromptz import Message, Role, TextPart

        marker = [Message(role=Role.USER, content=[TextPart(text=_HISTORY)])] if history else []
        turns = map(_turn, handlebars.fill_dotprompt(self.templates[0], variables, marker))
        return [
            each for turn in turns for each in (history if turn["content"] == _HISTORY else [turn])
        ]

    def parameters(self, api: Api, overridden: Mapping[str, Any]) -> dict[str, Any]:
        if helpers := handlebars.handlebars_variables(self.templates[0]).helpers:
            raise Refusal(f"the helper {min(helpers)} is defined in your code. Use `app`.")
        if re.search(r"\{\{~?#\s*role\s", self.templates[0].text):
            raise Refusal('Dotprompt drops the text inside {{#role}}. Write {{role "user"}}.')
        sent = {}
        for written, value in self.settings.items():
            name = snake_case(written)
            if written in _NOT_CONFIG or overridden.keys() & {name, written}:
                continue
            # Gemini's chat-completions endpoint takes only what OpenAI's does.
            if name not in PARAMETERS or (name == "top_k" and self.provider in GOOGLE):
                raise Refusal(
                    f"`config.{written}` has no equivalent that a runner can send. Use `app` or, "
                    f"to test without it, set `requestParams: {{{written}: null}}`."
                )
            sent[name] = value
        if not overridden.keys() & {"response_format", "output_config", "text"}:
            sent |= _response_format(self.settings.get("output") or {})
        return sent

    def functions(self, api: Api, listed: Sequence[Function]) -> tuple[Function, ...]:
        """The file names its tools, and the suite's `functions` has their schemas."""
        by_name = {function.name: function for function in listed}
        names = self.settings.get("tools") or []
        if missing := [name for name in names if name not in by_name]:
            raise Refusal(
                f"the tool {missing[0]} is defined in your code. Use `app`, or put its schema in "
                "a file and name that as `functions`."
            )
        defined = read_functions(self.settings.get("toolDefs") or [], "toolDefs")
        return with_listed(defined, [by_name[name] for name in names])

    @property
    def user_text(self) -> str:
        *_, role, text = "user", *re.split(r"""role\s+["'](\w+)["']""", self.templates[0].text)
        return text if role == "user" else ""


def read_dotprompt(reader: Reader, written: str) -> Dotprompt:
    keys, body = read_fenced(reader, written, "dotprompt")
    body = replace(body, includes=_partials(reader, body))
    with within(body.origin):
        config, inputs = dict(mapping_at(keys, "config")), mapping_at(keys, "input")
        defaults, _ = mapping_at(inputs, "default"), mapping_at(keys, "output")
        tools = keys.get("tools") or []
        if not isinstance(tools, list) or not all(isinstance(name, str) for name in tools):
            raise Refusal("`tools` must be a list of names.")
    provider, slash, model = str(keys.get("model") or "").partition("/")
    required, optional = _declared(inputs.get("schema"))
    printed = handlebars.handlebars_variables(body).printed
    config |= {name: keys[name] for name in ("toolChoice", *_NOT_CONFIG) if keys.get(name)}
    return Dotprompt(
        origin=body.origin,
        identity=[body.identity, {name: part.identity for name, part in body.includes.items()}],
        templates=(body,),
        model=str(config.pop("version", None) or (model if slash else provider)) or None,
        provider=provider if slash else None,
        settings=config,
        defaults=defaults,
        required=tuple(sorted(required | (printed - optional))),
    )


def _partials(reader: Reader, body: Template) -> dict[str, Template]:
    """`_NAME.prompt`, beside the file or in a folder above it."""
    folders = [posixpath.dirname(body.origin)]
    while (parent := posixpath.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    source, partials, pending = reader.source, dict[str, Template](), [body]
    while pending:
        for name in handlebars.partial_names(pending.pop()):
            file = posixpath.join(posixpath.dirname(name), f"_{posixpath.basename(name)}.prompt")
            paths = (source.locate(folder, file) for folder in folders)
            path = next((each for each in paths if source.kind(each) == "file"), None)
            if path and name not in partials:
                reader.paths[path] = None
                text = decode(source.read(path), path)
                partials[name] = Template(text, path, source.content_id(path), path)
                pending.append(partials[name])
    return partials


def _declared(schema: Any) -> tuple[set[str], set[str]]:
    """The required and the optional variables of a Picoschema or a JSON schema."""
    if not isinstance(schema, dict):
        return set(), set()
    if isinstance(schema.get("properties"), dict):
        listed = schema.get("required")
        required = set(map(str, listed)) if isinstance(listed, list) else set()
        return required, set(schema["properties"]) - required
    names = {key.partition("(")[0] for key in schema} - {""}
    optional = {name for name in names if name.endswith("?")}
    return names - optional, {name[:-1] for name in optional}


def _response_format(output: dict[str, Any]) -> dict[str, Any]:
    """As Genkit asks for it of a chat-completions API."""
    kind, schema = output.get("format"), output.get("schema")
    if kind not in (None, "text", "json"):
        raise Refusal(f"Genkit itself asks for `output.format: {kind}`. Use `app`.")
    if kind == "text" or not schema:
        return {"response_format": {"type": "json_object"}} if kind == "json" else {}
    handlebars.require_library()
    import asyncio

    from dotpromptz import picoschema_to_json_schema

    try:
        converted = asyncio.run(picoschema_to_json_schema(deepcopy(schema)))
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise Refusal(
            f"`output.schema` cannot be read: {str(error).rstrip('.')}. If your code defines it, "
            "use `app`, or set `requestParams.response_format`."
        ) from None
    named = {"name": "output", "schema": converted}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


def _turn(message: "dotpromptz.Message") -> Message:
    parts: list[dict[str, Any]] = []
    for part in message.content:
        if media := getattr(part, "media", None):
            if not (media.content_type or "image/").startswith("image/"):
                raise Refusal(f"a turn holds {media.content_type}, which is no image. Use `app`.")
            parts.append({"type": "image_url", "image_url": {"url": media.url}})
        elif text := getattr(part, "text", None):
            parts.append({"type": "text", "text": text})
    texts = [part["text"] for part in parts if "text" in part]
    role = "assistant" if message.role == "model" else message.role.value
    return {"role": role, "content": "".join(texts) if len(texts) == len(parts) else parts}
