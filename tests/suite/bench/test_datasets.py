import json

import pytest
from msgspec.structs import replace

from promptdiff.errors import Refusal
from promptdiff.suite.bench.datasets import read_rows
from tests.support.evaluations import job_of
from tests.support.project import PROMPT, SUITE, scenario
from tests.support.workbooks import workbook


def scenarios_of(folder, name, content):
    folder.write(f"prompts/{name}", content)
    grader = {"type": "text", "equals": "{{want}}"}
    folder.suite(scenarios=[{"dataset": name, "prompt": "{{ticket}}", "grader": grader}])
    return [replace(each, content="") for each in job_of(folder.path / SUITE).scenarios]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.csv", '\ufeffName;Ticket;WANT\r\n\r\na;"x, ""y""\r\n{{z}}";1\r\n;;\r\n'),
        ("c.csv", 'sep=;\nname; ticket ;want;\na;"x, ""y""\n{{z}}";1;\n'),
        ("c.csv", 'name, ticket, want\ra, "x, ""y""\r{{z}}", 1\r'),
        ("c.tsv", 'name\tticket\twant\na\t"x, ""y""\n{{z}}"\t1'),
        ("c.jsonl", '{"name": "a", "ticket": "x, \\"y\\"\\n{{z}}", "want": "1"}\r\n\r\n'),
    ],
)
def test_a_file_as_it_is_really_saved_equals_a_clean_one(folder, name, content):
    clean = scenarios_of(folder, "clean.csv", 'name,ticket,want\na,"x, ""y""\n{{z}}",1\n')
    assert clean[0].proposed.messages[0]["content"] == 'x, "y"\n{{z}}'
    assert scenarios_of(folder, name, content) == clean


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.csv", "ticket,want\na,b\nc,d,e\n", "c.csv, line 3: the row has 3 cells"),
        ("c.csv", 'ticket,want\n"open,b\n', "c.csv, line 2"),
        ("c.csv", "ticket,Ticket\na,b\n", "two columns"),
        ("c.csv", "ticket,want\n", "has no rows"),
        ("c.csv", "tikcet,want\na,b\n", 'Did you mean "tikcet"'),
        ("c.csv", "ticket,want\né,b\n".encode("cp1252"), r"not UTF-8 text \(line 2\)"),
        ("c.csv", "ticket,want\na,b\n ,c\n", "leaves the message {{ticket}} empty"),
        ("c.csv", "ticket,want\na,1\nTotal,7\n", 'line 3: "Total" looks like a total row'),
        ("c.xlsx", workbook([["Notes"]], [["ticket"], ["a"]]), 'sheets "S1" and "S2"'),
        ("c.xlsx", "ticket,want\na,b\n", "cannot be read as a workbook"),
        ("c.xlsx", workbook([["ticket"], ["a"], ["b", "c"]]), "c.xlsx, row 3"),
        ("c.jsonl", '{"ticket": "a"}\n[1]\n', "c.jsonl, line 2"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_malformed_dataset_names_the_place(folder, name, content, message):
    with pytest.raises(Refusal, match=message):
        scenarios_of(folder, name, content)


TABLE = [["ticket", "want"], ["é", 2], ["b", 0.1 + 0.2], ["c", True]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.csv", "Cases,\nMarch,\n,\nticket,want\né,2\nb,0.3\nc,TRUE\n"),
        ("c.csv", "Cases, March\n\nticket;want\né;2\nb;0.3\nc;TRUE\n"),
        ("c.csv", "ticket,want\né ,2\xa0\nb,0.3\t\n , \nc,TRUE\nTotal:,2.3\n"),
        ("c.tsv", "Cases\r\nticket\twant\r\né\t2\r\nb\t0.3\r\nc\tTRUE".encode("utf-16")),
        ("c.xlsx", workbook(TABLE)),
        ("c.xlsx", workbook([], [["Cases"], [], *TABLE, [], ["Total", 3]])),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_titles_padding_and_totals_are_no_part_of_the_rows(name, content):
    rows = read_rows(content.encode() if isinstance(content, str) else content, name)
    assert rows == [
        {"ticket": "é", "want": "2"},
        {"ticket": "b", "want": "0.3"},
        {"ticket": "c", "want": "TRUE"},
    ]


@pytest.mark.parametrize(
    ("name", "content", "cells"),
    [
        ("c.csv", "ticket\nlate; lost\nslow; rude\n", ["late; lost", "slow; rude"]),
        ("c.csv", ",ticket\na,b\nc,d\n", ["b", "d"]),
        ("c.csv", 'ticket\n"  x\n  y\n"\n', ["  x\n  y\n"]),
        ("c.csv", "ticket,want\na,b\nTotal,billing\n", ["a", "Total"]),
        ("c.jsonl", '{"ticket": " a "}\n{}\n{"ticket": ""}\n', [" a "]),
    ],
)
def test_a_case_is_not_taken_for_a_title_a_total_or_padding(name, content, cells):
    assert [row["ticket"] for row in read_rows(content.encode(), name)] == cells


def test_a_sheet_with_a_cell_far_from_the_rest_is_refused():
    with pytest.raises(Refusal, match="limit of 2,000,000 cells"):
        read_rows(workbook([["a"] * 2000, *[[]] * 1000, ["b"]]), "c.xlsx")


def first_row(folder, name, content, own=None, **keys):
    folder.write(f"prompts/{name}", content)
    folder.suite(scenarios=[scenario("s", dataset=name, **{"prompt": None} | (own or {}))], **keys)
    job = job_of(folder.path / SUITE)
    request = job.scenarios[0].proposed
    return job.blobs[request.system].decode(), request


def test_false_is_false_and_a_rows_label_does_not_beat_a_binding(folder):
    folder.write(PROMPT, "I am {{ name }}.{% if vip %} Hurry.{% endif %} {{ vip }}")
    render = {"syntax": "jinja", "vars": {"name": "the helper", "vip": True}}
    system, _ = first_row(folder, "c.csv", "name,input,vip\nrow,hi,FALSE", render=render)
    assert system == "I am the helper. FALSE"


@pytest.mark.parametrize("column", ["messages", "input"])
def test_a_row_may_hold_a_conversation_which_stays_literal(folder, column):
    turns = [{"role": "user", "content": "{{id}}"}]
    row = json.dumps({column: turns, "id": "7"})
    _, request = first_row(folder, "c.jsonl", row, {"toolResults": {"find": ["order {{id}}"]}})
    assert (list(request.messages), request.tool_results) == (turns, {"find": ["order 7"]})


@pytest.mark.parametrize(
    ("own", "message"), [({}, "nothing is bound to tikcet"), ({"prompt": "hi"}, "no `input`")]
)
def test_a_template_that_would_drop_the_rows_text_is_refused(folder, own, message):
    folder.write("prompts/user.md", "{{tikcet}}")
    with pytest.raises(Refusal, match=message):
        first_row(folder, "c.csv", "ticket\nhi", own, template="user.md")
