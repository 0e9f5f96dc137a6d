import json
import re

import pytest

from promptdiff.errors import Refusal
from tests.support.chats import body_for, turns_of, with_vars

GITHUB = """\
name: Triage
model: openai/gpt-4o-mini
modelParameters: {maxTokens: 50, topP: 0.9}
responseFormat: json_schema
jsonSchema: '{"name": "ticket", "strict": true, "schema": {"type": "object"}}'
messages:
  - {role: system, content: "Route for {{company}}."}
  - {role: user, content: 1.10}
  - {role: Assistant, content: no}
  - {role: user, content: "Ticket: {{input}}"}
testData: [{input: ignored}]
"""
ROUTER = "http://router.example/v1"
SYSTEM_ONLY = "model: m\nmessages: [{role: system, content: Route.}]\n"
ASKING = "model: m\nmessages: [{role: system, content: Route.}, {role: user, content: '{{ask}}'}]\n"
EARLIER = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


def test_a_github_models_file_gives_the_whole_request(folder):
    body = body_for(folder, "a.prompt.yml", GITHUB, baseUrl=ROUTER, **with_vars(company="Acme"))
    assert turns_of(body) == [
        ("system", "Route for Acme."),
        ("user", "1.10"),
        ("assistant", "no"),
        ("user", "Ticket: refund ticket"),
    ]
    named = {"name": "ticket", "strict": True, "schema": {"type": "object"}}
    assert {key: body[key] for key in body.keys() - {"messages"}} == {
        "model": "openai/gpt-4o-mini",
        "max_tokens": 50,
        "top_p": 0.9,
        "response_format": {"type": "json_schema", "json_schema": named},
    }


def test_settings_are_put_in_the_words_of_the_runners_api(folder):
    keys = with_vars(company="Acme")
    anthropic = body_for(folder, "a.yml", GITHUB, runner="anthropic", **keys)
    assert anthropic["output_config"] == {
        "format": {"type": "json_schema", "schema": {"type": "object"}}
    }
    responses = body_for(folder, "a.yml", GITHUB, api="responses", **keys)
    assert (responses["max_output_tokens"], responses["text"]["format"]["name"]) == (50, "ticket")


def test_the_suites_own_settings_win_and_null_leaves_one_out(folder):
    own = {"max_tokens": 9, "top_p": None, "response_format": None}
    body = body_for(
        folder, "a.yml", GITHUB, model="mine", requestParams=own, **with_vars(company="")
    )
    assert body | {"messages": []} == {"model": "mine", "max_tokens": 9, "messages": []}


def test_a_saved_messages_api_request_is_sent_as_it_was_saved(folder):
    cached = {"type": "text", "text": "Route.", "cache_control": {"type": "ephemeral"}}
    saved = {
        "model": "claude",
        "max_tokens": 20,
        "system": [cached],
        "tools": [{"name": "find", "input_schema": {"type": "object", "properties": {}}}],
        "messages": [{"role": "user", "content": "{{input}}"}],
    }
    body = body_for(folder, "a.json", json.dumps(saved), runner="anthropic")
    assert body == saved | {"messages": [{"role": "user", "content": "refund ticket"}]}


def test_a_servers_own_parameter_is_sent_only_from_among_the_models(folder):
    text = f"{SYSTEM_ONLY}model_kwargs: {{mirostat: 2}}\nconfig: {{api_key: k, seed: 1}}"
    assert body_for(folder, "a.yaml", text).keys() == {"model", "messages", "mirostat", "seed"}


def test_openais_own_api_gets_a_github_models_name_without_its_publisher(folder):
    body = body_for(folder, "a.prompt.yml", GITHUB, baseUrl=None, **with_vars(company=""))
    assert body["model"] == "gpt-4o-mini"


def test_nothing_that_shapes_the_answer_is_dropped(folder):
    text = """\
model: m
systemPrompt: Route.
messages: [[human, Hi], [ai, Hello]]
extra_body: {guided_choice: [a, b]}
functions: [{name: find, parameters: {type: object}}]
options: {num_ctx: 512}
"""
    with pytest.raises(Refusal, match="`num_ctx` has no equivalent"):
        body_for(folder, "a.yaml", text)
    body = body_for(folder, "a.yaml", text, requestParams={"num_ctx": None})
    assert turns_of(body)[:3] == [("system", "Route."), ("user", "Hi"), ("assistant", "Hello")]
    assert body.keys() == {"model", "messages", "guided_choice", "tools"}


def test_a_selector_picks_a_list_out_of_python(folder):
    code = 'TURNS = [{"role": "system", "content": "Be {mood}."}]'
    render = {"syntax": "format", "vars": {"mood": "kind"}}
    body = body_for(folder, "a.py#TURNS", code, model="m", render=render)
    assert turns_of(body) == [("system", "Be kind."), ("user", "refund ticket")]


@pytest.mark.parametrize(
    ("text", "scenario", "keys"),
    [
        (SYSTEM_ONLY, {"prompt": "Why?"}, {}),
        (ASKING, {"prompt": "Why?"}, {"render": {"input": "ask"}}),
        (ASKING, with_vars(ask="Why?"), {}),
        (ASKING, {"dataset": "ask.csv"}, {}),
        (ASKING, {"dataset": "input.csv"}, {"render": {"input": "ask"}}),
    ],
)
def test_the_users_message_comes_last_after_the_earlier_turns(folder, text, scenario, keys):
    folder.write("prompts/ask.csv", "ask\nWhy?\n")
    folder.write("prompts/input.csv", "input\nWhy?\n")
    body = body_for(folder, "a.yaml", text, scenario | {"messages": EARLIER}, **keys)
    assert [content for _, content in turns_of(body)] == ["Route.", "Hi", "Hello", "Why?"]


@pytest.mark.parametrize(
    ("name", "text", "keys", "message"),
    [
        ("a.yaml", ASKING, with_vars(ask="x"), "Set `render.input` to the variable"),
        ("a.yaml", ASKING, {"scenarios": [{"name": "a"}]}, "nothing is bound to ask"),
        ("a.yaml", SYSTEM_ONLY, {"scenarios": [{"name": "a"}]}, "needs a `prompt`"),
        ("a.yaml", SYSTEM_ONLY, {"render": {"input": "aks"}}, "no `aks` placeholder"),
        ("a.yaml", SYSTEM_ONLY, {"agent": "triage.md"}, "Remove `agent`"),
        ("a.yaml", f"{SYSTEM_ONLY}seed: 1", {"runner": "claude-p"}, "cannot send its seed"),
        ("a.yaml", "- {role: system, content: Hi}", {}, "`model` is missing"),
        ("a.yaml", "- {role: bot, content: Hi}", {}, "messages[0] needs a `role`"),
        ("a.yaml", "- role: user\n  content: Order #12", {}, "cuts the text short"),
        ("a.yaml", "system: Hi", {}, "holds no list of turns"),
        ("a.md", "Hi", {}, "Name a text file with `agent`"),
    ],
)
def test_what_cannot_be_sent_rightly_is_refused(folder, name, text, keys, message):
    with pytest.raises(Refusal, match=re.escape(message)):
        body_for(folder, name, text, **keys)
