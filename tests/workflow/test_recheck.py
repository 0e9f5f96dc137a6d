import pytest

from promptdiff.errors import Refusal
from tests.support.commands import follow, promptdiff
from tests.support.endpoint import Answer
from tests.support.project import PROMPT, obedient, scenario

ROWS = {"name": "rows", "dataset": "rows.csv", "grader": {"type": "text", "contains": ["right"]}}


def ship(project, line="Be kind."):
    project.edit(line)
    promptdiff(project)
    project.save()
    project.calls()


def test_it_samples_afresh_and_names_what_got_worse_and_the_new_model(project, model):
    ship(project)
    receipts = project.receipts()
    assert promptdiff(project, "recheck", "--dry-run", "--json").json["plan"]["callsNeeded"] == 15
    assert project.calls() == 0
    assert promptdiff(project, "recheck", "--json").json["calls"] == project.calls() == 15

    model.script = lambda r: Answer("wrong" if "refund" in r.user else "right", model="v2")
    worse = promptdiff(project, "recheck", code=1)
    assert (
        "Production got worse: on refund, the receipts have 100%, and fresh samples 0%"
        in worse.text
    )
    assert "it was scripted, and is now v2" in worse.text
    assert project.receipts() == receipts

    follow(project, worse.step("Record today's level"))
    assert "changed" not in promptdiff(project, "recheck").text.replace("unchanged", "")


def test_without_a_receipt_it_spends_nothing_and_does_not_pass(project):
    unchecked = promptdiff(project, "recheck", code=3)
    assert "No receipt has samples" in unchecked.text and project.calls() == 0
    with pytest.raises(Refusal, match=r"No suite reads other\.md"):
        promptdiff(project, "recheck", "--", "other.md")
    with pytest.raises(Refusal, match="one revision"):
        promptdiff(project, "recheck", "HEAD", "HEAD")


@pytest.mark.slow
def test_every_row_is_drawn_and_a_record_outlives_an_added_scenario(project, model):
    project.write("prompts/rows.csv", "Input\n" + "".join(f"ticket {n}\n" for n in range(100)))
    project.suite(scenarios=[ROWS])
    project.save()
    ship(project)
    assert project.receipts()[-1]["scenarios"][0]["dataset"]["rowsDrawn"] < 100
    project.suite(scenarios=[ROWS, scenario("new")])
    project.save()
    assert "No receipt has new" in promptdiff(project, "recheck").text
    assert project.calls() == 105

    model.script = lambda request: "wrong" if request.user.endswith("7") else "right"
    for format in ("text", "markdown", "html", "junit"):
        printed = promptdiff(project, "recheck", "--format", format, code=1).text
        assert "on rows, the receipts have 100%" in printed and "0 down" not in printed

    project.suite(scenarios=[ROWS | {"grader": {"type": "text", "contains": ["is right"]}}])
    project.save()
    promptdiff(project, "recheck", code=3)


@pytest.mark.slow
def test_an_edit_that_changed_no_request_keeps_the_earlier_record(project):
    ship(project)
    project.write(PROMPT, f"---\ntitle: Triage\n---\n{project.read(PROMPT)}")
    promptdiff(project)
    project.save()
    (suite,) = promptdiff(project, "recheck", "--json").json["suites"]
    assert suite["rechecked"] == [project.receipts()[0]["id"]]


@pytest.mark.slow
def test_a_fresh_shallow_clone_fetches_the_receipts_and_keeps_to_its_budget(project, remote, model):
    project.suite(pricing={"scripted": {"input": 0, "output": 2000}})
    project.edit("Be kind.")
    project.commit()
    project.git("push", "-q")
    nightly = project.clone(remote, "nightly", "--depth=1", hooks=False)
    assert nightly.promptdiff("recheck", "--json").json["suites"][0]["verdict"] == "pass"
    stopped = nightly.promptdiff("recheck", "--json", "--jobs=1", "--max-total-usd=0.025", code=3)
    assert stopped.json["calls"] == 3
    model.script = lambda request: Answer(obedient(request).content, status=404)
    nightly.promptdiff("recheck", code=3)


def test_rows_that_got_no_answer_are_not_reported_as_failing(project, model):
    project.write("prompts/rows.csv", "Input\nticket 1\nticket 2\n")
    project.suite(scenarios=[ROWS])
    project.save()
    ship(project)
    model.script = lambda request: Answer("No such model", status=404)
    assert "rows: no row was scored" in promptdiff(project, "recheck", code=3).text
