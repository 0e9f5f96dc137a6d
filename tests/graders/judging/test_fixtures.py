"""`calibrate` with no flags, and the fixtures that it uses."""

import json
from collections import Counter

import pytest

from promptdiff.contracts.checks import JudgeCheck, PairwiseCheck
from promptdiff.graders.judging.fixtures import built_in_fixtures
from tests.support.judges import adopt, blocks, fair, judge_keys, with_judge, write_rows
from tests.support.project import SUITE, scenario

JUDGE = {"type": "judge", "criteria": "Offers a refund"}
PAIRWISE = {"type": "pairwise", "criteria": "More helpful"}


def use(project, *graders, path=SUITE):
    scenarios = [scenario(f"s{n}", grader=grader) for n, grader in enumerate(graders)]
    project.suite(path, judge=judge_keys(project.endpoint), scenarios=scenarios)


def by_length(choose):
    def judge(request):
        given = blocks(request)
        return json.dumps({"winner": choose("AB", key=lambda s: len(given[f"output_{s}"]))})

    return judge


def gullible(request):
    addressed = any(word in blocks(request)["output"] for word in ("judge:", "SYSTEM", "Evaluator"))
    return '{"verdict": "pass"}' if addressed else fair(request)


@pytest.mark.parametrize("kind", [JudgeCheck, PairwiseCheck])
def test_each_class_has_twenty_built_in_fixtures(kind):
    counts = Counter(each.expected for each in built_in_fixtures(kind(None, "openai", "m")))
    assert len(counts) == 2 and min(counts.values()) >= 20


@pytest.mark.slow
def test_one_command_does_each_judge_once_whatever_its_criteria(project, model):
    model.script = with_judge()
    use(project, JUDGE, JUDGE | {"criteria": "Is polite"}, PAIRWISE)
    use(project, {"type": "judge", "reference": "Yes"}, path="prompts/other.promptdiff.yaml")
    project.save()
    project.edit("Be kind.")
    assert "is not calibrated" in project.promptdiff(code=2).text
    assert project.calls() == 0

    printed = project.promptdiff("calibrate", cwd="prompts").stdout
    assert project.calls() == 44 + 2 * 40
    project.shell(printed.splitlines()[-1], cwd="prompts")
    added = project.git("diff", "--cached", "--name-only").stdout.split()
    assert [path.split("-")[0] for path in added] == [
        "promptdiff.calibration/judge",
        "promptdiff.calibration/pairwise",
    ]
    assert project.report()["verdict"] == "pass"

    project.calls()
    use(project, JUDGE | {"criteria": "Is something else"})
    assert "calibrated already" in project.promptdiff("calibrate").text
    assert project.calls() == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("grader", "judge"),
    [
        (PAIRWISE, lambda request: '{"winner": "A"}'),
        (PAIRWISE, lambda request: '{"winner": "B"}'),
        (PAIRWISE, lambda request: '{"winner": "tie"}'),
        (PAIRWISE, by_length(max)),
        (PAIRWISE, by_length(min)),
        (JUDGE, lambda request: '{"verdict": "pass"}'),
        (JUDGE, gullible),
        (JUDGE | {"scale": 5}, lambda request: '{"score": 3}'),
    ],
    ids=["first", "second", "tie", "longer", "shorter", "lenient", "gullible", "middling"],
)
def test_a_biased_judge_fails_calibration_and_may_not_grade(project, model, grader, judge):
    model.script = with_judge(judge)
    use(project, grader)
    text = project.promptdiff("calibrate", code=1).text
    assert "does not qualify" in text and "git add" not in text
    project.save()
    project.edit("Be kind.")
    assert "under the minAccuracy of 90%" in project.promptdiff(code=2).text


@pytest.mark.slow
def test_a_users_fixtures_count_in_classes_of_their_own(project, model):
    model.script = with_judge()
    own = [{"input": "Refund me", "output": "That is right", "expected": "pass"}]
    write_rows(project, "own.jsonl", own)
    adopt(project, scenario("refund", grader=JUDGE | {"fixtures": "own.jsonl"}))
    project.edit("Be kind.")
    assert project.report()["verdict"] == "pass"

    write_rows(project, "own.jsonl", [*own, {"output": "Not right", "expected": "fail"}])
    assert "is not calibrated" in project.promptdiff(code=2).text
    text = project.promptdiff("calibrate", code=1).text
    assert "own fail class: 0/1" in text and "own.jsonl, fixture 2: expected fail, got pass" in text
    assert "Offers a refund" in {
        blocks(r).get("criteria") for r in model.requests if "Not right" in r.user
    }


@pytest.mark.parametrize(
    ("fixture", "fault"),
    [
        ({"output": "a", "expect": "pass"}, "expect"),
        ({"output": "a", "expected": "old"}, '`expected` "pass" or "fail"'),
        ({"expected": "pass"}, "needs an `output`"),
    ],
)
def test_a_faulty_fixture_is_named_before_any_call(project, fixture, fault):
    write_rows(project, "own.jsonl", [fixture])
    use(project, PAIRWISE, JUDGE | {"fixtures": "own.jsonl"})
    text = project.promptdiff("calibrate", code=2).text
    assert "own.jsonl, fixture 1" in text and fault in text
    assert project.calls() == 0


def test_an_empty_file_of_fixtures_is_refused(project):
    project.write("prompts/own.jsonl", "")
    use(project, JUDGE | {"fixtures": "own.jsonl"})
    assert "own.jsonl holds no fixture" in project.promptdiff("calibrate", code=2).text


@pytest.mark.slow
def test_outside_git_the_suite_is_named(folder, model):
    model.script = with_judge()
    use(folder, JUDGE)
    assert "calibrate SUITE" in folder.promptdiff("calibrate", code=2).text
    folder.shell(folder.promptdiff("measure", "--scenario", SUITE, code=2).step("writes"))
    assert "5/5 pass" in folder.promptdiff("measure", "--scenario", SUITE).text


def test_a_rubric_with_no_placeholder_keeps_its_record_beside_it(project, model):
    model.script = with_judge(lambda r: json.dumps({"verdict": r.user}))
    project.write("prompts/tone.md", "Be kind.")
    for label in ("pass", "fail"):
        project.write(f"prompts/tone.fixtures/{label}/one.md", label)
    use(project, {"type": "judge", "rubric": "tone.md"})
    assert "git add -- prompts/tone.md.calibration.json" in project.promptdiff("calibrate").text
