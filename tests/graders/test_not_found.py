import asyncio
import os
import sys

import pytest

from promptdiff.contracts.checks import CommandCheck
from promptdiff.graders.command import CommandGrader
from promptdiff.graders.not_found import CommandRun
from promptdiff.graders.protocol import Grade, GraderError
from tests.support.evaluations import evaluate
from tests.support.project import scenario


def graded_by(command, **keys):
    grader = {"type": "command", "command": command, **keys}
    return {"mode": "text", "runs": 1, "scenarios": [scenario("refund", grader=grader)]}


@pytest.mark.parametrize(
    "command",
    [
        "no-tester -q",
        "true && no-tester | cat",
        "! no-tester",
        "no-tester >/dev/null 2>&1",
        "/no/bin/no-tester",
        "env no-tester",
        "timeout 5 no-tester",
        "bash -c no-tester",
    ],
)
def test_a_program_that_is_not_there_is_no_grade(grade, tmp_path, command):
    with pytest.raises(GraderError, match=r"cannot run here: .*no-tester"):
        grade(CommandCheck(command), "I would run no-tester.", sandbox=tmp_path)


@pytest.mark.parametrize(
    "words", ["-m pytest", "-m no_tester -q", "-m no.tester", "-c 'import no'"]
)
def test_a_module_that_no_agent_could_have_written_is_no_grade(grade, tmp_path, words):
    with pytest.raises(GraderError, match="cannot run here: No module named"):
        grade(CommandCheck(f"{sys.executable} -IS {words}"), "no, no_tester", sandbox=tmp_path)


@pytest.mark.parametrize(("module", "is_lacking"), [("solution", False), ("pytest", True)])
def test_an_agent_that_writes_files_answers_for_a_missing_module(tmp_path, module, is_lacking):
    run = CommandRun(
        command=f"python -m {module}",
        code=1,
        passed=False,
        printed=f"/usr/bin/python: No module named {module}",
        sandbox=tmp_path,
        cwd=tmp_path,
        models_text="Done.",
        is_users_file=lambda file: False,
        agent_writes=True,
    )
    assert bool(run.lacking()) == is_lacking


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("./solution.sh", ""),
        ("sh solution.sh", ""),
        ("bash solution.sh", ""),
        ('"$PWD/solution"', ""),
        ("cat solution.txt", ""),
        (f"false && touch solution.py; {sys.executable} -IS -m solution", ""),
        ('sh "$PROMPTDIFF_OUTPUT_FILE"', f"{sys.executable} -IS -m no_tester"),
        ('sh "$PROMPTDIFF_OUTPUT_FILE"', "no-tester"),
        ('eval "$(cat "$PROMPTDIFF_OUTPUT_FILE")"', "no-tester"),
        (f'{sys.executable} -IS "$PROMPTDIFF_OUTPUT_FILE"', "import no_tester"),
        ('cat "$PROMPTDIFF_OUTPUT_FILE"; false', "/bin/sh: 1: cat: not found"),
    ],
)
def test_what_the_model_left_out_or_got_wrong_is_a_failure(grade, tmp_path, command, output):
    assert not grade(CommandCheck(command), output, sandbox=tmp_path).passed


def test_a_fallback_or_an_expected_code_still_passes(grade, tmp_path):
    assert grade(CommandCheck("no-tester || true"), sandbox=tmp_path).passed
    for command, code in (("no-tester", 127), ("exit 125", 125), ("exit 77", 77)):
        assert grade(CommandCheck(command, expect_exit_code=code), sandbox=tmp_path).passed


@pytest.mark.parametrize(
    "command",
    ["cd app && no-tester", "if true; then :; fi", "A=1 true", "./made", "f() { :; }; f", "[ a ]"],
)
def test_a_command_that_may_work_is_ready(command):
    checking = CommandGrader(CommandCheck(command)).check_ready({"PATH": "/usr/bin:/bin"})
    assert asyncio.run(checking) is None


@pytest.mark.parametrize(
    ("command", "script", "message"),
    [
        ("sh check", "no-tester\nexit 1", "not found"),
        (f"{sys.executable} -IS check", "import no_tester", "No module named 'no_tester'"),
        ("sh check", "echo The service is down; exit 125", "(exit 125). The service is down"),
    ],
)
def test_a_script_of_the_suites_that_cannot_grade_leaves_it_incomplete(
    folder, command, script, message
):
    folder.write("prompts/check", script)
    result = evaluate(folder, **graded_by(command, inputs="check"))
    assert result.verdict == "incomplete" and message in result.errors[0]


def install_tester(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/no-tester").write_text('#!/bin/sh\ngrep -q right "$PROMPTDIFF_OUTPUT_FILE"')
    (tmp_path / "bin/no-tester").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)


@pytest.mark.slow
def test_a_commit_waits_for_the_program_and_then_passes(hooked, tmp_path, monkeypatch):
    hooked.suite(**graded_by("no-tester -q"))
    hooked.save()
    hooked.edit("Be kind.")
    assert "no-tester: not found" in hooked.commit(code=1).text
    assert hooked.receipts() == []
    install_tester(tmp_path, monkeypatch)
    assert "PASS" in hooked.commit().text


@pytest.mark.slow
def test_no_commit_passes_beside_a_grader_whose_module_is_missing(hooked):
    keys = graded_by("python -S -m no_tester -q")
    hooked.suite(**keys | {"scenarios": [scenario("login"), *keys["scenarios"]]})
    hooked.save()
    hooked.edit("BREAK refund")
    assert "No module named no_tester" in hooked.commit(code=1).text
    assert hooked.receipts() == []


@pytest.mark.slow
def test_a_commit_waits_while_its_grader_exits_125_and_then_passes(hooked, tmp_path):
    hooked.suite(**graded_by(f"test -e {tmp_path}/up || {{ echo Service down; exit 125; }}"))
    hooked.save()
    hooked.edit("Be kind.")
    assert "could not grade (exit 125). Service down" in hooked.commit(code=1).text
    assert hooked.receipts() == []
    (tmp_path / "up").touch()
    assert "PASS" in hooked.commit().text


def test_a_failure_that_an_early_release_cached_is_graded_again(folder, tmp_path, monkeypatch):
    async def as_it_was(self, reply, context):
        failure = "expected `no-tester` to exit 0, found exit 127"
        return Grade(failures=(failure,), detail="/bin/sh: 1: no-tester: not found")

    with monkeypatch.context() as early:
        early.setattr(CommandGrader, "grade", as_it_was)
        assert not evaluate(folder, **graded_by("no-tester")).scenarios[0].proposed.passes
    install_tester(tmp_path, monkeypatch)
    assert evaluate(folder, **graded_by("no-tester")).scenarios[0].proposed.passes


@pytest.mark.slow
def test_no_artifact_is_a_failure_under_a_gate(hooked):
    command = 'grep -q right "$PROMPTDIFF_OUTPUT_FILE" || exit "$PROMPTDIFF_NO_ARTIFACT_EXIT_CODE"'
    hooked.suite(**graded_by(command) | {"runs": 5})
    hooked.save()
    hooked.edit("BREAK refund")
    refused = hooked.commit(code=1).text
    assert "regressed" in refused and "no artifact" in refused


def test_a_script_that_runs_the_models_words_fails_them(folder):
    folder.write("prompts/check", 'eval "$(cat "$PROMPTDIFF_OUTPUT_FILE")"')
    result = evaluate(folder, **graded_by("sh check", inputs="check"))
    assert result.nothing_passed and not result.scenarios[0].proposed.unscored


def test_a_program_that_the_agents_own_script_lacks_is_a_failure(grade, tmp_path):
    (tmp_path / "solution").write_text("no-tester")
    assert "exit 127" in grade(CommandCheck("sh solution"), sandbox=tmp_path).failures[0]
