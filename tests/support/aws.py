"""Bedrock and SageMaker on a scripted endpoint, held to botocore's descriptions of both."""

import functools
import os

import botocore.session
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
