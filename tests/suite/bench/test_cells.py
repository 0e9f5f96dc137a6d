"""JSON and YAML datasets, and cells that are lists, mappings or null."""

import json

import pytest

from promptdiff.errors import Refusal
from tests.support.evaluations import parts_of
from tests.support.judges import write_rows
from tests.support.measuring import measure, only_arm
from tests.support.project import SUITE, scenario

ROWS = [{"input": "a", "n": 1, "ok": True, "tags": ["x"]}, {"input": "b", "n": 1.5, "ok": None}]
YAML = "- {input: a, n: 1, ok: true, tags: [x]}\n- input: b\n  n: 1.5\n  ok:\n"
GRADER = {"type": "text", "contains": ["right"]}


def rows_in(folder, dataset):
    folder.suite(scenarios=[{"dataset": dataset, "grader": GRADER}])
    return [each.row for each in parts_of(folder.path / SUITE)[2].scenarios]


def run_row(folder, row, **keys):
    write_rows(folder, "rows.jsonl", [{"input": "a"} | row])
    return only_arm(measure(folder, scenarios=[{"dataset": "rows.jsonl", "grader": GRADER} | keys]))


@pytest.mark.parametrize(
    ("dataset", "text"),
    [
        ("rows.json", json.dumps(ROWS)),
        ("rows.yaml", YAML),
        ("prompt.yml#testData", f"model: x\ntestData:\n{YAML}"),
        ("all.json#data.rows", json.dumps({"data": {"rows": ROWS}})),
    ],
)
def test_cells_keep_their_types(folder, dataset, text):
    folder.write(f"prompts/{dataset.partition('#')[0]}", text)
    assert json.dumps(rows_in(folder, dataset)) == json.dumps(ROWS)


def test_yaml_that_would_be_sent_otherwise_than_it_was_typed_stays_text(folder):
    folder.write(
        "prompts/rows.yaml", "- {v: 1.10, zip: 01234, tel: +49, land: no, day: 2026-01-02}"
    )
    assert [*rows_in(folder, "rows.yaml")[0].values()] == [
        "1.10",
        "01234",
        "+49",
        "no",
        "2026-01-02",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"testData:\n{YAML}", "rows.yaml#testData"),
        ("- hello\n", "row 1: a row is a mapping"),
        ("- input: Order #12 is late\n", "quote"),
        ("[]", "has no rows"),
    ],
)
def test_a_file_that_is_no_list_of_rows_is_refused(folder, text, message):
    folder.write("prompts/rows.yaml", text)
    with pytest.raises(Refusal, match=f"(?i){message}"):
        rows_in(folder, "rows.yaml")


def test_a_prompt_and_its_rows_in_one_file_block_a_commit(hooked):
    text = "system: Route it. {}\ntestData:\n  - {{input: refund, want: [refund, right]}}\n"
    hooked.write("prompts/prompt.yml", text.format(""))
    grader = {"type": "text", "contains": "{{want}}"}
    rows = {"dataset": "prompt.yml#testData", "grader": grader, "each": True}
    hooked.suite(agent="prompt.yml#system", scenarios=[rows])
    hooked.save()
    hooked.write("prompts/prompt.yml", text.format("BREAK refund"))
    assert 'expected to contain "right"' in hooked.commit(code=1).text


@pytest.mark.parametrize(
    ("key", "output", "passes"),
    [
        ("contains", "gray or grey", 1),
        ("contains", "gray", 0),
        ("notContains", "blue", 1),
        ("notContains", "grey", 0),
        ("anyOf", "grey", 1),
        ("anyOf", "blue", 0),
    ],
)
def test_a_list_cell_is_its_items(folder, model, key, output, passes):
    model.script = lambda request: output
    grader = {"type": "text", key: "{{ideal}}"}
    assert run_row(folder, {"ideal": ["gray", "grey"]}, grader=grader).passes == passes


@pytest.mark.parametrize(("cell", "passes"), [(["x", 1], 1), (["x", True], 0), (None, 0)])
def test_an_assertion_compares_with_the_whole_cell(folder, model, cell, passes):
    model.script = lambda request: '{"tags": ["x", 1], "a": "a"}'
    grader = {"type": "json", "assert": ["tags == {{tags}}", 'a == "{{input}}"']}
    assert run_row(folder, {"tags": cell}, grader=grader).passes == passes


def test_a_null_cell_is_blank_and_a_nested_one_is_filled(folder, model):
    model.script = lambda request: "null in Oslo"
    grader = {"type": "text", "contains": "{{who.city}}", "notContains": "{{note}}"}
    row = {"note": None, "who": {"city": "Oslo"}}
    assert run_row(folder, row, prompt="[{{note}}] {{who.city}}", grader=grader).passes == 1
    assert model.requests[0].user == "[] Oslo"


def test_a_part_that_a_cell_lacks_is_refused(folder):
    with pytest.raises(Refusal, match=r"who\.town"):
        run_row(folder, {"who": {"city": "Oslo"}}, prompt="{{who.town}}")


def test_each_row_has_its_own_image_and_it_is_part_of_the_tests(project, model):
    write_rows(project, "rows.jsonl", [{"input": n, "picture": f"{n}.png"} for n in "ab"])
    for name in "ab":
        project.write(f"prompts/{name}.png", name)
    rows = {"dataset": "rows.jsonl", "images": ["{{picture}}"], "grader": GRADER}
    project.suite(scenarios=[rows])
    project.save()
    project.edit("Be kind.")
    project.report()
    sent = {
        (r.user, "base64,YQ==" in str(r.body), "base64,Yg==" in str(r.body)) for r in model.requests
    }
    assert sent == {("a", True, False), ("b", False, True)}
    project.write("prompts/b.png", "c")
    project.report()
    assert len({each["benchDigest"] for each in project.receipts()}) == 2


@pytest.mark.parametrize(("text", "passes"), [("12", 1), ("١٢", 0), ("12\n", 0)])
def test_a_schemas_pattern_means_what_json_schema_says(folder, model, text, passes):
    model.script = lambda request: json.dumps({"n": text})
    grader = {"type": "json", "schema": {"properties": {"n": {"pattern": r"^\d+$"}}}}
    assert only_arm(measure(folder, scenarios=[scenario("a", grader=grader)])).passes == passes
