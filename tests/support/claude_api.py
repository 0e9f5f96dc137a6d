"""What a test needs to run the real Claude Code: a streaming Messages API, and an environment."""

import itertools
import json
import os
import uuid
from dataclasses import replace
from pathlib import Path

from tests.support.endpoint import STOP_REASONS, Answer, Endpoint

API_KEY = "not-a-real-key-0123456789"
MODEL = "claude-haiku-4-5"  # a full id that Claude Code has a price for


class MessagesApi(Endpoint):
    """An Endpoint that streams its answers, as Claude Code expects.

    Claude Code adds text of its own to the user's turn, so look in `whole(request)`.
    """

    def __init__(self, script=lambda request: "ok"):
        numbers = itertools.count(1)
        super().__init__(lambda request: _streamed(script(request), request, next(numbers)))


def in_turn(*answers):
    """A script that gives each conversation these answers in order, then repeats the last."""

    def script(request):
        given = sum(turn["role"] == "assistant" for turn in request.body["messages"])
        return answers[min(given, len(answers) - 1)]

    return script


def use(tool, **arguments):
    return Answer(tool_calls=[(tool, arguments)])


def whole(request):
    """All that the model was sent, as one string."""
    return json.dumps(request.body, ensure_ascii=False)


def claude_environment(api, home):
    """Built from nothing, so that no real login or endpoint is within reach."""
    folder = os.environ.get("TEST_CLAUDE_BIN")
    assert folder and Path(folder, "claude").exists(), (
        "run `npm install --prefix DIR @anthropic-ai/claude-code` "
        "and set TEST_CLAUDE_BIN to DIR/node_modules/.bin"
    )
    return {
        "PATH": f"{Path(folder).absolute()}:/usr/bin:/bin",
        "HOME": str(home),
        "CLAUDE_CONFIG_DIR": str(Path(home, ".claude")),
        "ANTHROPIC_BASE_URL": api.url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": API_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def _streamed(answer, request, number):
    answer = Answer(content=answer) if isinstance(answer, str) else answer
    if answer.status != 200 or answer.body is not None or not request.body.get("stream"):
        return answer
    body = "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"
        for kind, fields in _events(answer, request, number)
    )
    return replace(answer, body=body, headers={"content-type": "text/event-stream"})


def _events(answer, request, number):
    usage = answer.usage
    if not isinstance(usage, dict):
        usage = dict(zip(("input_tokens", "output_tokens"), usage, strict=True))
    message = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": answer.model or request.body["model"],
        "content": [],
        "stop_reason": None,
        "usage": usage | {"output_tokens": 0},
    }
    yield "message_start", {"message": message}
    for index, (block, delta) in enumerate(_blocks(answer, number)):
        yield "content_block_start", {"index": index, "content_block": block}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    reason = answer.finish_reason or ("tool_calls" if answer.tool_calls else "stop")
    yield (
        "message_delta",
        {"delta": {"stop_reason": STOP_REASONS.get(reason, reason)}, "usage": usage},
    )
    yield "message_stop", {}


def _blocks(answer, number):
    if answer.content:
        yield {"type": "text", "text": ""}, {"type": "text_delta", "text": answer.content}
    for index, (name, arguments) in enumerate(answer.tool_calls):
        yield (
            {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
        )
