"""The `bedrock` runner: Amazon Bedrock's Converse API."""

from typing import Any

from msgspec import Struct, field

from promptdiff.contracts.reply import Reply, ToolCall, Usage
from promptdiff.runners.aws.converse_request import body_of
from promptdiff.runners.aws.service import AwsRunner
from promptdiff.runners.http.endings import ended
from promptdiff.runners.http.exchange import Exchange
from promptdiff.runners.messages import Part, parse_arguments
from promptdiff.runners.protocol import Call, RunnerError


class _ToolUse(Struct, rename="camel"):
    tool_use_id: str
    name: str
    input: Any = None
    type: str | None = None


class _Text(Struct):
    text: str = ""


class _Cited(Struct):
    content: list[_Text] = []


class _Block(_Text, rename="camel"):
    citations_content: _Cited = field(default_factory=_Cited)
    tool_use: _ToolUse | None = None


class _Message(Struct):
    content: list[_Block]


class _Output(Struct):
    message: _Message


class _CacheWrite(Struct, rename="camel"):
    ttl: str
    input_tokens: int


class _Usage(Struct, rename="camel"):
    input_tokens: int  # leaves out cache reads and writes
    output_tokens: int
    cache_read_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None
    cache_details: list[_CacheWrite] | None = None


class _Tier(Struct):
    type: str


class _Answer(Struct, rename="camel"):
    output: _Output
    stop_reason: str
    usage: _Usage | None = None
    service_tier: _Tier | None = None


class BedrockRunner(AwsRunner):
    signing_name = "bedrock"
    path = "/model/{}/converse"
    how_to_log_in = (
        "Run `aws sso login`, or set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE or AWS's keys"
    )

    async def call(self, call: Call) -> Reply:
        return _reply_of(await self.post(call, body_of(call)))

    async def reach(self, call: Call) -> None:
        """With an invalid request. AWS may say that it is invalid before it checks the login."""
        try:
            _reply_of(await self.post(call, {"messages": [], "inferenceConfig": {"maxTokens": 0}}))
        except RunnerError as error:
            if error.failure != "unexplained":
                raise


def _reply_of(exchange: Exchange) -> Reply:
    answer = exchange.read(_Answer)
    blocks = answer.output.message.content
    as_they_came = exchange.raw["output"]["message"]["content"]
    texts = (each.text for block in blocks for each in (block, *block.citations_content.content))
    reply = Reply(
        output="".join(texts),
        latency_ms=exchange.latency_ms,
        tool_calls=tuple(
            ToolCall(use.name, parse_arguments(use.input), use.tool_use_id)
            for block in blocks
            if (use := block.tool_use) and use.type != "server_tool_use"
        ),
        usage=_usage(answer),
        models=(exchange.call.model,),
        message={"role": "assistant", "content": list(filter(_goes_back, as_they_came))},
        raw=exchange.raw,
    )
    return ended(reply, answer.stop_reason, exchange)


def _goes_back(block: Part) -> bool:
    """Claude requires its signed reasoning. Models that sign none may refuse their own."""
    match block:
        case {"reasoningContent": {"reasoningText": dict(reasoning)}}:
            return bool(reasoning.get("signature"))
    return True


def _usage(answer: _Answer) -> Usage | None:
    if (usage := answer.usage) is None:
        return None
    writes = usage.cache_details or ()
    return Usage(
        input=usage.input_tokens,
        output=usage.output_tokens,
        cached_input=usage.cache_read_input_tokens or 0,
        cache_write=usage.cache_write_input_tokens or 0,
        cache_write_1h=sum(each.input_tokens for each in writes if each.ttl == "1h"),
        service_tier=answer.service_tier.type if answer.service_tier else "",
    )
