"""What an evaluation's first round would need, found without a call."""

from statistics import fmean

import msgspec

from promptdiff.contracts.reply import Usage
from promptdiff.contracts.result import Plan
from promptdiff.engine.calls.routes import Route
from promptdiff.engine.sampling.cache_keys import Sample, question_key
from promptdiff.engine.sampling.sampler import Sampler
from promptdiff.engine.sampling.series import Pair, Series

CHARACTERS_PER_TOKEN = 4
GUESSED_OUTPUT_TOKENS = 200


def plan_of(sampler: Sampler, pairs: list[Pair]) -> Plan:
    job, routes = sampler.job, sampler.cleared.routes
    needed: list[tuple[Route, Usage]] = []
    seen: dict[Route, list[float]] = {}

    def look_up(key: bytes | None, slot: int, route: Route, guess: Usage) -> Sample | None:
        sample = sampler.stored(key, slot, Sample) if key and not job.retest else None
        if sample:
            seen.setdefault(route, []).append(route.cost(sample.reply))
        else:
            needed.append((route, guess))
        return sample

    for scenario, pair in zip(job.scenarios, pairs, strict=True):
        judges = scenario.asking_checks
        for series in pair.distinct():
            guess = _guess(series, len(job.blobs[series.request.system]))
            for index in range(scenario.runs):
                sample = look_up(series.key, index, series.route, guess)
                for judge in judges:
                    route = routes.of(judge, "judge")
                    read = len(msgspec.json.encode(judge)) // CHARACTERS_PER_TOKEN + guess.output
                    key = question_key(judge, route, sample.id) if sample else None
                    look_up(key, 0, route, Usage(read, GUESSED_OUTPUT_TOKENS // 4))
    usual = {route: fmean(costs) for route, costs in seen.items()}
    known = all(route in usual or route.tariff or route.free for route, _ in needed)
    cost = sum(
        usual.get(route, route.tariff(guess) if route.tariff else 0) for route, guess in needed
    )
    return Plan(
        calls_needed=len(needed),
        calls_cached=sum(map(len, seen.values())),
        estimated_cost_usd=cost if known else None,
    )


def _guess(series: Series, system_size: int) -> Usage:
    request = series.request
    size = system_size + len(msgspec.json.encode((request.messages, request.functions)))
    caps = [request.params.get(name) for name in ("max_tokens", "max_completion_tokens")]
    output = min([GUESSED_OUTPUT_TOKENS, *(cap for cap in caps if isinstance(cap, int))])
    return Usage(size // CHARACTERS_PER_TOKEN, output)
