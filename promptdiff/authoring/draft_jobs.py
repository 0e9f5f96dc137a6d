"""The jobs behind `suggest`: the call that drafts a scenario, and the bench that holds a draft."""

import dataclasses
import json
import posixpath
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from promptdiff.authoring.drafts import (
    BRIEF_SYSTEM,
    Form,
    Question,
    as_one_turn,
    system_text,
    turns,
)
from promptdiff.authoring.variants import gate_job
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.contracts.headers import headers_id
from promptdiff.contracts.job import Access, Job, Scenario
from promptdiff.contracts.request import Request
from promptdiff.errors import Refusal, in_suite
from promptdiff.git.patched_source import PatchedSource
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.arm.arm import keys_that_ship
from promptdiff.suite.assembly.requests import BlobStore
from promptdiff.suite.bench.bench import Bench, read_bench
from promptdiff.suite.bench.calibration import calibration_problem
from promptdiff.suite.format.keys import Gate, JudgeDefaults, Render
from promptdiff.suite.format.loading import read_suite
from promptdiff.suite.templates.filling import placeholders

_TRIAL = {"name": "draft", "grader": {"type": "text", "contains": ["draft"]}}


def bench_of(suite: TrackedSuite, scenario: dict[str, Any]) -> Bench:
    """Read as the suite would read it, and refused if it could not run or could not fail."""
    from promptdiff.engine.preflight import validate

    folder, name = posixpath.split(suite.path)
    path = posixpath.join(folder, "draft.promptdiff.json")
    text = json.dumps({"extends": [name], "scenarios": [scenario]}, ensure_ascii=False)
    read = read_suite(PatchedSource(suite.source, {path: text.encode()}), path).keys
    keys = replace(
        suite.file.keys, scenarios=read.scenarios, prompt=None, prompt_file=None, gate=Gate()
    )
    bench = read_bench(suite.source, dataclasses.replace(suite.file, keys=keys))
    validate(gate_job(suite, bench, None, suite.arm))
    return bench


class Drafter:
    """The suite's judge model or, if it has none, its own."""

    def __init__(self, suite: TrackedSuite) -> None:
        """Raises Refusal if no scenario of this suite could run, whatever the model drafts."""
        self._suite = suite
        variables = _variables(suite)
        bound = {"render": {"vars": {n: {"text": v} for n, v in variables.items()}}}
        trial = _TRIAL | (bound if variables else {})
        try:
            bench, takes_message = bench_of(suite, trial | {"prompt": "draft"}), True
        except Refusal:
            if not variables:
                raise
            bench, takes_message = bench_of(suite, trial), False
        self._job = gate_job(suite, bench, None, suite.arm)
        request = self._job.scenarios[0].proposed
        functions = [function.name for function in request.functions]
        has_judge, expands = self._has_judge(bench, trial), request.runner == "claude-p"
        skills = tuple(skill.name for skill in suite.arm.installed_skills)
        self.form = Form(takes_message, variables, functions, has_judge, expands, skills)
        with in_suite(suite.path):
            self._keys = self._model(request)
        self.model = str(self._keys.model)

    def job(self, prompt: str, questions: list[Question]) -> Job:
        keys, kind, transport = self._keys, RUNNERS[self._keys.runner], self._job.transport
        base_url = keys.base_url if kind.takes_endpoint else None
        texts = {False: system_text(self.form, prompt).encode(), True: BRIEF_SYSTEM.encode()}
        systems = {is_brief: BlobStore().blob(text) for is_brief, text in texts.items()}
        request = Request(
            runner=keys.runner,
            model=self.model,
            base_url=base_url,
            system=systems[False],
            messages=(),
            params=keys.params,
            optional_params=dict(kind.judge_params),
            api=kind.api_for(keys.api),
            headers_id=headers_id(keys.headers) if kind.takes_endpoint else "",
        )
        own = Access(
            runner=keys.runner,
            base_url=base_url,
            api_key_env=keys.api_key_env,
            headers=keys.headers,
        )
        access = (own,) if own.api_key_env or own.headers else transport.access
        pricing = transport.pricing if self.model in (transport.pricing or ()) else None

        def asking(question: Question) -> Request:
            messages = turns(question.rule, question.failures)
            messages = messages if kind.conversations else as_one_turn(messages)
            return replace(request, system=systems[question.is_brief], messages=messages)

        scenarios = (
            Scenario(name=f"draft {n}", proposed=asking(question))
            for n, question in enumerate(questions, 1)
        )
        return Job(
            name=self._job.name,
            path=self._job.path,
            rules="gate",
            probe=True,
            scenarios=tuple(scenarios),
            transport=replace(transport, access=access, pricing=pricing),
            cached_arms=("proposed",),
            blobs={systems[is_brief]: text for is_brief, text in texts.items()},
        )

    def _model(self, request: Request) -> JudgeDefaults:
        keys = keys_that_ship(self._suite.file.keys)
        if keys.judge and keys.judge.model:
            return keys.judge
        model = keys.model if request.app else request.model
        if not isinstance(model, str):
            raise Refusal(
                "the application chooses its own models, so name one to draft with: "
                "judge: {runner: openai, model: NAME}"
            )
        # Not its requestParams: a cap on tokens or a response format would spoil a draft.
        return JudgeDefaults(
            model=model,
            runner=keys.runner,
            base_url=keys.base_url,
            api_key_env=keys.api_key_env,
            headers=keys.headers,
            api=keys.api,
        )

    def _has_judge(self, bench: Bench, trial: dict[str, Any]) -> bool:
        message = {"prompt": "draft"} if bench.scenarios[0].prompt else {}
        judged = trial | message | {"grader": {"type": "judge", "criteria": "It is a draft."}}
        with suppress(Refusal):
            return not any(map(calibration_problem, bench_of(self._suite, judged).judges))
        return False


def _variables(suite: TrackedSuite) -> dict[str, Any]:
    """Those that the arm leaves to its scenarios, with the values of the first."""
    arm, render = suite.arm, suite.arm.keys.render or Render()
    first = next(iter(suite.bench.scenarios), None)
    if first is None or arm.program:
        return dict(first.bindings) if first else {}
    names = {name.split(".")[0] for each in arm.templates for name in placeholders(each, render)}
    given = {name: first.row[name.lower()] for name in names if name.lower() in first.row}
    given = first.bindings | given
    return {n: given[n] for n in sorted(names - {*arm.bindings, render.input}) if n in given}
