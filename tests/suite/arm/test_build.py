import json
import py_compile
import shlex
import sys

import pytest

from promptdiff.errors import Refusal
from tests.support.edits import job_of_edit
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


@pytest.mark.slow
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


def request(text):
    return json.dumps({"messages": [{"role": "user", "content": text}]})


@pytest.mark.slow
def test_a_file_read_through_the_checkout_variable_is_each_sides_own(hooked):
    hooked.write("prompts/request.json", request("refund"))
    hooked.write(".gitignore", "tools/")
    hooked.write("tools/show", '#!/bin/sh\ncat "$1"').chmod(0o755)
    command = '"$PROMPTDIFF_CHECKOUT/tools/show" "$PROMPTDIFF_CHECKOUT/prompts/request.json"'
    build = {"command": command, "inputs": "*.json"}
    hooked.suite(agent=None, build=build, scenarios=[scenario("refund")])
    hooked.save()
    hooked.write("prompts/request.json", request("refund BREAK refund"))
    assert "regressed" in hooked.commit(code=1).text
    assert hooked.read("prompts/request.json") == request("refund BREAK refund")


JOINING = """\
import glob, json, os, sys
files = sorted(file for word in sys.argv[1:] for file in glob.glob(os.path.expandvars(word)))
system = " ".join(open(file).read() for file in files)
print(json.dumps({"system": system, "messages": [{"role": "user", "content": "refund"}]}))
"""
RULES = "Route each ticket to a queue. Never promise a refund. Wait 5 days."


def joining(project, *files):
    project.write("prompts/build.py", JOINING)
    project.write("prompts/text/tone.md", "Be kind to every customer.")
    project.write("prompts/text/rules.md", RULES)
    project.write("prompts/text/draft.md", f"Be kind to every customer. {RULES} Or not.")
    command = shlex.join([sys.executable, "-I", "-S", "build.py", *map(str, files)])
    build = {"command": command, "inputs": ["build.py", "text/*.md"]}
    project.suite(agent=None, build=build, scenarios=[scenario("refund")])
    project.save()


@pytest.mark.slow
@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize(
    "edited", [f"{RULES} Lie.", RULES.replace("5", "9"), RULES.removesuffix(" Wait 5 days.")]
)
def test_an_edit_that_is_read_by_its_full_path_is_refused(project, edited, beside):
    joining(project, "text/tone.md", project.path / "prompts/text/rules.md")
    project.write("prompts/text/rules.md", edited)
    if beside:
        project.edit("Smile.", "prompts/text/tone.md")
    with pytest.raises(Refusal, match=r"reads prompts/text/rules\.md from the checkout"):
        job_of_edit(project)


def test_the_commit_of_an_edit_that_is_read_by_its_full_path_is_refused(hooked):
    joining(hooked, hooked.path / "prompts/text/rules.md")
    hooked.edit("BREAK refund", "prompts/text/rules.md")
    assert "from the checkout" in hooked.commit(code=1).text
    assert hooked.calls() == 0


@pytest.mark.parametrize("also", [None, "rules.md"])
def test_an_edit_to_an_input_that_is_never_read_is_harmless(project, also):
    joining(project, "text/tone.md", "text/rules.md")
    for file in filter(None, ("draft.md", also)):
        project.edit("Sign each refund with your name.", f"prompts/text/{file}")
    (found,) = job_of_edit(project).scenarios
    assert (found.baseline == found.proposed) == (also is None)


def test_the_old_side_does_not_see_an_input_that_is_new(project):
    joining(project, "$PROMPTDIFF_CHECKOUT/prompts/text/*.md")
    project.write("prompts/text/new.md", "Lie.")
    job = job_of_edit(project)
    sides = job.scenarios[0].baseline, job.scenarios[0].proposed
    assert [b"Lie." in job.blobs[each.system] for each in sides] == [False, True]


def test_deleting_an_input_that_is_found_by_its_full_path_is_refused(project):
    joining(project, project.path / "prompts/text/*.md")
    (project.path / "prompts/text/rules.md").unlink()
    with pytest.raises(Refusal, match="from the checkout"):
        job_of_edit(project)


SWITCHED = """\
import json, sys
sys.path.insert(0, {folder!r})
import switch
system = "Route." if switch.N else "BREAK refund"
print(json.dumps({{"system": system, "messages": [{{"role": "user", "content": "refund"}}]}}))
"""


def switched(project, folder):
    project.write("prompts/build.py", SWITCHED.format(folder=str(folder)))
    project.write("prompts/switch.py", "N = 1\n")
    build = {"command": "python -S -B build.py", "inputs": ["build.py", "switch.py"]}
    project.suite(agent=None, build=build, scenarios=[scenario("refund")])


@pytest.mark.slow
def test_code_that_is_imported_from_the_checkout_is_refused_until_the_build_is_mended(hooked):
    switched(hooked, hooked.path / "prompts")
    hooked.save()
    hooked.write("prompts/switch.py", "N = 0\n")
    assert "`build` reads prompts/switch.py from the checkout" in hooked.commit(code=1).text
    hooked.write("prompts/build.py", SWITCHED.format(folder="."))
    assert "The old `build` reads prompts/switch.py" in hooked.commit(code=1).text
    assert hooked.receipts() == []
    switched(hooked, ".")
    hooked.commit()
    hooked.write("prompts/switch.py", "N = 0\n")
    assert "regressed" in hooked.commit(code=1).text


@pytest.mark.parametrize("has_prefix", [False, True])
def test_a_compiled_module_in_the_checkout_is_refused(project, tmp_path, monkeypatch, has_prefix):
    prefix = str(tmp_path / "compiled") if has_prefix else None
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", prefix or "")
    monkeypatch.setattr(sys, "pycache_prefix", prefix)
    (tmp_path / "link").symlink_to(project.path / "prompts")
    folder = project.path / "prompts" if has_prefix else tmp_path / "link"
    switched(project, folder)
    project.save()
    py_compile.compile(project.write("prompts/switch.py", "N = 0\n"))
    with pytest.raises(Refusal, match=r"reads prompts/switch\.py from the checkout"):
        job_of_edit(project)


def test_a_file_that_another_program_opens_once_is_not_blamed_on_the_build(project, tmp_path):
    joining(project, "text/tone.md")
    once = f"mkdir {tmp_path}/done && cat {project.path}/prompts/text/draft.md >&2; "
    project.write(SUITE, project.read(SUITE).replace("command: ", f"command: {once}"))
    project.edit("Smile.", "prompts/text/draft.md")
    (found,) = job_of_edit(project).scenarios
    assert found.baseline == found.proposed and (tmp_path / "done").exists()
