import json
import sys

import pytest

from promptdiff.errors import Refusal
from tests.support.evaluations import evaluate, job_of
from tests.support.project import SUITE, scenario

CACHED = {"cache_control": {"type": "ephemeral"}}
PYTHON_BUILD = """\
import json, sys
sys.path.append(sys.argv[1])  # as an editable install does
from shop.prompts import SYSTEM
for each in json.load(sys.stdin):
    print(json.dumps({"system": SYSTEM, "messages": [{"role": "user", "content": each["prompt"]}]}))
"""


def test_cache_marks_and_the_providers_own_tools_are_sent_as_printed(folder, model):
    printed = {
        "system": [{"type": "text", "text": "Route.", **CACHED}],
        "messages": [{"role": "user", "content": "refund"}],
        "tools": [
            {"name": "find", "input_schema": {"type": "object"}, **CACHED},
            {"type": "web_search_20250305", "name": "web_search"},
        ],
    }
    folder.write("prompts/request.json", json.dumps(printed))
    build = {"command": "cat request.json", "inputs": "request.json"}
    keys = {"agent": None, "proposedSkills": None, "runner": "anthropic", "runs": 1}
    evaluate(folder, build=build, scenarios=[scenario("refund")], **keys)
    assert {key: model.requests[0].body[key] for key in printed} == printed


@pytest.mark.parametrize(
    ("schema", "message"),
    [("paramters: {}", 'Did you mean "parameters"'), ("type: bash_2025", "requestParams.tools")],
)
def test_no_part_of_a_function_is_dropped_silently(folder, schema, message):
    folder.write("prompts/tools.yaml", f"- name: find\n  {schema}")
    folder.suite(functions="tools.yaml")
    with pytest.raises(Refusal, match=message):
        job_of(folder.path / SUITE)


def test_a_rows_cells_reach_the_command_under_predictable_names(folder, tmp_path):
    folder.write("prompts/cases.csv", "Ticket,orderId\nhi,7")
    reply = json.dumps({"messages": [{"role": "user", "content": "hi"}]})
    build = {"command": f"cat >{tmp_path}/read; echo '{reply}'", "inputs": "triage.md"}
    folder.suite(agent=None, build=build, scenarios=[scenario("s", dataset="cases.csv")])
    job_of(folder.path / SUITE)
    (read,) = json.loads((tmp_path / "read").read_text())
    assert read["vars"] == {"ticket": "hi", "orderId": "7"}


def test_each_side_imports_its_own_copy_of_a_package(project):
    project.write("src/shop/__init__.py", "")
    project.write("src/shop/prompts.py", 'SYSTEM = "Route."')
    project.write("prompts/build.py", PYTHON_BUILD)
    command = f'{sys.executable} -B build.py "$PROMPTDIFF_CHECKOUT/src"'
    inputs = ["build.py", "/src/shop/prompts.py"]
    project.suite(agent=None, build={"command": command, "inputs": inputs})
    project.save()
    project.write("src/shop/prompts.py", 'SYSTEM = "BREAK refund"')
    assert project.report(code=1)["suites"][0]["verdict"] == "fail"


def test_a_command_that_reads_the_checkouts_copy_gets_a_warning(project):
    request = '{"messages": [{"role": "user", "content": "old"}]}'
    project.write("prompts/request.json", request)
    build = {"command": 'cat "$PROMPTDIFF_CHECKOUT/prompts/request.json"', "inputs": "*.json"}
    project.suite(agent=None, build=build, scenarios=[scenario("refund")])
    project.save()
    project.write("prompts/request.json", request.replace("old", "new"))
    assert "prints the same without prompts/request.json" in project.promptdiff().text
