"""Draws a sample from an application. Each of its calls is cached, and replayed where it can be."""

import re
import secrets
import time
import zlib
from collections.abc import Awaitable, Callable, Mapping, Set
from functools import partial

from msgspec.structs import replace

from promptdiff.contracts.reply import Reply, Step
from promptdiff.engine.calls.caller import EARLIER_TRY, Caller
from promptdiff.engine.calls.cancellation import Cancellation
from promptdiff.engine.calls.conversation import total_usage
from promptdiff.engine.gateway.applications import Applications, Ran
from promptdiff.engine.gateway.session import Answered, StoredCall, readable
from promptdiff.engine.preflight import ClearedJob
from promptdiff.engine.sampling.cache_keys import Sample, call_slot, key_of
from promptdiff.engine.sampling.series import SampleSeries
from promptdiff.engine.sampling.store import Store
from promptdiff.gating.evidence import Series
from promptdiff.masking import SHORTEST_IN_ANSWERS, in_environment, masked
from promptdiff.runners.app.tool_results import calls_with_results
from promptdiff.runners.keyless import KeylessError
from promptdiff.runners.protocol import Call, Forwarded, Wire
from promptdiff.runners.registry import PROVIDERS

_SHARED = key_of("calls of no sample")
_STDERR_SHOWN = 2_000
_CAUSE_SHOWN = 300
_NO_ACCESS = re.compile("401|api.?key|Connection", re.IGNORECASE)
_NOT_FOUND = re.compile("ModuleNotFound|FileNotFound|MODULE_NOT_FOUND|ENOENT|No such file")


class AppSamples:
    def __init__(
        self,
        cleared: ClearedJob,
        store: Store,
        caller: Caller,
        cancellation: Cancellation,
        environment: Mapping[str, str],
        sample_of: Callable[[SampleSeries, int], Awaitable[Sample]],
    ) -> None:
        self.calls = 0  # that were not replayed
        self.unknown_paths: set[str] = set()
        self._job, self._store, self._caller = cleared.job, store, caller
        self._cancellation, self._environment = cancellation, environment
        self._sample_of = sample_of
        self._common: dict[tuple[bytes, int], Set[str]] = {}  # by each pair's key and index
        self._secrets = in_environment(environment) | cleared.routes.secrets
        upstreams = (each for route in cleared.routes.all() for each in route.upstreams.values())
        keys = {each.api_key for each in upstreams if each.api_key}
        self._applications = Applications(cleared.job, environment, keys)

    async def draw(self, series: SampleSeries, index: int) -> Sample:
        replay = series.replay
        common = await self._common_calls(series, index)

        def answer(
            asked: Forwarded, digest: str, overlapped: Callable[[], bool]
        ) -> Awaitable[Answered]:
            key = replay and (replay.of_arms if digest in common else replay.key)
            return self._answer(series, key, index, asked, digest, overlapped)

        on_import = partial(self._answer, series, replay and _SHARED, 0)
        ran = await self._applications.run(series.request, answer, on_import)
        self.unknown_paths |= ran.unknown_paths
        return self._sample(ran)

    async def aclose(self) -> None:
        await self._applications.aclose()

    async def _common_calls(self, series: SampleSeries, index: int) -> Set[str]:
        """Those that the edit does not reach, which even a fresh sample may replay."""
        if not (series.replay and (proposed := series.replay.proposed)):
            return frozenset()
        scenario, stored = self._job.scenarios[series.scenario], self._store.stored
        if index < scenario.runs and scenario.kind != "target":  # it is drawn in any case
            new: Sample | None = await self._sample_of(proposed, index)
        else:
            new = stored(proposed.key, index, Sample) if proposed.key else None
        common = _digests(new)
        if series.which is not Series.FRESH_BASELINE:
            old = (stored(key, index, Sample) for key in series.replay.old_samples)
            common &= set().union(*map(_digests, old))
        # More samples may be stored before the pair's other half asks, and both must replay alike.
        return self._common.setdefault((series.replay.key, index), common)

    async def _answer(
        self,
        series: SampleSeries,
        key: bytes | None,
        index: int,
        asked: Forwarded,
        digest: str,
        overlapped: Callable[[], bool],
    ) -> Answered:
        if key and asked.embeds:  # a text has one embedding, whichever sample asks
            key, index = _SHARED, 0
        route = series.route.onward(asked.provider, asked.model)
        made: list[Wire] = []

        async def forward() -> StoredCall:
            if route.lacking:
                self._cancellation.stop(route.lacking)
                raise KeylessError(route.lacking, "fatal")
            call = Call(
                model=asked.model,
                messages=(),
                params=asked.body,
                optional_params=asked.optional_params,
                forwarded=asked,
                environment=self._environment,
                on_reply=lambda reply: made.append(reply.raw),
            )
            reply = await self._caller.answer(route, call, {})
            self.calls += 1
            return StoredCall(
                id=secrets.token_hex(8),
                batch=self._store.batch,
                drawn_at=time.time(),
                reply=reply,
                status=made[-1].status,
                kind=made[-1].kind,
                deflated=zlib.compress(made[-1].body, 1),
                overlapped=overlapped(),
            )

        url = route.endpoint.url or PROVIDERS[asked.provider].url
        slot = call_slot(url, route.headers_id, index, digest)
        call = await self._store.once("call", key, slot, StoredCall, forward)
        return Answered(call, replayed=not made)

    def _sample(self, ran: Ran) -> Sample:
        replies = [record.call.reply for record in ran.records]
        answered = [record for record in ran.records if not record.asked.embeds]
        answers = [record.call for record in answered]
        tool_calls = tuple(
            replace(made, result=made.result and self._masked(made.result, ran))
            for made in calls_with_results([(each.asked, each.call.reply) for each in answered])
        )
        outputs = [self._masked(text, ran) for text in ran.outputs]
        usages = tuple(each.usage for each in replies if each.usage)
        refusals = (
            each.rejected for each in replies if (each.rejected or "").startswith(EARLIER_TRY)
        )
        failure, stderr = next(refusals, None), ""
        if ran.crash:
            stderr = self._masked(ran.crash.stderr, ran)[-_STDERR_SHOWN:]
            cause = " ".join(self._masked(str(ran.crash), ran).split())[:_CAUSE_SHOWN]
            failure = f"the application {cause}"
            failure += " (it sees only its `inputs`)" * bool(_NOT_FOUND.search(stderr))
            if not replies and _NO_ACCESS.search(stderr):
                failure += " (its client must take the base URL and key from the environment)"
        reply = Reply(
            output=outputs[-1] if outputs and not ran.crash else "",
            earlier=tuple(outputs if ran.crash else outputs[:-1]),
            latency_ms=ran.latency_ms,
            tool_calls=tool_calls,
            usage=total_usage(usages) if usages else None,
            turns=len(replies),
            truncated=next(filter(None, (each.truncated for each in replies)), None),
            rejected=failure,
            stderr=stderr,
            # Only a provider's own replays may show as a repeated id.
            id=answers[-1].reply.id
            if answers and not any(each.replayed for each in answered)
            else "",
            steps=tuple(
                Step(
                    provider=asked.provider,
                    model=asked.model,
                    digest=digest,
                    embeds=asked.embeds,
                    request=self._masked(readable(asked.body), ran),
                    reply=call.reply,
                )
                for asked, digest, call, _ in ran.records
            ),
        )
        sample = replace(self._store.new_sample(reply), has_results=True)
        if failure or not answers:
            return sample
        # It is as old as its last call. The same calls and answer are the same sample to a judge.
        identity = key_of(sorted(each.id for each in answers), outputs).hex()[:16]
        latest = max(answers, key=lambda each: each.drawn_at)
        return replace(sample, id=identity, batch=latest.batch, drawn_at=latest.drawn_at)

    def _masked(self, text: str, ran: Ran) -> str:
        return masked(text.replace(f"{ran.export}/", ""), self._secrets, SHORTEST_IN_ANSWERS)


def _digests(sample: Sample | None) -> set[str]:
    return {step.digest for step in sample.reply.steps} if sample else set()
