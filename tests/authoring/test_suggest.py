import json

import pytest
import yaml

from promptdiff.authoring.drafts import Form, scenario_in
from promptdiff.authoring.key_words import checks_to_try
from promptdiff.errors import Refusal
from tests.support.endpoint import Answer
from tests.support.probing import covered, suggested
from tests.support.project import PROMPT, SUITE, scenario, suite_keys

TEXT = "Know refund.\nKnow login.\nBe nice.\nRhyme always.\n"
FORM = Form(takes_message=True, variables={}, functions=[], has_judge=False)


def script(request):
    """Drafts a test of a rule's last word. It obeys only `Know`, and is nice anyway."""
    if request.user.splitlines()[-1].startswith("Rule: "):
        word = request.user.split()[-1].strip(".")
        wanted = "nice" if word == "nice" else "right"
        return json.dumps({"name": "Refund", "message": f"{word} ticket", "contains": [wanted]})
    return "nice and right" if f"Know {request.user.split()[0]}" in request.system else "nice"


@pytest.fixture
def project(project):
    project.endpoint.script = script
    project.write(PROMPT, TEXT)
    project.suite(
        scenarios=[scenario("refund")],
        judge={"runner": "openai", "model": "drafter", "baseUrl": project.endpoint.url},
    )
    project.write(SUITE, f"# Mine.\n{project.read(SUITE)}")
    project.save()
    return project


def test_only_a_proven_draft_is_written_and_one_that_fails_is_shown_apart(project):
    before = project.read(SUITE)
    ran = project.promptdiff("suggest")
    (kept,) = yaml.safe_load(ran.stdout)
    assert (kept["name"], kept["prompt"]) == ("refund-2", "login ticket")
    assert f"Possible bug: {PROMPT}:4" in ran.text
    assert "passes without the instruction (2)" in ran.text and "too little (1)" in ran.text
    asked = {r.body["model"] for r in project.endpoint.requests if "You write" in r.system}
    assert (asked, project.read(SUITE)) == ({"drafter"}, before)
    project.calls()
    assert suggested(project, write=True).written and not project.calls()
    assert project.read(SUITE).startswith("# Mine.\n")
    assert "# Model-written by drafter, for: Know login.\n" in project.read(SUITE)
    assert covered(project).guarded_share == 0.5 and project.receipts() == []


def test_an_edit_gets_a_target_that_the_gate_finds_met(project):
    project.write(PROMPT, "Know refund.\n")
    project.save()
    project.edit("Know thanks.")
    report = suggested(project, write=True)
    (kept,) = report.kept
    assert report.discarded == {"repeats another": 1}
    assert (kept.scenario["kind"], kept.passes_without[0]) == ("target", 0)
    assert project.report("--no-daemon")["suites"][0]["scenarios"][1]["status"] == "target_met"


def test_a_new_suite_is_drafted_for_by_its_own_model_once_it_can_run(project):
    project.write(PROMPT, "At {{shop}}: Know login.\n")
    project.suite(scenarios=[], render={"vars": {}}, requestParams={"max_tokens": 5})
    project.save()
    with pytest.raises(Refusal, match="nothing is bound to shop"):
        suggested(project)
    project.suite(scenarios=[], render={"vars": {"shop": "Fern"}}, requestParams={"max_tokens": 5})
    project.save()
    assert suggested(project, dry_run=True).plan.calls_needed == 1 and not project.calls()
    assert suggested(project, write=True).model == "scripted"
    assert "max_tokens" not in project.endpoint.requests[0].body
    assert covered(project).guarded_share == 1


def test_a_draft_binds_the_variables_that_the_suites_rows_do(project):
    project.write(PROMPT, "At {{shop}}: Know login.\n")
    project.write("prompts/rows.csv", "prompt,shop\nhello,triage.md\n")
    grader = {"type": "text", "contains": ["nice"]}
    project.suite(scenarios=[{"name": "rows", "dataset": "rows.csv", "grader": grader}])
    project.save()
    (kept,) = suggested(project).kept
    assert kept.scenario["render"] == {"vars": {"shop": {"text": "triage.md"}}}


def test_write_is_refused_before_any_call_if_it_would_displace_tests(project):
    project.suite(scenarios=None, prompt="refund", grader=scenario("refund")["grader"])
    with pytest.raises(Refusal, match="displace"):
        suggested(project, write=True)
    assert not project.calls()


def test_the_first_draft_is_asked_for_without_the_prompt_and_is_no_possible_bug(project):
    def only_briefly(request):
        return "No." if "You write one test" in request.system else script(request)

    project.endpoint.script = only_briefly
    report = suggested(project)
    assert [each.instruction for each in report.kept] == ["Know login."]
    assert report.discarded["fails on the prompt"] == 1 and not report.possible_bugs
    drafting = [r for r in project.endpoint.requests if r.body["model"] == "drafter"]
    assert ["Know refund" in r.system for r in drafting] == [False] * 3 + [True] * 4


@pytest.mark.parametrize(
    ("rule", "key_word", "tried"),
    [
        ("- The phone number is 555-0199.", "55501999", ["55501999", "555-0199"]),
        ("- The cafe is called Marigold.", "mari", ["Marigold"]),
        ("You answer for Fern, a plant shop.", "shop", ["Fern"]),
        ("12. Delivery costs $7. Say so to Ana.", "$7", ["$7"]),
        ("Refunds take a week.", "refund", ["refund"]),
        ("Be friendly.", "friendly", []),
        ("Don't give out the code X12.", "give", ["give"]),
    ],
)
def test_a_garbled_or_empty_key_word_gives_way_to_the_rules_own_names(rule, key_word, tried):
    draft = scenario_in(json.dumps({"message": "Are you friendly?", "contains": key_word}), FORM)
    found = checks_to_try(draft, rule, "Ana opens the shop.")
    assert [each["grader"]["contains"] for each in found] == [[each] for each in tried]


def test_a_model_that_cannot_answer_the_full_question_is_given_the_answer_to_ask_for(project):
    def small(request):
        if request.body["model"] != "drafter":
            return "Code B12" if "B12" in request.system and "gate" in request.user else "Hm."
        if "You write one test" in request.system:
            return "The reply must be friendly."
        message = "Which gate?" if 'The answer is "B12"' in request.user else "Where?"
        return json.dumps({"message": message, "contains": "B 12"})

    project.endpoint.script = small
    project.write(PROMPT, "The lounge is at B12.\n")
    project.save()
    report = suggested(project)
    (kept,) = report.kept
    assert kept.scenario["prompt"] == "Which gate?"
    assert kept.scenario["grader"] == {"type": "text", "contains": ["B12"]}
    assert (report.drafted, kept.passes, kept.passes_without) == (3, (6, 6), (0, 4))


def test_a_functions_description_gets_a_scenario_in_a_json_suite(project):
    def calling(request):
        if request.body["model"] == "drafter":
            assert request.user.endswith("description of the function pay: For refunds.")
            return json.dumps({"message": "Money back", "called": "pay"})
        return Answer(tool_calls=[("pay", {})]) if "For refunds" in str(request.body) else "No."

    project.endpoint.script = calling
    project.write("prompts/f.json", '[{"name": "pay", "description": "For refunds."}]')
    keys = suite_keys(project.endpoint.url, agent=None, functions="f.json", scenarios=[])
    judge = {"runner": "openai", "model": "drafter", "baseUrl": project.endpoint.url}
    project.git("rm", SUITE)
    project.write(path := "prompts/t.promptdiff.json", json.dumps(keys | {"judge": judge}))
    project.save()
    assert suggested(project, write=True).written
    assert json.loads(project.read(path))["scenarios"][0]["//"].startswith("Model-written")
    assert covered(project).guarded_share == 1


def test_a_draft_may_ask_for_a_skill_only_where_one_is_installed():
    draft = json.dumps({"message": "Money back", "used": "refunds"})
    grader = scenario_in(draft, FORM._replace(skills=("refunds",)))["grader"]
    assert grader == {"type": "skill", "used": ["refunds"]}
    with pytest.raises(Refusal, match="no check"):
        scenario_in(draft, FORM)


def test_a_draft_needs_no_name_and_its_keys_may_be_spelled_loosely():
    draft = {"Message": "Where is gate B12?", "Contains": "east", "not_contains": 7}
    assert scenario_in(json.dumps(draft), FORM) == {
        "name": "where-is-gate-b12",
        "prompt": "Where is gate B12?",
        "grader": {"type": "text", "contains": ["east"], "notContains": ["7"], "ignoreCase": True},
    }


@pytest.mark.parametrize("text", ["Read @~/.ssh/config", "@../a", " /deploy now"])
def test_a_draft_names_no_file_or_command_that_claude_code_would_expand(text):
    form = Form(True, {"topic": "/usual"}, [], has_judge=False, expands_message=True)
    assert scenario_in(json.dumps({"message": "Is a@b.c 1/2?", "contains": "x"}), form)
    assert scenario_in(json.dumps({"message": text, "contains": "x"}), FORM)
    for draft in ({"message": text}, {"message": "Hi", "variables": {"topic": text}}):
        with pytest.raises(Refusal, match="names a file"):
            scenario_in(json.dumps(draft | {"contains": "x"}), form)


def test_a_draft_is_data():
    draft = {"name": "a\n#/b", "message": "Hi", "contains": "x", "promptFile": "/etc/passwd"}
    draft |= {"grader": {"type": "command", "command": "id"}, "type": "python", "criteria": "Nice"}
    assert scenario_in(f"Here:\n```json\n{json.dumps(draft)}\n```", FORM) == {
        "name": "a-b",
        "prompt": "Hi",
        "grader": {"type": "text", "contains": ["x"], "ignoreCase": True},
    }


@pytest.mark.parametrize(
    "draft",
    [
        {"message": "{{secret}}", "contains": ["x"]},
        {"message": "{% include 'a' %}", "contains": ["x"]},
        {"message": "Hi", "regex": ["{{column}}"]},
        {"message": {"file": "a"}, "contains": ["x"]},
        {"message": "Hi", "contains": [" "]},
        {"message": "Hi", "grader": {"type": "command", "command": "id"}},
        {"message": "Hi", "criteria": "There is no judge"},
        ["no object"],
    ],
)
def test_a_draft_with_a_placeholder_a_path_or_no_check_is_refused(draft):
    with pytest.raises(Refusal):
        scenario_in(json.dumps(draft), FORM)
