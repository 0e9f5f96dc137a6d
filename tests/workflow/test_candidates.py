import re

import pytest

from promptdiff.errors import Refusal
from tests.support.commands import promptdiff
from tests.support.endpoint import Answer
from tests.support.project import obedient, scenario

PRICING = {
    name: {"input": 0, "output": usd}
    for name, usd in (("scripted", 200), ("good", 100), ("bad", 20), ("typo", 1))
}
BOTH = ("--model", "good", "--model", "bad")


@pytest.fixture
def retired(project, model):
    """The models that no longer answer."""
    gone = set()

    def script(request):
        if request.body["model"] in gone:
            return Answer(status=404, body={"error": {"code": "model_not_found"}})
        is_wrong = request.body["model"] == "bad" and "refund" in request.user
        return "wrong" if is_wrong else obedient(request)

    model.script = script
    project.suite(pricing=PRICING)
    project.save()
    return gone


def test_one_table_and_no_receipt_and_then_the_choice_is_free(project, retired):
    text = promptdiff(project, *BOTH).text
    assert re.search(r"scripted 100% \$0\.001 [\d.]+ m?s baseline", text), text
    assert re.search(r"good 100% 0 \(−\d+ to \+\d+\) \$0\.0005 [\d.]+ m?s passes", text), text
    assert re.search(r"bad 67% −33 \(−\d+ to −\d+\) \$0\.0001 [\d.]+ m?s blocked", text), text
    assert "bad: Blocked by refund" in text
    assert project.receipts() == []
    assert "| `good` | 100% |" in promptdiff(project, *BOTH, "--format", "markdown").text
    project.suite(pricing=PRICING, model="good")
    report = promptdiff(project, "--json").json
    assert (report["calls"], report["suites"][0]["verdict"]) == (0, "pass")


@pytest.mark.slow
def test_a_retired_baseline_is_shown_from_its_receipt(project, retired):
    project.edit("Be kind.")
    promptdiff(project)
    project.save()
    retired.update({"scripted", "typo"})
    text = promptdiff(project, *BOTH, "--model", "typo", code=3).text
    assert re.search(r"scripted 100% \$0\.001 [\d.]+ m?s its receipt", text), text
    assert re.search(r"bad 67% \d+% to \d+% \$0\.0001 [\d.]+ m?s measured typo no verdict", text), (
        text
    )
    project.calls()
    project.suite(pricing=PRICING, model="good")
    assert promptdiff(project, "--json").json["suites"][0]["verdict"] == "measured"
    assert {request.body["model"] for request in project.endpoint.requests} <= {"scripted"}


def test_what_it_refuses_costs_no_call(project):
    with pytest.raises(Refusal, match="writes no receipt"):
        promptdiff(project, "--model", "good", "--waive", "--reason", "x")
    with pytest.raises(Refusal, match="name of a model"):
        promptdiff(project, "--model", " ")
    assert "baseline's own" in promptdiff(project, "--model", "scripted").text
    assert promptdiff(project, *BOTH, "--dry-run", "--json").json["plan"]["callsNeeded"] > 30
    project.write(
        "prompts/b.sh",
        """echo '[{"model": "own", "messages": [{"role": "user", "content": "refund"}]}]'""",
    )
    build = {"command": "sh b.sh", "inputs": ["b.sh"]}
    project.suite(agent=None, model=None, build=build, scenarios=[scenario("refund")])
    with pytest.raises(Refusal, match="`build` command names the model"):
        promptdiff(project, "--model", "good")
    app = {"command": "sh b.sh", "inputs": ["b.sh"]}
    project.suite(agent=None, model=None, runner=None, app=app)
    with pytest.raises(Refusal, match="`app` picks the model"):
        promptdiff(project, "--model", "good")
    assert project.calls() == 0
