"""Compares our requests with what Dotprompt's library makes of the files on disk."""

import asyncio
import re

import pytest

from promptdiff.errors import Refusal
from promptdiff.suite.templates import handlebars
from tests.support.chats import body_for, turns_of, with_vars, write_chat
from tests.support.evaluations import parts_of
from tests.support.project import SUITE

FILE = """\
# A licence
---
model: openai/gpt-4o
config: {temperature: 0.2, maxOutputTokens: 300, stopSequences: [END]}
tools: [find]
input:
  schema: {question: string, company: string, "orders?(array)": string, "mood?": string}
  default: {company: A & B}
output:
  schema:
    queue(enum, where it goes): [billing, general]
    note?: string
---
{{role "system"}}
You work for {{company}}. {{>tone loud=true}}
{{#each orders as |order|}}
- {{@index}} {{order}} of {{../company}}
{{else}}
No orders.
{{/each}}
{{json orders}}{{mood}}{{!-- {{unused}} --}}
{{history}}
{{role "user"}}
{{question}}
"""
EARLIER = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


@pytest.mark.parametrize("text", [FILE, FILE.replace("{{history}}", "")], ids=["placed", "usual"])
def test_the_request_holds_what_dotprompts_library_renders(folder, text):
    from dotpromptz import DataArgument, Dotprompt

    partial = "{{#if loud}}SHOUT at {{company}}{{else}}Whisper{{/if}}\n"
    folder.write("prompts/_tone.prompt", partial)
    folder.write("prompts/functions.yaml", "[{name: unlisted}, {name: find}]")
    scenario = {"prompt": "Where?", "messages": EARLIER, **with_vars(orders=["tent", "<b>"])}
    keys = {"render": {"input": "question"}, "functions": "functions.yaml"}
    ours = body_for(folder, "sub/a.prompt", text, scenario, **keys)

    history = [
        {"role": r, "content": [{"text": t}]} for r, t in [("user", "Hi"), ("model", "Hello")]
    ]
    data = DataArgument(input={"question": "Where?", "orders": ["tent", "<b>"]}, messages=history)
    theirs = asyncio.run(Dotprompt(partials={"tone": partial}).render(text, data))
    assert turns_of(ours) == [
        (turn.role.value.replace("model", "assistant"), turn.content[0].text)
        for turn in theirs.messages
    ]
    assert "SHOUT at A & B" in ours["messages"][0]["content"]
    assert ours["response_format"]["json_schema"]["schema"] == theirs.output.schema
    assert f"openai/{ours['model']}" == theirs.model
    assert [ours[name] for name in ("temperature", "max_tokens", "stop")] == [
        *theirs.config.values()
    ]
    assert [tool["function"]["name"] for tool in ours["tools"]] == theirs.tools


def test_an_image_and_the_context_come_from_variables(folder):
    text = "---\nmodel: m\n---\n{{@auth.name}} asks:{{media url=photo}}"
    values = {"photo": "data:image/png;base64,AA==", "@auth": {"name": "Ann"}}
    image = {"type": "image_url", "image_url": {"url": values["photo"]}}
    body = body_for(folder, "a.prompt", text, with_vars(**values))
    assert turns_of(body) == [("user", [{"type": "text", "text": "Ann asks:"}, image])]


def test_a_setting_that_cannot_be_sent_may_be_left_out_on_purpose(folder):
    text = "---\nmodel: googleai/gemini\nconfig: {topK: 3, topP: 0.5}\n---\n{{input}}"
    with pytest.raises(Refusal, match=re.escape("`requestParams: {topK: null}`")):
        body_for(folder, "a.prompt", text)
    body = body_for(folder, "a.prompt", text, requestParams={"topK": None})
    assert body.keys() == {"model", "messages", "top_p"}


def test_the_digest_needs_no_extra_and_a_request_names_it(folder, monkeypatch):
    monkeypatch.setattr(handlebars, "find_spec", lambda name: None)
    write_chat(folder, "a.prompt", FILE)
    assert b'"model":"gpt-4o"' in parts_of(folder.path / SUITE)[-1].manifest()
    with pytest.raises(Refusal, match="`dotprompt` extra"):
        body_for(folder, "a.prompt", "---\nmodel: m\n---\n{{input}}")


DOUBLING = "".join(
    f'{{{{#*inline "p{n}"}}}}{"x" * 9999}{{{{>p{n + 1}}}}}{{{{>p{n + 1}}}}}{{{{/inline}}}}'
    for n in range(40)
)


@pytest.mark.parametrize(
    ("settings", "body", "message"),
    [
        ("", "{{input}} {{typo}}", "nothing is bound to typo"),
        ("input: {schema: {vip: boolean}}", "{{input}}{{#if vip}}!{{/if}}", "bound to vip"),
        ("", "Tell a joke.", "Set `render.input`"),
        ("", "{{shout input}}", "the helper shout is defined in your code"),
        ("tools: [find]", "{{input}}", "the tool find is defined in your code"),
        ("output: {schema: Recipe}", "{{input}}", "If your code defines it"),
        ("", "{{input}}{{>gone}}", "partial gone could not be found"),
        ("", "{{input}}{{#if a}}", "not valid Handlebars"),
        ("", '{{role "robot"}}{{input}}', "cannot be rendered"),
        pytest.param(
            "", DOUBLING + '{{#*inline "p40"}}{{/inline}}{{>p0}}{{input}}', "expands past", id="big"
        ),
    ],
)
def test_what_cannot_be_sent_rightly_is_refused(folder, settings, body, message):
    with pytest.raises(Refusal, match=re.escape(message)):
        body_for(folder, "a.prompt", f"---\nmodel: m\n{settings}\n---\n{body}")
