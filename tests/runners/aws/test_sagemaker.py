import pytest

from promptdiff.contracts.order import Order
from promptdiff.contracts.reply import Usage
from promptdiff.engine.preflight import preflight
from promptdiff.errors import Refusal
from promptdiff.runners.registry import RUNNERS
from tests.support.aws import KEYS, environment, refused
from tests.support.calls import call_of, exchange, failure, failure_on
from tests.support.endpoint import Answer
from tests.support.evaluations import job_of
from tests.support.project import SUITE

GENERATED = Answer(body={"generated_text": "ok"})
ASKED = {"return_full_text": False, "details": True}


def invoke(answer, **fields):
    return exchange("sagemaker", answer, environment=environment(**KEYS), **fields)


def test_a_chat_container_is_sent_a_model_only_if_the_suite_names_one():
    answer = Answer("Hi", model="/opt/ml/model")
    request, reply = invoke(answer, model="my-endpoint", params={"max_tokens": 9})
    assert request.path == "/v1/endpoints/my-endpoint/invocations"
    assert request.body == {"max_tokens": 9, "messages": [{"role": "user", "content": "Hello"}]}
    assert (reply.output, reply.usage) == ("Hi", Usage(10, 5))
    assert invoke(answer, params={"model": "adapter"})[0].body["model"] == "adapter"


@pytest.mark.parametrize(
    ("params", "parameters"),
    [
        ({"max_tokens": 9, "stop": "END"}, ASKED | {"max_new_tokens": 9, "stop": ["END"]}),
        ({"temperature": 0, "top_p": 0.9}, ASKED | {"do_sample": False}),
        ({"temperature": 0.5, "top_p": 1}, ASKED | {"temperature": 0.5}),
        ({"details": None, "stream": True}, {"return_full_text": False}),
    ],
)
def test_a_generating_container_is_sent_one_text(params, parameters):
    request, _ = invoke(GENERATED, api="generate", system="Be brief.", params=params)
    assert request.body == {"inputs": "Be brief.\n\nHello", "parameters": parameters}


def test_a_generation_is_read_alone_or_in_a_list():
    assert invoke(GENERATED, api="generate")[1].usage is None
    details = {"finish_reason": "length", "generated_tokens": 3, "prefill": [{}, {}]}
    answer = Answer(body=[{"generated_text": "Hello you", "details": details}])
    _, reply = invoke(answer, api="generate", params={"max_tokens": 3})
    assert (reply.output, reply.usage) == ("Hello you", Usage(2, 3))
    assert reply.truncated == "max_new_tokens (3)"


def test_what_one_text_cannot_hold_is_refused(model):
    fields = {"base_url": model.url, "environment": environment(**KEYS), "api": "generate"}
    turns = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    for more in ({"messages": turns}, {"images": [("image/png", b"PNG")]}):
        assert "set `api: chat`" in str(failure("sagemaker", **fields, **more))
    assert not model.requests


@pytest.mark.parametrize(
    ("status", "kind", "message", "original", "expected"),
    [
        (400, "ValidationError", "Endpoint a of account 1 not found.", None, "fatal"),
        (400, "ThrottlingException", "Rate exceeded", None, "throttled"),
        (424, "ModelError", "`inputs` tokens + `max_new_tokens` must be <= 9", 422, "rejected"),
        (424, "ModelError", "Received client error (422)", 422, "unexplained"),
        (424, "ModelError", "InternalServerException: CUDA out of memory", 400, "transient"),
        (424, "ModelError", "Model is overloaded", 429, "throttled"),
        (424, "ModelError", "Your invocation timed out", 0, "transient"),
    ],
)
def test_a_containers_error_is_sorted_by_its_own_status(status, kind, message, original, expected):
    answer = refused(status, kind, Message=message, OriginalStatusCode=original)
    error = failure_on("sagemaker", answer, environment=environment(**KEYS))
    assert error.failure == expected
    assert message in str(error)


def test_doctor_does_not_invoke_the_endpoint(model):
    model.script = lambda request: Answer(status=404)
    call = call_of(base_url=model.url, environment=environment(**KEYS))
    assert "there is a login (env)" in RUNNERS["sagemaker"].create().diagnose(call)
    assert [(request.path, request.body) for request in model.requests] == [("/", None)]


def test_an_endpoint_named_like_a_model_does_not_get_that_models_price(folder):
    folder.suite(runner="sagemaker", model="mistral-7b", baseUrl="https://sagemaker.invalid")
    job = job_of(folder.path / SUITE)
    with pytest.raises(Refusal, match="No price is known for mistral-7b"):
        preflight(job, Order(jobs=[job], environment={}))
