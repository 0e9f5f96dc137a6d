import asyncio

import pytest

from promptdiff.engine.sampling.sandbox import fresh_sandbox
from promptdiff.errors import Refusal
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import literal_kinds
from tests.support.evaluations import job_of, parts_of
from tests.support.project import SUITE, scenario

WITH_FUNCTION = {"functions": "tools.yaml"}
WITH_SKILL = {"runner": "claude-p", "baseUrl": None, "delivery": "install", "skills": ["pdf"]}
JUDGE = {"type": "judge", "rubric": "triage.md", "model": "m", "baseUrl": "http://model.invalid"}


def write(folder, keys, own):
    folder.write("prompts/tools.yaml", "- name: refund")
    folder.write("prompts/pdf/SKILL.md", "Go.")
    folder.write("prompts/pdf/cases.csv", "a\n1")
    folder.write("prompts/pdf/schema.json", "{}")
    folder.write("prompts/base.yaml", "runner: openai\nbaseUrl: http://model.invalid")
    folder.suite(scenarios=[scenario("s", **own)], **keys)
    return folder.path / SUITE


@pytest.mark.parametrize(
    ("keys", "own", "message"),
    [
        ({}, {"grader": {"type": "text"}}, "checks nothing"),
        ({}, {"grader": {"type": "text", "contains": [""]}}, "checks nothing"),
        ({"runner": "claude-p"}, {}, "ignores baseUrl"),
        ({}, {"grader": JUDGE}, "ignores baseUrl"),
        (WITH_FUNCTION, {"grader": {"type": "tool", "notCalled": "refnud"}}, 'mean "refund"'),
        (WITH_FUNCTION, {"toolResults": {"refnud": "done"}}, 'mean "refund"'),
        (WITH_SKILL, {"grader": {"type": "skill", "notUsed": "pfd"}}, 'mean "pdf"'),
        (WITH_SKILL, {"dataset": "pdf/cases.csv"}, "lies inside the skill"),
    ],
)
def test_a_flaw_is_refused_under_a_gate_and_is_a_warning_without_one(folder, keys, own, message):
    path = write(folder, keys, own)
    with pytest.raises(Refusal, match=message):
        job_of(path)
    parts = parts_of(path)
    kinds = literal_kinds(parts[2], first="target")
    (warning,) = assemble(*parts, rules="literal", kinds=kinds, environment={}).warnings
    assert message in warning


@pytest.mark.parametrize(
    ("keys", "own", "warning"),
    [
        ({}, {"grader": {"type": "text"}, "kind": "compare"}, "checks nothing"),
        (WITH_FUNCTION, {"grader": {"type": "tool", "notCalled": "refund"}}, None),
        (WITH_SKILL, {"grader": {"type": "skill", "notUsed": "pdf"}}, None),
        (WITH_SKILL, {"grader": {"type": "skill", "notUsed": "review"}}, "no installed skill"),
        (WITH_SKILL, {"grader": {"type": "json", "schema": "pdf/schema.json"}}, "inside the skill"),
        (WITH_SKILL | {"extends": "base.yaml"}, {}, None),
    ],
)
def test_what_may_be_meant_is_not_refused(folder, keys, own, warning):
    warnings = job_of(write(folder, keys, own)).warnings
    assert [warning in each for each in warnings] == ([True] if warning else [])


def test_a_check_that_cannot_fail_gets_no_receipt(hooked):
    hooked.suite(scenarios=[scenario("refund", grader={"type": "text"})])
    hooked.save()
    hooked.edit("BREAK refund")
    assert "checks nothing" in hooked.commit(code=1).text
    assert (hooked.calls(), hooked.receipts()) == (0, [])


@pytest.mark.parametrize(
    ("other", "seen"), [("evals.json", set()), ("notes.md", {"notes.md", "cases.txt"})]
)
def test_skill_creators_evals_are_kept_from_the_agent(folder, other, seen):
    folder.write(f"prompts/pdf/evals/{other}", "{}")
    folder.write("prompts/pdf/evals/files/cases.txt", "the answer")
    job = job_of(write(folder, WITH_SKILL, {"seed": "pdf/evals/files"}))

    async def in_the_skill():
        async with fresh_sandbox(job, job.scenarios[0].proposed, {}) as sandbox:
            assert (sandbox.path / "cases.txt").exists()
            return {each.name for each in sandbox.path.glob(".claude/**/*") if each.is_file()}

    assert asyncio.run(in_the_skill()) == {"SKILL.md", "cases.csv", "schema.json", *seen}
    assert any("lies inside" in each for each in job.warnings) == bool(seen)
