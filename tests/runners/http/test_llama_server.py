"""Both HTTP runners against a server that this project did not write."""

import pytest

from tests.support.calls import ask, failure
from tests.support.llama import llama_server, write_gguf

pytestmark = pytest.mark.slow

KEY = "the-right-key"
QUESTION = "What is the capital of France?"
GREEDY = {"temperature": 0, "max_tokens": 64}


@pytest.fixture(scope="module")
def access(tmp_path_factory):
    file = write_gguf(tmp_path_factory.mktemp("llama") / "model.gguf")
    with llama_server(file, key=KEY, context=512) as url:
        yield {"base_url": url, "api_key": KEY}


@pytest.fixture(params=["openai", "anthropic"])
def runner(request):
    return request.param


def test_a_question_is_answered(runner, access):
    reply = ask(runner, QUESTION, system="Answer in one sentence.", params=GREEDY, **access)
    assert "Paris" in reply.output
    assert reply.truncated is None
    assert reply.usage.input > 0
    assert reply.usage.output > 0


def test_a_truncated_reply_names_the_cap(runner, access):
    reply = ask(runner, QUESTION, params=GREEDY | {"max_tokens": 3}, **access)
    assert reply.output
    assert (reply.truncated, reply.usage.output) == ("max_tokens (3)", 3)


def test_a_prompt_over_the_context_is_not_worth_another_try(runner, access):
    error = failure(runner, "word " * 1000, params=GREEDY, **access)
    assert error.failure == "permanent"
    assert "context size" in str(error)


def test_a_wrong_key_is_fatal(runner, access):
    error = failure(runner, **access | {"api_key": "the-wrong-key"})
    assert error.failure == "fatal"
    assert "401" in str(error)


def test_an_image_for_a_text_model_is_not_worth_another_try(runner, access):
    error = failure(runner, images=[("image/png", b"\x89PNG")], **access)
    assert error.failure == "permanent"
    assert "image input is not supported" in str(error)
