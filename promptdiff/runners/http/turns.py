"""A conversation for the APIs that take blocks in alternating turns: Messages and Converse."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from promptdiff.contracts.request import Message
from promptdiff.runners.messages import Part, parse_arguments


class _Function(Struct):
    name: str
    arguments: Any = None


class MadeCall(Struct):
    id: str
    function: _Function

    def input(self) -> dict[str, Any]:
        name, arguments = self.function.name, parse_arguments(self.function.arguments)
        if not isinstance(arguments, dict):
            raise ValueError(f"the arguments of the call to {name} are not a JSON object")
        return arguments


class Turn(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    tool_calls: list[MadeCall] | None = None
    tool_call_id: str | None = None


def conversation(
    messages: Sequence[Message], blocks_of: Callable[[Turn], list[Part]]
) -> tuple[list[Part], list[Message]]:
    """The opening system blocks, and the turns. Neighbours of one role become one turn.

    Raises ValueError.
    """
    system: list[Part] = []
    turns: list[Message] = []
    for turn in msgspec.convert(messages, list[Turn]):
        if turn.role == "tool" and not turn.tool_call_id:
            raise ValueError("a tool turn has no tool_call_id")
        role = {"developer": "system", "tool": "user"}.get(turn.role, turn.role)
        blocks = blocks_of(turn)
        if role == "system" and not turns:
            system += blocks
        elif turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    if not turns:
        raise ValueError("it needs a user message")
    return system, turns
