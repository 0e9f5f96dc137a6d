"""Assembles two arms and a bench into a job."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from promptdiff.contracts.job import Access, Job, Kind, Price, Rules, Scenario, Transport
from promptdiff.contracts.request import Request
from promptdiff.errors import Refusal, in_suite, within
from promptdiff.files.source import Source
from promptdiff.gating import IncomparableEvalError
from promptdiff.suite.arm.arm import Arm, keys_of_arm
from promptdiff.suite.assembly.checkout_reads import edited_places, edits_opened
from promptdiff.suite.assembly.flaws import check_suite
from promptdiff.suite.assembly.requests import BlobStore, RequestWriter
from promptdiff.suite.assembly.untested_edits import Edit, refuse_untested
from promptdiff.suite.bench.bench import Bench
from promptdiff.suite.format.keys import Pricing, Render
from promptdiff.suite.format.loading import SuiteFile
from promptdiff.suite.templates.filling import placeholders
from promptdiff.suite.templates.template import Unbound


def assemble(
    source: Source,
    suite: SuiteFile,
    bench: Bench,
    baseline: Arm | None,
    proposed: Arm,
    *,
    rules: Rules,
    kinds: Mapping[str, Kind],
    environment: Mapping[str, str],
    **settings: Any,
) -> Job:
    """`settings` are further fields of the Job."""
    store, gated, vetted = BlobStore(), rules == "gate", bench.as_written
    old_build = baseline.build if baseline else None

    def requests_of(arm: Arm) -> list[Request]:
        return RequestWriter(arm, proposed, store).requests(bench.scenarios, environment)

    with in_suite(suite.path):
        bench.refuse_if_empty()
        try:
            with edits_opened(old_build, proposed.build, environment) as opened:
                after = requests_of(proposed)
                with within("the old prompt"):
                    before = requests_of(baseline) if baseline else [None] * len(after)
        except Unbound as unbound:
            if baseline and gated:
                _refuse_if_variables_changed(baseline, proposed, unbound)
            raise
        transport = _transport(source, suite, bench, baseline, proposed)
        if app := proposed.app or (baseline and baseline.app):
            old = baseline.program if baseline else None
            edited = edited_places(old, proposed.program, environment)
            transport = replace(transport, checkout=app.checkout, edited_inputs=edited)
        store.keep(bench.grader_inputs)
        arms = [arm for arm in (proposed, baseline) if arm]
        sent = [after, [each for each in before if each]]
        flaws = check_suite(source, suite, bench, arms, sent, store, gated=gated) if vetted else []
        if baseline and gated and vetted:
            refuse_untested(Edit(baseline, proposed, bench.scenarios, after, opened, environment))
    warnings = [*proposed.warnings, *bench.warnings, *flaws]
    if baseline and not gated:
        warnings += baseline.warnings
    return Job(
        name=suite.name,
        path=suite.path,
        rules=rules,
        scenarios=tuple(
            Scenario(
                name=scenario.name,
                kind=kinds[scenario.name],
                runs=scenario.gated_runs if gated else scenario.runs,
                min_pass_rate=scenario.keys.min_pass_rate,
                checks=scenario.checks,
                baseline=old,
                proposed=new,
                variables=scenario.bindings | scenario.cells,
                judge_names=scenario.judge_names,
                dataset=scenario.dataset if gated else None,
                group=scenario.group if gated else None,
                content=scenario.content if gated else "",
            )
            for scenario, old, new in zip(bench.scenarios, before, after, strict=True)
        ),
        transport=transport,
        policy=bench.policy,
        strict=bench.gate.strict,
        blobs=store.blobs,
        folders=store.folders,
        warnings=tuple(dict.fromkeys(warnings)),
        **settings,
    )


def _refuse_if_variables_changed(baseline: Arm, proposed: Arm, unbound: Unbound) -> None:
    def variables(arm: Arm) -> set[str]:
        render = arm.keys.render or Render()
        return {name for template in arm.templates for name in placeholders(template, render)}

    if changed := variables(baseline) ^ variables(proposed):
        raise IncomparableEvalError(
            f"the two versions are incomparable, since their variables differ "
            f"({', '.join(sorted(changed))}). {unbound} "
            "The scenarios must give values for the variables of both.",
            reason="variables",
        )


def _transport(
    source: Source, suite: SuiteFile, bench: Bench, baseline: Arm | None, proposed: Arm
) -> Transport:
    keys = suite.keys
    pricing = None
    if keys.pricing is not None:
        pricing = prices_of(((baseline.keys.pricing or {}) if baseline else {}) | keys.pricing)
    return Transport(
        timeout_ms=keys.timeout_ms,
        max_budget_usd=keys.max_budget_usd,
        max_total_usd=keys.max_total_usd,
        retries=keys.retries,
        concurrency=keys.concurrency,
        requests_per_minute=keys.requests_per_minute,
        access=tuple(_accesses(suite, bench, baseline, proposed)),
        pricing=pricing,
        sandbox_root=_sandbox_root(source, suite, bench),
        keep_sandbox=keys.sandbox.keep,
        suite_folder=source.on_disk(os.path.dirname(suite.path)),
    )


def prices_of(listed: Mapping[str, Pricing]) -> dict[str, Price]:
    return {
        model: Price(price.input, price.output, price.cached_input, price.cache_write)
        for model, price in listed.items()
    }


def _accesses(
    suite: SuiteFile, bench: Bench, baseline: Arm | None, proposed: Arm
) -> Iterator[Access]:
    """An arm or judge with no access of its own uses the first one listed for its endpoint."""
    yield proposed.access
    if baseline:
        # A key variable that only the old revision names may no longer be set: prefer today's.
        today = keys_of_arm(suite.keys, "baseline")
        access = baseline.access
        is_current = (access.api_key_env, access.headers) == (today.api_key_env, today.headers)
        is_own = is_current and access != proposed.access
        yield replace(access, role="baseline" if is_own else None)
    for keys in bench.callers:
        if keys.api_key_env or keys.headers:
            yield Access(
                runner=keys.runner,
                role="judge",
                base_url=keys.base_url,
                api_key_env=keys.api_key_env,
                headers=keys.headers,
            )


def _sandbox_root(source: Source, suite: SuiteFile, bench: Bench) -> str | None:
    if suite.keys.sandbox.root is None:
        return None
    folder = source.on_disk(os.path.dirname(suite.path))
    root = os.path.realpath(os.path.join(folder, suite.keys.sandbox.root))
    for seed in {scenario.seed for scenario in bench.scenarios if scenario.seed}:
        seed_folder = os.path.realpath(source.on_disk(seed.path))
        if os.path.commonpath([root, seed_folder]) == seed_folder:
            raise Refusal(f"the sandbox root lies inside the seed {seed.path}. Move it out.")
    return root
