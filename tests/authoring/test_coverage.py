import json
import sys

import pytest
import yaml

from promptdiff.authoring.descriptions import of_functions
from promptdiff.authoring.instructions import Prompt
from tests.support.endpoint import Answer
from tests.support.probing import covered, sides_of
from tests.support.project import PROMPT, SUITE, scenario

TEXT = (
    "---\nname: x\n---\n# Rules\nKnow refund. Be <b>brief</b>.\n\n- Know login.\n- Never guess.\n"
)
PRICED = {"scripted": {"input": 100, "output": 100}}


def knowing(request):
    """Right only about what its prompt says to know."""
    return "right" if f"Know {request.user.split()[0]}" in json.dumps(request.body) else "wrong"


@pytest.fixture
def project(project):
    project.endpoint.script = knowing
    project.write(PROMPT, TEXT)
    return project


def labels(report):
    return {each.text: each.scenarios or each.status for each in report.instructions}


def test_each_line_is_shown_with_its_guard_as_text_json_and_html(project):
    ran = project.promptdiff("coverage", PROMPT, "--fail-under", "51", "--output", "c.html", code=1)
    assert "refund 5 │ Know refund. unguarded, ~4 tok 5 │ Be <b>brief</b>." in ran.text
    assert "2 of 4 instructions guarded (50%)" in ran.text and "guard nothing: thanks" in ran.text
    assert "Be &lt;b&gt;brief" in project.read("c.html")
    project.calls()
    (suite,) = project.promptdiff("coverage", "--json", "--fail-under", "50").json["suites"]
    assert suite["lines"] == [
        {"path": PROMPT, "line": 5, "status": "unguarded", "scenarios": ["refund"]},
        {"path": PROMPT, "line": 7, "status": "guarded", "scenarios": ["login"]},
        {"path": PROMPT, "line": 8, "status": "unguarded", "scenarios": []},
    ]
    assert (project.calls(), project.receipts()) == (0, [])


def test_a_spent_budget_leaves_lines_unknown_and_no_call_is_paid_for_twice(project):
    project.suite(pricing=PRICED)
    assert covered(project, dry_run=True).plan.calls_needed == 18 and not project.calls()
    stopped = covered(project, max_total_usd=0.03)
    assert "unknown" in labels(stopped).values() and "$0.03 is spent" in stopped.errors[0]
    assert stopped.calls == project.calls()
    resumed = covered(project)
    assert resumed.cached_calls == stopped.calls and resumed.guarded_share == 0.5
    assert labels(covered(project, dry_run=True)) == labels(resumed)


def test_after_an_edit_earlier_guards_are_tried_first_and_proven_again(project):
    project.write(
        PROMPT, "Know refund.\nKnow login.\n" + "".join(f"Rule {n}.\n" for n in range(30))
    )
    first = covered(project)
    project.edit("Know login, I said.")
    again = covered(project)
    assert [each.text for each in again.instructions if each.scenarios] == ["Know refund."]
    assert first.guarded_share == 2 / 32 and covered(project).calls == 0


@pytest.mark.slow
def test_a_dataset_guards_only_what_its_gate_would_notice(project):
    rows = [*(f"refund {n}" for n in range(10)), "login 1"]
    project.write("prompts/rows.csv", "\n".join(["prompt", *rows]))
    grader = {"type": "text", "contains": ["right"]}
    project.suite(scenarios=[{"name": "rows", "dataset": "rows.csv", "grader": grader}])
    found = labels(covered(project))
    project.save()
    project.write(PROMPT, TEXT.replace("- Know login.\n", ""))
    project.promptdiff("--no-daemon", code=0)
    assert found["Know refund."] == ["rows"]
    assert found["- Know login."] == "unguarded"


def test_an_outage_is_no_guard(project):
    project.endpoint.script = lambda r: knowing(r) if "guess" in r.system else Answer(status=401)
    report = covered(project)
    assert report.errors and labels(report)["- Never guess."] == "unknown"


@pytest.mark.parametrize(
    ("keys", "name", "text"),
    [
        ({"agent": "a.py#P"}, "a.py", "# One \"x\".\nP = ('One \"x\". It\\'s '\n  'two.')\n"),
        ({"agent": "a.json#p"}, "a.json", '{"p": "One \\"x\\".\\nIt\'s two."}'),
        ({"agent": "a.yaml#p"}, "a.yaml", "p: 'One \"x\". It''s\n  two.'\n"),
        ({"agent": "a.md"}, "a.md", 'One "x".\r\nIt\'s two.\r\n'.encode("utf-16")),
        (
            {"agent": "a.j2", "render": {"syntax": "jinja"}},
            "a.j2",
            '{% if true %}One "x".{% endif %} It\'s two.',
        ),
        (
            {"agent": None, "chat": "a.yaml"},
            "a.yaml",
            'messages:\n- role: system\n  content: |\n    One "x".\n    It\'s two.\n'
            "- role: user\n  content: '{{input}}'\n",
        ),
    ],
)
def test_an_instruction_is_removed_from_any_kind_of_file(project, keys, name, text):
    project.write(f"prompts/{name}", text)
    project.suite(**keys)
    prompt = Prompt(sides_of(project).proposed.suites.at(SUITE))
    assert [" ".join(each.text.split()) for each in prompt.instructions] == [
        'One "x".',
        "It's two.",
    ]
    for removed, kept in (prompt.instructions, prompt.instructions[::-1]):
        left = prompt.arm_without([removed]).templates[0].text
        assert kept.text in left and removed.text not in left


TOOLS_YAML = """\
- name: pay
  description: Pays back.
    Use for refunds.
  parameters:
    type: object
    required: [order]
    properties:
      order: {description: order, type: string}
      description:
        description: order
        default: {description: No instruction.}
"""
TOOLS = yaml.safe_load(TOOLS_YAML)
TURNS = [{"role": "user", "content": "{{input}}"}]


@pytest.mark.parametrize(
    ("keys", "name", "text"),
    [
        ({"functions": "f.yaml"}, "f.yaml", TOOLS_YAML),
        ({"functions": "f.json"}, "f.json", json.dumps(TOOLS)),
        ({"functions": "f.py#T"}, "f.py", f"# Pays back.\nT = {TOOLS!r}\n"),
        ({"chat": "c.json"}, "c.json", json.dumps({"messages": TURNS, "tools": TOOLS})),
    ],
    ids=["yaml", "json", "python", "chat"],
)
def test_each_sentence_of_a_functions_descriptions_is_removed_alone(project, keys, name, text):
    project.write(f"prompts/{name}", text)
    project.suite(agent=None, **keys)
    prompt = Prompt(sides_of(project).proposed.suites.at(SUITE))
    left = [of_functions(prompt.arm_without([each])) for each in prompt.instructions]
    assert [[text.strip() for text in each.values()] for each in left] == [
        ["Use for refunds.", "order", "order"],
        ["Pays back.", "order", "order"],
        ["Pays back. Use for refunds.", "", "order"],
        ["Pays back. Use for refunds.", "order", ""],
    ]
    bare = prompt.arm_without(prompt.instructions)
    assert set(of_functions(bare).values()) <= {"", " "} and "None" not in str(
        [each.parameters for each in bare.functions]
    )


@pytest.mark.parametrize(
    "written",
    [
        "Pays back. Use for: refunds.",
        '"Pays back. Use for: refunds."  # Mine.',
        ">-\n  Pays back. Use\n  for: refunds.",
        "\n  'Pays back.\n  Use for: refunds.'",
    ],
)
def test_a_skills_description_is_covered_and_its_other_keys_and_evals_are_not(project, written):
    text = "---\nname: pay\ndescription: {}\nlicense: See terms.\n---\nBe kind.\n"
    project.write("prompts/s/SKILL.md", text.format(written))
    project.write("prompts/s/evals/evals.json", "{}")
    project.write("prompts/s/evals/files/ticket.txt", "I was charged twice.\n")
    project.suite(runner="claude-p", baseUrl=None, agent=None, skills=["s"], delivery="install")
    prompt = Prompt(sides_of(project).proposed.suites.at(SUITE))
    texts = [each.text for each in prompt.instructions]
    assert texts == ["Pays back.", "Use for: refunds.", "Be kind."]
    for removed, left in (([1], "Pays back."), ([0, 1], "")):
        arm = prompt.arm_without(prompt.instructions[n] for n in removed)
        saved = arm.installed_skills[0].folder.source.read("prompts/s/SKILL.md")
        keys = yaml.safe_load(saved.split(b"---")[1])
        assert (keys["description"].strip(), keys["license"]) == (left, "See terms.")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["build", "app"])
def test_the_prose_among_a_programs_inputs_is_covered(project, kind):
    project.write(
        "prompts/p.py",
        """import json, os, sys, urllib.request
def request(text):
    turns = [("system", open(os.path.dirname(__file__) + "/triage.md").read()), ("user", text)]
    return {"model": "scripted", "messages": [{"role": r, "content": c} for r, c in turns]}
def answer(scenario):
    prompt = scenario["prompt"]
    url, body = os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(request(prompt))
    headers = {"authorization": "Bearer " + os.environ.get("OPENAI_API_KEY", "")}
    reply = urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers))
    return json.load(reply)["choices"][0]["message"]["content"]
if __name__ == "__main__":
    print(json.dumps([request(each["prompt"]) for each in json.load(sys.stdin)]))
""",
    )
    project.write(PROMPT, "Know refund.\nBe brief.\n")
    entry = (
        {"command": f"{sys.executable} p.py"} if kind == "build" else {"function": "p.py#answer"}
    )
    program = {kind: entry | {"inputs": ["p.py", "triage.md"]}}
    project.suite(agent=None, scenarios=[scenario("refund")], **program)
    assert labels(covered(project)) == {"Know refund.": ["refund"], "Be brief.": "unguarded"}


def test_a_scenario_that_only_scores_guards_what_keeps_its_score_up(project):
    project.endpoint.script = lambda request: "a b c d" if "guess" in request.system else "a"
    grader = {"type": "text", "contains": list("abcd"), "metric": "recall", "minScore": 0}
    project.suite(scenarios=[scenario("refund", grader=grader)])
    assert [each.text for each in covered(project).instructions if each.scenarios] == [
        "- Never guess."
    ]
