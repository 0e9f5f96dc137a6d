"""Which targets a comparison asserts."""

from contextlib import suppress

from promptdiff.changes.bench_changes import new_targets
from promptdiff.changes.matching import Change, matched
from promptdiff.changes.sides import Sides, side_at
from promptdiff.errors import Refusal


def asserted_targets(sides: Sides, change: Change) -> set[str]:
    """Those that came along with an edit to the prompt. One that was committed alone only guards.

    The commits between the sides are read, so that a range gets the verdict that the hooks gave.
    """
    if change.baseline is None or change.on_earlier_tests:
        return set()
    targets = new_targets(change.earlier_bench, change.bench)
    objects, suite = change.suite.source.objects, change.suite
    ends = (sides.baseline.revision or "HEAD", sides.proposed.revision or "HEAD")
    commits = [objects.repository.resolve(end) for end in ends] if targets else [None]
    if commits[0] is None:
        return targets
    span = f"{commits[0]}..{commits[1] or 'HEAD'}"
    walk = (
        "--literal-pathspecs",
        "rev-list",
        "--no-merges",
        span,
        "--",
        *filter(None, suite.consulted),
    )
    for commit in objects.repository.text(*walk).split():
        then = side_at(objects, commit).suites
        parent = side_at(objects, objects.repository.resolve(f"{commit}^")).suites
        with suppress(Refusal):
            step = matched(parent, then, then.at(suite.path))
            if not step.arm_changed:
                edited_since = new_targets(step.bench, change.bench)
                targets -= new_targets(step.earlier_bench, step.bench) - edited_since
    return targets
