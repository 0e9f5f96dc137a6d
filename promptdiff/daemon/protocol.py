"""What client and daemon say: msgpack, each message after its length. One request a connection."""

import struct

import msgspec
from msgspec import Struct

from promptdiff.contracts.order import Order, Progress
from promptdiff.contracts.result import Result

LENGTH = struct.Struct("!Q")


class Evaluate(Struct, tag=True):
    order: Order


class AskStatus(Struct, tag=True):
    warm_up: bool = False  # also get ready for a first evaluation


class Working(Struct, tag=True):
    progress: Progress


class Done(Struct, tag=True):
    results: list[Result]


class Failed(Struct, tag=True):
    message: str
    exit_code: int
    suite: str | None = None  # of a refusal
    lacks_key: bool = False


class Declined(Struct, tag=True):
    """This daemon cannot do it, though the client's own process may."""

    reason: str


class Status(Struct, tag=True):
    pid: int
    version: str
    uptime_s: float
    jobs: list[Progress]


Request = Evaluate | AskStatus
Response = Working | Done | Failed | Declined | Status


def framed(message: Request | Response) -> bytearray:
    frame = bytearray(LENGTH.size)
    msgspec.msgpack.Encoder().encode_into(message, frame, LENGTH.size)
    LENGTH.pack_into(frame, 0, len(frame) - LENGTH.size)
    return frame
