import json

import pytest

from promptdiff.errors import Refusal
from tests.support.edits import job_of_edit
from tests.support.project import PROMPT, SUITE, scenario

BRANCHED = "Route.\n{% if vip %}\nAnswer at once. {{ perk }}\n{% endif %}\n{{ rules[tier] }}\n"
VARS = {"vip": False, "perk": "Gift", "tier": "low", "rules": {"low": "Slow", "top": "Fast"}}
JINJA = {"render": {"syntax": "jinja", "vars": VARS | {"unused": "Spare"}}}
TURNS_ONLY = [scenario("a", prompt=None, messages=[{"role": "user", "content": "a"}])]
TEMPLATE = {"template": "user.md", "scenarios": TURNS_ONLY}
OWN_TIER = {"scenarios": [scenario("a", render={"vars": {"tier": "top"}})]}
PRINTED = {"model": "own", "top_p": 1, "messages": [{"role": "user", "content": "a"}]}
BUILD = {
    "agent": None,
    "build": {"command": f"echo '{json.dumps(PRINTED)}'", "inputs": "triage.md"},
    "requestParams": {"top_p": 0.5},
    "scenarios": [scenario("a")],
}
AGENT = {"runner": "claude-p", "baseUrl": None}


def edit(project, keys, path, old, new):
    project.write(PROMPT, BRANCHED)
    project.write("prompts/user.md", "Ticket: {{input}}")
    project.suite(**keys)
    project.save()
    assert old in project.read(path)
    project.write(path, project.read(path).replace(old, new))


@pytest.mark.parametrize(
    ("keys", "path", "old", "new", "message"),
    [
        (JINJA, PROMPT, "at once", "never", "renders line 3 of prompts/triage.md"),
        (JINJA, PROMPT, "Answer at once. ", "", "at line 3 of the old prompts/triage.md"),
        (JINJA, SUITE, "Gift", "Fine", "renders `render.vars.perk`"),
        (JINJA, SUITE, "Fast", "Rude", "renders `render.vars.rules.top`"),
        (JINJA | OWN_TIER, SUITE, "tier: low", "tier: mid", "own value for `render.vars.tier`"),
        (TEMPLATE, "prompts/user.md", "Ticket", "Ignore", "uses the template prompts/user.md"),
        (JINJA | TEMPLATE, "prompts/user.md", "Ticket", "Ignore", "uses the template"),
        (BUILD, SUITE, "scripted", "tiny", "own value for `model`"),
        (BUILD, SUITE, "0.5", "0.1", "own value for `requestParams.top_p`"),
        (AGENT | {"requestParams": {"top_p": 0.5}}, SUITE, "0.5", "0.1", "ignores `requestParams`"),
        (
            AGENT | {"tools": "Read", "scenarios": [scenario("a", tools="Grep")]},
            *(SUITE, "Read", "Bash", "its own `tools`"),
        ),
    ],
)
def test_an_edit_that_no_request_holds_is_refused_beside_another(
    project, keys, path, old, new, message
):
    edit(project, keys, path, old, new)
    project.edit("Be kind.")
    with pytest.raises(Refusal, match=message):
        job_of_edit(project)


@pytest.mark.parametrize(
    ("keys", "path", "old", "new", "is_sent"),
    [
        (JINJA, PROMPT, "Answer at once.", "{# why #}  Answer\n  at once.", False),
        (JINJA, SUITE, "Spare", "Other", False),
        (JINJA, SUITE, "Slow", "Calm", True),
        (JINJA, SUITE, "vip: false", "vip: true", True),
        (JINJA | OWN_TIER, SUITE, "    tier: low\n", "", False),
        (TEMPLATE, "prompts/user.md", "Ticket: ", "Ticket:\n", False),
        (JINJA | TEMPLATE, "prompts/user.md", "Ticket", "{# why #}Ticket", False),
        (JINJA | {"template": "user.md"}, "prompts/user.md", "Ticket", "Case", True),
    ],
)
def test_a_harmless_or_tested_edit_is_not_refused(project, keys, path, old, new, is_sent):
    edit(project, keys, path, old, new)
    found = job_of_edit(project).scenarios[0]
    assert (found.baseline != found.proposed) == is_sent


@pytest.mark.slow
def test_a_commit_to_a_branch_is_refused_until_a_scenario_reaches_it(hooked):
    edit(hooked, JINJA, PROMPT, "at once", "BREAK gold")
    refused = hooked.commit(code=1).text
    assert "line 3 of prompts/triage.md" in refused and "--waive" in refused
    assert hooked.calls() == 0
    usual = [scenario(name) for name in ("refund", "login", "thanks")]
    hooked.suite(**JINJA, scenarios=[*usual, scenario("gold", render={"vars": {"vip": True}})])
    assert "regressed" in hooked.commit(code=1).text


@pytest.mark.slow
def test_a_removed_branch_ships_once_a_scenario_takes_the_old_prompt_there(hooked):
    edit(hooked, JINJA, PROMPT, "{% if vip %}\nAnswer at once. {{ perk }}\n{% endif %}\n", "")
    assert "`render.vars` led there in the old prompt" in hooked.commit(code=1).text
    usual = [scenario(name) for name in ("refund", "login", "thanks")]
    still_used = {"syntax": "jinja", "vars": {key: VARS[key] for key in ("tier", "rules")}}
    hooked.suite(
        render=still_used, scenarios=[*usual, scenario("a", render={"vars": {"vip": True}})]
    )
    assert "PASS" in hooked.commit().text
    sent = {
        "at once" in each.system for each in hooked.endpoint.requests if each.user == "a ticket"
    }
    assert sent == {True, False}


def test_a_setting_in_frontmatter_is_refused_beside_an_edit_to_the_body(project):
    project.write(PROMPT, "---\ntemperature: 1.5\n---\nRoute.")
    assert "{from: triage.md#temperature}" in project.promptdiff(code=2).text
