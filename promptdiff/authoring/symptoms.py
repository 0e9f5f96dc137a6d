"""What got worse in a comparison: the scenarios, rows and metrics that `blame` runs."""

from collections.abc import Iterator

from promptdiff.authoring.search.causes import Symptom
from promptdiff.contracts.result import ArmResult, Result, ScenarioResult
from promptdiff.gating.evidence import COST, LATENCY, TASK_SUCCESS
from promptdiff.suite.bench.bench import Bench
from promptdiff.suite.bench.names import spellings

MOST_ROWS = 12  # of a dataset
MOST_POOLED = 6  # scenarios, for a metric
# These fall along with the scenarios that fail, and need no search of their own then.
OF_PASSES = (TASK_SUCCESS, "schema_validity", "judge_score")


def symptoms_of(result: Result, bench: Bench, notes: list[str]) -> list[Symptom]:
    """The largest drop comes first. `notes` gets what no hunk can be blamed for."""
    cases = {each.name: number for number, each in enumerate(bench.scenarios)}
    names = spellings(bench)  # a receipt has labels for rows
    cases |= {label: cases[name] for label, name in names.items() if name in cases}
    failed = [each for each in result.scenarios if each.verdict == "fail"]
    metrics = [name for name, metric in result.metrics.items() if metric.verdict == "fail"]
    worse = [each for each in failed if _loss(each, TASK_SUCCESS) > 0]
    # The gate stops at its first failure. What it left open may fail once that is mended.
    doubted = [
        each
        for each in result.scenarios
        if worse and each.verdict != "fail" and each.name in result.to_excuse
        if _loss(each, TASK_SUCCESS) > 0
    ]
    symptoms: list[Symptom] = []
    for each in sorted([*worse, *doubted], key=lambda each: -_loss(each, TASK_SUCCESS)):
        if not each.dataset:
            is_proven = each.verdict == "fail"
            symptoms.append(Symptom(names[each.name], (cases[each.name],), is_proven=is_proven))
            continue
        rows = [row for row in each.dataset.flipped if _loss(row, TASK_SUCCESS) > 0]
        rows.sort(key=lambda row: -_loss(row, TASK_SUCCESS))
        if rows[MOST_ROWS:]:
            notes.append(f"{each.name}: {MOST_ROWS} of its {len(rows):,} flipped rows were run.")
        symptoms += [Symptom(r.name, (cases[r.name],), is_proven=False) for r in rows[:MOST_ROWS]]
    symptoms = list(dict.fromkeys(symptoms))
    for metric in [name for name in metrics if not (symptoms and name in OF_PASSES)]:
        losses = {cases[each.name]: _loss(each, metric) for each in _gated(result)}
        moved = sorted((case for case in losses if losses[case] > 0), key=lambda n: -losses[n])
        if moved:
            symptoms.append(Symptom(metric, tuple(moved[:MOST_POOLED]), metric))
    if others := [each.name for each in failed if each not in worse and not each.metric]:
        notes.append(f"The old prompt does no better on {', '.join(others)}: no hunk is to blame.")
    for commit in (each.commit for each in result.earlier if each.result.verdict == "fail"):
        notes.append(
            f"It fails against the prompt of {commit[:12]}. To search every edit since then, "
            "name that commit as the old side."
        )
    if metrics and not symptoms:
        notes.append(f"No scenario is worse on average in {', '.join(metrics)}.")
    if not failed and not metrics and result.verdict != "fail":
        notes.append("The comparison does not fail, so there is nothing to blame.")
    return symptoms


def _gated(result: Result) -> Iterator[ScenarioResult]:
    for each in result.scenarios:
        if each.kind != "compare":
            yield from (*each.dataset.flipped, *each.dataset.others) if each.dataset else [each]


def _loss(found: ScenarioResult, metric: str) -> float:
    if not found.baseline:
        return 0.0
    return _amount(found.baseline, metric) - _amount(found.proposed, metric)


def _amount(arm: ArmResult, metric: str) -> float:
    """Higher is better."""
    if metric == COST:
        return -arm.cost_usd / max(arm.total_runs - arm.recorded, 1)
    if metric == LATENCY:
        return -arm.mean_latency_ms
    return arm.pass_rate if metric == TASK_SUCCESS else arm.scores.get(metric, 0.0)
