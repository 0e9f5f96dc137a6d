"""Every HTTP API against a server that this project did not write."""

import pytest

from promptdiff.contracts.request import Function
from tests.support.aws import KEYS, environment, over_llama_server
from tests.support.calls import ask, failure
from tests.support.endpoint import Endpoint
from tests.support.llama import llama_server, write_gguf

pytestmark = pytest.mark.slow

KEY = "the-right-key"
QUESTION = "What is the capital of France?"
GREEDY = {"temperature": 0, "max_tokens": 64}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    file = write_gguf(tmp_path_factory.mktemp("llama") / "model.gguf")
    with llama_server(file, key=KEY, context=512) as url:
        yield {"base_url": url, "api_key": KEY}


@pytest.fixture(params=["openai", "anthropic", "responses"])
def runner(request):
    return "openai" if request.param == "responses" else request.param


@pytest.fixture
def access(server, runner, request):
    is_responses = request.node.callspec.params["runner"] == "responses"
    return server | ({"api": "responses"} if is_responses else {})


def test_a_question_is_answered(runner, access):
    reply = ask(runner, QUESTION, system="Answer in one sentence.", params=GREEDY, **access)
    assert "Paris" in reply.output
    assert reply.truncated is None
    assert reply.usage.input > 0
    assert reply.usage.output > 0


def test_a_truncated_reply_names_the_cap(runner, access):
    reply = ask(runner, QUESTION, params=GREEDY | {"max_tokens": 3}, **access)
    assert reply.output
    assert reply.truncated == f"{'max_output_tokens' if 'api' in access else 'max_tokens'} (3)"
    assert reply.usage.output == 3


def test_a_prompt_over_the_context_is_the_prompts_doing(runner, access):
    error = failure(runner, "word " * 1000, params=GREEDY, **access)
    assert error.failure == "rejected"
    assert "context size" in str(error)


def test_a_wrong_key_is_fatal(runner, access):
    error = failure(runner, **access | {"api_key": "the-wrong-key"})
    assert error.failure == "fatal"
    assert "401" in str(error)


def test_an_image_for_a_text_model_is_a_fault_in_the_setup(runner, access):
    error = failure(runner, images=[("image/png", b"\x89PNG")], **access)
    assert error.failure == "fatal"
    assert "image input is not supported" in str(error)


def test_the_responses_api_makes_a_function_call_and_reads_its_result(server):
    city = {"type": "object", "properties": {"city": {"enum": ["Paris"]}}, "required": ["city"]}
    fields = {"api": "responses", "functions": [Function("weather", "Weather", city)], **server}
    question = {"role": "user", "content": "What is the weather in Paris?"}
    function = {"name": "weather", "arguments": '{"city": "Paris"}'}
    example = [  # so small a model makes a call only after it has seen some
        question,
        {"role": "assistant", "content": None, "tool_calls": [{"id": "a", "function": function}]},
        {"role": "tool", "tool_call_id": "a", "content": "Rain"},
    ]
    params = GREEDY | {"tool_choice": "required", "parallel_tool_calls": False}
    first = ask("openai", messages=[*example, *example, question], params=params, **fields)
    [made] = first.tool_calls
    assert (made.name, made.arguments) == ("weather", {"city": "Paris"})

    def tokens_read_with(result):
        turns = [
            question,
            first.message,
            {"role": "tool", "tool_call_id": made.id, "content": result},
        ]
        usage = ask("openai", messages=turns, params=GREEDY, **fields).usage
        return usage.input + usage.cached_input

    assert tokens_read_with("Sunny, with a light wind from the west.") > tokens_read_with("Sunny.")


@pytest.mark.parametrize(
    ("name", "api", "cap"),
    [
        ("bedrock", None, "maxTokens"),
        ("sagemaker", None, "max_tokens"),
        ("sagemaker", "generate", "max_new_tokens"),
    ],
)
def test_a_model_behind_an_aws_api_answers_and_is_capped(server, name, api, cap):
    prompt = "The capital of France is" if api else QUESTION
    with Endpoint(over_llama_server(**server)) as aws:
        fields = {"base_url": aws.url, "api": api, "environment": environment(**KEYS)}
        reply = ask(name, prompt, params=GREEDY | {"max_tokens": 24}, **fields)
        cut = ask(name, prompt, params=GREEDY | {"max_tokens": 1}, **fields)
    assert "Paris" in reply.output
    assert cut.truncated == f"{cap} (1)"
