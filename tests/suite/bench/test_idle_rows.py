"""Rows that no edit could fail: blank expectations, and logged conversations."""

import json

import pytest

from promptdiff.errors import Refusal
from tests.support.evaluations import job_of
from tests.support.project import ORIGINAL, SUITE, scenario

WANT = {"type": "text", "contains": "{{want}}"}
BLANK = [{"input": "a", "want": " "}, {"input": "b", "want": ""}]
SOME_BLANK = [
    {"input": "a", "want": "zzz"},
    {"input": "b", "want": ""},
    {"input": "c", "want": None},
]
LOGGED = "You are a support router; reply with one department name."


def with_rows(folder, rows, grader=WANT, **keys):
    folder.write("prompts/cases.jsonl", "\n".join(map(json.dumps, rows)))
    rows = scenario("rows", prompt=None, dataset="cases.jsonl", grader=grader)
    folder.suite(scenarios=[rows], **keys)
    return folder.path / SUITE


def conversation(*turns):
    roles = {"s": "system", "d": "developer", "u": "user", "a": "assistant"}
    return {"messages": [{"role": roles[t[0]], "content": t[2:]} for t in turns], "want": "right"}


@pytest.mark.parametrize(
    "grader",
    [
        WANT,
        [WANT, {"type": "json"}],
        {"type": "text", "notContains": "{{ Want }}"},
        {"type": "text", "regex": "{{want}}"},
        {"type": "json", "assert": 'queue contains "{{want}}"'},
        {"type": "tool", "called": "{{want}}"},
        {"type": "command", "command": 'grep -qF "$want" "$PROMPTDIFF_OUTPUT_FILE"'},
    ],
)
def test_a_dataset_with_every_expected_cell_blank_is_refused(folder, grader):
    with pytest.raises(Refusal, match="every cell under want is blank"):
        job_of(with_rows(folder, BLANK, grader, mode="text"))


@pytest.mark.parametrize(
    ("rows", "grader"),
    [
        ([{"input": "c", "want": 0}], WANT),
        (SOME_BLANK, [WANT, {"type": "json"}]),
        (SOME_BLANK, {"type": "text", "equals": "{{want}}"}),
        (SOME_BLANK, {"type": "text", "regex": "^Dear {{want}}"}),
        (BLANK, {"type": "text", "contains": "right", "notContains": "{{want}}"}),
    ],
)
def test_blank_cells_are_fine_while_something_is_checked(folder, rows, grader):
    assert len(job_of(with_rows(folder, rows, grader)).scenarios) == len(rows)


@pytest.mark.parametrize(
    ("turns", "message"),
    [
        ((f"s {ORIGINAL}", "u refund", "a billing"), "turn 1 of the row, a system turn"),
        (("d Route each ticket. Be brief. Answer in French.", "u refund"), "turn 1 of the row"),
        (("u hello", "a hi", "u refund", "a billing"), "turn 4 of the row, its last"),
    ],
)
def test_a_logged_conversation_is_refused_by_row_and_turn(folder, turns, message):
    rows = [conversation("u login"), conversation(*turns)]
    with pytest.raises(Refusal, match=f'cases.jsonl, row "rows-2": {message}'):
        job_of(with_rows(folder, rows))


@pytest.mark.parametrize(
    "turns", [("s Answer in English.", "u refund"), ("u 1 + 1", "a 2", "u 2 + 2")]
)
def test_a_rows_own_task_and_examples_are_sent(folder, turns):
    row = conversation(*turns)
    assert list(job_of(with_rows(folder, [row])).scenarios[0].proposed.messages) == row["messages"]


@pytest.mark.parametrize(
    "grader",
    [
        WANT,
        {"type": "text", "anyOf": "{{want}}", "notContains": "{{want}}"},
        {"type": "text", "regex": r"\b{{want}}\b"},
        {"type": "tool", "called": "{{want}}"},
        {"type": "command", "command": 'grep -qF "$want" "$PROMPTDIFF_OUTPUT_FILE"'},
    ],
)
def test_the_rows_that_check_nothing_are_named(folder, grader):
    with pytest.raises(Refusal, match='every answer passes rows "rows-2", "rows-3", since'):
        job_of(with_rows(folder, SOME_BLANK, grader, mode="text"))


@pytest.mark.parametrize(
    "openings",
    [["Be terse."] * 2 + ["Add up."], [f"{LOGGED} Today is day {day}." for day in range(3)]],
)
def test_a_system_turn_that_opens_most_rows_is_refused(folder, openings):
    rows = [conversation(f"s {text}", f"u {n}") for n, text in enumerate(openings)]
    with pytest.raises(Refusal, match='turn 1 of row "rows-1" is a system turn that most rows'):
        job_of(with_rows(folder, rows))


@pytest.mark.parametrize(
    ("openings", "keys"),
    [
        ([f"s Translate this into {to}." for to in ("French", "German", "Dutch")], {}),
        (["s Add up.", "s Add up.", "s Spell it.", "s Spell it."], {}),
        (["u An example."] * 3, {}),
        ([f"s {LOGGED}"] * 3, {"agent": None}),
    ],
)
def test_rows_may_set_their_own_tasks_and_share_examples(folder, openings, keys):
    rows = [conversation(text, f"u {n}") for n, text in enumerate(openings)]
    job = job_of(with_rows(folder, rows, **keys))
    assert [list(each.proposed.messages) for each in job.scenarios] == [r["messages"] for r in rows]


def test_a_blank_cell_is_fine_where_the_template_makes_the_message(folder):
    folder.write("prompts/user.md", "Subject: {{want}} {{input}}")
    job = job_of(with_rows(folder, [{"input": "", "want": "a"}], template="user.md"))
    assert job.scenarios[0].proposed.messages[0]["content"] == "Subject: a "


def test_a_template_that_comes_out_empty_is_refused(folder):
    folder.write("prompts/user.md", "{{body}}")
    with pytest.raises(Refusal, match="leaves the message empty"):
        job_of(with_rows(folder, [{"body": "", "want": "a"}], template="user.md"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (BLANK, "the rows check nothing"),
        (SOME_BLANK, "every answer passes rows"),
        ([conversation(f"s {LOGGED}", f"u {word}") for word in "abc"], "most rows open with"),
        ([conversation(f"s {ORIGINAL}", "u refund", "a right")], "copy of the prompt"),
    ],
)
def test_no_commit_passes_on_such_rows(hooked, rows, message):
    with_rows(hooked, rows)
    hooked.save()
    hooked.write("prompts/triage.md", "Say anything.")
    assert message in hooked.commit(code=1).text
    assert hooked.calls() == 0
