"""Tells a chat file, and source code, from a text that can be sent as it is."""

import re
from contextlib import suppress
from typing import Any

from promptdiff.errors import Refusal
from promptdiff.files.documents import DOCUMENT_SUFFIXES, parse_document
from promptdiff.files.source import Source
from promptdiff.files.text import decode
from promptdiff.suite.arm.chat.frontmatter import FENCED

CODE_SUFFIXES = (
    *(".py", ".ipynb", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".go", ".rs"),
    *(".java", ".kt", ".scala", ".cs", ".rb", ".php", ".swift", ".dart", ".ex", ".c", ".cpp"),
)
_PAIR_ROLES = {role: role for role in ("system", "user", "assistant")}
_PAIR_ROLES |= {"human": "user", "ai": "assistant"}
_DOTPROMPT_KEY = r"^(config|input|output|tools):|^model: *\S+/"
_DOTPROMPT_TAG = r"\{\{~?\s*(role\s|history\s*~?\}\}|media\s|#(if|each|unless)\s|>)"


def as_turn(written: Any) -> Any:
    """LangChain writes a turn as a pair, such as ("human", "Hi")."""
    match written:
        case [str(role), str() as content] if role in _PAIR_ROLES:
            return {"role": _PAIR_ROLES[role], "content": content}
    return written


def is_turns(value: Any) -> bool:
    return isinstance(value, list) and any(
        isinstance(turn, dict) and {"role", "content"} <= turn.keys()
        for turn in map(as_turn, value)
    )


def holds_turns(value: Any) -> bool:
    return is_turns(value.get("messages") if isinstance(value, dict) else value)


def is_chat_file(source: Source, path: str) -> bool:
    """Plain text is often saved as `.prompt` too, and a YAML file may be a prompt as it stands."""
    name = path.lower()
    with suppress(Refusal):
        if name.endswith(DOCUMENT_SUFFIXES):
            return holds_turns(parse_document(decode(source.read(path), path), path))
        if name.endswith(".prompt"):
            text = decode(source.read(path), path)
            fenced = FENCED.match(text)
            has_settings = fenced and re.search(_DOTPROMPT_KEY, fenced[1], re.MULTILINE)
            return bool(has_settings or re.search(_DOTPROMPT_TAG, text))
    return name.endswith(".prompty")


def why_not_text(source: Source, path: str) -> str | None:
    """Why `agent` must not send this whole file as the system prompt."""
    if path.lower().endswith(CODE_SUFFIXES):
        constant = "Name a constant in it as FILE#NAME, or use" if path.endswith(".py") else "Use"
        return f"{path} is source code. {constant} `app` or `build` in place of `agent`."
    if is_chat_file(source, path):
        return f"{path} is a whole chat, with roles or settings. Name it as `chat`, not `agent`."
    return None
