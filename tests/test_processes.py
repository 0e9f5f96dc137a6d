import asyncio
import os
import signal
import subprocess
import sys
import time

import pytest

from promptdiff import processes
from promptdiff.processes import Tail, run_process

ENVIRONMENT = {"PATH": "/usr/bin:/bin"}
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="strays are found through /proc")


def shell(script, folder, **settings):
    defaults = {"environment": ENVIRONMENT, "timeout_s": 30, "stdout": Tail()}
    return run_process(["/bin/sh", "-c", script], cwd=folder, **defaults | settings)


def ends(pid):
    """A kill takes effect a moment after it is sent, and an orphan may stay a zombie."""
    for _ in range(200):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(int(pid))], capture_output=True)
        if state.stdout.strip()[:1] in (b"", b"Z"):
            return True
        time.sleep(0.01)
    return False


def test_input_both_outputs_and_the_exit_code_come_through(tmp_path):
    out, err = Tail(2_000_000), Tail()
    data = b"x" * 1_000_000
    code = asyncio.run(shell("cat; pwd >&2; exit 7", tmp_path, stdin=data, stdout=out, stderr=err))
    assert (code, out.text(), err.text()) == (7, data.decode(), str(tmp_path.resolve()))


def test_without_a_second_sink_both_outputs_are_merged_in_order(tmp_path):
    out = Tail()
    asyncio.run(shell("echo a; echo b >&2; echo c", tmp_path, stdout=out))
    assert out.text() == "a\nb\nc"


def test_a_signal_is_a_negative_code(tmp_path):
    assert asyncio.run(shell("kill -9 $$", tmp_path)) == -9


def test_a_missing_program_is_an_os_error(tmp_path):
    running = run_process(["./nothing"], cwd=tmp_path, environment={}, timeout_s=1, stdout=Tail())
    with pytest.raises(FileNotFoundError):
        asyncio.run(running)


def test_the_child_gets_the_given_variables_less_gits_and_none_of_ours(tmp_path, monkeypatch):
    monkeypatch.setenv("OURS", "1")
    out = Tail()
    environment = ENVIRONMENT | {"GIT_DIR": "a", "GIT_INDEX_FILE": "b", "GITHUB_SHA": "c"}
    asyncio.run(shell("env", tmp_path, environment=environment, stdout=out))

    assert "GITHUB_SHA=c" in out.text()
    assert "GIT_" not in out.text() and "OURS" not in out.text()


def test_a_deadline_first_asks_politely(tmp_path):
    out = Tail()
    script = "trap 'echo tidied; exit' TERM; sleep 60 & wait"
    with pytest.raises(TimeoutError):
        asyncio.run(shell(script, tmp_path, timeout_s=0.3, stdout=out))
    assert out.text() == "tidied"


def test_a_child_that_ignores_the_request_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "GRACE_S", 0.05)
    out = Tail()
    with pytest.raises(TimeoutError):
        asyncio.run(
            shell("trap '' TERM; sleep 60 & echo $!; wait", tmp_path, timeout_s=0.3, stdout=out)
        )
    assert ends(out.text())


@pytest.mark.parametrize("start", ["", "env -i", "nohup", pytest.param("setsid", marks=needs_proc)])
def test_what_a_finished_program_left_running_is_ended(tmp_path, start):
    script = f"{start} /bin/sh -c 'echo $$ > pid; exec sleep 60' & until [ -s pid ]; do :; done"
    assert asyncio.run(shell(script, tmp_path)) == 0
    assert ends((tmp_path / "pid").read_text())


@needs_proc
def test_a_child_with_its_own_session_and_no_variables_is_ended_at_the_deadline(tmp_path):
    out = Tail()
    script = "setsid env -i /bin/sleep 60 & echo $!; wait"
    with pytest.raises(TimeoutError):
        asyncio.run(shell(script, tmp_path, timeout_s=0.3, stdout=out))
    assert ends(out.text())


def test_cancelling_ends_the_children(tmp_path):
    out = Tail()

    async def cancel_once_started():
        task = asyncio.create_task(shell("sleep 60 & echo $!; wait", tmp_path, stdout=out))
        while not out.text():
            await asyncio.sleep(0.005)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_once_started())
    assert ends(out.text())


def test_a_sinks_error_stops_the_program_and_is_raised(tmp_path):
    def full(chunk):
        raise OverflowError

    with pytest.raises(OverflowError):
        asyncio.run(shell("echo $$ > pid; exec yes", tmp_path, stdout=full))
    assert ends((tmp_path / "pid").read_text())


def test_a_younger_bystander_and_a_parallel_run_are_not_signalled(tmp_path):
    async def overlap():
        first = asyncio.create_task(shell("until [ -e go ]; do sleep 0.01; done", tmp_path))
        await asyncio.sleep(0)
        second = asyncio.create_task(shell("until [ -e end ]; do sleep 0.01; done", tmp_path))
        await asyncio.sleep(0)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as bystander:
            (tmp_path / "go").touch()
            await first
            (tmp_path / "end").touch()
        return bystander.returncode, await second

    assert asyncio.run(overlap()) == (0, 0)


def test_only_the_childs_own_group_is_signalled(tmp_path, monkeypatch):
    groups = []
    monkeypatch.setattr(os, "killpg", lambda group, number: groups.append((group, number)))
    out = Tail()
    asyncio.run(shell("echo $$", tmp_path, stdout=out))
    assert groups == [(int(out.text()), signal.SIGKILL)]


def test_a_tail_keeps_only_the_end_even_when_it_splits_a_character():
    tail = Tail(4)
    tail(b"start ")
    tail("éabc".encode())
    assert tail.text() == "\ufffdabc"
