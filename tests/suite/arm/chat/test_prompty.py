"""Compares our requests with those that Prompty's own libraries make."""

import json
import re
import sys
import warnings

import pytest

from promptdiff.errors import Refusal
from tests.support.chats import body_for, turns_of, with_vars

CURRENT = """\
---
name: support
model:
  id: MODEL
  provider: PROVIDER
  apiType: API
  options:
    temperature: 0.2
    maxOutputTokens: 300
    stopSequences: [END]
    seed: 3
    additionalProperties: {service_tier: auto}
inputs:
  - {name: company, kind: string, default: Acme}
  - {name: orders, kind: array, items: {kind: string}}
  - {name: earlier, kind: thread}
  - {name: question, kind: string, required: true}
outputs:
  queue: {kind: string, required: true, enumValues: [billing, general]}
  tags: {kind: array, items: {kind: string}, description: Any that fit}
  customer:
    kind: object
    properties: [{name: age, kind: float, nullable: true}, {name: id, kind: integer}]
tools: ${file:tools.json}
---
system:
You work for {{ company }}.
{% if vip %}Be quick.{% endif %}
{% for order in orders %}
- {{ order }}{{ order.note }}
{% endfor %}

{{ earlier }}

# User[name="ann"]:
An example.

assistant:
  An answer.

user:
{{ question }}
"""
TOOLS = [
    {
        "name": "find",
        "kind": "function",
        "description": "Finds an order",
        "strict": True,
        "parameters": [
            {"name": "order", "kind": "integer", "required": True},
            {"name": "shop", "kind": "string", "enumValues": ["a", "b"]},
        ],
    }
]
EARLY = """\
---
name: support
model:
  api: chat
  configuration:
    type: azure_openai
    azure_deployment: ${env:NO_SUCH_DEPLOYMENT:gpt-4o}
  parameters:
    max_tokens: 128
    tools: ${file:tools.json}
inputs:
  question: {type: string}
sample:
  company: Acme
  question: Unused
---
You work for {{company}}.

{% for item in history %}
{{item.role}}:
{{item.content}}
{% endfor %}
{% for item in unbound %}Never{% endfor %}
user:
  {{question}} ![photo](https://example.com/a.png) Well?
"""
EARLY_TOOLS = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}]
EARLIER = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
THEIR_EARLY_REQUEST = """
import json, sys, prompty
file = prompty.load(sys.argv[1])
messages = prompty.prepare(file, json.loads(sys.argv[2]))
model = file.model.configuration["azure_deployment"]
print(json.dumps({"model": model, "messages": messages, **file.model.parameters}))
"""


def both_requests(folder, model, provider, api):
    import prompty

    text = CURRENT.replace("MODEL", model).replace("PROVIDER", provider).replace("API", api)
    folder.write("prompts/tools.json", json.dumps(TOOLS))
    scenario = {"prompt": "Where?", "messages": EARLIER, **with_vars(orders=["tent", "stove"])}
    ours = body_for(
        folder, "a.prompty", text, scenario, runner=provider, render={"input": "question"}
    )
    agent = prompty.load(folder.path / "prompts/a.prompty")
    inputs = {"question": "Where?", "earlier": EARLIER, "orders": ["tent", "stove"]}
    return ours, agent, prompty.prepare(agent, inputs)


@pytest.mark.parametrize("name", ["gpt-4o", "gpt-5-mini"])
def test_the_request_is_the_one_that_prompty_2_sends_to_chat_completions(folder, name):
    from prompty.providers.openai.executor import OpenAIExecutor

    ours, agent, messages = both_requests(folder, name, "openai", "chat")
    with warnings.catch_warnings(action="ignore"):
        assert ours == OpenAIExecutor()._build_chat_args(agent, messages)


def test_the_request_is_the_one_that_prompty_2_sends_to_the_responses_api(folder):
    from prompty.providers.openai.executor import OpenAIExecutor

    ours, agent, messages = both_requests(folder, "gpt-4o", "openai", "responses")
    theirs = OpenAIExecutor()._build_responses_args(agent, messages)
    theirs["input"] = [{"type": "message"} | turn for turn in theirs["input"]]  # the default
    assert {key: ours[key] for key in theirs} == theirs


def test_the_request_is_the_one_that_prompty_2_sends_to_anthropic(folder):
    from prompty.providers.anthropic.executor import _build_chat_args

    ours, agent, messages = both_requests(folder, "claude", "anthropic", "chat")
    theirs = _build_chat_args(agent, messages)
    for turn in theirs["messages"]:
        turn["content"] = turn["content"][0]["text"]
    assert ours == theirs


def early_request(folder):
    folder.write("prompts/tools.json", json.dumps(EARLY_TOOLS))
    inputs = {"question": "Where?", "history": EARLIER}
    return body_for(folder, "a.prompty", EARLY, with_vars(**inputs)), inputs


def test_an_early_file_is_read_without_the_environment(folder, monkeypatch):
    monkeypatch.setenv("NO_SUCH_DEPLOYMENT", "another")
    body, _ = early_request(folder)
    assert (body["model"], body["max_tokens"], body["tools"]) == ("gpt-4o", 128, EARLY_TOOLS)
    assert turns_of(body)[:3] == [
        ("system", "You work for Acme."),
        ("user", "Hi"),
        ("assistant", "Hello"),
    ]


@pytest.mark.slow
def test_the_request_is_the_one_that_prompty_0_1_makes(folder, tmp_path):
    library = tmp_path / "library"
    folder.run("uv", "pip", "install", "-p", sys.executable, "--target", library, "prompty==0.1.50")
    ours, inputs = early_request(folder)
    words = (THEIR_EARLY_REQUEST, folder.path / "prompts/a.prompty", json.dumps(inputs))
    assert ours == folder.run(sys.executable, "-c", *words, env={"PYTHONPATH": str(library)}).json


@pytest.mark.parametrize(
    ("settings", "body", "message"),
    [
        ("model: m", "user:\n{{input}} {{typo}}", "'typo' is undefined"),
        ("model: m", "user:\n{{question}}", "Set `render.input`"),
        ("model: {configuration: {name: m}}\nsample: {q: x}", "{{q}}", "Set `render.input`"),
        ("model: {configuration: {name: m}}\ninputs: {q: {}}", "{{input or q}}", "bound to q"),
        ("model: ${env:MODEL}", "Hi", "`model` is missing"),
        ("model: {id: m, options: {seed: '${env:SEED}'}}", "Hi", "Set `requestParams.seed`"),
        ("model: {api: embedding}", "Hi", "no chat"),
        ("model: m\ntemplate: {format: {kind: mustache}}", "Hi", "only Jinja"),
        ("model: m\ntools: [{name: t, kind: mcp}]", "Hi", "Use `app`"),
        ("model: m\ntools: ${file:gone.json}", "Hi", "gone.json, which does not exist"),
        ("model: m\ninputs: [3]", "Hi", "needs a `name`"),
        ("model: {id: m, options: {additionalProperties: 3}}", "Hi", "must be a mapping"),
        ("model: [m]", "Hi", "`model` must be a mapping"),
        ("model: m", "", "no prompt below"),
    ],
)
def test_what_cannot_be_sent_rightly_is_refused(folder, settings, body, message):
    with pytest.raises(Refusal, match=re.escape(message)):
        body_for(folder, "a.prompty", f"---\n{settings}\n---\n{body}")
