import json

import msgspec
import pytest

from promptdiff.errors import Refusal
from tests.support.evaluations import evaluate, job_of, parts_of
from tests.support.project import SUITE, scenario

CHECK = 'grep -q right "$PROMPTDIFF_OUTPUT_FILE"\n'


def graded_by(command, **keys):
    grader = {"type": "command", "command": command, **keys}
    return {"mode": "text", "scenarios": [scenario("refund", grader=grader)]}


@pytest.mark.slow
def test_a_script_beside_the_suite_is_refused_until_it_is_an_input(hooked):
    hooked.write("prompts/check.sh", CHECK)
    hooked.suite(**graded_by("sh check.sh"))
    hooked.save()
    hooked.edit("BREAK refund")
    assert "Add `inputs: [check.sh]`" in hooked.commit(code=1).text
    hooked.suite(**graded_by("sh check.sh", inputs=["check.sh"]))
    hooked.git("commit", "--no-verify", "-m", "Add the input", SUITE)
    assert "regressed" in hooked.commit(code=1).text


@pytest.mark.parametrize(
    "command", ["./check.sh", "true && A=1 bash -e check.sh x", "uv run python3 -u check.sh"]
)
def test_each_way_to_run_the_script_is_refused(folder, command):
    folder.write("prompts/check.sh", CHECK)
    folder.suite(**graded_by(command))
    with pytest.raises(Refusal, match=r"inputs: \[check.sh\]"):
        job_of(folder.path / SUITE)


@pytest.mark.parametrize(
    "keys",
    [
        graded_by("grep -q check.sh notes"),
        graded_by('cp "$PROMPTDIFF_OUTPUT_FILE" check.sh; sh check.sh'),
        graded_by("sh check.sh") | {"sandbox": {"seed": "seed"}},
        graded_by("sh check.sh") | {"runner": "claude-p", "baseUrl": None, "tools": "Write"},
    ],
)
def test_a_file_of_the_same_name_that_the_sandbox_will_have_is_not_refused(folder, keys):
    for path in ("prompts/check.sh", "prompts/seed/check.sh"):
        folder.write(path, CHECK)
    folder.edit("Write check.sh.")
    folder.suite(**keys)
    assert job_of(folder.path / SUITE).scenarios[0].checks[0].inputs == ()


def test_an_edit_to_an_input_moves_the_bench_and_grades_the_same_replies_again(folder):
    benches = set()
    for script, passes in (("exit 1", False), (CHECK, True)):
        folder.calls()
        folder.write("prompts/check.sh", script)
        result = evaluate(folder, runs=1, **graded_by("sh check.sh", inputs="check.sh"))
        assert bool(result.scenarios[0].proposed.passes) == passes
        benches.add(parts_of(folder.path / SUITE)[2].manifest())
    assert (len(benches), folder.calls()) == (2, 0)


def test_an_input_keeps_its_name_in_a_suite_that_extends_its_file(folder):
    folder.write("shared/check.sh", CHECK)
    folder.write("shared/base.json", json.dumps(graded_by("sh check.sh", inputs="check.sh")))
    result = evaluate(folder, runs=1, extends="../shared/base.json", scenarios=None)
    assert result.scenarios[0].proposed.passes


def test_rows_share_one_copy_of_the_inputs(folder):
    folder.write("prompts/check.sh", "#" * 100_000)
    folder.write("prompts/cases.csv", "a\n" + "1\n" * 100)
    keys = graded_by("sh check.sh", inputs="check.sh")
    keys["scenarios"][0]["dataset"] = "cases.csv"
    folder.suite(**keys)
    assert 100_000 < len(msgspec.msgpack.encode(job_of(folder.path / SUITE))) < 200_000


def test_a_typescript_grader_file_is_refused_with_a_grader_that_loads(hooked):
    hooked.write("prompts/grade.eval.ts", "")
    hooked.suite(scenarios=[scenario("a", grader={"file": "./grade.eval.ts", "name": "no gaps"})])
    refused = hooked.commit(code=1)
    assert "./grade.eval.ts is a TypeScript grader file" in refused.text
    grader = json.loads(refused.text[refused.text.index('{"type') : refused.text.index("]}") + 2])
    hooked.suite(mode="text", scenarios=[scenario("a", grader=grader)])
    (check,) = job_of(hooked.path / SUITE).scenarios[0].checks
    assert check.command.endswith("grade --file grade.eval.ts --name 'no gaps'") and check.inputs
