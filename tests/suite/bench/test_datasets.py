import json

import pytest

from promptdiff.errors import Refusal
from tests.support.evaluations import job_of
from tests.support.project import PROMPT, SUITE, scenario


def scenarios_of(folder, name, content):
    folder.write(f"prompts/{name}", content)
    grader = {"type": "text", "equals": "{{want}}"}
    folder.suite(scenarios=[{"dataset": name, "prompt": "{{ticket}}", "grader": grader}])
    return job_of(folder.path / SUITE).scenarios


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.csv", '\ufeffName;Ticket;WANT\r\n\r\na;"x, ""y""\r\n{{z}}";1\r\n;;\r\n'),
        ("c.csv", 'sep=;\nname; ticket ;want;\na;"x, ""y""\n{{z}}";1;\n'),
        ("c.csv", 'name, ticket, want\ra, "x, ""y""\r{{z}}", 1\r'),
        ("c.tsv", 'name\tticket\twant\na\t"x, ""y""\n{{z}}"\t1'),
        ("c.jsonl", '{"name": "a", "ticket": "x, \\"y\\"\\n{{z}}", "want": 1}\r\n\r\n'),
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
        ("c.csv", "name,ticket,want\na,b,c\na,d,e\n", "c.csv, row 2: an earlier row"),
        ("c.csv", "ticket,want\n", "has no rows"),
        ("c.csv", "tikcet,want\na,b\n", 'Did you mean "tikcet"'),
        ("c.csv", "ticket,want\né,b\n".encode("cp1252"), r"not UTF-8 text \(line 2\)"),
        ("c.jsonl", '{"ticket": "a"}\n[1]\n', "c.jsonl, line 2"),
    ],
)
def test_a_malformed_dataset_names_the_place(folder, name, content, message):
    with pytest.raises(Refusal, match=message):
        scenarios_of(folder, name, content)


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
