"""How each scenario did in the evaluations of a suite, and what that says of the scenario."""

from collections.abc import Iterable, Iterator

from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.contracts.result import ScenarioHistory, ScenarioRun, Trait
from promptdiff.receipts.history import Step
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.receipt import Receipt, ScenarioRecord
from promptdiff.suite.bench.names import labels

RECENT = 5  # evaluations in which a scenario may show itself flaky


def scenario_histories(
    ledger: Ledger,
    suite: TrackedSuite,
    label: str,
    evaluated: Iterable[tuple[Step, Receipt | None]],
) -> list[ScenarioHistory]:
    """Of the scenarios that the suite has now. `evaluated` is newest first."""
    committed, arms = {}, {suite.arm_digest}
    for step, receipt in evaluated:
        arms.update(filter(None, [step.changes[0].baseline_digest]))
        if receipt:
            committed[receipt.id] = step, receipt  # a receipt that two commits share counts once
    # An edit that a scenario blocked is in no commit, and is the best sign that it can fail.
    blocked = [each for arm in arms for each in ledger.failures_against(arm)]
    identities = dict(_identities(suite))
    runs: dict[str, list[tuple[Step, Receipt, ScenarioRecord]]] = {name: [] for name in identities}
    for step, receipt in committed.values():
        for name, record in _records(receipt, identities):
            runs[name].append((step, receipt, record))
    elsewhere: dict[str, list[ScenarioRecord]] = {name: [] for name in identities}
    for receipt in blocked:
        for name, record in _records(receipt, identities):
            elsewhere[name].append(record)
    return [
        ScenarioHistory(
            suite=label,
            name=name,
            trait=trait_of([record for _, _, record in found], elsewhere[name]),
            evaluations=[_run(*each) for each in found],
        )
        for name, found in runs.items()
    ]


def trait_of(records: list[ScenarioRecord], blocked: list[ScenarioRecord]) -> Trait | None:
    """`records` are of committed prompts, newest first. `blocked` are of edits that failed."""
    every = [*records, *blocked]
    if not records or not records[0].graded or all(record.metric for record in every):
        return None
    counts = [count for record in every for count in (record.baseline, record.proposed) if count]
    if not any(count.passes for count in counts):
        return "never_passes"
    if all(count.passes == count.total_runs for count in counts):
        return "never_failed"
    # A dataset's rows differ from one another, so its mixed results are no sign of chance.
    for record in () if records[0].dataset else records[:RECENT]:
        if record.status == "regressed":
            break
        if 0 < record.proposed.passes < record.proposed.total_runs:
            return "flaky"
        if record.status in ("improved", "target_met"):
            break  # earlier results are those of a prompt that has been mended
    return None


def _identities(suite: TrackedSuite) -> Iterator[tuple[str, tuple[str, str | None]]]:
    """Each name, with its label in receipts and the hash of its input and graders."""
    label = labels(suite.bench)
    for each in suite.bench.scenarios:
        name = each.dataset or each.name
        yield name, (label[name], None if each.dataset else each.content)


def _records(
    receipt: Receipt, identities: dict[str, tuple[str, str | None]]
) -> Iterator[tuple[str, ScenarioRecord]]:
    """A renamed scenario keeps its history, and one whose input or graders changed starts anew."""
    ran = [each for each in receipt.scenarios if each.proposed.total_runs]
    by_name = {each.name: each for each in ran}
    by_content = {each.content: each for each in ran if each.content}
    for name, (label, content) in identities.items():
        record = by_name.get(label)
        if record is None or record.content not in (None, content):
            record = by_content.get(content or "")
        if record:
            yield name, record


def _run(step: Step, receipt: Receipt, record: ScenarioRecord) -> ScenarioRun:
    return ScenarioRun(
        commit=step.commit,
        date=step.date,
        receipt=receipt.id,
        passes=record.proposed.passes,
        total_runs=record.proposed.total_runs,
        status=record.status,
        score=record.proposed.scores.get(record.metric or ""),
    )
