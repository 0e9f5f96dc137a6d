import pytest

from promptdiff.receipts.receipt import Count, DatasetRecord, ScenarioRecord
from promptdiff.receipts.scenario_history import trait_of


def ran(passes, status="noise", **fields):
    count = Count(passes=passes, total_runs=5)
    return ScenarioRecord(
        name="refund", kind="regression", proposed=count, verdict="pass", status=status, **fields
    )


@pytest.mark.parametrize(
    ("newest_first", "blocked", "trait"),
    [
        ([], [], None),
        ([ran(0), ran(0)], [], "never_passes"),
        ([ran(5), ran(5)], [], "never_failed"),
        ([ran(5), ran(5)], [ran(0, "regressed")], None),
        ([ran(5, "improved", baseline=Count(passes=0, total_runs=5))], [], None),
        ([ran(5), ran(3), ran(5)], [], "flaky"),
        ([ran(5), ran(5, "improved"), ran(3)], [], None),
        ([ran(5), ran(2, "regressed"), ran(5)], [], None),
        ([*[ran(5)] * 5, ran(3)], [], None),
        ([ran(3, dataset=DatasetRecord(rows=5, rows_drawn=5))], [], None),
        ([ran(5, graded=False)], [], None),
        ([ran(5, metric="tone")], [], None),
    ],
)
def test_a_scenario_is_named_only_for_what_its_results_show(newest_first, blocked, trait):
    assert trait_of(newest_first, blocked) == trait
