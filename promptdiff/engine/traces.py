"""What a result says of an application's calls."""

from collections.abc import Iterator

from promptdiff.contracts.trace import Trace, TracedCall
from promptdiff.engine.calls.routes import Route
from promptdiff.engine.sampling.series import SampleSeries, Scored, SeriesTable
from promptdiff.gating.evidence import Series

_PATHS_SHOWN = 3


def trace_of(table: SeriesTable, scenario: int) -> Trace | None:
    """Of two samples that share their earlier calls, and if possible of a pass and a failure."""
    olds, news = (table.drawn(scenario, proposed=proposed) for proposed in (False, True))
    if not news:
        return None
    pairs = [(old, new, index) for old in olds for new in news for index in _both(old, new)]
    if not pairs:
        samples = (each for _, each in sorted(news[0].scored.items()))
        alone = min(samples, key=lambda each: each.observation.passed, default=None)
        return alone and Trace(baseline=None, proposed=_calls(alone, None, news[0].route))
    old, new, index = min(pairs, key=lambda pair: _gain(*pair))
    before, after = old.scored[index], new.scored[index]
    return Trace(
        baseline=_calls(before, after, old.route), proposed=_calls(after, before, new.route)
    )


def gateway_warnings(samples: list[Scored], unknown_paths: set[str]) -> Iterator[str]:
    if unseen := sum(not (each.steps or each.crashed) for each in samples):
        yield (
            f"The application made no call through the gateway in {unseen:,} of {len(samples):,} "
            "samples, so their cost and latency are unknown. If it calls a model, its client "
            "must take the base URL and key from the environment."
        )
    if unknown_paths:
        paths = ", ".join(sorted(unknown_paths)[:_PATHS_SHOWN])
        yield f"The application asked for {paths}, which the gateway does not pass on."


def _both(old: SampleSeries, new: SampleSeries) -> list[int]:
    are_paired = old.which is Series.PAIRED_BASELINE, new.which is Series.PAIRED_PROPOSED
    is_match = old is not new and are_paired[0] == are_paired[1]
    return sorted(old.scored.keys() & new.scored.keys()) if is_match else []


def _gain(old: SampleSeries, new: SampleSeries, index: int) -> tuple[int, bool]:
    before, after = (each.scored[index].observation.passed for each in (old, new))
    return after - before, after


def _calls(sample: Scored, other: Scored | None, route: Route) -> list[TracedCall]:
    theirs = {step.digest for step in other.steps} if other else set()
    return [
        TracedCall(
            model=step.model,
            request=step.request,
            output=step.reply.rejected or step.reply.output,
            tool_calls=tuple(made.as_written for made in step.reply.tool_calls),
            latency_ms=step.reply.latency_ms,
            cost_usd=route.onward(step.provider, step.model).cost(step.reply),
            same=step.digest in theirs,
        )
        for step in sample.steps
    ]
