"""Prompts kept the way applications keep them: a commit is blocked for a regression in each."""

import json

import pytest

from tests.support.endpoint import Answer
from tests.support.project import PROMPT, SUITE, scenario

BUILD_SCRIPT = """\
import { readFileSync } from "node:fs";
import { rules } from "./lib/rules.mjs";
for (const { prompt } of JSON.parse(readFileSync(0, "utf8"))) {
  const messages = [{ role: "system", content: rules }, { role: "user", content: prompt }];
  console.log(JSON.stringify({ messages, model: "built", temperature: 0 }));
}
"""


def replace_in(project, path, old, new):
    assert old in project.read(path)
    project.write(path, project.read(path).replace(old, new))


def assert_blocked(project, name="refund"):
    assert f"--bypass {name} " in project.commit(code=1).step("Ship it anyway")


@pytest.mark.slow
def test_a_python_constant(hooked):
    hooked.write(
        "app/prompts.py", 'import nonesuch\nLIMIT = 3\nSYSTEM = ("Route "\n  "tickets.")\n'
    )
    hooked.suite(agent="/app/prompts.py#SYSTEM")
    hooked.save()
    replace_in(hooked, "app/prompts.py", "LIMIT = 3", "LIMIT = 4")
    hooked.commit()
    assert (hooked.calls(), hooked.receipts()) == (0, [])
    replace_in(hooked, "app/prompts.py", "tickets.", "tickets. BREAK refund")
    assert_blocked(hooked)
    replace_in(hooked, "app/prompts.py", "SYSTEM", "SYSTEM_PROMPT")
    assert "app/prompts.py#SYSTEM" in hooked.commit(code=1).text


@pytest.mark.slow
def test_an_included_jinja_fragment(hooked, model):
    hooked.write(
        PROMPT, "{% for q in queues %}{{ q.name }} {% endfor %}{% include 'parts/tone.j2' %}"
    )
    hooked.write("prompts/parts/tone.j2", "Be kind.")
    hooked.suite(render={"syntax": "jinja", "vars": {"queues": [{"name": "a"}, {"name": "b"}]}})
    hooked.save()
    hooked.write("prompts/parts/tone.j2", "BREAK refund")
    assert_blocked(hooked)
    assert {request.system for request in model.requests} == {"a b Be kind.", "a b BREAK refund"}


@pytest.mark.slow
def test_a_temperature_in_frontmatter(hooked, model):
    model.script = lambda r: (
        "wrong" if r.body["temperature"] > 1 and "refund" in r.user else "right"
    )
    hooked.write(PROMPT, "---\nmodel: {name: small, parameters: {temperature: 0.2}}\n---\nRoute.")
    hooked.suite(
        model={"from": "triage.md#model.name"}, requestParams={"from": "triage.md#model.parameters"}
    )
    hooked.save()
    replace_in(hooked, PROMPT, "0.2", "1.9")
    assert_blocked(hooked)
    assert model.requests[0].body["model"] == "small"


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["openai", "anthropic"])
def test_a_functions_description(hooked, model, runner):
    def agent(request):
        sent = json.dumps(request.body)
        if "shipped on Monday" in sent:
            return "It left on Monday."
        return (
            Answer(tool_calls=[("find", {"order": 7})]) if "Finds an order" in sent else "No idea."
        )

    model.script = agent
    hooked.write(
        "prompts/tools.yaml",
        "- name: find\n  description: Finds an order\n  parameters: {type: object}\n",
    )
    graders = [
        {"type": "tool", "called": ["find"], "assert": ["order == 7"]},
        {"type": "text", "contains": "Monday"},
    ]
    earlier = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    asked = scenario(
        "refund",
        messages=earlier,
        toolResults={"find": {"status": "shipped on Monday"}},
        grader=graders,
    )
    hooked.suite(runner=runner, functions="tools.yaml", scenarios=[asked])
    hooked.save()
    replace_in(hooked, "prompts/tools.yaml", "Finds an order", "Deprecated")
    assert_blocked(hooked)
    assert max(len(request.body["messages"]) for request in model.requests) == 5 + (
        runner == "openai"
    )


@pytest.mark.slow
def test_a_prompt_built_by_a_node_script(hooked, model, tmp_path):
    hooked.write("app/build.mjs", BUILD_SCRIPT)
    hooked.write("app/lib/rules.mjs", 'export const rules = "Route tickets.";')
    command = (
        f'touch {tmp_path}/ran && test -d "$PROMPTDIFF_CHECKOUT/.git" && node ../app/build.mjs'
    )
    hooked.suite(agent=None, model=None, build={"command": command, "inputs": ["/app/**/*.mjs"]})
    hooked.save()
    replace_in(hooked, "app/lib/rules.mjs", '"Route tickets."', '["Route", "tickets."].join(" ")')
    committed = hooked.commit().text
    assert "No request changed" in committed
    assert "prints the same without" not in committed
    assert hooked.calls() == 0
    (tmp_path / "ran").unlink()
    hooked.promptdiff("verify", "--base", "HEAD~")
    assert not (tmp_path / "ran").exists()

    replace_in(hooked, "app/lib/rules.mjs", "tickets.", "BREAK refund")
    assert_blocked(hooked)
    assert (model.requests[0].body["model"], model.requests[0].body["temperature"]) == ("built", 0)
    hooked.calls()
    hooked.write("app/lib/rules.mjs", "export const = ;")
    failed = hooked.commit(code=1).text
    assert f"{SUITE}: build:" in failed
    assert "SyntaxError" in failed
    assert hooked.calls() == 0


def test_one_row_of_a_200_row_csv(hooked):
    rows = "".join(f"case{n};case{n} (.*) ticket;case{n} is right\r\n" for n in range(200))
    hooked.write("prompts/cases.csv", f"\ufeffName;Ticket;Expected\r\n{rows};;\r\n")
    grader = {"type": "text", "regex": ["^{{expected}}$"]}
    hooked.suite(
        runs=1,
        scenarios=[
            {"dataset": "cases.csv", "each": True, "prompt": "{{ticket}}", "grader": grader}
        ],
    )
    hooked.save()
    hooked.edit("BREAK case137")
    assert_blocked(hooked, "case137")
    hooked.calls()
    hooked.edit("too;few", "prompts/cases.csv")
    assert "prompts/cases.csv, line 203" in hooked.commit(code=1).text
    assert hooked.calls() == 0


def test_a_command_grader_gets_a_rows_cells_as_variables(folder):
    folder.write(
        "prompts/cases.jsonl", json.dumps({"input": "a", "Want": "$(touch pwned); a"}) + "\n"
    )
    grader = {
        "type": "command",
        "command": """[ "$want" = '$(touch pwned); a' ] && [ ! -e pwned ]""",
    }
    folder.suite(mode="text", runs=1, scenarios=[{"dataset": "cases.jsonl", "grader": grader}])
    assert "1/1 pass" in folder.promptdiff("measure", "--scenario", SUITE).text


def test_a_setting_in_an_extended_file_gates_every_suite_that_inherits_it(hooked, model):
    model.script = lambda r: (
        "wrong" if r.body["model"] == "cheap" and "refund" in r.user else "right"
    )
    hooked.suite("base.promptdiff.yaml", agent=None, scenarios=None)
    hooked.write(
        SUITE,
        json.dumps(
            {
                "extends": "/base.promptdiff.yaml",
                "agent": "triage.md",
                "scenarios": [scenario("refund")],
            }
        ),
    )
    hooked.commit()
    replace_in(hooked, "base.promptdiff.yaml", "scripted", "cheap")
    assert_blocked(hooked)
