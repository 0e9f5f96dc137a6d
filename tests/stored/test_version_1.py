"""`v1/` is a repository with its notes, a cache and a report, as version 1 of each was written."""

import json
import shutil
from pathlib import Path

import pytest

from promptdiff import locations
from tests.support.project import Project

STORED = Path(__file__).parent / "v1"


@pytest.fixture
def old_project(tmp_path, model):
    project = Project.create(tmp_path / "old", model)
    project.git("fast-import", "--quiet", input=(STORED / "repository.fast-import").read_text())
    project.git("checkout", "-q", "main")
    return project


@pytest.fixture
def old_cache(model, monkeypatch):
    locations.cache_folder().mkdir(parents=True)
    shutil.copy(STORED / "cache.sqlite", locations.cache_folder())
    monkeypatch.setenv("PROMPTDIFF_CACHE_DAYS", "100000")
    # A sample's key holds its URL, so the suites name a fixed host and the endpoint is the proxy.
    monkeypatch.setenv("http_proxy", model.url.removesuffix("/v1"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")


def assert_kept(stored, current):
    """Keys may be added, but none may go or change."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_kept(value, current[key])
    elif isinstance(stored, list):
        for pair in zip(stored, current, strict=True):
            assert_kept(*pair)
    else:
        assert current == stored


def proposed_outputs(suite):
    for scenario in suite["scenarios"]:
        dataset = scenario.get("dataset")
        for each in dataset["flipped"] + dataset["others"] if dataset else [scenario]:
            yield from (
                (output["text"], output["passed"]) for output in each["proposed"]["outputs"]
            )


def verdicts(report):
    return {suite["name"]: suite["verdict"] for suite in report["suites"]}


def test_receipts_are_still_found_by_their_digests(old_project):
    verified = old_project.promptdiff("verify", "--base", "HEAD~", "--json").json
    assert verdicts(verified) == {
        "chat": "pass",
        "orders": "pass",
        "rows": "pass",
        "skill": "waived",
    }


def test_a_dataset_that_was_recorded_row_by_row_can_be_rechecked(old_project, old_cache, model):
    model.script = lambda request: "wrong"
    checked = old_project.promptdiff("recheck", "--json", "--", "rows.promptdiff.yaml", code=1)
    (loss,) = checked.json["suites"][0]["productionGotWorse"]
    assert (loss["was"], loss["now"]) == (1, 0)


def test_a_report_opens_whole_with_its_outputs(old_project, old_cache):
    stored = json.loads((STORED / "report.json").read_text())
    assert_kept(stored, old_project.promptdiff("show", "HEAD", "--json").json)


def test_samples_grades_and_the_calibration_record_are_still_used(old_project, old_cache, model):
    model.script = lambda request: '{"verdict": "fail"}'
    old_project.git("update-ref", "-d", "refs/notes/promptdiff")
    suites = [f"{name}.promptdiff.yaml" for name in ("chat", "orders", "rows")]
    report = old_project.report("HEAD~", "HEAD", "--", *suites)
    stored = json.loads((STORED / "report.json").read_text())
    # The endpoint gives none of the stored answers, so each of these came from the cache.
    for name, suite in ((suite["name"], suite) for suite in report["suites"]):
        (earlier,) = (each for each in stored["suites"] if each["name"] == name)
        assert set(proposed_outputs(suite)) >= set(proposed_outputs(earlier)) > set()
    assert report["cachedCalls"] == 31
