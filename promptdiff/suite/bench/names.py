"""What `--bypass` and `--only` can name, and the names that a receipt may hold."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from promptdiff.contracts.result import Override
from promptdiff.errors import Refusal, did_you_mean
from promptdiff.suite.bench.bench import Bench
from promptdiff.suite.bench.policy import METRICS, produced


def labels(bench: Bench) -> dict[str, str]:
    """Each scenario's, dataset's and group's name, and its label: a name with no cell in it."""
    found: dict[str, str] = {}
    groups: dict[str, int] = {}
    for each in bench.scenarios:
        if each.dataset is None:
            found[each.name] = each.label or each.name
            continue
        found[each.dataset] = each.dataset
        if each.group and each.group not in found:
            groups[each.dataset] = groups.get(each.dataset, 0) + 1
            found[each.group] = f"{each.dataset}/group-{groups[each.dataset]}"
    return found


def labelled(bypass: Override | None, bench: Bench) -> Override | None:
    """As a receipt holds it."""
    if bypass is None:
        return None
    names, label = resolved(bypass.names, bypassable(bench)), labels(bench)
    written = dict.fromkeys(label.get(name, name) for name in names)
    return Override(by=bypass.by, reason=bypass.reason, names=tuple(written))


def spellings(bench: Bench) -> dict[str, str]:
    """Each way to write a name, and that name. A group may be given by its value alone."""
    values = {
        each.group.removeprefix(f"{each.dataset}/"): each.group
        for each in bench.scenarios
        if each.group
    }
    names = labels(bench)
    return values | {label: name for name, label in names.items()} | {name: name for name in names}


def metrics_of(*benches: Bench) -> list[str]:
    named = (rule.metric for bench in benches for rule in bench.policy.tolerances)
    return list(dict.fromkeys([*METRICS, *named]))


def bypassable(bench: Bench) -> dict[str, str]:
    return spellings(bench) | {metric: metric for metric in metrics_of(bench)}


def resolved(written: Iterable[str], known: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(known[name] for name in written if name in known)


def check_bypass(names: Iterable[str], benches: list[Bench]) -> None:
    known = [name for bench in benches for name in bypassable(bench)]
    for name in sorted(set(names).difference(known)):
        rows = (each for bench in benches for each in bench.scenarios if each.name == name)
        if row := next(rows, None):
            raise Refusal(
                f'--bypass: "{name}" is a row of the dataset "{row.dataset}", which is judged as a '
                "whole. Name the dataset, or set `each: true`."
            )
        hint = did_you_mean(name, known) or f" The metrics are {', '.join(metrics_of(*benches))}."
        raise Refusal(f'--bypass: no scenario or metric is named "{name}".{hint}')


def check_only(names: Iterable[str], benches: list[Bench]) -> None:
    known = {name for bench in benches for name in spellings(bench)}
    known |= {
        name
        for bench in benches
        for each in bench.scenarios
        for name in (each.name, each.source)
        if name
    }
    for name in sorted(set(names) - known):
        raise Refusal(f'--only: no scenario is named "{name}".{did_you_mean(name, known)}')


def only(bench: Bench, written: Iterable[str]) -> Bench:
    """The part of the bench that these names stand for, judged on the metrics that it produces."""
    names = {*written, *resolved(written, spellings(bench))}
    kept = tuple(each for each in bench.scenarios if names & {each.name, each.source, each.group})
    metrics = produced([c for each in kept if each.keys.kind != "compare" for c in each.checks])
    rules = [rule for rule in bench.policy.tolerances if rule.metric in metrics]
    return replace(
        bench, scenarios=kept, policy=replace(bench.policy, tolerances=rules), as_written=False
    )
