import json
from pathlib import Path

import pytest

from promptdiff.errors import Refusal
from tests.support.imports import imported, save
from tests.support.project import SUITE

CONFIG = {
    "prompts": ["Hi"],
    "providers": ["openai:m"],
    "tests": [{"assert": [{"type": "is-json"}]}],
}


def logs(answer):
    turns = ([{"role": "user", "content": f"{name} ticket"}] for name in ("refund", "login"))
    return [{"messages": [*each, {"role": "assistant", "content": answer}]} for each in turns]


def test_no_file_is_overwritten_and_none_is_written_beside_it():
    config = CONFIG | {"tests": [{"assert": [{"type": "javascript", "value": "true"}]}]}
    save("project.imported/assertions.json", "mine")
    with pytest.raises(Refusal, match=r"assertions\.json is there already, so nothing was written"):
        imported("promptfooconfig.yaml", config)
    assert Path("project.imported/assertions.json").read_text() == "mine"
    assert not Path("project.promptdiff.yaml").exists()
    assert imported("promptfooconfig.yaml", name="other").suites == ["other.promptdiff.yaml"]


def test_a_suite_is_never_changed_into_one_that_does_not_load():
    before = "runner: openai\nmodel: m\nscenarios:\n  - {name: logs-answers, prompt: Hi}\n"
    save("a.promptdiff.yaml", before)
    outcome = imported("logs.jsonl", logs("yes"), suite="a.promptdiff.yaml")
    assert 'two scenarios are named "logs-answers"' in outcome.problems[0] and outcome.paste
    assert Path("a.promptdiff.yaml").read_text() == before


def test_a_suite_takes_the_tests_of_two_files_and_each_once():
    save("a.promptdiff.yaml", "runner: openai\nmodel: m\n")
    for file in ("one.csv", "two.csv"):
        assert imported(file, "say,__expected\nHi,Hello", suite="a.promptdiff.yaml").addition
    with pytest.raises(Refusal, match="has these tests already"):
        imported("one.csv", suite="a.promptdiff.yaml")


def test_a_test_with_no_check_is_told():
    outcome = imported("promptfooconfig.yaml", CONFIG | {"tests": [*CONFIG["tests"], {}]})
    assert "Scenarios with no check, which gate nothing until they have one: 1." in outcome.notes


@pytest.mark.parametrize(
    ("file", "content", "options", "said"),
    [
        ("absent.jsonl", None, {}, "absent.jsonl does not exist"),
        ("a.jsonl", "\n", {}, "is empty"),
        ("a.jsonl", '{\n"messages":\n[\n', {}, "no line that is JSON"),
        ("a.csv", "input,answer\nHi,Hello", {}, "no __expected column"),
        ("a.json", "{", {}, "not valid JSON"),
        ("a.yaml", "colour: red", {}, "none of the formats"),
        ("promptfooconfig.js", "export default {}", {}, "is code"),
        ("a.prompt.yml", "messages: []", {}, "no `testData`"),
        ("promptfooconfig.yaml", CONFIG, {"limit": 3}, "--limit does not apply"),
        ("promptfooconfig.yaml", CONFIG, {"suite": "b.promptdiff.yaml"}, "does not exist"),
    ],
)
def test_bad_input_is_refused_with_its_cause(file, content, options, said):
    with pytest.raises(Refusal, match=said):
        imported(file, content, **options)


def test_logs_end_in_a_suite_that_blocks_a_bad_edit(project):
    project.suite(scenarios=None)
    project.endpoint.script = lambda request: "no" if "Refuse" in request.system else "yes"
    project.write("logs.jsonl", "\n".join(map(json.dumps, logs("yes"))))
    before = project.snapshot()
    preview = project.promptdiff("import", "logs.jsonl", "--dry-run", "--json").json
    assert (preview["format"], preview["tests"], preview["pasteInto"]) == ("logs", 2, SUITE)
    assert project.snapshot() == before
    first = project.promptdiff("import", "logs.jsonl")
    assert "personal data" in first.text and "scenarios" not in project.read(SUITE)
    project.shell(first.step("Or have it added"))
    project.save()
    project.edit("Refuse.")
    project.promptdiff("--no-daemon", code=1)
