"""Turns a changed suite into the job that evaluates it, or into a result if no call is needed."""

import dataclasses
import os
from collections.abc import Set
from contextlib import suppress

from msgspec.structs import replace

from promptdiff.changes.frontmatter_changes import frontmatter_changes
from promptdiff.changes.lost_files import refuse_lost_files
from promptdiff.changes.matching import Change, earlier_arm
from promptdiff.changes.sides import Sides
from promptdiff.changes.targets import asserted_targets
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.contracts.job import Job, Kind
from promptdiff.contracts.result import ArmLabel, Result
from promptdiff.errors import Refusal, in_suite
from promptdiff.gating.evidence import History
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.prompt_files import prompt_changes, prompt_records
from promptdiff.receipts.recall import recall
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.assembly.untested_edits import UntestedEdit
from promptdiff.suite.bench.bench import Bench
from promptdiff.suite.bench.calibration import require_calibrated
from promptdiff.suite.bench.names import resolved, spellings
from promptdiff.suite.guessed_model import has_guessed_model

USUAL_MAX_TOTAL_USD = 5.0


def job_for(
    sides: Sides, ledger: Ledger, change: Change, bench: Bench, suites: int
) -> Job | Result:
    """`bench` is the change's, or a part of it. `suites` counts those that the commit changes."""
    refuse_lost_files(change)
    if change.unsent_edits:
        with in_suite(change.suite.path):
            raise Refusal(change.unsent_edits[0].advice())
    histories, failed_before, first = recall(ledger, change)
    if first:
        asserted = [each.name for each in first.scenarios if each.kind == "target"]
        targets, suites = set(resolved(asserted, spellings(bench))), first.suites
    else:
        targets = asserted_targets(sides, change)
    job = _compared_or_measured(ledger, change, bench, targets)
    edits = list(frontmatter_changes(change.baseline, change.suite.arm)) if change.baseline else []
    untested = [edit.advice() for edit in edits if edit.settings]
    unchanged = all(scenario.baseline == scenario.proposed for scenario in job.scenarios)
    if untested and (unchanged or _could_send_settings(change)):
        with in_suite(change.suite.path):
            raise Refusal(untested[0])
    if unchanged:
        parts = [f"the frontmatter of {edit.path}" for edit in edits]
        parts = parts or [f"the edit to {each.path}" for each in prompt_changes(change)]
        note = f"No request changed, so no call was made. Not exercised: {', '.join(parts)}."
        return replace(unevaluated(change, note), warnings=list(job.warnings))
    for judge in bench.judges:
        require_calibrated(judge, change.suite.arm.access)
    scenarios = (
        replace(each, history=histories.get(each.dataset or each.name, History()))
        for each in job.scenarios
    )
    return replace(job, scenarios=tuple(scenarios), suites=suites, failed_before=failed_before)


def validated(change: Change, *, trusted: bool) -> Result:
    """For a change to the tests alone. A `build` command is run only if it is `trusted`."""
    from promptdiff.engine.preflight import validate

    refuse_lost_files(change)
    result = unevaluated(change, "The prompt did not change, so no call or receipt is needed.")
    if not change.bench.scenarios:
        result.warnings = [
            "The suite has no scenarios, so an edit to its prompt will be refused. Add some with "
            "`git promptdiff import FILE` or `git promptdiff suggest`."
        ]
    elif trusted or change.suite.arm.build is None:
        job = _job(change, change.bench, None)
        validate(job)
        result.warnings = list(job.warnings)
    return result


def unevaluated(change: Change, *notes: str) -> Result:
    def label(arm: Arm) -> ArmLabel:
        return ArmLabel(runner=arm.keys.runner, model=arm.app.entry if arm.app else arm.model)

    return Result(
        name=change.suite.file.name,
        path=change.suite.path,
        verdict="pass",
        baseline=label(change.baseline) if change.baseline else None,
        proposed=label(change.suite.arm),
        notes=list(notes),
        bench_changes=change.bench_changes,
    )


def _could_send_settings(change: Change) -> bool:
    """False if the runner takes none, or if the suite's own were edited in step."""
    old, new = change.baseline, change.suite.arm
    as_before = old is not None and (old.model, old.params) == (new.model, new.params)
    return as_before and RUNNERS[new.keys.runner].request_params


def _compared_or_measured(ledger: Ledger, change: Change, bench: Bench, targets: Set[str]) -> Job:
    """An old arm that cannot run must not block the edit that repairs it."""
    if change.baseline is None:
        return _job(change, bench, None)
    same_files = all(each.blob == each.baseline_blob for each in prompt_records(change))
    if change.baseline.misread and not change.suite.arm.misread:
        # The old suite sent a chat file or code as text. Read the old files as the new one does.
        if not same_files and (earlier := earlier_arm(change.suite, change.overlay)):
            return _job(change, bench, earlier, targets)
        return _job(change, bench, None).without_baseline(change.baseline.misread)
    stand_in = None if same_files else _old_text_on_new_model(change, bench, targets)
    if (same_files or stand_in) and _was_a_guess(ledger, change):
        job = replace(stand_in or _job(change, bench, None), stand_in=stand_in)
        return job.without_baseline("Its model was the one that `init` guessed.")
    try:
        job = _job(change, bench, change.baseline, targets)
        return replace(job, baseline_optional=same_files or bool(stand_in), stand_in=stand_in)
    except UntestedEdit:
        raise
    except Refusal as refusal:
        if same_files or _was_already_broken(change):
            with suppress(Refusal):
                return _job(change, bench, None).without_baseline(str(refusal))
        raise


def _old_text_on_new_model(change: Change, bench: Bench, targets: Set[str]) -> Job | None:
    """What the prompt's edit can still be compared with, should the old model not answer."""
    old, new = change.baseline, change.suite.arm
    assert old
    if (old.model, old.keys.runner, old.base_url) == (new.model, new.keys.runner, new.base_url):
        return None
    with suppress(Refusal):
        if baseline := earlier_arm(change.suite, change.overlay):
            return _job(change, bench, baseline, targets)
    return None


def _was_a_guess(ledger: Ledger, change: Change) -> bool:
    """Whether the old suite still had the model that `init` wrote, and was never evaluated."""
    earlier = change.earlier
    if earlier is None or earlier.fault() or ledger.decisive_for(earlier.arm_digest):
        return False
    usual = RUNNERS[earlier.arm.keys.runner].usual_model
    return has_guessed_model(earlier.source.read(earlier.path), usual)


def _was_already_broken(change: Change) -> bool:
    """On its own tests. Otherwise a new scenario that it cannot build would be a way past it."""
    earlier, baseline = change.earlier, change.baseline
    assert baseline
    had_tests = change.earlier_bench and change.earlier_bench.scenarios
    tests = earlier if earlier and had_tests else change.suite
    try:
        _assembled(tests, dataclasses.replace(tests.bench, as_written=False), None, baseline)
    except Refusal:
        return True
    return False


def _job(
    change: Change, bench: Bench, baseline: Arm | None, targets: Set[str] = frozenset()
) -> Job:
    job = _assembled(change.suite, bench, baseline, change.suite.arm, targets)
    if job.transport.max_total_usd is None:
        job = replace(job, transport=replace(job.transport, max_total_usd=USUAL_MAX_TOTAL_USD))
    return job


def _assembled(
    suite: TrackedSuite,
    bench: Bench,
    baseline: Arm | None,
    proposed: Arm,
    targets: Set[str] = frozenset(),
) -> Job:
    kinds: dict[str, Kind] = {}
    for each in bench.scenarios:
        usual: Kind = "compare" if each.keys.kind == "compare" else "regression"
        kinds[each.name] = "target" if (each.dataset or each.name) in targets else usual
    return assemble(
        *(suite.source, suite.file, bench, baseline, proposed),
        rules="gate",
        kinds=kinds,
        environment=os.environ,
        cached_arms=("baseline", "proposed"),
    )
