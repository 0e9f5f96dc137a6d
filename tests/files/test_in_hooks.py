"""What the commit hook makes of files as people write them."""

import json

import pytest

from tests.support.project import ORIGINAL, PROMPT, SUITE
from tests.support.workbooks import workbook


def test_a_python_prompt_that_a_function_adds_to_is_refused(hooked):
    module = 'RULES = []\ndef add(rule): RULES.append(rule)\n{}P = "\\n".join(RULES)\n'
    hooked.write("prompts/p.py", module.format(""))
    hooked.suite(agent="p.py#P")
    hooked.save()
    hooked.write("prompts/p.py", module.format('add("BREAK refund")\n'))
    assert "P is computed" in hooked.commit(code=1).text


@pytest.mark.slow
@pytest.mark.parametrize("label", ["", "Note: "])
def test_an_edit_to_prose_between_two_rules_is_tested(hooked, label):
    hooked.write(PROMPT, f"---\n{label}Be kind.\n---\n{ORIGINAL}")
    hooked.save()
    hooked.write(PROMPT, f"---\n{label}BREAK refund\n---\n{ORIGINAL}")
    assert "regressed" in hooked.commit(code=1).text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "syntax", "text"),
    [
        ("p.py#A", "default", 'A = "ab"\n' + 'A = f"{A}{A}"\n' * 29),
        ("p.j2", "jinja", "{% for _ in range(100000) %}" * 2 + "{% endfor %}" * 2),
        ("p.txt", "format", "{a:9999999999}"),
    ],
    ids=["python", "jinja", "format"],
)
def test_a_small_file_that_expands_without_end_is_refused(hooked, agent, syntax, text):
    hooked.write(f"prompts/{agent.partition('#')[0]}", text)
    hooked.suite(agent=agent, render={"syntax": syntax, "vars": {"a": "x"}})
    assert "past the limit of" in hooked.commit(code=1).text


def test_a_message_that_yaml_cuts_short_is_refused(hooked):
    hooked.write(SUITE, hooked.read(SUITE).replace("refund ticket", "refund #A12 is late"))
    assert "Quote the text" in hooked.commit(code=1).text


def with_dataset(project, name, content):
    """The model is right until it is told BREAK."""
    answer = json.dumps({"sum": 12.5, "queue": "billing"})
    project.endpoint.script = lambda request: "{}" if "BREAK" in request.system else answer
    grader = {"type": "json", "assert": ["sum == {{sum}}", 'queue == "{{queue}}"']}
    project.write(f"prompts/{name}", content)
    project.suite(scenarios=[{"dataset": name, "prompt": "{{ticket}}", "grader": grader}])
    project.save()


TICKETS = [f"ticket {letter}" for letter in "abcdefghijkl"]
ROWS = "".join(f"{ticket};12,5;billing \r\n" for ticket in TICKETS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.csv", f"Cases;;\r\nticket;sum;queue\r\n{ROWS};;\r\nTotal;150;\r\n".encode("utf-16")),
        (
            "c.xlsx",
            workbook(
                [["Cases"], ["ticket", "sum", "queue"], *([t, 12.5, "billing "] for t in TICKETS)]
            ),
        ),
    ],
    ids=["csv", "xlsx"],
)
def test_a_spreadsheet_as_it_was_saved_catches_a_bad_edit(hooked, name, content):
    with_dataset(hooked, name, content)
    hooked.edit("BREAK")
    assert "FAIL" in hooked.commit(code=1).text
    assert {request.user for request in hooked.endpoint.requests} == set(TICKETS)


def test_a_row_with_no_message_is_refused(hooked):
    with_dataset(hooked, "c.csv", "ticket,sum,queue\na,1,b\n,2,c\n")
    hooked.edit("Be kind.")
    assert "leaves the message {{ticket}} empty" in hooked.commit(code=1).text
