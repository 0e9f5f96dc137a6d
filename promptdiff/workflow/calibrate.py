"""Tries a judge on labelled outputs, and makes the record of how it did."""

from collections import Counter
from typing import NamedTuple

import msgspec

from promptdiff.contracts.checks import JudgeCheck
from promptdiff.contracts.job import Job, Scenario, Transport
from promptdiff.contracts.request import Request, user_turn
from promptdiff.contracts.result import Result
from promptdiff.errors import Unfinished
from promptdiff.graders.judging.fixtures import label_given
from promptdiff.graders.judging.questions import instructions
from promptdiff.graders.judging.rulings import read_ruling
from promptdiff.graders.matching.quoting import quoted
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.bench import calibration
from promptdiff.suite.bench.calibration import Calibration, FixtureVerdict
from promptdiff.suite.bench.examples import Example


class Trial(NamedTuple):
    record: Calibration
    counts: dict[str, tuple[int, int]]  # by class: how many the judge got right, and of how many
    misses: list[str]


def calibration_job(judge: JudgeCheck, examples: list[Example], transport: Transport) -> Job:
    scenarios = [
        Scenario(
            name=example.name + " (old first)" * number,
            proposed=Request(
                runner=judge.runner,
                model=judge.model,
                base_url=judge.base_url,
                system="instructions",
                messages=(user_turn(question),),
                params=judge.params,
                optional_params=dict(RUNNERS[judge.runner].judge_params),
                api=judge.api,
                headers_id=judge.headers_id,
            ),
        )
        for example in examples
        for number, question in enumerate(example.questions)
    ]
    return Job(
        name="calibrate",
        rules="measure",
        scenarios=tuple(scenarios),
        transport=transport,
        blobs={"instructions": instructions(judge).encode()},
    )


def trial_of(judge: JudgeCheck, examples: list[Example], result: Result, ran_at: str) -> Trial:
    if result.errors:
        raise Unfinished(f"{result.errors[0]}\nNo record was written.")
    outputs = (found.proposed.outputs[0] for found in result.scenarios)
    verdicts, misses, hits = [], [], Counter[str]()
    for example in examples:
        replies = [next(outputs) for _ in example.questions]
        rulings = [read_ruling(judge, each.text) if each.passed else None for each in replies]
        verdict = FixtureVerdict(example.name, example.expected, "invalid")
        if None in rulings:
            unread = replies[rulings.index(None)]
            said = " ".join(unread.failures) or f"it said {quoted(unread.text.strip())}"
        else:
            verdict.got, said = label_given(list(filter(None, rulings)))
        verdicts.append(verdict)
        hits[example.group] += verdict.got == example.expected
        if verdict.got != example.expected:
            reason = f" ({' '.join(said.split())})" if said else ""
            misses.append(f"{example.name}: expected {example.expected}, got {verdict.got}{reason}")
    totals = Counter(example.group for example in examples)
    record = Calibration(
        rubric_sha256=calibration.rubric_sha256(calibration.calibrated_text(judge)),
        model=judge.model,
        runner=judge.runner,
        base_url=calibration.recorded_url(judge.base_url) if judge.base_url else msgspec.UNSET,
        ran_at=ran_at,
        fixtures=dict(totals),
        accuracy={group: hits[group] / total for group, total in totals.items()},
        verdicts=verdicts,
    )
    return Trial(record, {group: (hits[group], total) for group, total in totals.items()}, misses)
