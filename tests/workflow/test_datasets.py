"""Datasets under the gate, through the real command line."""

import json
import re

import pytest

from tests.support.project import PROMPT

ROWS = {"name": "rows", "dataset": "rows.csv", "grader": {"type": "text", "contains": ["right"]}}


def by_number(request):
    """`WRONG a-b` gets the rows from a to b wrong."""
    number = int(request.user.split()[-1])
    spans = re.findall(r"WRONG (\d+)-(\d+)", request.system)
    return "wrong" if any(int(a) <= number <= int(b) for a, b in spans) else "right"


@pytest.fixture
def with_rows(hooked, model):
    def prepare(size, wrong="", **keys):
        lines = (f"Customer{n},ticket {n},Queue{n // 20}\n" for n in range(size))
        hooked.write("prompts/rows.csv", "Name,Input,Queue\n" + "".join(lines))
        hooked.write(PROMPT, f"Route each ticket. {wrong}")
        hooked.suite(scenarios=[ROWS | keys])
        hooked.save()
        return hooked

    model.script = by_number
    return prepare


def test_rows_that_flip_both_ways_commit_and_are_shown(with_rows):
    project = with_rows(60, "WRONG 0-4")
    project.write(PROMPT, "WRONG 50-53")
    text = project.commit().text
    assert re.search(r"net \+2 points \(−\d+ to \+\d+\) on all 60 rows: 4 down, 5 up", text), text
    assert "The smallest loss it can show is 10 points" in text
    assert re.search(r"ticket 5[0-3]", text)


@pytest.mark.slow
def test_a_net_loss_is_blocked_and_its_bypass_needs_no_call(with_rows):
    project = with_rows(60, "WRONG 0-1")
    project.write(PROMPT, "WRONG 40-59")
    step = project.commit(code=1).step("Ship it anyway")
    project.calls()
    assert "--bypass rows " in step
    project.shell(step)
    project.commit()
    assert project.calls() == 0


@pytest.mark.slow
def test_a_large_dataset_stops_early_unless_told_to_draw_it_all(with_rows):
    project = with_rows(400, runs=2)
    project.edit("Be kind.")
    (early,) = project.report()["suites"][0]["scenarios"]
    assert (early["dataset"]["rows"], early["proposed"]["totalRuns"]) == (
        400,
        2 * early["dataset"]["rowsDrawn"],
    )
    assert early["dataset"]["rowsDrawn"] < 100
    assert project.report("--full")["suites"][0]["scenarios"][0]["dataset"]["rowsDrawn"] == 400


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "failing"), [({"groupBy": "queue"}, "Queue1"), ({"each": True}, "Customer2")]
)
def test_a_loss_behind_gains_is_found_by_group_or_by_row(with_rows, keys, failing):
    project = with_rows(60, "WRONG 0-19", **keys)
    project.write(PROMPT, "WRONG 20-39")
    (suite,) = project.report(code=1)["suites"]
    assert any(failing in each["name"] for each in suite["scenarios"] if each["verdict"] == "fail")
    project.shell(project.commit(code=1).step("Ship it anyway"))
    project.commit()
    assert not re.search("Customer|Queue|ticket", json.dumps(project.receipts()))


@pytest.mark.slow
def test_a_receipt_holds_no_cell_and_does_not_grow_with_the_rows(with_rows):
    for size in (30, 300):
        project = with_rows(size)
        project.edit("WRONG 0-25")
        project.write("prompts/rows.csv", project.read("prompts/rows.csv").rsplit("Customer", 1)[0])
        project.promptdiff("--full", code=1)
    written = [json.dumps(each) for each in project.receipts()]
    assert not any(re.search("Customer|Queue|ticket", each) for each in written)
    assert max(map(len, written)) < 1.2 * min(map(len, written))


@pytest.mark.slow
def test_only_runs_a_part_and_writes_no_receipt(hooked):
    hooked.edit("BREAK refund")
    report = hooked.report("--only", "login", "--only", "thanks")
    assert [each["name"] for each in report["suites"][0]["scenarios"]] == ["login", "thanks"]
    assert not any("refund" in request.user for request in hooked.endpoint.requests)
    assert hooked.receipts() == []
    assert 'Did you mean "login"' in hooked.promptdiff("--only", "logni", code=2).text
    hooked.commit(code=1)


@pytest.mark.slow
def test_a_teammate_learns_from_the_receipts_that_production_got_worse(remote, with_rows, model):
    project = with_rows(60)
    project.git("push", "--no-verify")
    project.edit("Be kind.")
    project.commit()
    project.git("push")
    project.promptdiff("cache", "clear")
    teammate = project.clone(remote, "teammate")
    model.script = lambda request: "right" if int(request.user.split()[-1]) % 2 else "wrong"
    teammate.edit("Be brief.")
    (suite,) = teammate.report()["suites"]
    assert suite["productionGotWorse"] == [{"names": ["rows"], "was": 1, "now": 0.5}]
