import subprocess

import pytest

from promptdiff.contracts.checks import CommandCheck
from promptdiff.errors import Refusal
from promptdiff.graders.registry import grader_for


@pytest.fixture
def box(tmp_path):
    (tmp_path / "box").mkdir()
    return tmp_path / "box"


def test_it_passes_on_the_expected_exit_code_only(grade, box):
    assert grade(CommandCheck("true"), sandbox=box).passed
    assert grade(CommandCheck("exit 3", expect_exit_code=3), sandbox=box).passed
    result = grade(CommandCheck("true", expect_exit_code=3), sandbox=box)
    assert result.failures == ("expected `true` to exit 3, found exit 0",)


def test_it_runs_in_the_sandbox_or_a_folder_in_it(grade, box):
    (box / "app").mkdir()
    assert grade(CommandCheck("test -d app"), sandbox=box).passed
    assert grade(CommandCheck("test -d ../app", cwd="app"), sandbox=box).passed


def test_the_answer_is_in_a_file_outside_the_sandbox(grade, box):
    answer = "$(touch made) `é`\r\n"
    check = CommandCheck('test -z "$(ls -A)" && cp "$PROMPTDIFF_OUTPUT_FILE" copy')

    assert grade(check, f"<think>hm</think>{answer}", sandbox=box).passed
    assert {file.name: file.read_bytes() for file in box.iterdir()} == {"copy": answer.encode()}


def test_the_shell_is_no_login_shell(grade, box, home):
    (home / ".profile").write_text("export PROFILE_READ=1")
    check = CommandCheck('test -z "$PROFILE_READ"')
    assert grade(check, sandbox=box, variables={"HOME": str(home)}).passed


def test_a_failure_keeps_a_bounded_tail_of_the_output_without_keys(grade, box):
    check = CommandCheck('yes | head -c 5000000; echo "$MY_KEY" >&2; exit 1')
    result = grade(check, sandbox=box, variables={"MY_KEY": "0123456789abcdef"})
    assert result.detail.endswith("y\n$MY_KEY") and len(result.detail) == 4000


def test_a_command_that_outlasts_its_timeout_fails(grade, box):
    result = grade(CommandCheck("sleep 60", timeout_ms=50), sandbox=box)
    assert "still running after 50 ms (timeoutMs)" in result.failures[0]


def test_a_command_ended_by_a_signal_fails(grade, box):
    assert "signal 9" in grade(CommandCheck("kill -9 $$"), sandbox=box).failures[0]


def test_git_in_a_hook_does_not_touch_the_users_repo(grade, box, tmp_path):
    repo = tmp_path / "repo"
    subprocess.run(["git", "init", "-q", repo], check=True)
    hook = {"GIT_DIR": str(repo / ".git"), "GIT_INDEX_FILE": str(repo / ".git/index")}

    assert grade(CommandCheck("touch a; git init; git add a"), sandbox=box, variables=hook).passed
    assert (box / ".git/index").exists() and not (repo / ".git/index").exists()


def test_a_rows_cells_are_variables_and_never_part_of_the_command(grade, box):
    cell = "'; touch made; $(touch made)"
    check = CommandCheck('printf %s "$want" {{want}} > seen', variables={"want": cell})

    assert grade(check, sandbox=box).passed
    assert {file.name: file.read_text() for file in box.iterdir()} == {"seen": cell + "{{want}}"}


def test_a_folder_that_the_agent_did_not_make_or_linked_elsewhere_fails(grade, box, tmp_path):
    check = CommandCheck("touch made", cwd="app")
    assert "found none" in grade(check, sandbox=box).failures[0]
    (box / "app").symlink_to(tmp_path)
    assert "leads out" in grade(check, sandbox=box).failures[0]
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (CommandCheck(" "), "needs a command"),
        (CommandCheck("a\0"), "NUL"),
        (CommandCheck("true", cwd="/tmp"), "inside the sandbox"),
        (CommandCheck("true", cwd="a/../.."), "inside the sandbox"),
        (CommandCheck("true", variables={"a=b": ""}), "environment variable"),
        (CommandCheck("true", variables={"a": "x" * 200_000}), "128 KiB"),
    ],
)
def test_a_check_that_cannot_work_is_refused(check, words):
    with pytest.raises(Refusal, match=words):
        grader_for(check)
