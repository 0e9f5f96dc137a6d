import json

import pytest

from tests.support.judges import (
    adopt,
    blocks,
    by_number,
    numbered,
    questions,
    with_judge,
)
from tests.support.project import PROMPT, SUITE

PAIRWISE = {"type": "pairwise", "criteria": "More helpful"}


@pytest.fixture
def traffic(hooked, model):
    """Fifty inputs and no labels. The prompt gets the first ten wrong."""
    model.script = with_judge(arm=by_number)
    hooked.write(PROMPT, "WRONG 0-9")
    adopt(hooked, numbered(hooked, 50, PAIRWISE))
    return hooked


def preference(report):
    metric = report["suites"][0]["metrics"]["preference"]
    return metric["before"], metric["after"]


@pytest.mark.slow
def test_an_edit_whose_outputs_lose_is_blocked_and_can_be_bypassed(traffic):
    traffic.write(PROMPT, "WRONG 0-39")
    blocked = traffic.commit(code=1)
    assert "traffic: preference 0.80 → 0.20 on all 50 rows: 30 down, 0 up." in blocked.text
    assert "the judge preferred the old output" in blocked.text and "50/50" not in blocked.text
    traffic.calls()
    traffic.shell(blocked.step("Ship it anyway"))
    traffic.promptdiff("cache", "clear")
    assert "traffic 0.80 0.20 preference" in traffic.commit().text
    assert traffic.calls() == 0


@pytest.mark.slow
def test_wins_and_losses_that_cancel_commit_and_each_pair_is_judged_blind_both_ways(traffic, model):
    traffic.write(PROMPT, "WRONG 10-19")
    assert "10 down, 10 up" in traffic.commit().text
    pairs = [(blocks(each)["output_A"], blocks(each)["output_B"]) for each in questions(model)]
    assert sorted(pairs) == sorted(pair[::-1] for pair in pairs)
    assert len(set(pairs)) == 2 * 20, "equal outputs need no judge"
    assert not any(word in each.user for each in questions(model) for word in ("old", "new"))


@pytest.mark.slow
def test_equal_outputs_pass(traffic):
    traffic.edit("Be kind.")
    report = traffic.report()
    assert (report["verdict"], preference(report)) == ("pass", (0.5, 0.5))


@pytest.mark.slow
def test_a_pick_that_changes_with_the_order_is_a_tie(traffic, model):
    model.script = with_judge(lambda request: '{"winner": "A"}', by_number)
    traffic.write(PROMPT, "WRONG 0-49")
    assert preference(traffic.report()) == (0.5, 0.5)


@pytest.mark.slow
def test_a_judge_that_never_picks_gives_no_receipt(traffic, model):
    model.script = with_judge(lambda request: "Both are lovely.", by_number)
    traffic.write(PROMPT, "WRONG 10-49")
    assert "expected a pick from the judge" in traffic.promptdiff(code=3).text
    assert traffic.receipts() == []


@pytest.mark.slow
def test_a_second_run_needs_no_call_and_a_dry_run_says_so(traffic):
    traffic.write(PROMPT, "WRONG 0-11")
    first = traffic.report()
    traffic.calls()
    traffic.git("update-ref", "-d", "refs/notes/promptdiff")
    assert "0 calls needed" in traffic.promptdiff("--dry-run").text
    assert preference(traffic.report()) == preference(first)
    assert traffic.calls() == 0


def test_a_new_prompt_is_measured_with_no_judge(traffic, model):
    traffic.git("rm", "-q", SUITE, PROMPT)
    traffic.save()
    traffic.git("checkout", "HEAD~", "--", SUITE, PROMPT)
    assert "MEASURED" in traffic.commit().text
    assert questions(model) == []


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--gate",)])
@pytest.mark.parametrize(("edit", "code"), [("WRONG 0-1", 1), ("Be kind.", 0)])
def test_compare_fails_on_a_lost_preference(project, model, flags, edit, code):
    model.script = with_judge(arm=by_number)
    project.write("prompts/edit.md", edit)
    adopt(project, {"prompt": "question 1", "grader": PAIRWISE}, proposedSkills=["edit.md"])
    lines = ("--report", "ndjson", "--report-out", "lines", "--receipts", "receipts")
    ran = project.promptdiff("compare", "--scenario", SUITE, "--json", *flags, *lines, code=code)
    assert preference(ran.json) == ((1, 0) if code else (0.5, 0.5))
    assert json.loads(project.read("lines"))["kind"] == "regression"
