"""How a bench differs from the one before it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec

from promptdiff.suite.bench.bench import Bench, BenchScenario

_LISTED = 10


def new_targets(before: Bench | None, after: Bench) -> set[str]:
    """A target's claim is asserted once. Later edits could not reproduce the gap it closed."""
    targets = [each for each in after.scenarios if each.keys.kind == "target"]
    earlier = before.scenarios if before and targets else ()
    known = {_claim(each) for each in earlier if each.keys.kind == "target"}
    return {each.dataset or each.name for each in targets if _claim(each) not in known}


def _claim(scenario: BenchScenario) -> bytes:
    return msgspec.json.encode((scenario.stimulus(), scenario.checks))


def weakenings(before: Bench, after: Bench) -> list[str]:
    """Changes that could let through what the earlier bench would have stopped.

    They go into receipts, so they name no row by its cells.
    """
    names: dict[str, dict[str, int]] = {}
    for old, new in _counterparts(before, after):
        for change in _scenario_changes(old, new):
            counts = names.setdefault(change, {})
            name = old.source or old.name
            counts[name] = counts.get(name, 0) + (old.source is not None)
    changes = [f"{change}: {_listed(counts)}" for change, counts in names.items()]
    return changes + [f"policy loosened: {change}" for change in _policy_changes(before, after)]


def with_later_variables(before: Bench, after: Bench, bound: Iterable[str]) -> Bench:
    """The earlier scenarios, given values for the placeholders that came with the edit.

    Names that are `bound` by the arm keep its value, so a later scenario cannot change the test.
    """
    taken, scenarios = set(bound), []
    for old, new in _counterparts(before, after):
        new = new or next((each for each in after.scenarios if each.source == old.source), old)
        bindings = {name: value for name, value in new.bindings.items() if name not in taken}
        columns = [
            heading
            for heading in (new.headings if old.row else ())
            if heading.lower() not in old.row and heading not in taken
        ]
        scenarios.append(
            replace(
                old,
                keys=msgspec.structs.replace(
                    old.keys, render=old.keys.render or (new.keys.render if bindings else None)
                ),
                bindings=bindings | old.bindings,
                row=old.row | {heading.lower(): new.row[heading.lower()] for heading in columns},
                headings=(*old.headings, *columns),
            )
        )
    return replace(before, scenarios=tuple(scenarios), as_written=False)


def _counterparts(
    before: Bench, after: Bench
) -> Iterator[tuple[BenchScenario, BenchScenario | None]]:
    """A row is known by its cells, since a row added above it changes its number."""
    by_key = after.by_key()
    by_cells = {_cells(each): each for each in after.scenarios if each.source}
    for key, old in before.by_key().items():
        yield old, by_cells.get(_cells(old)) or by_key.get(key) if old.source else by_key.get(key)


def _cells(row: BenchScenario) -> tuple[str | None, bytes]:
    return row.source, msgspec.json.encode(row.row, order="sorted")


def _scenario_changes(old: BenchScenario, new: BenchScenario | None) -> Iterator[str]:
    if old.keys.kind == "compare":
        return
    if new is None:
        yield "scenario removed"
        return
    if new.keys.kind == "compare":
        yield "scenario demoted to kind compare"
    if old.checks != new.checks:
        yield "grader edited"
    if old.stimulus() != new.stimulus():
        yield "scenario edited"
    if new.gated_runs < old.gated_runs:
        yield "runs lowered"
    if (new.keys.min_pass_rate or 0) < (old.keys.min_pass_rate or 0):
        yield "minPassRate lowered"
    if old.dataset is None and new.dataset is not None:
        yield "no longer judged row by row"
    if old.group and new.group != old.group and new.dataset is not None:
        yield "groups changed"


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


def _listed(rows: dict[str, int]) -> str:
    names = [f"{name} ({n:,} row{'s' * (n > 1)})" if n else name for name, n in rows.items()]
    rest = len(names) - _LISTED
    return ", ".join(names[:_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
