"""Small losses that each pass must not add up."""

import re

import pytest

from tests.support.commands import follow, promptdiff
from tests.support.endpoint import Answer
from tests.support.project import PROMPT, scenario

ROWS = {"name": "rows", "dataset": "rows.csv", "grader": {"type": "text", "contains": ["right"]}}
PRICED = {"scripted": {"input": 0, "output": 10}, "other": {"input": 0, "output": 10}}


def told(request, word, otherwise):
    found = re.search(rf"{word} (\d+)", request.system)
    return int(found[1]) if found else otherwise


def by_number(request):
    """`LOSE n` gets the first n tickets wrong. `TOKENS n` sets the length of the answer."""
    is_lost = int(re.search(r"\d+", request.user)[0]) < told(request, "LOSE", 0)
    return Answer("wrong" if is_lost else "right", usage=(10, told(request, "TOKENS", 5)))


def begin(project, prompt="Route.", **keys):
    project.endpoint.script = by_number
    project.write("prompts/rows.csv", "Input\n" + "".join(f"ticket {n}\n" for n in range(25)))
    project.write(PROMPT, prompt)
    project.suite(**keys)
    project.git("add", "-A")
    project.git("commit", "-q", "--amend", "-m", "Begin")
    return project.id_of("HEAD")


def ship(project, text, *flags):
    project.write(PROMPT, text)
    report = promptdiff(project, "--json", *flags).json
    project.git("commit", "-qam", f"Say {text}")
    return report["suites"][0]


def try_out(project, text, code):
    project.write(PROMPT, text)
    return promptdiff(project, code=code)


@pytest.mark.slow
def test_rows_lost_one_at_a_time_are_blocked_and_a_bypass_sets_the_new_level(project):
    first = begin(project, scenarios=[ROWS])
    for lost in (1, 2, 3):
        ship(project, f"LOSE {lost}")
    blocked = try_out(project, "LOSE 4", 1)
    assert f"not against the prompt of {first[:7]} (rows 25/25 → 21/25)." in blocked.text
    assert re.search(
        r"since then: \w{7} Say LOSE 1; \w{7} Say LOSE 2; \w{7} Say LOSE 3\.", blocked.text
    )
    assert "> ticket" in blocked.text
    receipt = project.receipts()[-1]
    assert (receipt["verdict"], receipt["toExcuse"]) == ("fail", ["rows"])
    assert "Say" not in str(receipt) and len(receipt["earlier"][0]["since"]) == 3

    project.calls()
    project.git("commit", "-qam", "Say LOSE 4")
    assert "Slow decay" in promptdiff(project, "verify", "--base", "HEAD~", code=1).text
    follow(project, blocked.step("Ship it anyway").replace("promptdiff", "promptdiff HEAD~"))
    promptdiff(project, "verify", "--base", "HEAD~")
    assert project.calls() == 0
    assert ship(project, "LOSE 5")["earlier"] == []


ONE = [scenario("s9", runs=2)]


def begin_to_grow(project, **keys):
    first = begin(project, "TOKENS 1000", scenarios=ONE, **keys)
    assert ship(project, "TOKENS 1150")["earlier"] == []
    return first


@pytest.mark.parametrize(
    ("pricing", "said"), [(PRICED, "cost_per_run $0.01 → $0.013"), (None, "a run 1,010 → 1,330")]
)
def test_a_cost_that_creeps_up_is_blocked(project, pricing, said):
    begin_to_grow(project, pricing=pricing)
    blocked = try_out(project, "TOKENS 1320", 1)
    assert said in blocked.text
    assert "--bypass cost_per_run" in blocked.step("Ship it anyway")


@pytest.mark.slow
def test_a_bypass_of_something_else_does_not_excuse_it_and_one_of_it_is_recorded(project):
    begin_to_grow(project, pricing=PRICED)
    project.write(PROMPT, "TOKENS 1320")
    promptdiff(project, "--bypass", "task_success", "--reason", "x", code=1)
    project.write(PROMPT, "TOKENS 1330")
    promptdiff(project, "--bypass", "cost_per_run", "--reason", "x")
    assert project.receipts()[-1]["bypass"]["names"] == ["cost_per_run"]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["waiver", "model", "reported model"])
def test_what_sets_a_new_level(project, model, how):
    begin_to_grow(project, pricing=PRICED)
    if how == "model":
        project.suite(scenarios=ONE, pricing=PRICED, model="other")
    if how == "reported model":
        model.script = lambda request: Answer(**vars(by_number(request)) | {"model": "v2"})
    ship(project, "TOKENS 1160", *["--waive", "--reason", "x"] * (how == "waiver"))
    assert ship(project, "TOKENS 1320")["earlier"] == []


@pytest.mark.slow
def test_a_change_in_one_of_several_reported_models_sets_a_new_level(project, model):
    def reporting(name):
        return lambda r: Answer(**vars(by_number(r)) | {"model": name if "9" in r.user else "x"})

    begin(project, "TOKENS 1000", scenarios=[*ONE, scenario("s8", runs=2)], pricing=PRICED)
    for name, tokens in (("v1", 1150), ("v2", 1160), ("v2", 1320)):
        model.script = reporting(name)
        assert ship(project, f"TOKENS {tokens}")["earlier"] == []


@pytest.mark.slow
def test_a_bypass_of_a_scenario_does_not_overturn_a_failure_on_cost(project):
    two = [*ONE, scenario("s8", runs=2)]
    begin(project, "TOKENS 1000", scenarios=two, pricing=PRICED)
    ship(project, "TOKENS 1150")
    try_out(project, "TOKENS 1320", 1)
    blocked = promptdiff(project, "--bypass", "s9", "--reason", "x", code=1)
    assert "--bypass cost_per_run" in blocked.step("Ship it anyway")
    follow(project, blocked.step("Ship it anyway"))


@pytest.mark.slow
def test_a_rollback_restores_the_level_that_its_prompt_had(project):
    first = begin_to_grow(project, pricing=PRICED)
    ship(project, "TOKENS 800")
    project.git("revert", "--no-edit", "HEAD")
    assert ship(project, "TOKENS 1160")["earlier"] == []
    assert f"not against the prompt of {first[:7]}" in try_out(project, "TOKENS 1320", 1).text


@pytest.mark.slow
def test_an_earlier_prompt_that_the_provider_now_refuses_blocks_nothing(project, model):
    first = begin_to_grow(project, pricing=PRICED)
    refusal = Answer("Unsupported parameter", status=400)
    model.script = lambda request: refusal if "1000" in request.system else by_number(request)
    (warning,) = ship(project, "TOKENS 1320")["warnings"]
    assert f"may be worse than the prompt of {first[:7]}" in warning and "Unsupported" in warning


@pytest.mark.slow
def test_a_dry_run_counts_the_comparisons_that_may_follow(project):
    def most(*flags):
        return promptdiff(project, "--json", "--dry-run", *flags).json["plan"]["callsAtMost"]

    begin_to_grow(project, pricing=PRICED)
    project.write(PROMPT, "TOKENS 1320")
    assert 1.5 < most() / most("--only", "s9") < 2.5  # its pass rate, and cost, once more each


@pytest.mark.slow
def test_both_comparisons_share_one_budget(project):
    begin_to_grow(project, pricing=PRICED)
    project.write(PROMPT, "TOKENS 1320")
    report = promptdiff(project, "--json", "--max-total-usd", "0.1", "--jobs", "1", code=3).json
    assert report["costUsd"] < 0.1 + 0.0133
    assert "In the comparison with the prompt of" in report["suites"][0]["errors"][0]
    assert len(project.receipts()) == 1


@pytest.mark.slow
def test_a_suites_own_budget_covers_both_and_is_named_whole(project):
    begin_to_grow(project, pricing=PRICED, maxTotalUsd=0.2, concurrency=1)
    project.write(PROMPT, "TOKENS 1320")
    report = promptdiff(project, "--json", code=3).json
    assert 0.2 <= report["costUsd"] < 0.2 + 0.0133
    assert "The budget of $0.2 is spent" in report["suites"][0]["errors"][0]


@pytest.mark.slow
def test_a_retest_keeps_the_samples_that_it_has_just_drawn(project):
    begin_to_grow(project, pricing=PRICED)
    first = try_out(project, "TOKENS 1320", 1)
    made = int(re.search(r"(\d+) calls made", first.text)[1])
    again = promptdiff(project, "--json", "--retest", "--reason", "x", code=1).json
    (earlier,) = again["suites"][0]["earlier"]
    assert earlier["result"]["cachedCalls"] == 2 and again["calls"] >= made
    assert promptdiff(project, "--json", code=1).json["calls"] == 0


@pytest.mark.slow
def test_a_suite_that_is_behind_a_foreign_branch_is_not_run(project):
    """--trust was given for the tips, and the earlier commit's suite differs from both."""
    start = begin(project, "TOKENS 1000", scenarios=ONE, pricing=PRICED, retries=1)
    project.suite(scenarios=ONE, pricing=PRICED)
    ship(project, "TOKENS 1150")
    project.write(PROMPT, "TOKENS 1320")
    project.save()
    project.git("checkout", "-q", "--orphan", "mine")
    project.save()
    text = promptdiff(project, "main~", "main", "--trust").text
    assert f"may be worse than the prompt of {start[:7]}" in text and "outside HEAD's" in text


@pytest.mark.slow
def test_what_stopped_one_edit_is_looked_at_in_the_next(project):
    begin_to_grow(project, pricing=PRICED)
    try_out(project, "TOKENS 1320", 1)
    (earlier,) = ship(project, "TOKENS 1100")["earlier"]
    assert earlier["result"]["verdict"] == "pass"


@pytest.mark.slow
def test_ten_pushes_that_each_lose_4_points_are_stopped_on_the_way(project, remote, model):
    """Each scenario fails on a fixed share of its calls, spread evenly over them."""
    calls = {}

    def script(request):
        number = next(calls.setdefault((request.system, request.user), iter(range(10**6))))
        place = (number * 0.618034 + int(re.search(r"\d+", request.user)[0]) / 10) % 1
        return "wrong" if place < told(request, "LOSE", 2) / 100 else "right"

    model.script = script
    project.suite(scenarios=[scenario(f"s{n}") for n in range(10)], concurrency=1)
    project.commit()
    project.git("push", "-q")
    for step in range(1, 6):
        project.write(PROMPT, f"LOSE {2 + 4 * step}")
        if (committed := project.commit(code=None)).returncode:
            break
        project.git("push", "-q")
    assert committed.returncode == 1 and "Slow decay" in committed.text
    assert project.id_of("HEAD")[:7] in committed.text
