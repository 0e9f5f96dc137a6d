"""How a bench differs from the one before it."""

from collections.abc import Iterator

from promptdiff.suite.bench.bench import Bench, BenchScenario

_LISTED = 10


def new_targets(before: Bench | None, after: Bench) -> set[str]:
    """A target's claim is asserted once. Later edits could not reproduce the gap it closed."""
    earlier = before.by_key() if before else {}
    return {
        scenario.name
        for key, scenario in after.by_key().items()
        if scenario.keys.kind == "target" and not _same_claim(earlier.get(key), scenario)
    }


def _same_claim(old: BenchScenario | None, new: BenchScenario) -> bool:
    return (
        old is not None
        and old.keys.kind == "target"
        and (old.stimulus(), old.checks) == (new.stimulus(), new.checks)
    )


def weakenings(before: Bench, after: Bench) -> list[str]:
    """Changes that could let through what the earlier bench would have stopped."""
    names: dict[str, list[str]] = {}
    later = after.by_key()
    for key, old in before.by_key().items():
        for change in _scenario_changes(old, later.get(key)):
            names.setdefault(change, []).append(old.name)
    changes = [f"{change}: {_listed(scenarios)}" for change, scenarios in names.items()]
    return changes + [f"policy loosened: {change}" for change in _policy_changes(before, after)]


def _scenario_changes(old: BenchScenario, new: BenchScenario | None) -> Iterator[str]:
    if new is None:
        yield "scenario removed"
        return
    if new.keys.kind == "compare" != old.keys.kind:
        yield "scenario demoted to kind compare"
    if old.checks != new.checks:
        yield "grader edited"
    if old.stimulus() != new.stimulus():
        yield "scenario edited"
    if new.runs < old.runs:
        yield "runs lowered"
    if (new.keys.min_pass_rate or 0) < (old.keys.min_pass_rate or 0):
        yield "minPassRate lowered"


def _policy_changes(before: Bench, after: Bench) -> Iterator[str]:
    later = {rule.metric: rule for rule in after.policy.tolerances}
    for old in before.policy.tolerances:
        new = later.get(old.metric)
        if new is None:
            yield f"{old.metric} is no longer judged"
            continue
        for name in ("tolerance", "relative", "noise"):
            was, now = getattr(old, name), getattr(new, name)
            if now > was and name == "relative":
                yield f"{old.metric} tolerance {was:.0%} → {now:.0%} of the baseline"
            elif now > was:
                yield f"{old.metric} {name} {was:g} → {now:g}"
    if after.gate.repeats < before.gate.repeats:
        yield f"repeats {before.gate.repeats} → {after.gate.repeats}"
    if before.gate.strict and not after.gate.strict:
        yield "strict is off"


def _listed(names: list[str]) -> str:
    rest = len(names) - _LISTED
    return ", ".join(names[:_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
