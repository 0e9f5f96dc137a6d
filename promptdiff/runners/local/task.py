"""What a call asks of a local model. Calls with equal tasks can share a batch."""

from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from promptdiff.contracts.request import Message
from promptdiff.runners.messages import parts_of
from promptdiff.runners.protocol import Call, RunnerError

DEFAULT_MAX_TOKENS = 512

Stop = Annotated[str, Meta(min_length=1)]


class Sampling(Struct, frozen=True, forbid_unknown_fields=True):
    temperature: Annotated[float, Meta(ge=0, le=100)] = 1.0
    top_p: Annotated[float, Meta(gt=0, le=1)] = 1.0
    max_tokens: Annotated[int, Meta(gt=0)] = DEFAULT_MAX_TOKENS
    seed: int | None = None
    stop: Stop | tuple[Stop, ...] = ()

    @property
    def stops(self) -> tuple[str, ...]:
        return (self.stop,) if isinstance(self.stop, str) else self.stop


class Task(NamedTuple):
    folder: Path
    turns: tuple[tuple[str, str], ...]  # role and text
    sampling: Sampling


def task_of(call: Call, folder: Path) -> Task:
    system = [("system", call.system)] if call.system.strip() else []
    return Task(folder, (*system, *map(_turn, call.messages)), _sampling(call))


def _turn(message: Message) -> tuple[str, str]:
    parts = parts_of(message.get("content"))
    if (
        message["role"] == "tool"
        or message.get("tool_calls")
        or any(part.get("type") != "text" for part in parts)
    ):
        raise RunnerError(
            "the local runner takes text turns only; for images and function calls use "
            "`runner: openai`",
            "permanent",
        )
    return message["role"], "".join(part["text"] for part in parts)


def _sampling(call: Call) -> Sampling:
    given = {name: value for name, value in call.params.items() if value is not None}
    try:
        return msgspec.convert(given, Sampling)
    except msgspec.ValidationError as error:
        raise RunnerError(
            f"requestParams: {error}. The local runner takes "
            f"{', '.join(Sampling.__struct_fields__)}",
            "fatal",
        ) from None
