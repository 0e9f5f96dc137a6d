"""What is sent to a model, in a shape that suits every runner."""

import json
from typing import Any

from msgspec import Struct

from promptdiff.contracts.folders import Export, Mount

Message = dict[str, Any]  # in the chat-completions shape, whichever runner it goes to
ITEMS = "items"  # in a Message: items of the Responses API, which are sent in its place
# The kinds of part in Bedrock's Converse API, where a part is {KIND: value} and has no `type`.
CONVERSE_BLOCKS = (
    *("text", "image", "document", "video", "audio", "toolUse", "toolResult", "guardContent"),
    *("cachePoint", "reasoningContent", "citationsContent", "searchResult"),
)


class Image(Struct, frozen=True, array_like=True):
    media_type: str
    blob: str


class Function(Struct, frozen=True, omit_defaults=True):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None
    extra: dict[str, Any] = {}  # such as cache_control, sent beside the rest as it was written


class App(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The user's application, and what it is given."""

    command: str = ""
    function: str = ""  # FILE#NAME
    folder: str
    export: Export
    provider: str | None = None  # whose calls go to `base_url`. None for every provider's
    given: dict[str, Any]


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that can change a model's answer, and nothing else.

    Its encoding is the cache key, so a new field needs a default that means "as before".
    Blobs and folders are named by their content.
    """

    runner: str
    model: str
    base_url: str | None = None
    system: str  # a blob, since thousands of scenarios may share one
    messages: tuple[Message, ...]
    images: tuple[Image, ...] = ()
    params: dict[str, Any] = {}
    functions: tuple[Function, ...] = ()
    tool_results: dict[str, Any] = {}
    max_turns: int | None = None
    artifact: bool = False
    tools: str = ""
    installed: bool = False  # the agent keeps its own system prompt and loads the sandbox's files
    mounts: tuple[Mount, ...] = ()
    add_dirs: tuple[str, ...] = ()
    api: str | None = None  # None for the runner's usual one
    headers_id: str = ""  # a hash of the headers that have literal values
    optional_params: dict[str, Any] = {}  # left out if the model rejects them
    follow_ups: tuple[str, ...] = ()
    app: App | None = None


def user_turn(text: str) -> Message:
    return {"role": "user", "content": text}


def with_follow_ups(request: Request, replies: tuple[str, ...]) -> tuple[Message, ...]:
    """The conversation up to the last user turn, with as many of the replies as are given."""
    turns = list(request.messages)
    for number, text in enumerate(request.follow_ups):
        turns += ({"role": "assistant", "content": each} for each in replies[number : number + 1])
        turns.append(user_turn(text))
    return tuple(turns)


def last_user_text(messages: tuple[Message, ...]) -> str:
    return next((text_of(turn) for turn in reversed(messages) if turn["role"] == "user"), "")


def text_of(turn: Message) -> str:
    content = turn.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(str(part["text"]) for part in content if "text" in part)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
