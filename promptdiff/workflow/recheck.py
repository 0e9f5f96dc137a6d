"""What `recheck` decides: whether the prompts still do what their receipts recorded."""

from collections.abc import Iterator

from msgspec.structs import replace

from promptdiff.changes.matching import Change, each_as_new
from promptdiff.changes.sides import Side, Sides, side_at
from promptdiff.changes.trust import distrust
from promptdiff.contracts.job import Job
from promptdiff.contracts.result import NextStep, Report, Result, report_of, total_plan
from promptdiff.errors import Refusal
from promptdiff.gating.evidence import Count
from promptdiff.git.repository import EMPTY_TREE
from promptdiff.receipts.endpoints import endpoint_notes, is_from_here
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.levels import Contents
from promptdiff.receipts.recall import MOST_ARMS_BACK
from promptdiff.receipts.receipt import Receipt
from promptdiff.workflow.fetching import fetch_receipts
from promptdiff.workflow.jobs import job_for, unevaluated
from promptdiff.workflow.next_steps import NextSteps
from promptdiff.workflow.production import Remote, usual_remote
from promptdiff.workflow.verdicts import Evaluator, RunOptions


def recheck(side: Side, paths: list[str], options: RunOptions, evaluate: Evaluator) -> Report:
    objects = side.suites.source.objects
    repository, ledger = objects.repository, Ledger(objects)
    sides = Sides(side_at(objects, None), side, (EMPTY_TREE, side.label))
    changes = each_as_new(side.suites, paths)
    if not changes:
        where = f"reads {', '.join(paths)}" if paths else f"is in {side.label}"
        raise Refusal(f"No suite {where}, so there is nothing to recheck.")
    problems = fetch_receipts(repository, ledger, Remote(repository, usual_remote(repository)))
    suites = [_Suite(sides, ledger, change, several=len(side.suites.all) > 1) for change in changes]
    due = [suite for suite in suites if suite.counts]
    jobs = [suite.job(len(due), trust=options.trust) for suite in due]
    results = dict(zip(due, evaluate(jobs) if jobs else [], strict=True))
    report = report_of([suite.explained(results.get(suite)) for suite in suites])
    report.baseline, report.proposed, report.notes = "receipts", side.label, problems
    report.plan = total_plan(report.suites) if options.dry_run else None
    return report


class _Suite:
    def __init__(self, sides: Sides, ledger: Ledger, change: Change, *, several: bool) -> None:
        self._sides, self._ledger, self._change = sides, ledger, change
        self._steps = NextSteps(sides, change, one_of_several=several)
        self._contents = Contents(change.bench, change.suite.bench_digest)
        self.counts: dict[str, Count] = {}
        self._receipts: list[Receipt] = []  # those that the counts are from, newest first
        for receipt in self._candidates():
            counts = self._contents.level(receipt, "proposed").counts
            if counts.keys() - self.counts.keys():
                self.counts = {**counts, **self.counts}
                self._receipts.append(receipt)

    def job(self, suites: int, *, trust: bool) -> Job:
        if not trust and (refusal := distrust(self._sides, self._change)):
            raise refusal
        job = job_for(self._sides, self._ledger, self._change, self._change.bench, suites)
        assert isinstance(job, Job), "with no baseline, there is always something to draw"
        gated = set(self._contents.gated)
        scenarios = tuple(each for each in job.scenarios if (each.dataset or each.name) in gated)
        return replace(
            job, scenarios=scenarios, recorded=self.counts, cached_arms=(), suites=suites
        )

    def explained(self, result: Result | None) -> Result:
        record = NextStep("Record today's level", self._steps.retest().command)
        if result is None:
            error = "No receipt has samples of this prompt on these scenarios to compare with."
            result = replace(unevaluated(self._change), verdict="incomplete", errors=[error])
            return replace(result, next_steps=[record])
        result.rechecked = [each.id for each in self._receipts]
        result.baseline = self._receipts[0].proposed
        result.warnings += self._differences(result)
        result.notes += [
            f"Compared with receipt {each.id}, recorded {each.as_result().recorded}."
            for each in self._receipts
        ]
        missing = [name for name in self._contents.gated if name not in self.counts]
        if missing:
            more = f" and {len(missing) - 3:,} more" if missing[3:] else ""
            result.warnings.append(f"No receipt has {', '.join(missing[:3])}{more}: only measured.")
        result.next_steps = [record] if result.verdict == "fail" or missing else []
        return result

    def _candidates(self) -> Iterator[Receipt]:
        """Newest first, with those from this endpoint before the others."""
        arm: str | None = self._change.suite.arm_digest
        for _ in range(MOST_ARMS_BACK):
            receipts = self._ledger.decisive_for(arm)[::-1] if arm else []
            yield from sorted(receipts, key=lambda each: not is_from_here(each, self._change))
            # An edit that changed no request passes with no samples, and the old ones hold.
            unsampled = (
                r for r in receipts if r.verdict == "pass" and not (r.scenarios or r.bypass)
            )
            arm = next((each.baseline_digest for each in unsampled), None)

    def _differences(self, result: Result) -> Iterator[str]:
        then = {
            m for each in self._receipts if each.proposed for m in each.proposed.reported_models
        }
        now = set(result.proposed.reported_models if result.proposed else ())
        if then and now and then != now:
            yield (
                f"The reported model has changed: it was {', '.join(sorted(then))}, "
                f"and is now {', '.join(sorted(now))}."
            )
        if not is_from_here(self._receipts[0], self._change):
            yield " ".join(
                ["The receipt is from another endpoint.", *endpoint_notes(self._receipts[0])]
            )
