"""`compare --report ndjson`: a line for each scenario, in the npm tool's shape."""

from typing import Any

import msgspec

from promptdiff.contracts.job import Job, Scenario
from promptdiff.contracts.result import ArmLabel, ArmResult, Result, ScenarioResult
from promptdiff.report.content.wording import failure_reason

NDJSON_FORMAT = 1


def render_ndjson(job: Job, result: Result, ran_at: str, production_model: str | None) -> bytes:
    lines = []
    for scenario, found in with_scenarios(job, result):
        assert scenario.baseline and found.baseline and result.baseline and result.proposed
        failed = found.verdict == "fail" and not found.bypassed
        line = {
            "version": NDJSON_FORMAT,
            "ts": ran_at,
            "comparison": result.name,
            "scenario": found.name,
            "kind": found.kind,
            "baseline": _arm(result.baseline, found.baseline),
            "proposed": _arm(result.proposed, found.proposed),
            "deltaPassRate": found.proposed.pass_rate - found.baseline.pass_rate,
            "samplingP": found.p,
            "failedAssertions": [failure_reason(found)] if failed else [],
            "passed": not failed,
            "promptSha256": {
                "baseline": scenario.baseline.system,
                "proposed": scenario.proposed.system,
            },
        }
        lines.append(line | ({"productionModel": production_model} if production_model else {}))
    return msgspec.json.Encoder().encode_lines(lines)


def with_scenarios(job: Job, result: Result) -> list[tuple[Scenario, ScenarioResult]]:
    """Each finding with its scenario. For a dataset or a group, that is its first row."""
    by_name = {each.name: each for each in job.scenarios}
    by_name |= {
        n: each for each in reversed(job.scenarios) for n in (each.dataset, each.group) if n
    }
    return [(by_name[found.name], found) for found in result.scenarios]


def counts(arm: ArmResult) -> dict[str, Any]:
    return {
        "passes": arm.passes,
        "totalRuns": arm.total_runs,
        "passRate": arm.pass_rate,
        "costUsd": arm.cost_usd,
    } | ({"noArtifact": arm.no_artifact} if arm.no_artifact else {})


def _arm(label: ArmLabel, arm: ArmResult) -> dict[str, Any]:
    return {"model": label.model, "runner": label.runner, **counts(arm)}
