from contextlib import nullcontext
from pathlib import Path

import pytest

from promptdiff.contracts.order import Order
from promptdiff.engine.preflight import preflight
from promptdiff.errors import Refusal
from tests.support.aws import address, check_request, conversed
from tests.support.evaluations import job_of
from tests.support.imports import import_config, left_out, passes, save, written

RUNTIME = "https://bedrock-runtime.us-east-1.amazonaws.com"
MANTLE = "https://bedrock-mantle.us-east-1.api.aws"
ARN = "arn:aws:bedrock:us-east-1:1:application-inference-profile/a"
THINKING = {"type": "enabled", "budget_tokens": 1024}
HIGH = {"type": "enabled", "maxReasoningEffort": "high"}


def import_provider(name, options=None, **config):
    outcome = import_config(options, providers=[{"id": name, "config": config}])
    return written(outcome, ".yaml"), outcome


@pytest.mark.parametrize(
    ("name", "runner", "model", "url"),
    [
        ("us.anthropic.a-v1:0", "bedrock", "us.anthropic.a-v1:0", RUNTIME),
        ("converse:openai.gpt-oss-20b-1:0", "bedrock", "openai.gpt-oss-20b-1:0", RUNTIME),
        (ARN, "bedrock", ARN, RUNTIME),
        ("messages:anthropic.a", "anthropic", "anthropic.a", f"{RUNTIME}/anthropic"),
        ("runtime:chat:qwen.a:0", "openai", "qwen.a:0", f"{RUNTIME}/openai/v1"),
        ("openai.gpt-5.5", "openai", "openai.gpt-5.5", f"{MANTLE}/openai/v1"),
        ("converse:openai.gpt-5.5", "openai", "openai.gpt-5.5", f"{MANTLE}/openai/v1"),
    ],
)
def test_a_bedrock_model_is_called_in_an_api_that_serves_it(name, runner, model, url):
    suite, outcome = import_provider(f"bedrock:{name}")
    assert (suite["runner"], suite["model"], suite["baseUrl"]) == (runner, model, url)
    assert suite.get("apiKeyEnv") == (None if runner == "bedrock" else "AWS_BEARER_TOKEN_BEDROCK")
    assert outcome.problems == outcome.omissions == []


@pytest.mark.parametrize(
    "name", ["bedrock:kb:a", "bedrock:amazon.nova-sonic-v1:0", "sagemaker:custom:a", "sagemaker:a"]
)
def test_what_is_no_chat_model_gets_no_runner(name):
    suite, outcome = import_provider(name)
    assert "model" not in suite and [each.part for each in outcome.omissions] == ["model"]


@pytest.mark.parametrize(
    ("name", "config", "params"),
    [
        (
            "amazon.titan-text-lite-v1",
            {"textGenerationConfig": {"maxTokenCount": 9, "topP": 0.9, "stopSequences": []}},
            {"max_tokens": 9, "top_p": 0.9, "temperature": 0},
        ),
        (
            "us.deepseek.r1-v1:0",
            {"inferenceConfig": {"max_new_tokens": 9, "temperature": 0.7}},
            {"temperature": 0, "top_p": 1},
        ),
        (
            ARN,
            {"inferenceModelType": "nova", "interfaceConfig": {"temperature": 1, "top_k": 5}},
            {"temperature": 1, "additionalModelRequestFields": {"inferenceConfig": {"topK": 5}}},
        ),
        (
            ARN,
            {"inferenceModelType": "claude", "thinking": THINKING, "max_tokens": 2048},
            {"max_tokens": 2048, "thinking": THINKING},
        ),
        ("converse:a.nova", {"maxTokens": 9, "reasoningConfig": HIGH}, {"reasoningConfig": HIGH}),
        (
            "converse:a.b",
            {"guardrailIdentifier": "g", "guardrailVersion": 1},
            {"guardrailConfig": {"guardrailIdentifier": "g", "guardrailVersion": "1"}},
        ),
    ],
)
def test_bedrocks_settings_are_carried_over(name, config, params):
    suite, outcome = import_provider(f"bedrock:{name}", **config)
    assert (suite["requestParams"], outcome.omissions) == (params, [])
    assert ("inferenceConfig" in "".join(outcome.notes)) == ("inferenceConfig" in config)


def test_bedrock_gets_the_image_and_the_tools_that_promptfoo_sent(model, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "a-bedrock-api-key")
    model.script = lambda request: conversed("a cat")
    image = {"image": {"format": "jpg", "source": {"bytes": "{{picture}}"}}}
    save("chat.json", [{"role": "user", "content": [image, {"text": "What is it?"}]}])
    Path("cat.jpg").write_bytes(b"cat")
    tool = {"toolSpec": {"name": "find", "inputSchema": {"json": {"type": "object"}}}}
    tools = {
        "tools": [tool, {"cachePoint": {"type": "default"}}],
        "toolChoice": {"tool": {"name": "find"}},
    }
    config = {"endpoint": address(model), "toolConfig": tools}
    outcome = import_config(
        prompts=["file://chat.json"],
        providers=[{"id": "bedrock:converse:amazon.nova-pro-v1:0", "config": config}],
        tests=[{"vars": {"picture": "file://cat.jpg"}}],
    )
    passes(outcome.suites[0])
    content = [{"image": {"format": "jpeg", "source": {"bytes": "Y2F0"}}}, {"text": "What is it?"}]
    assert check_request(model.requests[0].body) == {
        "messages": [{"role": "user", "content": content}],
        "toolConfig": tools,
    }


@pytest.mark.parametrize(
    ("name", "config", "is_told"),
    [
        (f"bedrock:{ARN}", {}, True),
        ("bedrock:amazon.nova-pro-v1:0", {}, False),
        ("togetherai:unheard-of", {}, True),
        ("openai:unheard-of", {"apiBaseUrl": "http://localhost:4000"}, False),
        ("sagemaker:openai:a", {}, False),
        ("sagemaker:llama:a", {}, False),
    ],
)
def test_a_missing_price_is_told_exactly_when_a_gate_would_refuse_it(name, config, is_told):
    _, outcome = import_provider(name, **config)
    assert any("No price is known" in note for note in outcome.notes) == is_told
    job = job_of(outcome.suites[0])
    with pytest.raises(Refusal, match="No price") if is_told else nullcontext():
        preflight(job, Order(jobs=[job], environment={}))


def test_a_login_is_not_written():
    _, outcome = import_provider("bedrock:a.b", accessKeyId="AKID", secretAccessKey="s3cret-value")
    assert not any(b"s3cret" in data for data in outcome.files.values())
    assert "AWS_PROFILE" in outcome.notes[0]


@pytest.mark.parametrize(("kind", "is_gated"), [("openai", True), ("jumpstart", False)])
def test_a_sagemaker_suite_can_be_gated_and_says_what_becomes_of_cost(kind, is_gated):
    path = {"path": "json.generated_text"}
    config = {"region": "eu-west-1", "modelType": kind, "maxTokens": 9, "responseFormat": path}
    suite, outcome = import_provider(f"sagemaker:{kind}:a", {"model": "mine"}, **config)
    assert suite["baseUrl"] == "https://runtime.sagemaker.eu-west-1.amazonaws.com"
    assert suite["requestParams"].items() >= {"max_tokens": 9, "temperature": 0.7}.items()
    assert outcome.omissions == [] and "cost" in outcome.notes[0].lower()
    job = job_of(outcome.suites[0])
    preflight(job, Order(jobs=[job], environment={}))
    assert any(rule.metric == "cost_per_run" for rule in job.policy.tolerances) == is_gated


def test_what_changes_a_sagemaker_prompt_or_answer_is_a_lost_check():
    config = {
        "transform": "prompt + '!'",
        "responseFormat": {"path": "json.a"},
        "acceptType": "a/b",
    }
    lost = left_out(import_provider("sagemaker:llama:a", **config)[1])
    assert [line.split()[0] for line in lost] == ["check", "check", "setting"]
