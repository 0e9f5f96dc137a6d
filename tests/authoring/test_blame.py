import itertools
import json
import sys
from collections import defaultdict

import pytest

from tests.support.endpoint import Answer, Endpoint
from tests.support.probing import blamed
from tests.support.project import ORIGINAL, PROMPT, SUITE, obedient, scenario, suite_keys

EDITED = "Route every ticket.\nBe brief. BREAK refund. Be kind.\nAnswer in English.\nNever guess.\n"


def guilty(report):
    return [(hunk.path, hunk.start, hunk.after) for hunk in report.hunks if hunk.guilty]


def test_a_failure_offers_blame_whose_patch_undoes_only_the_guilty_sentence(project):
    project.write(PROMPT, EDITED)
    step = project.promptdiff(code=1).step("Find the hunk")
    receipts, _ = project.receipts(), project.calls()
    found = project.shell(step)
    assert "1 of 3 hunks" in found.text and "+ BREAK refund." in found.text
    assert {request.user for request in project.endpoint.requests} == {"refund ticket"}
    project.calls()
    hunks = project.promptdiff("blame", "--json").json["suites"][0]["hunks"]
    assert [(h["path"], h["start"], h["end"], h["guilty"]) for h in hunks] == [
        (PROMPT, 1, 1, False),
        (PROMPT, 2, 2, True),
        (PROMPT, 2, 2, False),
    ]
    project.shell(found.step("Undo only that"))
    assert project.read(PROMPT) == EDITED.replace(" BREAK refund.", "")
    assert (project.calls(), project.receipts()) == (0, receipts)


def test_a_setting_and_a_deleted_line_that_only_fail_together(project):
    def script(request):
        is_lost = request.body["model"] == "small" and "Never guess" not in request.system
        return "wrong" if is_lost else "right"

    project.endpoint.script = script
    project.suite(model="small", requestParams={"top_p": 0.5}, runs=4)
    project.write(PROMPT, ORIGINAL.replace("Never guess.\n", "").replace("brief", "short"))
    report, files = blamed(project)
    assert guilty(report) == [(PROMPT, 3, ""), (SUITE, 3, "model: small")]
    assert {hunk.cause for hunk in report.hunks} == {None, 1}
    assert files[SUITE].decode() == project.read(SUITE).replace("small", "scripted")
    assert project.receipts() == []


def test_a_scenario_that_the_gate_left_open_when_it_stopped_is_searched_too(project):
    drawn = defaultdict(itertools.count)

    def script(request):
        is_spared = request.user == "login ticket" and next(drawn[request.system]) % 4 == 0
        return "right" if is_spared else obedient(request)

    project.endpoint.script = script
    project.edit("BREAK refund.\nBe kind.\nBREAK login.")
    (gated,) = project.report("--no-daemon", code=1)["suites"]
    assert [each["name"] for each in gated["scenarios"] if each["verdict"] == "fail"] == ["refund"]
    assert [text for _, _, text in guilty(blamed(project)[0])] == ["BREAK refund.", "BREAK login."]


def test_an_endpoint_never_gets_the_other_ones_key(project, monkeypatch):
    monkeypatch.setenv("OLD_KEY", "the-old-secret")
    monkeypatch.setenv("NEW_KEY", "the-new-secret")
    one = [scenario("refund")]
    project.suite(apiKeyEnv="OLD_KEY", scenarios=one)
    project.save()
    with Endpoint(lambda request: "wrong") as other:
        project.suite(apiKeyEnv="NEW_KEY", baseUrl=other.url, model="other", scenarios=one)
        project.edit("Be kind.")
        report, _ = blamed(project)
    assert [path for path, _, _ in guilty(report)] == [SUITE] * 3
    for endpoint, key in ((project.endpoint, "the-old-secret"), (other, "the-new-secret")):
        assert {each.headers["authorization"] for each in endpoint.requests} == {f"Bearer {key}"}


@pytest.mark.slow
def test_only_the_flipped_rows_are_searched(project):
    rows = [f"{'refund' if n < 8 else 'login'} {n}" for n in range(16)]
    project.write("prompts/rows.csv", "\n".join(["prompt", *rows]))
    grader = {"type": "text", "contains": ["right"]}
    project.suite(scenarios=[{"name": "rows", "dataset": "rows.csv", "grader": grader}])
    project.save()
    project.write(PROMPT, EDITED)
    assert guilty(blamed(project)[0]) == [(PROMPT, 2, "BREAK refund.")]
    mixed = [r for r in project.endpoint.requests if r.system not in (ORIGINAL[:-1], EDITED[:-1])]
    assert {request.user.split()[0] for request in mixed} == {"refund"}


def test_a_rise_in_cost_is_blamed_and_a_budget_stops_the_search_where_it_resumes(project):
    project.suite(pricing={"scripted": {"input": 1, "output": 1}})
    project.save()
    project.edit("Be kind.\nTOKENS 900.\nBe calm.")
    assert blamed(project, dry_run=True)[0].plan.calls_needed and not project.calls()
    assert "$0.001 is spent" in blamed(project, max_total_usd=0.001)[0].errors[0]
    report, _ = blamed(project)
    assert guilty(report) == [(PROMPT, 6, "TOKENS 900.")]
    assert report.cured == ["cost_per_run"] and report.cached_calls


def test_a_windows_file_keeps_its_line_ends_and_each_sample_gets_its_own_seed(project):
    project.suite(requestParams={"seed": 7}, scenarios=[scenario("refund")])
    project.write(PROMPT, "\ufeffOne.\r\nTwo.\r\n")
    project.save()
    project.write(PROMPT, "\ufeffUno.\r\nBREAK refund.\r\nTwo.\r\nThree.\r\n")
    project.endpoint.script = lambda r: obedient(r) if r.body["seed"] else Answer(status=400)
    report, files = blamed(project)
    assert len(guilty(report)) == 1 and b"BREAK" not in files[PROMPT]
    assert files[PROMPT].startswith("\ufeff".encode()) and files[PROMPT].endswith(b"Three.\r\n")
    probes = [r for r in project.endpoint.requests if "Uno" in r.system and "Three" not in r.system]
    assert len({(r.system, r.body["seed"]) for r in probes}) == len(probes) > 1


def test_a_passing_edit_has_nothing_to_blame(project):
    project.edit("Be kind. Be calm.")
    report, files = blamed(project)
    assert (guilty(report), files) == ([], {})
    assert "does not fail" in report.notes[0]


@pytest.mark.slow
def test_hunks_of_a_build_that_cannot_run_apart_are_blamed_together(project):
    source = """import json, sys
text = open("triage.md").read()
for each in json.load(sys.stdin):
    print(json.dumps({"system": text, "messages": [{"role": "user", "content": each["prompt"]}]}))
"""
    project.write("prompts/b.py", source)
    build = {"command": f"{sys.executable} b.py", "inputs": ["b.py", "triage.md"]}
    project.suite(agent=None, build=build, scenarios=[scenario("refund")])
    project.save()
    edited = source.replace("sys\n", "sys\nMORE = 'BREAK refund'\n").replace(
        "read()", "read() + MORE"
    )
    project.write("prompts/b.py", edited)
    project.edit("Be kind.")
    assert [line for _, line, _ in guilty(blamed(project)[0])] == [2, 3]


@pytest.mark.slow
def test_a_moved_prompt_keeps_its_hunks_and_a_swapped_skill_comes_back(project):
    project.write("prompts/a.md", "Be calm.\n")
    project.suite(skills=["a.md"], scenarios=[scenario("refund")])
    project.save()
    project.git("mv", PROMPT, "prompts/new.md")
    project.git("rm", "prompts/a.md")
    project.write("prompts/b.md", "BREAK refund\n")
    project.suite(agent="new.md", skills=["b.md"], scenarios=[scenario("refund")])
    project.edit("Be kind.", "prompts/new.md")
    report, files = blamed(project)
    assert {h.after: h.guilty for h in report.hunks} == {"Be kind.": False, "- b.md": True}
    assert files["prompts/a.md"] == b"Be calm.\n"


@pytest.mark.slow
def test_a_setting_added_at_the_end_of_a_json_suite_is_blamed(project):
    path, keys = "prompts/t.promptdiff.json", suite_keys(project.endpoint.url)
    project.git("rm", SUITE)
    project.write(path, json.dumps(keys, indent=2))
    project.save()
    project.write(path, json.dumps(keys | {"requestParams": {"user": "BREAK login"}}, indent=2))
    project.edit("Be kind.")
    assert json.loads(blamed(project)[1][path]) == keys


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("text = {}\n    return text", "said = {}\n    return said"),
        ("text = {}\n    return text", "text = ({}\n    ); return text"),
    ],
)
def test_half_of_a_refactoring_that_crashes_an_application_is_not_blamed(project, before, after):
    answer = '"wrong" if "BREAK" in open("prompts/triage.md").read() else "right"'
    app = {"function": "bot.py#answer", "inputs": ["bot.py", "triage.md"]}
    project.suite(agent=None, runner=None, model=None, app=app, scenarios=[scenario("refund")])
    project.write("prompts/bot.py", f"def answer(scenario):\n    {before.format(answer)}\n")
    project.save()
    project.write("prompts/bot.py", f"def answer(scenario):\n    {after.format(answer)}\n")
    project.edit("BREAK refund.")
    report, files = blamed(project)
    assert (guilty(report), list(files)) == ([(PROMPT, 5, "BREAK refund.")], [PROMPT])


@pytest.mark.slow
@pytest.mark.parametrize("unstaged", ["", "Be calm.\n"])
def test_the_step_for_a_staged_edit_applies_and_keeps_unstaged_edits(project, unstaged):
    project.write(PROMPT, EDITED)
    project.git("add", "-A")
    project.write(PROMPT, EDITED + unstaged)
    project.shell(project.promptdiff("blame", "--staged").step("Undo only that"))
    mended = EDITED.replace(" BREAK refund.", "")
    assert project.git("show", f":{PROMPT}").stdout == mended
    assert project.read(PROMPT) == (EDITED + unstaged if unstaged else mended)
