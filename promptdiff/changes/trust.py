"""Evaluating someone else's branch must not run their commands or send them a key."""

from promptdiff.changes.matching import Change
from promptdiff.changes.sides import Side, Sides, side_at
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.errors import Refusal
from promptdiff.git.tree_source import TreeSource
from promptdiff.suite.arm.arm import Arm


def distrust(sides: Sides, change: Change) -> Refusal | None:
    """Why evaluating this change needs --trust, if it does."""
    new = [*_suite_files(change.suite), *_run_by(change.suite.arm)]
    old = [*_suite_files(change.earlier), *_run_by(change.baseline)]
    (old if change.on_earlier_tests else new).extend(_run_by_tests(change.tests))
    for side, paths in ((sides.proposed, new), (sides.baseline, old)):
        if foreign := _foreign(side, list(dict.fromkeys(paths))):
            return Refusal(
                f"{side.label} is outside HEAD's history, and its {', '.join(foreign[:5])} differs "
                "from HEAD's. Evaluating it may run its commands and send your key to its "
                "endpoint. Read it, then add --trust."
            )
    return None


def _suite_files(suite: TrackedSuite | None) -> list[str]:
    return [suite.path, *suite.file.extended] if suite and not suite.fault() else []


def _run_by_tests(suite: TrackedSuite) -> list[str]:
    seeds = [scenario.seed.path for scenario in suite.bench.scenarios if scenario.seed]
    judging = [path for judge in suite.bench.judges for path in judge.files]
    return [*seeds, *judging, *(each.content.path for each in suite.bench.grader_inputs)]


def _run_by(arm: Arm | None) -> list[str]:
    """Code, and mounted files other than prose: Claude Code's settings can name hooks."""
    if arm is None:
        return []
    mounted = [file.path for at, file in arm.files.items() if not at.endswith(".md")]
    return [*mounted, *(arm.program.files if arm.program else ())]


def _foreign(side: Side, paths: list[str]) -> list[str]:
    source = side.suites.source
    repository = source.objects.repository
    if side.revision is None or not paths or repository.is_ancestor(side.revision, "HEAD"):
        return []
    head = side_at(source.objects, repository.resolve("HEAD")).suites.source
    return [path for path in paths if _content(source, path) not in (None, _content(head, path))]


def _content(source: TreeSource, path: str) -> str | None:
    return source.content_id(path) if source.kind(path) else None
