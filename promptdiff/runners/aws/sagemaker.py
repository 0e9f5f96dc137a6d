"""The `sagemaker` runner: InvokeEndpoint, for a container that speaks chat or text generation."""

from typing import Any

from promptdiff.contracts.reply import Reply
from promptdiff.runners.aws import generate
from promptdiff.runners.aws.service import AwsRunner
from promptdiff.runners.http import chat_completions
from promptdiff.runners.http.probe import probe
from promptdiff.runners.protocol import Call


class SageMakerRunner(AwsRunner):
    signing_name = "sagemaker"
    path = "/endpoints/{}/invocations"

    async def call(self, call: Call) -> Reply:
        if call.api == "generate":
            return generate.reply_of(await self.post(call, generate.body_of(call)))
        return chat_completions.reply_of(await self.post(call, _chat_body(call)))

    async def reach(self, call: Call) -> None:
        """The endpoint is not invoked, since that can start a container that is billed."""
        key = {"authorization": f"Bearer {call.api_key}"} if call.api_key else {}
        probe(call, self.url(call).join("/"), key)


def _chat_body(call: Call) -> dict[str, Any]:
    """A container would take the endpoint's name for that of an adapter, and refuse it."""
    body = chat_completions.body_of(call) | {"model": call.params.get("model")}
    return {name: value for name, value in body.items() if value is not None}
