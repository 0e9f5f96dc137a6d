"""`--receipts DIR`: a file for each scenario, in the npm tool's shape."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptdiff.contracts.job import Job, Scenario
from promptdiff.contracts.result import Result, ScenarioResult
from promptdiff.files.disk import folder_sha256
from promptdiff.harness.ndjson import counts, with_scenarios
from promptdiff.harness.slugs import slugs_of
from promptdiff.report.json_text import render_json
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.bench.bench import Bench
from promptdiff.suite.bench.names import labels

RECEIPT_FILE_FORMAT = 1


def receipt_files(
    job: Job, result: Result, baseline: Arm | None, proposed: Arm, ran_at: str
) -> Iterator[tuple[str, str]]:
    """Each file's name and text."""
    prompts = _prompts(baseline, proposed)
    slugs = slugs_of([found.name for found in result.scenarios])
    for slug, (scenario, found) in zip(slugs, with_scenarios(job, result), strict=True):
        receipt = {
            "scenario": found.name,
            "kind": found.kind,
            "command": "compare" if baseline else "measure",
            "ranAt": ran_at,
            "verdict": found.verdict if baseline else "measured",
            "prompts": prompts,
            **_outcome(scenario, found),
            "productionModel": proposed.keys.production_model,
            "bypass": result.bypass,
            "retest": result.retest,
        }
        yield _file(slug, result, receipt)


def waiver_files(
    bench: Bench, result: Result, baseline: Arm, proposed: Arm, ran_at: str
) -> Iterator[tuple[str, str]]:
    prompts, names = _prompts(baseline, proposed), list(labels(bench))
    for slug, name in zip(slugs_of(names), names, strict=True):
        receipt = {
            "scenario": name,
            "command": "compare",
            "ranAt": ran_at,
            "verdict": result.verdict,
            "prompts": prompts,
            "waiver": result.waiver,
        }
        yield _file(slug, result, receipt)


def _file(slug: str, result: Result, fields: dict[str, Any]) -> tuple[str, str]:
    stated = {key: value for key, value in fields.items() if value is not None}
    receipt = {"version": RECEIPT_FILE_FORMAT, "comparison": result.name, **stated}
    return f"{slug}.receipt.json", render_json(receipt)


def _outcome(scenario: Scenario, found: ScenarioResult) -> dict[str, Any]:
    if scenario.baseline is None or found.baseline is None:
        results = {"measured": counts(found.proposed)}
        return {"renderedPromptSha256": scenario.proposed.system, "results": results}
    return {
        "renderedPromptSha256": {
            "baseline": scenario.baseline.system,
            "proposed": scenario.proposed.system,
        },
        "results": {"baseline": counts(found.baseline), "proposed": counts(found.proposed)},
        "samplingP": found.p,
    }


def _prompts(baseline: Arm | None, proposed: Arm) -> dict[str, Any]:
    prompts: dict[str, Any] = {"agent": _agent(proposed)}
    if baseline is None:
        return prompts | {"skills": _skills(proposed)}
    if _agent(baseline) != prompts["agent"]:
        prompts["baselineAgent"] = _agent(baseline)
    return prompts | {"baselineSkills": _skills(baseline), "proposedSkills": _skills(proposed)}


def _agent(arm: Arm) -> dict[str, str] | None:
    return _hashed(arm.agent.path) if arm.agent and arm.agent.path else None


def _skills(arm: Arm) -> list[dict[str, str]]:
    paths = [skill.path for skill in arm.inline_skills if skill.path]
    return [_hashed(path) for path in paths + [skill.folder.path for skill in arm.installed_skills]]


def _hashed(written: str) -> dict[str, str]:
    path = Path(written)
    sha256 = folder_sha256(path) if path.is_dir() else hashlib.sha256(path.read_bytes()).hexdigest()
    return {"path": os.path.relpath(path), "sha256": sha256}
