import json

import pytest

from promptdiff.contracts.checks import JsonCheck
from promptdiff.errors import Refusal
from promptdiff.graders.protocol import GraderError
from promptdiff.graders.registry import grader_for

FENCED = '```json\n{"a": 1}\n```'
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def test_every_assertion_must_hold(grade):
    result = grade(JsonCheck(("a == 1", "a == 2", "a > 5")), '{"a": 1}')
    assert result.failures == ("expected a == 2, found 1", "expected a > 5, found 1")
    assert result.scores == {"schema_validity": 1}


def test_no_value_fails_the_run_and_the_schema(grade):
    result = grade(JsonCheck(schema=True), "Sorry.")
    assert result.failures == ('expected JSON, found none in "Sorry."',)
    assert result.scores == {"schema_validity": 0}


def test_a_code_fence_is_looked_into_and_named_under_strict(grade):
    assert grade(JsonCheck(("a == 1",)), FENCED).passed
    assert "code fence" in grade(JsonCheck(strict=True), FENCED).failures[0]
    assert not grade(JsonCheck(strict=True), 'Sure: {"a": 1}').passed


@pytest.mark.parametrize("reasoning", ['<think>{"a": 2} or {</think>', '{"a": 2} or {</think>\n'])
def test_json_in_the_reasoning_does_not_count(grade, reasoning):
    assert grade(JsonCheck(("a == 1",), strict=True), reasoning + '{"a": 1}').passed
    assert not grade(JsonCheck(("a == 2",)), reasoning + "No idea.").passed


@pytest.mark.parametrize("wrapping", ["%s", "```json\n%s\n```"])
def test_a_closing_tag_inside_a_json_string_is_text(grade, wrapping):
    assert grade(JsonCheck(('a == "</think>"',)), wrapping % '{"a": "</think>"}').passed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("opening", "closing"), [("[", ""), ("", "}"), ('{"', ""), ("[", "}"), ("[", "]"), ("[1,", "]")]
)
def test_a_megabyte_of_brackets_fails_with_a_short_message(grade, opening, closing):
    count = 1_000_000 // len(opening + closing)
    (failure,) = grade(JsonCheck(("a == 1",)), opening * count + closing * count).failures
    assert failure.startswith("expected JSON, found") and len(failure) < 200


def test_a_value_after_a_megabyte_of_open_brackets_is_found(grade):
    assert grade(JsonCheck(("a == 1",)), "[" * 1_000_000 + '{"a": 1}').passed


BILLING, OTHER = '{"queue": "billing"}', '{"queue": "other"}'


@pytest.mark.parametrize(
    "output",
    [
        f"{BILLING}\nSource: [1]",
        f"{BILLING}\n[1]\n[2, 3] [[4]](link) - [ ] call them",
        f'{BILLING} Tags: ["a"], from {{"page": 2}}',
        f"```json\n{BILLING}\n```\nIt is not {OTHER}.",
        f"```{BILLING}``` not {OTHER}",
        f"{BILLING}\n```python\nroute({OTHER.replace('queue', 'to')})\n```",
        f"{OTHER}, or rather {BILLING}",
    ],
)
@pytest.mark.parametrize(
    "check",
    [
        JsonCheck(('queue == "billing"',)),
        JsonCheck(schema={"const": {"queue": "billing"}, "required": ["queue"]}),
    ],
)
def test_a_fenced_block_wins_and_then_the_shape_that_is_asked_for(grade, check, output):
    assert grade(check, output).passed


@pytest.mark.parametrize(
    "check",
    [JsonCheck(), JsonCheck(schema={"type": "array"}), JsonCheck(schema={"required": ["a"]})],
)
@pytest.mark.parametrize(
    "output", ["Sorry, I cannot [1].", '{"b": {"a": 1}, "c": "cut o', '[{"a": 1}, {"a": 2}, {"a']
)
def test_a_citation_or_a_part_of_a_broken_value_is_no_answer(grade, check, output):
    assert grade(check, output).failures[0].startswith("expected JSON, found none")


@pytest.mark.parametrize(
    "output", ["[7]", "Ids:\n[7]\nSee [1, 2].", "They are [7, 8] [1].", '```\n[7]\n``` {"a": 1}']
)
def test_a_list_of_numbers_is_the_answer_where_one_is_asked_for(grade, output):
    assert grade(JsonCheck(("[0] == 7",)), output).passed


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *(("12,5", 12.5), ("-0,125", -0.125), ("1.234,5", 1234.5), ("1 234,5", 1234.5)),
        *(("1,234.5", 1234.5), ("1,234,567", 1234567), ("1,2", "1,2"), ("billing ", "billing")),
    ],
)
def test_a_cell_equals_what_its_author_meant(grade, cell, value):
    check = JsonCheck(("v == {{want}}",), row={"want": cell})
    assert grade(check, json.dumps({"v": value})).passed
    assert not grade(check, '{"v": 125}').passed


def test_a_number_that_reads_two_ways_is_refused():
    with pytest.raises(Refusal, match=r"could be 1234 or 1\.234"):
        grader_for(JsonCheck(("v == {{want}}",), row={"want": "1,234"}))


def test_a_bad_assertion_is_a_load_error():
    with pytest.raises(Refusal, match="a=1"):
        grader_for(JsonCheck(("a=1",)))


def test_a_rows_cells_fill_the_assertions(grade):
    check = JsonCheck(('a == "{{want}}"',), row={"want": 'x" != "y'})
    assert grade(check, json.dumps({"a": 'x" != "y'})).passed
    assert not grade(check, '{"a": "x"}').passed


def test_schema_validity_is_reported_apart_from_assertions(grade):
    check = JsonCheck(("a == 1",), schema={"properties": {"a": {"type": "integer"}}})
    wrong, invalid = grade(check, '{"a": 2}'), grade(check, '{"a": true}')

    assert not wrong.passed
    assert [each.scores["schema_validity"] for each in (wrong, invalid)] == [1, 0]
    assert invalid.failures[-1] == "schema: a: true is not of type 'integer'"


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"required": ["a"]}, {"a": 1}, {}),
        ({"pattern": r"^\p{Lu}(?<x>a)$"}, "Éa", "éa"),
        ({"properties": {"a": {}}, "additionalProperties": False}, {"a": 1}, {"b": 1}),
        ({"additionalProperties": {"type": "string"}}, {"a": ""}, {"a": 1}),
        ({"patternProperties": {"^x": {"const": 1}}}, {"x": 1, "y": 2}, {"x": 2}),
        ({"patternProperties": {"^x": {}}, "additionalProperties": False}, {"x": 1}, {"y": 1}),
        ({"uniqueItems": True}, [1, True, [1], {"a": 1}], [{"a": 1}, {"a": 1.0}]),
        ({"$defs": {"n": {"type": "null"}}, "items": {"$ref": "#/$defs/n"}}, [None], [1]),
        ({"type": "array", "items": {"$ref": "#"}}, [[[]]], [[1]]),
        ({"$schema": DRAFT_7, "items": [{"type": "string"}]}, ["a", 1], [1]),
        ({"properties": {"pattern": {"const": "("}}}, {"pattern": "("}, {"pattern": ""}),
    ],
)
def test_schema_keywords_tell_valid_from_invalid(grade, schema, valid, invalid):
    assert grade(JsonCheck(schema=schema), json.dumps(valid)).passed
    assert not grade(JsonCheck(schema=schema), json.dumps(invalid)).passed


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ([], "a schema is an object"),
        ({"type": "text"}, "not valid at"),
        ({"items": {"pattern": "("}}, "regex"),
        ({"$ref": "#/$defs/missing"}, "points at nothing"),
        ({"$ref": "other.json"}, "Nothing is fetched"),
        ({"patternProperties": {"a": {}}, "unevaluatedProperties": False}, "additionalProperties"),
    ],
)
def test_a_schema_that_cannot_work_is_refused(schema, words):
    with pytest.raises(Refusal, match=words):
        grader_for(JsonCheck(schema=schema))


def test_a_catastrophic_schema_pattern_leaves_the_sample_unscored(grade, short_limit):
    with pytest.raises(GraderError, match="did not finish"):
        grade(JsonCheck(schema={"pattern": "^(a|aa)+$"}), json.dumps("a" * 100 + "!"))


def test_a_schema_that_branches_without_end_leaves_the_sample_unscored(grade, short_limit):
    branch = {"type": "array", "items": {"$ref": "#"}}
    with pytest.raises(GraderError, match="Simplify the schema"):
        grade(JsonCheck(schema={"anyOf": [branch, branch]}), "[" * 40 + "1" + "]" * 40)
