from pathlib import Path

import pytest

from promptdiff.errors import Refusal
from tests.support.imports import imported, left_out, passes, save, written

SKILL = "---\nname: tidy\ndescription: Tidies tables\n---\nTidy it.\n"


def sample(question, ideal, system="Answer briefly."):
    turns = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    return {"input": turns, "ideal": ideal}


@pytest.mark.parametrize(
    ("match", "ideal", "good", "bad"),
    [
        (None, "4.0", "4.0 it is", "400"),
        ("starts-with", ["a", "b"], "b.", "A b"),
        ("includes", ["x", "Oslo"], "In Oslo", "In oslo"),
        ("fuzzy", "The Old Man!", "old", "young"),
        ("json", '{"a": [1]}', '{ "a":[1] }', '{"a": [1], "b": 2}'),
    ],
)
def test_samples_are_graded_by_the_rule_of_their_class(echo, match, ideal, good, bad):
    outcome = imported("samples.jsonl", [sample(good, ideal), sample(bad, ideal)], match=match)
    assert list(passes(outcome.suites[0]).values()) == [True, False]
    assert [len(each.body["messages"]) for each in echo.requests] == [2, 2]
    assert Path(written(outcome, ".yaml")["agent"]).read_text() == "Answer briefly.\n"
    assert bool(outcome.changes) == (match is None)


@pytest.mark.parametrize("kind", ["Includes", "ModelBasedClassify"])
def test_the_class_is_read_from_the_registry(kind):
    arguments = {"samples_jsonl": "maths/samples.jsonl", "ignore_case": True}
    save("evals/maths.yaml", {"m.v0": {"class": f"evals.x:{kind}", "args": arguments}})
    outcome = imported("data/maths/samples.jsonl", [sample("1+1", "2"), sample("0", "", "Other")])
    grader = written(outcome, ".yaml")["scenarios"][0].get("grader")
    assert "every answer would pass" in left_out(outcome)[0]
    if kind == "Includes":
        assert grader == {"type": "text", "anyOf": ["{{ideal}}"], "ignoreCase": True}
    else:
        assert grader is None and "ModelBasedClassify has no equivalent" in left_out(outcome)[1]


def test_each_expectation_of_a_skill_is_judged():
    save("tidy/SKILL.md", SKILL)
    save("tidy/evals/files/a.csv", "a")
    evals = [
        {"id": 1, "prompt": "Tidy", "files": ["evals/files/a.csv"], "expectations": ["A", "B"]},
        {"id": 2, "prompt": "Sort", "expected_output": "Sorted", "assertions": [{"kind": "x"}]},
        {"id": 3, "prompt": "Sum", "files": ["evals/files/absent.csv"]},
    ]
    outcome = imported("tidy/evals/evals.json", {"skill_name": "tidy", "evals": evals})
    assert (outcome.suites, outcome.problems) == (["tidy/tidy-evals.promptdiff.yaml"], [])
    first, second = written(outcome, ".yaml")["scenarios"]
    assert (first["seed"], first["prompt"]) == ("evals/files", "Tidy\n\nInput files: a.csv")
    assert [each["criteria"] for each in first["grader"] + second["grader"]] == ["A", "B", "Sorted"]
    assert left_out(outcome) == [
        "check eval-2: expectation 1: it has no statement to judge",
        "test eval-3: its file evals/files/absent.csv does not exist",
    ]


def test_the_agent_is_not_given_the_folder_of_the_expectations():
    save("tidy/SKILL.md", SKILL)
    save("tidy/evals/a.csv", "a")
    evals = [{"prompt": "Tidy", "files": ["evals/a.csv"], "expectations": ["A"]}]
    outcome = imported("tidy/evals/evals.json", {"evals": evals})
    seed = Path("tidy", written(outcome, ".yaml")["scenarios"][0]["seed"])
    assert ([file.name for file in seed.iterdir()], outcome.problems) == (["a.csv"], [])


def test_trigger_queries_become_skill_graders():
    queries = [{"query": "Tidy", "should_trigger": True}, {"query": "Hi", "should_trigger": False}]
    with pytest.raises(Refusal, match="is in no skill's folder"):
        imported("tidy/evals/triggers.json", queries)
    save("tidy/SKILL.md", SKILL)
    outcome = imported("tidy/evals/triggers.json")
    assert outcome.problems == []
    assert [each["grader"] for each in written(outcome, ".yaml")["scenarios"]] == [
        [{"type": "skill", "used": ["tidy"]}],
        [{"type": "skill", "notUsed": ["tidy"]}],
    ]


def prompt_file(*evaluators):
    return {
        "model": "openai/gpt-4o",
        "messages": [{"role": "user", "content": "{{say}}"}],
        "testData": [{"say": "Hi (A.)", "expected": "a."}, {"say": "Hi (ab)", "expected": "a."}],
        "evaluators": [{"name": f"e{number}", **each} for number, each in enumerate(evaluators)],
    }


@pytest.mark.parametrize(
    "check", [{"contains": "{{expected}}"}, {"endsWith": "({{expected}})"}, {"equals": "Hi (A.)"}]
)
def test_a_prompt_files_string_evaluator_means_what_it_does_in_gh(echo, check):
    save("a.promptdiff.yaml", "chat: a.prompt.yml\nrunner: openai\n")
    document = prompt_file({"string": {"startsWith": "HI"}}, {"string": check})
    imported("a.prompt.yml", document, suite="a.promptdiff.yaml")
    assert list(passes("a.promptdiff.yaml").values()) == [True, False]


def test_a_prompt_files_other_evaluators_become_judges_or_are_listed():
    choices = [{"choice": "good", "score": 1}, {"choice": "bad", "score": 0}]
    own = {
        "llm": {"modelId": "openai/gpt-4o", "prompt": "Is {{completion}} kind?", "choices": choices}
    }
    unusable = ({"uses": "acme/tone"}, {"string": {"contains": "{{absent}}"}})
    outcome = imported("a.prompt.yml", prompt_file({"uses": "github/similarity"}, own, *unusable))
    similarity, kind = written(outcome, ".yaml")["scenarios"][0]["grader"]
    assert similarity == {
        "type": "judge",
        "reference": "{{expected}}",
        "scale": 5,
        "minScore": 0.25,
    }
    assert kind["criteria"].endswith("is good.\n\nIs (the output) kind?")
    assert [each.place for each in outcome.omissions] == ["evaluator e2", "evaluator e3"]
    assert outcome.problems == []
    assert not written(outcome, ".yaml").keys() & {"baseUrl", "apiKeyEnv"}
