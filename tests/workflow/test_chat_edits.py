"""Edits to a whole chat file, and suites that named one as `agent`."""

import re
import sys

import pytest
import yaml

from promptdiff.errors import Refusal
from tests.support.chats import body_for, with_vars, write_chat
from tests.support.edits import job_of_edit
from tests.support.evaluations import job_of
from tests.support.project import SUITE

YAML = """\
model: old-model
temperature: 0.2
tools: [{name: find, description: Finds it}]
messages:
  - {role: system, content: Route it.}
  - {role: user, content: "{{input}}"}
"""
PROMPTY = """\
---
model: {id: old-model, options: {temperature: 0.2, reasoningEffort: low}}
---
system:
Route it.
{% if vip %}
Be quick.
{% endif %}
user:
{{input}}
"""
DOTPROMPT = """\
---
model: openai/old-model
---
{{role "system"}}Route it. {{! A comment }}
{{#if vip}}
Be quick.
{{else}}
Be slow.
{{/if}}
{{role "user"}}{{input}}
"""
AS_AN_EARLIER_RELEASE = """
from promptdiff.cli.main import main
from promptdiff.suite.arm import arm
arm.why_not_text = lambda source, path: None
raise SystemExit(main())
"""
FILES = {"a.yaml": YAML, "a.prompty": PROMPTY, "a.prompt": DOTPROMPT}


def edited(project, name, old, new, *scenarios, **keys):
    write_chat(project, name, FILES[name], *scenarios, **keys)
    project.save()
    project.write(f"prompts/{name}", FILES[name].replace(old, new))
    (scenario,) = job_of_edit(project).scenarios
    return scenario.baseline != scenario.proposed


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.yaml", "role: system", "role: developer"),
        ("a.yaml", "old-model", "new-model"),
        ("a.yaml", "Finds it", "Finds all"),
        ("a.prompty", "0.2", "0.9"),
        ("a.prompt", "Be slow", "Be calm"),
    ],
)
def test_an_edit_to_any_part_of_the_file_changes_the_request(project, name, old, new):
    assert edited(project, name, old, new)


@pytest.mark.parametrize(
    ("name", "old", "new", "keys", "message"),
    [
        ("a.prompty", "Be quick", "Be rude", {}, "No scenario renders line 7 of prompts/a.prompty"),
        ("a.prompt", "Be quick", "Be rude", {}, "No scenario renders line 6 of prompts/a.prompt."),
        ("a.prompt", "Be slow.", "", with_vars(vip=True), "at line 8 of the old prompts/a.prompt"),
        ("a.prompt", "openai/", "ollama/", {}, "names another provider"),
        ("a.prompty", "low", "high", {}, "`reasoningEffort` changed"),
        ("a.yaml", "old-model", "new-model", {"model": "m"}, "the suite's `model` replaces it"),
        ("a.yaml", "0.2", "0.9", {"requestParams": {"temperature": 0}}, "`temperature` changed"),
    ],
)
def test_an_edit_that_no_request_holds_is_refused(project, name, old, new, keys, message):
    with pytest.raises(Refusal, match=re.escape(message)):
        edited(project, name, old, new, **keys)


def test_a_handlebars_comment_is_free_to_edit(project):
    assert not edited(project, "a.prompt", "A comment", "Another remark")


@pytest.mark.parametrize(
    ("name", "text", "key"),
    [
        *((name, text, "Name it as `chat`") for name, text in FILES.items()),
        ("a.py", "SYSTEM = 'Hi'", "FILE#NAME, or use `app` or `build`"),
        ("a.ts", "export const system = 'Hi'", "Use `app` or `build`"),
    ],
)
def test_agent_refuses_a_chat_file_and_source_code(folder, name, text, key):
    with pytest.raises(Refusal, match=re.escape(key)):
        body_for(folder, name, text, agent=name, chat=None, model="m")


@pytest.mark.parametrize("name", ["a.prompt", "a.yaml"])
def test_agent_still_takes_plain_text_under_those_suffixes(folder, name):
    folder.write(f"prompts/{name}", "role: Greet {{user}}")
    folder.suite(agent=name)
    assert b"role: Greet {{user}}" in job_of(folder.path / SUITE).blobs.values()


@pytest.mark.slow
def test_a_suite_moves_from_agent_to_chat_and_keeps_its_history(project):
    write_chat(project, "a.prompty", PROMPTY, agent="a.prompty", chat=None, model="old-model")
    first = project.save()
    project.edit("Kindly.", "prompts/a.prompty")
    second = project.save()
    project.run(sys.executable, "-c", AS_AN_EARLIER_RELEASE, first, second)
    project.promptdiff("verify", second, "--base", first)

    write_chat(project, "a.prompty", f"{PROMPTY}BREAK refund\n")
    assert project.report(code=1)["suites"][0]["verdict"] == "fail"
    write_chat(project, "a.prompty", f"{PROMPTY}Kindly.\n")
    project.promptdiff("install")
    project.commit()
    project.promptdiff("verify", "--base", second)
    history = project.promptdiff("log", "--json", "prompts/a.prompty").stdout
    assert re.findall(r'"verdict": ?"(\w+)"', history)[:2] == ["measured", "pass"]


UNREAD = f"""\
description: Routes
owner: ann
lastUpdated: May
llm: {{version: one}}
guided_choice: [billing]
config: {{mirostat: 1, temperature: 0.5}}
defaults: {{tone: formal}}
rule: &rule Be brief.
system: *rule
{YAML}"""
SENT = {"requestParams": {"guided_choice": {"from": "b.yaml#guided_choice"}}}


def with_unread_keys(project, old, new, before=None, **keys):
    """Whether the edit changes the request."""
    write_chat(project, "b.yaml", UNREAD, **keys if before is None else before)
    project.save()
    write_chat(project, "b.yaml", UNREAD.replace(old, new), **keys)
    (scenario,) = job_of_edit(project).scenarios
    return scenario.baseline != scenario.proposed


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("[billing]", "[sales]", "{from: b.yaml#guided_choice}"),
        ("guided_choice: [billing]\n", "", "`guided_choice` changed"),
        ("mirostat: 1", "mirostat: 2", "{from: b.yaml#config.mirostat}"),
        ("version: one", "version: two", "`llm.version` changed"),
        ("0.5", "0.7", "`config.temperature` changed"),
        ("rule: &rule Be", "prefill: x\nrule: &rule Do be", "`requestParams: {prefill: null}`"),
    ],
)
def test_an_edit_to_a_key_that_is_not_read_is_refused(project, old, new, named):
    with pytest.raises(Refusal, match=re.escape(named)):
        with_unread_keys(project, old, new)


@pytest.mark.parametrize(
    ("old", "new", "keys", "is_sent"),
    [
        ("Routes\nowner: ann", "Sorts\nowner: bob", {}, False),
        ("May", "June\nstatus: live", {}, False),
        ("Be brief", "Be kind", {}, True),
        ("[billing]", "[sales]", SENT | {"before": {}}, True),
        ("guided_choice: [billing]\n", "", {"before": SENT}, True),
        ("[billing]", "[sales]", {"requestParams": {"guided_choice": None}, "before": {}}, False),
        ("formal", "warm", with_vars(tone={"file": "b.yaml#defaults.tone"}), False),
    ],
)
def test_labels_and_keys_that_the_suite_accounts_for_may_change(project, old, new, keys, is_sent):
    assert with_unread_keys(project, old, new, **keys) == is_sent


@pytest.mark.parametrize("key", ["guided_choice", "vllm.choice"])
def test_the_setting_that_a_refusal_offers_works_as_printed(project, key):
    def write(value, **keys):
        project.write("prompts/chats/b.yaml", f"{key}: {value}\n{YAML}")
        project.suite(agent=None, model=None, chat="chats/b.yaml", **keys)

    write("a")
    project.save()
    write("b")
    with pytest.raises(Refusal) as refusal:
        job_of_edit(project)
    offered = re.search(r"{from: .*?}", str(refusal.value))[0]
    write("b", requestParams={key: yaml.safe_load(offered)})
    assert job_of_edit(project).scenarios[0].proposed.params[key] == "b"
