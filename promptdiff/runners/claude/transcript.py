"""Reads Claude Code's stream of events as it arrives, keeping only what a reply needs."""

import json
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from promptdiff import limits
from promptdiff.contracts.reply import ToolCall
from promptdiff.masking import Secrets, masked
from promptdiff.runners.protocol import RunnerError

_LONGEST_EVENT = 4 * limits.REPLY_BYTES  # one may carry an image that the agent looked at
_RESUMED = "Output token limit hit"


class ModelUsage(Struct, rename="camel"):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0


class Denial(Struct):
    tool_name: str


class ResultEvent(Struct, kw_only=True):
    is_error: bool
    subtype: str
    total_cost_usd: float
    duration_ms: float
    num_turns: int
    result: str = ""
    errors: list[str] = []
    stop_reason: str | None = None
    api_error: str | None = None
    api_error_status: int | None = None
    permission_denials: list[Denial] = []
    model_usage: dict[str, ModelUsage] = msgspec.field(default_factory=dict, name="modelUsage")


class Transcript:
    """A sink for the program's standard output."""

    def __init__(self, secrets: Secrets, on_event: Callable[[Any], None]) -> None:
        self.result: ResultEvent | None = None
        self.raw_result: dict[str, Any] | None = None
        self.model: str | None = None  # of the main conversation's last reply
        self.message_id: object = None  # of the same reply
        self.skills_offered: list[Any] = []
        self.skills_used: list[str] = []
        self.tool_calls: list[ToolCall] = []
        self.last_text = ""
        self.cut_text = ""  # what came before `last_text` in an answer that hit the token cap
        self._secrets = secrets
        self._on_event = on_event
        self._skill_calls: dict[str, str] = {}
        self._kept = 0
        self._pending = bytearray()

    def __call__(self, chunk: bytes) -> None:
        *endings, rest = chunk.split(b"\n")
        for ending in endings:
            line, self._pending = self._pending + ending, bytearray()
            self._read(line.decode(errors="replace"))
        self._pending += rest
        if len(self._pending) > _LONGEST_EVENT:
            raise _too_much()

    def _read(self, line: str) -> None:
        try:
            event = json.loads(masked(line, self._secrets))
            # Half a surrogate pair is valid JSON, but could be neither stored nor printed.
            event = json.loads(json.dumps(event, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            return  # a wrapper script's chatter
        self._on_event(event)
        match event:
            case {"type": "system", "subtype": "init", "skills": list(skills)}:
                self.skills_offered = skills
            case {"type": "assistant", "is_api_error_message": True}:
                pass
            case {"type": "assistant", "message": {"content": list(blocks)} as message}:
                self._note_calls(blocks)
                if not event.get("parent_tool_use_id"):
                    self._note_text(message, blocks)
            case {"type": "user", "message": {"content": list(blocks)}}:
                self._note_results(blocks, main=not event.get("parent_tool_use_id"))
            case {"type": "result"}:
                self._note_result(event)

    def _note_calls(self, blocks: list[Any]) -> None:
        for block in blocks:
            match block:
                case {"type": "tool_use", "id": str(call_id), "name": str(name), "input": given}:
                    self._keep(len(json.dumps(block)))
                    self.tool_calls.append(ToolCall(name, given, call_id))
                    self.cut_text = ""
                    if name == "Skill" and isinstance(given, dict):
                        self._skill_calls[call_id] = str(given.get("skill")).strip().lstrip("/")

    def _note_text(self, message: dict[str, Any], blocks: list[Any]) -> None:
        if message.get("id") != self.message_id:  # each block of a message is its own event
            self.message_id, self.last_text = message.get("id"), ""
        self.model = message.get("model")
        for block in blocks:
            match block:
                case {"type": "text", "text": str(text)}:
                    self._keep(len(text))
                    self.last_text += text

    def _note_results(self, blocks: list[Any], *, main: bool) -> None:
        for block in blocks:
            match block:
                case {"type": "tool_result", "tool_use_id": str(call_id)}:
                    if call_id in self._skill_calls and not block.get("is_error"):
                        self.skills_used.append(self._skill_calls[call_id])
                case {"type": "text", "text": str(text)} if main and text.startswith(_RESUMED):
                    self.cut_text, self.last_text = self.cut_text + self.last_text, ""

    def _note_result(self, event: dict[str, Any]) -> None:
        try:
            self.result = msgspec.convert(event, ResultEvent)
        except msgspec.ValidationError as error:
            raise RunnerError(
                f"cannot read Claude Code's result: {error}. Update Claude Code and promptdiff",
                "fatal",
            ) from None
        if len(self.result.result) > limits.REPLY_BYTES:
            raise _too_much()
        self.raw_result = event

    def _keep(self, size: int) -> None:
        self._kept += size
        if self._kept > limits.REPLY_BYTES:
            raise _too_much()


def _too_much() -> RunnerError:
    size = limits.REPLY_BYTES // limits.MEBIBYTE
    return RunnerError(f"Claude Code's reply is over the limit of {size} MiB", "permanent")
