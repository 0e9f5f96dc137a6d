import pytest

from promptdiff.report.html import scenario_list
from tests.support.reports import arm, failing_result, large_result, regressed, result, scenario

STEADY = [scenario(f"steady-{index}", 5, 5) for index in range(20)]
STUCK = scenario("stuck", 2, 2, verdict="fail", status="below_minimum")


@pytest.mark.parametrize(
    ("suite", "first"),
    [
        (failing_result(steady=2), "all"),
        (large_result(300), "flipped"),
        (result(STEADY), "all"),
        (result([*STEADY, regressed(), STUCK]), "all"),
    ],
)
def test_the_first_filter_never_hides_a_finding_or_everything(suite, first):
    assert scenario_list.first_filter(suite) == first


def test_filters_count_their_scenarios():
    suite = result([*STEADY, STUCK, regressed(bypassed=True), scenario("up", 4, 5)])
    sizes = {name: size for name, _, size in scenario_list.filters(suite)}
    assert sizes == {"all": 23, "flipped": 2, "blocking": 1, "imperfect": 2}


@pytest.mark.parametrize(
    ("scenarios", "opened"),
    [
        ([regressed("a"), regressed("b"), regressed("c")], {"a", "b"}),
        ([scenario("up", 4, 5), scenario("down", 5, 4)], {"down"}),
        (STEADY, set()),
    ],
)
def test_the_most_telling_scenarios_start_open(scenarios, opened):
    assert scenario_list.opened(result(scenarios)) == opened


@pytest.mark.parametrize(
    ("bad", "marks"),
    [('{"queue": "general"}', ["billing", "general"]), ("I cannot help with that.", [])],
)
def test_words_are_marked_only_between_outputs_that_are_alike(bad, marks):
    columns = scenario_list.columns(regressed(proposed=arm(15, 20, bad=bad)))
    leads = [column.cards[0] for column in columns]
    assert [card.output.passed for card in leads] == [True, False]
    assert [text for card in leads for kind, text in card.spans if kind != "same"] == marks
