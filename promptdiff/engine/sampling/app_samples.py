"""Draws a sample from an application. Each of its calls is cached, and replayed where it can be."""

import re
import secrets
import time
import zlib
from collections.abc import Awaitable, Set
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptdiff.contracts.reply import Reply, Step
from promptdiff.engine.calls.caller import EARLIER_TRY
from promptdiff.engine.calls.conversation import total_usage
from promptdiff.engine.gateway.applications import Applications, Ran
from promptdiff.engine.gateway.session import Answered, readable
from promptdiff.engine.sampling.cache_keys import Sample, StoredCall, call_slot, key_of
from promptdiff.engine.sampling.series import SampleSeries
from promptdiff.gating.evidence import Series
from promptdiff.masking import SHORTEST_IN_ANSWERS, in_environment, masked
from promptdiff.runners.keyless import KeylessError
from promptdiff.runners.protocol import Call, Forwarded, Wire
from promptdiff.runners.registry import PROVIDERS

if TYPE_CHECKING:
    from promptdiff.engine.sampling.sampler import Sampler

_STDERR_SHOWN = 2_000
_CAUSE_SHOWN = 300
_NOT_FOUND = re.compile("ModuleNotFound|FileNotFound|MODULE_NOT_FOUND|ENOENT|No such file")


class AppSamples:
    def __init__(self, sampler: "Sampler") -> None:
        self.calls = 0  # that were not replayed
        self.unknown_paths: set[str] = set()
        self._sampler = sampler
        self._secrets = in_environment(sampler.environment) | sampler.cleared.routes.secrets
        routes = sampler.cleared.routes.all()
        keys = {each.api_key for r in routes for each in r.upstreams.values() if each.api_key}
        self._applications = Applications(sampler.job, sampler.environment, keys)

    async def draw(self, series: SampleSeries, index: int) -> Sample:
        replay = series.replay
        common = await self._common_calls(series, index)

        def answer(asked: Forwarded, digest: str) -> Awaitable[Answered]:
            key = replay and (replay.of_arms if digest in common else replay.key)
            return self._answer(series, key, index, asked, digest)

        on_import = partial(self._answer, series, replay and key_of("calls on import"), 0)
        ran = await self._applications.run(series.request, answer, on_import)
        self.unknown_paths |= ran.unknown_paths
        return self._sample(ran)

    async def aclose(self) -> None:
        await self._applications.aclose()

    async def _common_calls(self, series: SampleSeries, index: int) -> Set[str]:
        """Those that the edit does not reach, which even a fresh sample may replay."""
        if not (series.replay and (proposed := series.replay.proposed)):
            return frozenset()
        scenario, stored = self._sampler.job.scenarios[series.scenario], self._sampler.stored
        if index < scenario.runs and scenario.kind != "target":  # it is drawn in any case
            new: Sample | None = await self._sampler.sample(proposed, index)
        else:
            new = stored(proposed.key, index, Sample) if proposed.key else None
        common = _digests(new)
        if series.which is not Series.FRESH_BASELINE:
            old = (stored(key, index, Sample) for key in series.replay.old_samples)
            common &= set().union(*map(_digests, old))
        return common

    async def _answer(
        self, series: SampleSeries, key: bytes | None, index: int, asked: Forwarded, digest: str
    ) -> Answered:
        sampler, route = self._sampler, series.route.onward(asked.provider, asked.model)
        made: list[Wire] = []

        async def forward() -> StoredCall:
            if route.lacking:
                sampler.cancellation.stop(route.lacking)
                raise KeylessError(route.lacking, "fatal")
            call = Call(
                model=asked.model,
                messages=(),
                params=asked.body,
                optional_params=asked.optional_params,
                forwarded=asked,
                environment=sampler.environment,
                on_reply=lambda reply: made.append(reply.raw),
            )
            reply = await sampler.caller.answer(route, call, {})
            self.calls += 1
            return StoredCall(
                id=secrets.token_hex(8),
                batch=sampler.batch,
                drawn_at=time.time(),
                reply=reply,
                status=made[-1].status,
                kind=made[-1].kind,
                deflated=zlib.compress(made[-1].body, 1),
            )

        url = route.endpoint.url or PROVIDERS[asked.provider].url
        slot = call_slot(url, route.headers_id, index, digest)
        call = await sampler.once("call", key, slot, StoredCall, forward)
        wire = Wire(call.status, call.kind, zlib.decompress(call.deflated))
        return Answered(call.id, call.batch, call.drawn_at, call.reply, wire, replayed=not made)

    def _sample(self, ran: Ran) -> Sample:
        answers = [record.answered for record in ran.records]
        replies = [each.reply for each in answers]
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
        reply = Reply(
            output=outputs[-1] if outputs and not ran.crash else "",
            earlier=tuple(outputs if ran.crash else outputs[:-1]),
            latency_ms=ran.latency_ms,
            tool_calls=tuple(made for each in replies for made in each.tool_calls),
            usage=total_usage(usages) if usages else None,
            turns=len(replies),
            truncated=next(filter(None, (each.truncated for each in replies)), None),
            rejected=failure,
            stderr=stderr,
            # Only a provider's own replays may show as a repeated id.
            id=replies[-1].id if answers and not any(each.replayed for each in answers) else "",
            steps=tuple(
                Step(
                    provider=asked.provider,
                    model=asked.model,
                    digest=digest,
                    request=self._masked(readable(asked.body), ran),
                    reply=answered.reply,
                )
                for asked, digest, answered in ran.records
            ),
        )
        sample = self._sampler.new_sample(reply)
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
