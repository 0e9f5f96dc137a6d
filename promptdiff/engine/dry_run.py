"""The least and the most that an evaluation can take, found without a call."""

from statistics import fmean

import msgspec

from promptdiff.contracts.checks import Check, SimilarCheck
from promptdiff.contracts.job import Scenario
from promptdiff.contracts.reply import Usage
from promptdiff.contracts.result import Plan
from promptdiff.engine.calls.conversation import USUAL_MAX_TURNS
from promptdiff.engine.calls.routes import Route
from promptdiff.engine.rules import rules_for
from promptdiff.engine.sampling.cache_keys import Sample, embedding_key, question_key
from promptdiff.engine.sampling.sampler import Sampler
from promptdiff.engine.sampling.series import SampleSeries, SeriesTable
from promptdiff.gating.evidence import Draw
from promptdiff.graders.matching.reasoning import answer_in

CHARACTERS_PER_TOKEN = 4
GUESSED_OUTPUT_TOKENS = 200


def plan_of(sampler: Sampler, table: SeriesTable, budget_usd: float | None) -> Plan:
    """The least is the first round, which is always drawn."""
    job, routes = sampler.job, sampler.cleared.routes
    needed: list[tuple[Route, Usage]] = []
    seen: dict[Route, list[float]] = {}

    def look_up(key: bytes | None, slot: int, route: Route, guess: Usage) -> Sample | None:
        sample = sampler.store.stored(key, slot, Sample) if key and not job.retest else None
        if sample:
            seen.setdefault(route, []).append(route.cost(sample.reply))
        else:
            needed.append((route, guess))
        return sample

    first_round = _with_rivals(rules_for(job, table).next_round(), table)
    for case, kind, total in first_round:
        series = table.get(case, kind)
        guess = _guess(series, len(job.blobs[series.request.system]))
        for index in range(total):
            sample = look_up(series.key, index, series.route, guess)
            for check in job.scenarios[case].checks:
                if judge := check.asks_model():
                    route = routes.of(judge, "judge")
                    read = len(msgspec.json.encode(judge)) // CHARACTERS_PER_TOKEN + guess.output
                    for key, slot in _questions(sampler, check, route, series, index, sample):
                        look_up(key, slot, route, Usage(read, GUESSED_OUTPUT_TOKENS // 4))
    usual = {route: fmean(costs) for route, costs in seen.items()}
    known = all(route in usual or route.tariff or route.free for route, _ in needed)
    cost = sum(
        usual.get(route, route.tariff(guess) if route.tariff else 0) for route, guess in needed
    )
    samples, cached = sum(draw.total for draw in first_round), sum(map(len, seen.values()))
    later = rules_for(job, table).most_samples() - samples
    most_cost = cost + later * (cost + sum(map(sum, seen.values()))) / samples
    return Plan(
        calls_needed=len(needed),
        calls_cached=cached,
        estimated_cost_usd=cost if known else None,
        calls_at_most=(samples + later) * max(map(_most_calls, job.scenarios)) - cached,
        cost_at_most_usd=min(most_cost, max(budget_usd or most_cost, cost))
        if known
        else budget_usd,
        counts_runs=any(scenario.proposed.app for scenario in job.scenarios),
    )


def _with_rivals(draws: list[Draw], table: SeriesTable) -> list[Draw]:
    totals = {(case, kind): total for case, kind, total in draws}
    for case, kind, total in draws:
        if rival := table.get(case, kind).rival:
            totals[case, rival.which] = max(total, totals.get((case, rival.which), 0))
    return [Draw(*key, total) for key, total in totals.items()]


def _questions(
    sampler: Sampler,
    check: Check,
    route: Route,
    series: SampleSeries,
    index: int,
    sample: Sample | None,
) -> list[tuple[bytes | None, int]]:
    """Where the answer to each of a grader's calls about a sample would be stored."""
    judge, rival = check.asks_model(), series.rival
    assert judge
    if check.embeds:
        text = sample and (answer_in(sample.reply.output) or "").strip()
        return [(embedding_key(judge, route, text) if text else None, 0)] if text != "" else []
    if not check.compares:
        return [(question_key(judge, route, sample.id) if sample else None, 0)]
    old = sampler.store.stored(rival.key, index, Sample) if rival and rival.key else None
    if not rival or (sample and old and sample.reply.output == old.reply.output):
        return []
    key = question_key(judge, route, sample.id + old.id) if sample and old else None
    return [(key, 0), (key, 1)]


def _most_calls(scenario: Scenario) -> int:
    """For one sample. Only an application's own code knows its calls, so its run counts as one."""
    request = scenario.proposed
    turns = (request.max_turns or USUAL_MAX_TURNS) if request.tool_results else 1
    turns = 1 if request.app else turns * (1 + len(request.follow_ups))
    references = sum(len(c.reference) for c in scenario.checks if isinstance(c, SimilarCheck))
    calls = turns + len(scenario.asking_checks) + references
    # A new sample may need an old one to be drawn, and is judged against it in both orders.
    return calls * 2 if any(check.compares for check in scenario.checks) else calls


def _guess(series: SampleSeries, system_size: int) -> Usage:
    request = series.request
    size = system_size + len(msgspec.json.encode((request.messages, request.functions)))
    caps = [request.params.get(name) for name in ("max_tokens", "max_completion_tokens")]
    output = min([GUESSED_OUTPUT_TOKENS, *(cap for cap in caps if isinstance(cap, int))])
    return Usage(size // CHARACTERS_PER_TOKEN, output)
