import pytest

from tests.support.endpoint import Answer
from tests.support.judges import adopt, judge_keys, with_judge
from tests.support.project import scenario

OVERFLOW = Answer(status=400, body={"error": {"code": "context_length_exceeded", "message": "No"}})


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["judge", "pairwise"])
def test_a_judge_that_gives_no_verdict_passes_nothing_and_is_asked_again(hooked, model, kind):
    model.script = with_judge()
    adopt(hooked, scenario("refund", grader={"type": kind, "criteria": "Right"}), scenario("login"))
    hooked.edit("BREAK refund")
    model.script = with_judge(lambda request: OVERFLOW)
    assert 'no verdict on most runs of "refund"' in hooked.commit(code=1).text
    model.script = with_judge()
    assert "Ship it anyway" in hooked.commit(code=1).text


@pytest.mark.parametrize("keys", [{"kind": "target"}, {"minPassRate": 0.9}])
def test_what_reads_passes_is_refused_where_no_answer_can_fail(hooked, model, keys):
    grader = {"type": "pairwise", "criteria": "Right"}
    hooked.suite(judge=judge_keys(model), scenarios=[scenario("refund", grader=grader, **keys)])
    assert "its graders fail no answer" in hooked.commit(code=1).text
