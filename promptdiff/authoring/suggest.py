"""What `suggest` does: has scenarios drafted, and keeps those that are proven to guard a line."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from promptdiff.authoring.coverage import CoverageRun
from promptdiff.authoring.draft_jobs import Drafter, bench_of
from promptdiff.authoring.drafts import Failure, Question, scenario_in
from promptdiff.authoring.key_words import checks_to_try, names_in
from promptdiff.authoring.search.asking import Ask, Search, run, together
from promptdiff.authoring.search.trials import MOST_SAMPLES, contrast, tally
from promptdiff.authoring.spending import Session, Spending
from promptdiff.authoring.suite_text import as_yaml, with_scenarios
from promptdiff.authoring.variants import Prober, probe_job
from promptdiff.changes.bench_changes import new_targets
from promptdiff.changes.edits import Edit
from promptdiff.changes.matching import Change, matched
from promptdiff.changes.sides import Sides
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.contracts.job import Job
from promptdiff.contracts.probes import Draft, ProbeReport, Suggestions, probe_report
from promptdiff.errors import Refusal
from promptdiff.files.documents import parse_document
from promptdiff.files.text import decode
from promptdiff.gating.evidence import Observation
from promptdiff.report.content.safe_text import one_line
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.bench.bench import Bench

ATTEMPTS = 3  # for each instruction
_SCREEN = 2  # samples that the drafter may be shown, and so prove nothing
_LEAST_WITH, _MOST_WITHOUT = 0.8, 0.4
_QUOTED = 80  # characters of an instruction, in the comment above its scenario
_NO_TEST = "not a valid scenario"
_WHOLE, _BEFORE_EDIT, _DRAFTER = frozenset[int](), "before the edit", "drafter"


class _Wish(NamedTuple):
    """What a scenario is wanted for."""

    rule: str
    path: str
    line: int
    without: Hashable  # the variant that the scenario must fail on
    subject: str = ""  # what the rule describes, if it is part of a description


class _Discarded(NamedTuple):
    reason: str
    advice: str
    bug: Draft | None = None


def suggest(
    sides: Sides, suites: list[TrackedSuite], session: Session, *, write: bool
) -> ProbeReport[Suggestions]:
    old, new = sides.baseline.suites, sides.proposed.suites
    runs = [_SuggestRun(matched(old, new, suite), session) for suite in suites]
    for suite in suites if write else ():
        _extended(suite, "- name: draft\n")  # a suite that cannot take them is refused first
    for each in runs:
        each.draft()
    for suite, each in zip(suites, runs, strict=True):
        if write and each.report.kept and not session.dry_run:
            _append(suite, each.report)
    return probe_report([each.report for each in runs])


def yaml_of(drafts: list[Draft], model: str) -> str:
    def remark(draft: Draft) -> str:
        words = " ".join(draft.instruction.split())
        quoted = words if len(words) <= _QUOTED else f"{words[: _QUOTED - 1]}…"
        return f"# {one_line(f'Model-written by {model}, for: {quoted}')}\n"

    return "".join(remark(draft) + as_yaml([draft.scenario]) for draft in drafts)


def _extended(suite: TrackedSuite, items: str) -> bytes:
    data, keys = Path(suite.source.on_disk(suite.path)).read_bytes(), suite.file.keys
    own = parse_document(decode(data, suite.path), suite.path)
    if suite.bench.scenarios and not (keys.scenarios and own.get("scenarios")):
        raise Refusal(
            f"{suite.path} has no `scenarios` list of its own, and a new one would displace its "
            "tests. Move them into one, or leave out --write."
        )
    return with_scenarios(data, suite.path, items)


def _append(suite: TrackedSuite, report: Suggestions) -> None:
    """The file is read again, since it may have been edited while the drafts ran."""
    try:
        data = _extended(suite, yaml_of(report.kept, report.model))
        Path(suite.source.on_disk(suite.path)).write_bytes(data)
        report.written = True
    except (Refusal, OSError) as error:
        report.errors.append(f"The scenarios could not be added: {error}")


class _SuggestRun:
    def __init__(self, change: Change, session: Session) -> None:
        self._change, self._suite = change, (suite := change.suite)
        self._coverage, self._drafter = CoverageRun(suite), Drafter(suite)
        self.report = Suggestions(name=suite.file.name, path=suite.path, model=self._drafter.model)
        self._spending = Spending(session, self.report, suite.file.keys.max_total_usd)
        self._prober = Prober(self._spending, self._job)
        self._questions: list[Question] = []
        self._benches: list[Bench] = []  # each holds one draft
        self._prompt = "\n".join(each.text for each in self._coverage.prompt.instructions)

    def draft(self) -> None:
        spending, coverage, report = self._spending, self._coverage, self.report
        per_draft = 1 + 2 * (_SCREEN + MOST_SAMPLES)
        spending.most_samples = (len(coverage.prompt.instructions) + 1) * ATTEMPTS * per_draft
        with spending.until_stopped():
            if wish := self._wish_for_edit():
                run(self._grant(wish), self._prober)
            coverage.measure(spending)
            wishes = list(map(self._wish_for, coverage.unguarded()))
            report.unguarded = len(wishes)
            run(together(map(self._grant, wishes)), self._prober)
        report.notes += coverage.conclude().notes if self._suite.bench.scenarios else []
        report.kept.sort(key=lambda draft: ("kind" not in draft.scenario, draft.path, draft.line))
        taken = {name for each in self._suite.bench.scenarios for name in (each.name, each.source)}
        for draft in (*report.kept, *report.possible_bugs):
            stem, number = draft.scenario["name"], 1
            while draft.scenario["name"] in taken:
                draft.scenario["name"] = f"{stem}-{(number := number + 1)}"
            taken.add(draft.scenario["name"])

    def _wish_for(self, number: int) -> _Wish:
        path, span, text, subject = (prompt := self._coverage.prompt).instructions[number]
        return _Wish(text, path, prompt.line_of(path, span.start), frozenset([number]), subject)

    def _wish_for_edit(self) -> _Wish | None:
        change, prompt = self._change, self._coverage.prompt
        if not (change.baseline and change.arm_changed):
            return None
        if new_targets(change.earlier_bench, change.bench):
            return None
        rules, places = [], []
        paths = prompt.whole_files | {each.path for each in prompt.instructions}
        for file, (old, new) in (part for hunk in Edit(change).hunks for part in hunk):
            if file.texts and file.path in paths:
                before, after = file.texts[0][slice(*old)], file.texts[1][slice(*new)]
                if before.split() != after.split():
                    rules.append(after.strip() or f"This no longer holds: {before.strip()}")
                    places.append((file.path, prompt.line_of(file.path, new.end)))
        return _Wish("\n".join(rules), *places[0], _BEFORE_EDIT) if rules else None

    def _grant(self, wish: _Wish) -> Search[None]:
        report, failures, bugs = self.report, list[Failure](), list[Draft]()
        form = self._drafter.form
        # A brief question cannot ask for variables, or for the use of a function or a skill.
        may_be_brief = form.takes_message and not (form.functions or wish.subject)
        names = names_in(wish.rule, self._rest_of_prompt(wish)) if may_be_brief else []
        rule = f"In the description of {wish.subject}: {wish.rule}" if wish.subject else wish.rule
        question = Question(rule, (), may_be_brief)
        for _ in range(ATTEMPTS):
            self._questions.append(question)
            number = len(self._questions) - 1
            yield [Ask(_DRAFTER, number, 1)]
            answer = self._prober.outputs[_DRAFTER, number][0].text
            outcome = yield from self._verify(answer, wish, is_brief=question.is_brief)
            report.drafted += 1
            if isinstance(outcome, Draft):
                if any(_is_same(outcome.scenario, each.scenario) for each in report.kept):
                    self._count("repeats another")  # which is now proven to guard this line too
                else:
                    report.kept.append(outcome)
                return
            self._count(outcome.reason)
            bugs += [outcome.bug] if outcome.bug else []
            failures.append(Failure(answer, outcome.advice))
            if names and outcome.reason == _NO_TEST and not question.is_brief:
                # A model that the full question is too much for also repeats any draft it is shown.
                question = Question(f'{rule}\nThe answer is "{names[0]}".', (), True)
            else:
                question = Question(rule, tuple(failures), False)
        report.possible_bugs += bugs[:1]

    def _count(self, reason: str) -> None:
        self.report.discarded[reason] = self.report.discarded.get(reason, 0) + 1

    def _rest_of_prompt(self, wish: _Wish) -> str:
        rest = self._prompt
        for line in wish.rule.splitlines():
            rest = rest.replace(line, "", 1)
        return rest

    def _verify(self, answer: str, wish: _Wish, *, is_brief: bool) -> Search[Draft | _Discarded]:
        """A draft's checks share one message, and so the same samples."""
        try:
            scenario = scenario_in(answer, self._drafter.form)
        except Refusal as refusal:
            return _Discarded(_NO_TEST, str(refusal))
        if wish.without == _BEFORE_EDIT:
            scenario = {"name": scenario["name"], "kind": "target"} | scenario
        if not is_brief:
            return (yield from self._prove(scenario, wish, may_show_bug=True))
        discarded = []
        for each in checks_to_try(scenario, wish.rule, self._rest_of_prompt(wish)):
            outcome = yield from self._prove(each, wish, may_show_bug=False)
            if isinstance(outcome, Draft):
                return outcome
            discarded.append(outcome)
        advice = "What it looks for is also in its message or in another rule, so it shows little."
        return discarded[0] if discarded else _Discarded("checks too little", advice)

    def _prove(
        self, scenario: dict[str, Any], wish: _Wish, *, may_show_bug: bool
    ) -> Search[Draft | _Discarded]:
        """A draft that was written without seeing the prompt shows no bug by failing on it."""
        try:
            self._benches.append(bench_of(self._suite, scenario))
        except Refusal as refusal:
            return _Discarded(_NO_TEST, str(refusal))
        case = len(self._benches) - 1
        draft = Draft(
            scenario=scenario, path=wish.path, line=wish.line, instruction=wish.rule, passes=(0, 0)
        )
        whole = tally([case], (yield [Ask(_WHOLE, case, _SCREEN)]), _passed)
        if whole and not whole.passes and may_show_bug:
            whole = tally([case], (yield [Ask(_WHOLE, case, 2 * _SCREEN)]), _passed)
        if whole and not whole.passes:
            output = self._prober.outputs[_WHOLE, case][0]
            draft.passes, draft.output, draft.failures = whole, output.text, list(output.failures)
            advice = f"It fails even with the rule, where the reply is: {output.text}"
            return _Discarded("fails on the prompt", advice, draft if may_show_bug else None)
        without = tally([case], (yield [Ask(wish.without, case, _SCREEN)]), _passed)
        if without and without.passes == without.runs:
            reply = self._prober.outputs[wish.without, case][0].text
            advice = f"It passes even without the rule, where the reply is: {reply}"
            return _Discarded("passes without the instruction", advice)
        found = yield from contrast(_WHOLE, wish.without, case, _passed, skip=_SCREEN)
        if found is None:
            return _Discarded("cannot be run without the instruction", "It cannot be run.")
        draft.passes, draft.passes_without = found
        is_clear = found.good.rate >= _LEAST_WITH and found.broken.rate <= _MOST_WITHOUT
        if found.is_proven and is_clear:
            return draft
        return _Discarded("too noisy", "Its result depends on chance more than on the rule.")

    def _job(self, variant: Hashable, cases: Sequence[int]) -> Job:
        if variant == _DRAFTER:
            return self._drafter.job(self._prompt, [self._questions[case] for case in cases])
        benches = [self._benches[case] for case in cases]
        # Drafts may share a name, and a job's scenarios may not.
        scenarios = (replace(self._benches[n].scenarios[0], name=f"draft {n + 1}") for n in cases)
        bench = replace(
            benches[0],
            scenarios=tuple(scenarios),
            callers=tuple(keys for each in benches for keys in each.callers),
            as_written=False,
        )
        return probe_job(self._suite, bench, self._arm(variant))

    def _arm(self, variant: Hashable) -> Arm:
        if variant == _BEFORE_EDIT and self._change.baseline:
            return self._change.baseline
        return self._coverage.arm_without(cast(frozenset[int], variant))


def _passed(case: int, sample: Observation) -> bool:
    return sample.passed


def _is_same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return all(one.get(key) == other.get(key) for key in ("prompt", "render", "grader"))
