"""Tests that a suite dropped for a while and has again. They count for the prompts in between."""

from collections.abc import Iterator

from promptdiff.changes.bench_changes import weakenings
from promptdiff.changes.sides import side_at
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.git.objects import Objects
from promptdiff.suite.bench.bench import Bench

MOST_EDITS_BACK = 20  # to a suite's tests


def before_lapses(objects: Objects, suite: TrackedSuite, commit: str) -> Iterator[str]:
    """The last commits before `commit` with tests that it lacks and `suite` has."""

    def bench_at(commit: str | None) -> Bench | None:
        suites = side_at(objects, commit).suites
        there = suite.path in suites.paths and not suites.at(suite.path).fault(bench=True)
        return suites.at(suite.path).bench if there else None

    def is_lacking(bench: Bench) -> bool:
        return all(weakenings(bench, each) for each in counted)

    counted, repository = list(filter(None, [bench_at(commit)])), objects.repository
    if suite.fault(bench=True) or not is_lacking(suite.bench):
        return
    walk = ("rev-list", "--full-history", f"-{MOST_EDITS_BACK}", commit, "--")
    paths = (suite.path, *suite.file.extended, *filter(None, suite.bench.paths))
    for edit in repository.text("--literal-pathspecs", *walk, *paths).split():
        for parent in repository.text("rev-parse", f"{edit}^@").split():
            earlier = bench_at(parent)
            if earlier and is_lacking(earlier) and not weakenings(earlier, suite.bench):
                counted.append(earlier)
                yield parent


def is_in_lapse(objects: Objects, suite: TrackedSuite, commit: str) -> bool:
    return any(before_lapses(objects, suite, commit))
