import pytest

from promptdiff.gating.evidence import Case, Count, Design, Observation
from promptdiff.gating.policy import GatePolicy, Tolerance
from promptdiff.gating.sequential.recheck import Recheck

POLICY = GatePolicy(tolerances=[Tolerance(metric=name) for name in ("task_success", "quality")])
NAMED = [Case(f"s{number}", 5) for number in range(10)]
ROWS = [Case(f"row {n}", 1, dataset="rows", content=f"{n:03}") for n in range(200)]


def recheck(cases, recorded, passes, **fields):
    def observe(case, series, at):
        more = {name: field(case, at) for name, field in fields.items()}
        return Observation(passes(case, at), 1.0, 0.0, **more)

    rule = Recheck(Design(cases, POLICY, has_baseline=False), recorded, observe)
    drawn = {}
    while draws := rule.next_round():
        drawn |= {case: total for case, _, total in draws}
    assert sum(drawn.values()) <= rule.most_samples()
    return rule.conclude()


def test_scenarios_that_each_fall_a_little_fail_together():
    found = recheck(NAMED, {c.name: Count(5, 5) for c in NAMED}, lambda case, at: at % 5 > 0)
    assert (found.verdict, found.metrics[0].verdict) == ("fail", "fail")
    assert found.declines == [([case.name for case in NAMED], 1, pytest.approx(0.8))]


def test_history_can_show_a_collapse_but_not_a_drop_that_earlier_edits_may_have_made():
    recorded = {"s0": Count(1, 1, history=(60, 60))}
    assert recheck(NAMED[:1], recorded, lambda case, at: False).verdict == "fail"
    assert recheck(NAMED[:1], recorded, lambda case, at: at % 4 > 0).verdict == "pass"


@pytest.mark.parametrize(
    ("lost", "verdict"), [(range(2), "pass"), (range(5), "fail"), (range(150, 200), "fail")]
)
def test_rows_are_compared_with_the_recorded_rows_and_then_with_all(lost, verdict):
    recorded = {"rows": Count(64, 64, rows=64)}
    assert recheck(ROWS, recorded, lambda case, at: case not in lost).verdict == verdict


def test_recorded_rows_that_happened_to_be_easy_are_no_loss():
    recorded = {"rows": Count(58, 64, rows=64)}
    found = recheck(ROWS, recorded, lambda case, at: case >= 6 and (case < 64 or case % 5 > 0))
    assert found.verdict == "pass"


@pytest.mark.parametrize(("score", "verdict"), [(0.78, "pass"), (0.7, "fail")])
def test_what_is_only_scored_is_compared_on_its_score(score, verdict):
    recorded = {"rows": Count(64, 64, rows=64, metric="quality", score=0.8)}
    found = recheck(ROWS, recorded, lambda *_: True, scores=lambda *_: {"quality": score})
    assert found.verdict == verdict


def test_a_replayed_reply_counts_once_unless_every_reply_has_one_id():
    recorded = {case.name: Count(5, 5) for case in NAMED}
    replayed = recheck(NAMED, recorded, lambda case, at: case > 0, reply_id=lambda c, at: str(c))
    assert replayed.verdict == "pass" and replayed.replays
    one_id = recheck(NAMED, recorded, lambda case, at: case > 0, reply_id=lambda *_: "x")
    assert (one_id.verdict, one_id.replays) == ("fail", 0)
