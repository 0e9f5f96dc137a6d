"""Builders of sample Reports, Results and histories."""

import math
import random

from msgspec.structs import replace

from promptdiff.contracts.result import (
    ArmLabel,
    ArmResult,
    HistoryEntry,
    MetricResult,
    NextStep,
    Output,
    Override,
    Plan,
    PromptChange,
    Report,
    Result,
    ScenarioResult,
)
from promptdiff.gating.findings import Interval

GOOD = '{"queue": "billing"}'
BAD = '{"queue": "general"}'
CHECK = 'expected queue == "billing", found "general"'
MODEL = ArmLabel(runner="openai", model="gpt-4o-mini")
BYPASS_COMMAND = 'git promptdiff --staged --bypass refund --reason "…"'
UNJUDGED = {"verdict": "none", "status": None, "p": None, "interval": None}
# Text that some format would act on.
TRICKY = {
    "html": '</div></title></style><script>document.title = "ran"</script><img src=x> &amp;',
    "attribute": "\" autofocus onfocus='document.title = 1' x=\"",
    "template": "{{ 7 * 7 }} {% raw %} [bold red]x[/]",
    "escape codes": "\x1b[2J\x1b]0;title\x07\x9b31m\rover\x08",
    "bidi": "a\u202eb\u2066c\u200fd\u061ce\u2028f",
    "illegal in xml": "a\x00b\x0bc\uffffd ]]> <!--",
    "surrogate": "caf\udce9",
    "mention": "@octocat #12 GH-7 :tada: deadbeef1 $x$",
    "link": "[x](https://example.invalid) ![x](y) www.example.invalid a@example.invalid",
    "fence": "```\n# Heading\n````\n~~~\n`a` | b \\| **c** _d_ ~~e~~\n\n---",
}
PROMPT = """\
You sort support tickets for a web shop.

Queues: billing, shipping, account, general.
Anything about a charge, an invoice or a refund goes to billing.
A late or damaged parcel goes to shipping.

Reply with JSON only: {"queue": NAME}
"""
EDITED_PROMPT = PROMPT.replace("a charge, an invoice or a refund", "an invoice").replace(
    "to shipping.", "to shipping. When in doubt, choose general."
)


def arm(passes, runs, good=GOOD, bad=BAD, **fields):
    outputs = [
        Output(text=good, passed=True, runs=list(range(1, passes + 1))),
        Output(text=bad, passed=False, runs=list(range(passes + 1, runs + 1)), failures=(CHECK,)),
    ]
    defaults = {"outputs": [output for output in outputs if output.runs], "cost_usd": runs / 1000}
    return ArmResult(passes=passes, total_runs=runs, **defaults | fields)


def scenario(name, before, after, runs=5, **fields):
    """`before` and `after` count passes; `before` is None for a scenario with no baseline."""
    defaults = {"kind": "regression", "verdict": "pass", "input": "I was charged twice."}
    if before is None:
        defaults |= {"baseline": None, "status": "measured"}
    else:
        change, doubt = (after - before) / runs, 1.5 / math.sqrt(runs)
        defaults |= {
            "baseline": arm(before, runs),
            "status": "unchanged" if before == after else "noise",
            "p": 1.0,
            "interval": Interval(low=max(change - doubt, -1), high=min(change + doubt, 1)),
        }
    return ScenarioResult(name=name, **defaults | {"proposed": arm(after, runs)} | fields)


def regressed(name="refund", **fields):
    defaults = {"verdict": "fail", "status": "regressed", "p": 0.0001}
    return scenario(name, 19, 7, 20, **defaults | fields)


def metric(before, after, low, high, tolerance, **fields):
    interval = Interval(low=low, high=high)
    defaults = {"verdict": "pass", "tolerance": tolerance, "interval": interval}
    return MetricResult(before=before, after=after, **defaults | fields)


def metrics(**replaced):
    return {
        "task_success": metric(0.95, 0.95, -0.04, 0.04, 0.01),
        "cost_per_run": metric(0.0011, 0.0009, -0.0003, -0.0001, 0.0005),
        "p95_latency_ms": metric(1200, 1100, -350, 150, 250),
    } | replaced


def result(scenarios=(), **fields):
    failed = any(it.verdict == "fail" and not it.bypassed for it in scenarios)
    defaults = {
        "name": "triage",
        "path": "prompts/triage.promptdiff.yaml",
        "verdict": "fail" if failed else "pass",
        "baseline": MODEL,
        "proposed": MODEL,
        "prompts": [PromptChange(path="prompts/triage.md", before=PROMPT, after=EDITED_PROMPT)],
    }
    if scenarios:
        defaults |= {"metrics": metrics(), "calls": 80, "cached_calls": 50, "cost_usd": 0.08}
    return Result(scenarios=list(scenarios), **defaults | fields)


def report(*suites, **fields):
    verdicts = {suite.verdict for suite in suites}
    defaults = {
        "verdict": next((it for it in ("fail", "incomplete") if it in verdicts), "pass"),
        "baseline": "HEAD",
        "proposed": "staged",
        "calls": sum(suite.calls for suite in suites),
        "cached_calls": sum(suite.cached_calls for suite in suites),
        "cost_usd": sum(suite.cost_usd for suite in suites),
        "duration_ms": 4100,
    }
    return Report(suites=list(suites), **defaults | fields)


def failing_result(steady=9, **fields):
    defaults = {
        "metrics": metrics(task_success=metric(0.95, 0.89, -0.1, -0.02, 0.01, verdict="fail")),
        "next_steps": [
            NextStep("See every output", "git promptdiff show"),
            NextStep("Ship it anyway", BYPASS_COMMAND),
        ],
    }
    others = [scenario(f"steady-{index}", 5, 5) for index in range(steady)]
    return result([*others, regressed()], **defaults | fields)


def large_result(size):
    """One collapse, one gain, some noise, and many scenarios that did not move."""
    draw = random.Random(size)
    scenarios = [regressed(), scenario("late-parcel", 4, 18, 20, status="improved", p=0.00002)]
    for index in range(size - 2):
        before, after = (5, 5) if draw.random() < 0.9 else (draw.randint(3, 5), draw.randint(2, 5))
        scenarios.append(scenario(f"ticket-{index}", before, after))
    template = failing_result()
    return result(scenarios, metrics=template.metrics, next_steps=template.next_steps)


def report_saying(text):
    """A report with `text` in every field that a user or a model fills."""
    override = Override(by=text, reason=text, names=(text,))
    output = {"text": text, "runs": [1], "tool_calls": (text,), "truncated": text, "sandbox": text}
    before = arm(1, 1, outputs=[Output(passed=True, **output)])
    after = arm(0, 1, outputs=[Output(passed=False, failures=(text,), detail=text, **output)])
    suite = result(
        [regressed(text, input=text, baseline=before, proposed=after)],
        name=text,
        path=text,
        proposed=ArmLabel(runner=text, model=text, reported_models=(text,)),
        metrics={text: metric(1, 0, -1, -0.5, 0.01, verdict="fail", note=text)},
        prompts=[PromptChange(path=text, before=text, after=f"{text} and {text}")],
        next_steps=[NextStep(text, text)],
        **dict.fromkeys(("errors", "warnings", "notes", "bench_changes"), (text,)),
        **dict.fromkeys(("bypass", "retest", "waiver"), override),
        **dict.fromkeys(("receipt", "recorded"), text),
    )
    return report(suite, baseline=text, proposed=text, notes=[text])


def situations():
    """A report for each way that an evaluation can end, by name."""
    override = Override(by="Test User", reason="accepted", names=("refund",))
    plan = Plan(
        calls_needed=40,
        calls_cached=10,
        estimated_cost_usd=0.04,
        calls_at_most=40,
        cost_at_most_usd=0.04,
    )
    counts_only = regressed(
        baseline=arm(19, 20, outputs=[]), proposed=arm(7, 20, outputs=[]), input=""
    )
    unscored = scenario("refund", 5, 0, proposed=arm(0, 0, unscored=5), **UNJUDGED)
    measured = {"task_success": MetricResult(before=None, after=0.8, verdict="pass")}
    suites = {
        "regression": failing_result(),
        "pass": result([scenario("refund", 5, 5), scenario("parcel", 5, 4)]),
        "bypassed": result([regressed(bypassed=True)], bypass=override),
        "receipt": result([counts_only], receipt="3f2a9c1", calls=0, cached_calls=0),
        "missing receipt": result(
            verdict="fail",
            errors=["This prompt has no receipt."],
            next_steps=[NextStep("Evaluate it", "git promptdiff main HEAD")],
        ),
        "waived": result(verdict="waived", waiver=Override(by="Test User", reason="outage")),
        "tests only": result(prompts=[], notes=["The prompt did not change."]),
        "incomplete": result(
            [unscored], verdict="incomplete", metrics={}, errors=["The endpoint is down."]
        ),
        "measured": result(
            [scenario("refund", None, 3), scenario("parcel", None, 5)],
            verdict="measured",
            baseline=None,
            metrics=measured,
            prompts=[PromptChange(path="prompts/triage.md", before=None, after=PROMPT)],
        ),
    }
    stray = {"verdict": "fail", "notes": ["stray.md belongs to no suite."]}
    return {name: report(suite) for name, suite in suites.items()} | {
        "dry run": report(result(verdict="incomplete", plan=plan), plan=plan),
        "nothing": report(),
        "notes alone fail": report(**stray),
        "notes fail a pass": report(suites["tests only"], **stray),
        "several": report(result(name="summarise", prompts=[]), failing_result()),
    }


def history_saying(text):
    override = Override(by=text, reason=text, names=(text,))
    texts = dict.fromkeys(("author", "subject", "suite"), text)
    return [replace(history()[0], bypass=override, waiver=override, **texts)]


def history():
    excuse = Override(
        by="Test User", reason="the larger model is worth it", names=("cost_per_run",)
    )
    rows = [
        ("Shorten the queue list", "fail", 0.78, 0.0031, {}),
        ("Move to the larger model", "pass", 0.96, 0.0034, {"bypass": excuse}),
        ("Fix a typo", "none", None, None, {}),
        ("Roll back", "waived", None, None, {"waiver": Override(by="Test User", reason="outage")}),
        ("Send refunds to billing", "pass", 0.9, 0.0012, {}),
        ("Add the triage prompt", "measured", 0.72, 0.0011, {}),
    ]
    return [
        HistoryEntry(
            commit=f"{random.Random(index).getrandbits(160):040x}",
            date=f"2026-03-{28 - 4 * index:02}T10:00:00+01:00",
            author="Test User",
            subject=subject,
            suite="triage",
            verdict=verdict,
            pass_rate=pass_rate,
            cost_per_run=cost,
            **fields,
        )
        for index, (subject, verdict, pass_rate, cost, fields) in enumerate(rows)
    ]
