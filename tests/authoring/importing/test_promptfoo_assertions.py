from pathlib import Path

import pytest

from promptdiff.authoring.importing.promptfoo.table_rows import assertion_of
from promptdiff.authoring.importing.reading import read_document
from tests.support.endpoint import Answer
from tests.support.imports import imported, left_out, passes, save, written

TABLE = read_document(str(Path(__file__).with_name("assertions.yaml")))
WEATHER = {"name": "weather", "parameters": {"type": "object", "required": ["city"]}}


def import_tests(*tests, provider="openai:gpt-4.1"):
    config = {"prompts": ["{{say}}"], "providers": [provider], "tests": list(tests)}
    return imported("promptfooconfig.yaml", config)


def case(name, say, *assertions, **keys):
    variables = {"say": say, "city": "Paris"}
    return {"description": name, "vars": variables, "assert": list(assertions), **keys}


@pytest.mark.parametrize("kind", ["plain", "python", "node"])
def test_an_assertion_passes_and_fails_the_outputs_that_it_did(echo, kind):
    for path, text in TABLE["files"].items():
        save(path, text)
    tests = [
        case(f"{verdict}-{number}", output, assertion)
        for number, (assertion, *outputs) in enumerate(TABLE[kind])
        for verdict, output in zip(("pass", "fail"), outputs, strict=True)
    ]
    outcome = import_tests(*tests)
    assert left_out(outcome) == outcome.problems == []
    expected = {each["description"]: each["description"].startswith("pass") for each in tests}
    assert passes(outcome.suites[0]) == expected
    assert (kind == "plain") == (len(outcome.files) == 1)


def test_assertions_see_function_calls_as_promptfoo_shows_them(echo):
    echo.script = lambda request: Answer(tool_calls=[("weather", {request.user: "Oslo"})])
    valid = {"type": "is-valid-openai-tools-call"}
    named = {"type": "javascript", "value": "output[0].function.name === 'weather'"}
    tools = [{"type": "function", "function": WEATHER}]
    outcome = import_tests(
        case("right", "city", valid, named, {"type": "contains", "value": "Oslo"}),
        case("wrong-argument", "town", valid),
        provider={"id": "openai:chat:gpt-4.1", "config": {"tools": tools}},
    )
    assert passes(outcome.suites[0]) == {"right": True, "wrong-argument": False}


def test_assertions_see_geminis_function_calls_as_parts(echo):
    echo.script = lambda request: Answer(tool_calls=[("weather", {"city": request.user})])
    in_node = {"type": "equals", "value": "Oslo", "transform": "output[0].functionCall.args.city"}
    in_python = {"type": "python", "value": "output[0]['functionCall']['name'] == 'weather'"}
    config = {"tools": [{"functionDeclarations": [WEATHER]}], "apiBaseUrl": echo.url}
    outcome = import_tests(
        case("right", "Oslo", in_node, in_python),
        case("wrong", "Rome", in_node),
        provider={"id": "google:gemini", "config": config | {"apiKeyEnvar": "HOME"}},
    )
    assert passes(outcome.suites[0]) == {"right": True, "wrong": False}


@pytest.mark.parametrize(
    ("assertion", "keys"),
    [
        ({"type": "latency", "threshold": 9}, {"type": "limit", "latencyMs": 9}),
        ({"type": "cost", "threshold": 0.1}, {"type": "limit", "costUsd": 0.1}),
        ({"type": "select-best", "value": "Funny"}, {"type": "pairwise", "criteria": "Funny"}),
        (
            {"type": "similar", "value": "a", "transform": "JSON.parse(output).a[0]"},
            {"path": "a[0]"},
        ),
        ({"type": "g-eval", "value": "a", "transform": "JSON.parse(output).b;"}, {"path": "b"}),
    ],
)
def test_limits_rankings_and_picked_values_have_graders(assertion, keys):
    outcome = import_tests(case("a", "a", assertion))
    assert left_out(outcome) == outcome.problems == []
    assert written(outcome, ".yaml")["scenarios"][0]["grader"][0].items() >= keys.items()


def test_an_assertion_of_no_weight_is_reported_and_fails_nothing(echo):
    idle = {"type": "contains", "value": "x", "weight": 0, "metric": "False positives"}
    outcome = import_tests(case("a", "a", {"type": "contains", "value": "a"}, idle))
    assert written(outcome, ".yaml")["gate"] == {"False_positives": False}
    assert passes(outcome.suites[0]) == {"a": True}


def test_a_models_grade_goes_to_the_model_that_gave_it_and_the_difference_is_told():
    rubric = {"type": "llm-rubric", "value": "Names {{city}}", "threshold": 0.8}
    similar = {"type": "similar", "value": "Hi", "provider": "openai:embedding:small"}
    outcome = import_tests(case("a", "a", rubric, similar, options={"provider": "anthropic:big"}))
    suite = written(outcome, ".yaml")
    assert suite["judge"] == {"runner": "anthropic", "model": "big"}
    assert suite["scenarios"][0]["grader"] == [
        {"type": "judge", "criteria": "Names Paris", "scale": 10, "minScore": 0.8},
        {"type": "similar", "reference": ["Hi"], "minScore": 0.75, "model": "small"},
    ]
    assert [each for each in outcome.changes if "own words" in each]


@pytest.mark.parametrize(
    ("assertion", "reason"),
    [
        ({"type": "latency", "value": 9}, "latency: it needs a `threshold`"),
        ({"type": "bleu", "value": "a"}, "bleu: no grader does that"),
        ({"type": "containz", "value": "a"}, "containz: unknown type"),
        ({"type": "contains", "value": "{{unset}}"}, "is empty"),
        ({"type": "contains", "value": "{{env.HOME}}"}, "reads the environment"),
        ({"type": "not-contains", "value": "sk-" + "a1" * 12}, "looks like a key"),
        ({"type": "regex", "value": "("}, "is not valid"),
        ({"type": "not-similar", "value": "a"}, "cannot be negated"),
        ({"type": "llm-rubric", "value": "a", "transform": "output[0]"}, "after a `transform`"),
        ({"type": "javascript", "value": "context.providerResponse.cached"}, "a grader lacks"),
        ({"type": "javascript", "value": "file://absent.js"}, "absent.js does not exist"),
        ({"type": "is-json", "value": {"format": "email"}}, "`format` is not checked"),
        ({"value": "a"}, "no `type`"),
        ("contains", "no `type`"),
    ],
)
def test_what_cannot_be_carried_over_is_listed(assertion, reason):
    outcome = import_tests(case("a", "a", {"type": "contains", "value": "a"}, assertion))
    (line,) = left_out(outcome)
    assert line.startswith("check tests[0]: ") and reason in line
    assert outcome.problems == []


def test_a_threshold_over_scores_of_several_kinds_is_listed():
    both = ({"type": "contains", "value": "a"}, {"type": "llm-rubric", "value": "Kind"})
    outcome = import_tests(case("a", "a", *both, threshold=0.5))
    assert "each must now pass" in left_out(outcome)[0]
    assert outcome.checks == 2


@pytest.mark.parametrize(
    ("cell", "assertion"),
    [
        ("Paris", {"type": "equals", "value": "Paris"}),
        ("note: none", {"type": "equals", "value": "note: none"}),
        ("eval", {"type": "equals", "value": "eval"}),
        ("is-json", {"type": "is-json"}),
        ("not-icontains: a: b", {"type": "not-icontains", "value": "a: b"}),
        ("similar:Hi", {"type": "similar", "value": "Hi", "threshold": 0.8}),
        ("levenshtein(3):Hi", {"type": "levenshtein", "value": "Hi", "threshold": 3}),
        ("fn: output > 1", {"type": "javascript", "value": "output > 1"}),
        ("grade:Kind", {"type": "llm-rubric", "value": "Kind"}),
        ("file://a.py:f", {"type": "python", "value": "file://a.py:f"}),
    ],
)
def test_an_expected_cell_is_read_as_promptfoo_reads_it(cell, assertion):
    assert assertion_of(cell) == assertion
