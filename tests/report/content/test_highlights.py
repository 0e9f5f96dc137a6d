import pytest

from promptdiff.contracts.result import MetricResult
from promptdiff.report.content import highlights
from tests.support.reports import BAD, GOOD, failing_result, regressed, result, scenario


def names(scenarios):
    return [each.name for each in scenarios]


def test_what_blocks_is_ranked_first_and_what_held_still_last():
    scenarios = [
        scenario("steady", 5, 5),
        scenario("up", 4, 5),
        scenario("slightly-down", 5, 4),
        scenario("down", 5, 2),
        scenario("improved", 0, 5, status="improved"),
        regressed("bypassed", bypassed=True),
        regressed("blocking"),
    ]
    assert highlights.ranked(scenarios) == scenarios[::-1]


def test_small_drops_are_suspects_only_when_quality_fails():
    scenarios = [scenario("down", 5, 4), scenario("up", 4, 5)]
    assert highlights.suspects(result(scenarios)) == []
    assert names(highlights.suspects(result(scenarios, metrics=failing_result().metrics))) == [
        "down"
    ]


def test_a_metric_that_was_never_computed_blames_no_scenario():
    missing = {"schema_validity": MetricResult(before=None, after=None, verdict="fail")}
    assert highlights.suspects(result([scenario("down", 5, 4)], metrics=missing)) == []


@pytest.mark.parametrize(
    ("moved", "texts"),
    [
        (scenario("drop", 2, 1), [GOOD, BAD]),
        (scenario("gain", 3, 4), [BAD, GOOD]),
        (scenario("target", 3, 3, status="target_missed", verdict="fail"), [BAD, BAD]),
    ],
)
def test_the_exhibit_shows_the_move_and_not_the_commonest_output(moved, texts):
    assert [output.text for output in highlights.exhibit(moved)] == texts


def test_a_long_shared_opening_is_dropped():
    before, after = highlights.from_first_difference("x" * 500 + "yes", "x" * 500 + "no", 80)
    assert (before, after) == ("…" + "x" * 24 + "yes", "…" + "x" * 24 + "no")
