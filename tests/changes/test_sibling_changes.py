from contextlib import chdir

import pytest

from promptdiff.changes.matching import SuiteChanges
from promptdiff.changes.sides import pick_sides
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from tests.support.chats import write_chat

CONFIG = """\
owner: ann
llm: {name: small, temperature: 0.2}
messages:
  - {role: system, content: Route it.}
  - {role: user, content: "Ticket: {{input}}"}
agents:
  triage: {system_prompt: Route., user_prompt: "Ask {{input}}", maxTokens: 50}
  billing: {system_prompt: Bill., top_p: 0.7}
"""
TURN = {"agent": "config.yaml#messages[0].content"}
TRIAGE = {"agent": "config.yaml#agents.triage.system_prompt"}


@pytest.mark.parametrize(
    ("keys", "old", "new", "fix"),
    [
        (TURN, "Ticket:", "Ignore:", "as `chat`"),
        (TURN, "role: system", "role: user", "as `chat`"),
        (TURN, "small", "large", "`model` to {from: config.yaml#llm.name}"),
        (TURN | {"model": {"from": "config.yaml#llm.name"}}, "small", "large", None),
        (TURN, "ann", "bob", None),
        (
            {"agent": None, "chat": "config.yaml#messages"},
            "0.2",
            "0.9",
            "requestParams.temperature",
        ),
        (TRIAGE, "Ask", "Say", "`template` to config.yaml#agents.triage.user_prompt"),
        (TRIAGE | {"template": "config.yaml#agents.triage.user_prompt"}, "Ask", "Say", None),
        (TRIAGE, "50", "5", "config.yaml#agents.triage.maxTokens"),
        (TRIAGE, "0.7", "0.1", None),
    ],
)
def test_an_edit_beside_the_selected_prompt_is_a_change(project, keys, old, new, fix):
    project.write("prompts/config.yaml", CONFIG)
    project.suite(**keys)
    project.save()
    project.write("prompts/config.yaml", CONFIG.replace(old, new))
    with chdir(project.path):
        sides = pick_sides(Objects(Repository()), [], staged=False)
        (change,) = SuiteChanges(sides.baseline.suites, sides.proposed.suites).changes
        assert [fix in edit.advice() for edit in change.unsent_edits] == [True] * bool(fix)


def test_such_an_edit_ships_only_with_its_own_waiver_or_once_the_suite_sends_it(project):
    project.write("prompts/config.yaml", CONFIG)
    project.suite(**TURN)
    base = project.save()
    project.write("prompts/config.yaml", CONFIG.replace("Ticket:", "Case:"))
    refused = project.promptdiff(code=2)
    assert "changes messages[1].content" in refused.text
    project.promptdiff("--waive", "--reason", "A rename")
    project.save()
    project.promptdiff("verify", "--base", base)
    broken = CONFIG.replace("Ticket:", "BREAK Bad:")
    project.write("prompts/config.yaml", broken)
    project.save()
    project.promptdiff("verify", "--base", base, code=1)
    write_chat(project, "config.yaml", broken)
    assert project.report(base, code=None)["suites"][0]["calls"]
