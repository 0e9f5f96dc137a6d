"""Bedrock and SageMaker on a scripted endpoint, held to botocore's descriptions of both."""

import functools
import os

import botocore.session
import httpx
from botocore.validate import validate_parameters

from tests.support.endpoint import Answer

KEYS = {"AWS_ACCESS_KEY_ID": "AKIDOFTHETEST", "AWS_SECRET_ACCESS_KEY": "secret-of-the-test"}


def environment(**variables):
    """With the test's own HOME, and the instance metadata service turned off."""
    names = ("HOME", "PATH", "AWS_EC2_METADATA_DISABLED")
    return {name: os.environ[name] for name in names} | {"AWS_REGION": "eu-west-1"} | variables


def address(endpoint):
    return endpoint.url.removesuffix("/v1")


@functools.cache
def converse_operation():
    model = botocore.session.get_session().get_service_model("bedrock-runtime")
    return model.operation_model("Converse")


def check_request(body):
    _check({"modelId": "m", **body}, converse_operation().input_shape)
    return body


def conversed(*blocks, reason="end_turn", usage=None, **more):
    content = [{"text": block} if isinstance(block, str) else block for block in blocks]
    body = {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": reason,
        "usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15} | (usage or {}),
        "metrics": {"latencyMs": 1},
        **more,
    }
    _check(body, converse_operation().output_shape)
    return Answer(body=body)


def refused(status, kind, **body):
    return Answer(status=status, body=body, headers={"x-amzn-ErrorType": f"{kind}:http://a/b/"})


def over_llama_server(base_url, api_key):
    """A script that answers both services' requests with a real model."""

    def post(path, body):
        url, key = base_url.removesuffix("/v1") + path, {"authorization": f"Bearer {api_key}"}
        return httpx.post(url, json=body, headers=key, trust_env=False, timeout=120).json()

    def converse(body):
        turns = [{"role": "system", "content": body.get("system", [])}, *body["messages"]]
        messages = [
            turn | {"content": turn["content"][0]["text"]} for turn in turns if turn["content"]
        ]
        config = body["inferenceConfig"]
        settings = {"temperature": config["temperature"], "max_tokens": config["maxTokens"]}
        reply = post("/v1/chat/completions", {"messages": messages, **settings})
        [choice], counts = reply["choices"], reply["usage"]
        usage = {
            "inputTokens": counts["prompt_tokens"],
            "outputTokens": counts["completion_tokens"],
        }
        reason = {"stop": "end_turn", "length": "max_tokens"}[choice["finish_reason"]]
        return conversed(choice["message"]["content"], reason=reason, usage=usage)

    def generate(inputs, parameters):
        settings = {"n_predict": parameters["max_new_tokens"]}
        settings["temperature"] = parameters["temperature"] if parameters["do_sample"] else 0
        reply = post("/completion", {"prompt": inputs, **settings})
        details = {"finish_reason": "length" if reply["stop_type"] == "limit" else "eos_token"}
        return Answer(body=[{"generated_text": reply["content"], "details": details}])

    def script(request):
        if request.path.endswith("/converse"):
            return converse(check_request(request.body))
        if "inputs" in request.body:
            return generate(**request.body)
        return Answer(body=post("/v1/chat/completions", request.body))

    return script


def _check(value, shape):
    validate_parameters(value, shape)
    _check_choices(value, shape)


def _check_choices(value, shape):
    """botocore leaves these to the service."""
    if shape.type_name == "list":
        for item in value:
            _check_choices(item, shape.member)
    elif shape.type_name == "structure" and not shape.is_document_type:
        for name, item in value.items():
            _check_choices(item, shape.members[name])
    elif shape.type_name == "string" and shape.enum:
        assert value in shape.enum
