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
  billing: {system_prompt: Bill., top_p: 0.7, temperature: 0}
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
        (TRIAGE, ", maxTokens: 50", "", "Put it back"),
        ({"agent": "config.yaml#agents.billing.system_prompt"}, "0.2", "0.9", None),
    ],
)
def test_an_edit_beside_the_selected_prompt_is_a_change(project, keys, old, new, fix):
    advice = advice_on(project, "config.yaml", CONFIG, CONFIG.replace(old, new), keys)
    assert [fix in each for each in advice] == [True] * bool(fix)


def advice_on(project, name, old, new, keys, later_keys=None):
    project.write(f"prompts/{name}", old)
    project.suite(**keys)
    project.save()
    project.write(f"prompts/{name}", new)
    project.suite(**later_keys or keys)
    with chdir(project.path):
        sides = pick_sides(Objects(Repository()), [], staged=False)
        (change,) = SuiteChanges(sides.baseline.suites, sides.proposed.suites).changes
        return [edit.advice() for edit in change.unsent_edits]


def test_constants_of_the_module_and_the_class_stand_beside_a_python_prompt(project):
    code = """\
TEMPERATURE = 0.1
SEED = 1
class Triage:
    MODEL = "m1"
    SYSTEM = "Route."
    USER_TEMPLATE = "Ticket 1: {x}"
    BILLING_USER_TEMPLATE = "Bill 1: {x}"
"""
    advice = advice_on(
        project, "a.py", code, code.replace("1", "2"), {"agent": "a.py#Triage.SYSTEM"}
    )
    changed = [each.split()[2] for each in advice]
    assert changed == ["TEMPERATURE,", "Triage.MODEL,", "Triage.USER_TEMPLATE,"]


def test_a_parameter_in_step_excuses_no_other(project):
    old = "model: !ENV NAME\nsystem: Route.\nmax_new_tokens: 10\nexamples: [a1]\n"
    new = old.replace("1", "2") + "top_p: 0.1"
    keys = [{"agent": "a.yaml#system", "requestParams": {"max_tokens": n}} for n in (10, 20)]
    advice = advice_on(project, "a.yaml", old, new, *keys)
    assert sorted(each.split()[2] for each in advice) == ["examples,", "top_p,"]


def test_naming_the_suites_own_model_beside_the_prompt_is_no_change(project):
    old, keys = 'SYSTEM = "Route."', {"agent": "a.py#SYSTEM", "model": "m"}
    assert not advice_on(project, "a.py", old, f'{old}\nMODEL = "m"', keys)


def test_a_turn_that_the_suite_sent_can_be_removed(project):
    keys = {"agent": "a.yaml#system"}
    sending = keys | {"template": "a.yaml#user"}
    old = "system: Route.\nuser: Of {{input}}"
    assert not advice_on(project, "a.yaml", old, "system: Route.", sending, keys)


@pytest.mark.slow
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
