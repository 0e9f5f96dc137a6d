import os
import signal
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import promptdiff
from promptdiff.daemon import address, client
from tests.support.endpoint import Answer
from tests.support.project import PROMPT, Project, obedient
from tests.support.waiting import wait_until


def held_after(model, answered):
    """Answers that many calls, and holds the rest until the event is set."""
    release, allowed = threading.Event(), threading.Semaphore(answered)

    def script(request):
        if not allowed.acquire(blocking=False):
            release.wait(60)
        return obedient(request)

    model.script = script
    return release


def is_idle():
    return not client.status().jobs


def test_start_status_and_stop(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-first-client")
    pid = project.promptdiff("daemon", "start", "--json").json["pid"]
    assert project.promptdiff("daemon", "status", "--json").json["pid"] == pid
    assert stat.S_IMODE(address.socket_folder().stat().st_mode) == 0o700
    assert stat.S_IMODE(address.socket_path().stat().st_mode) == 0o600
    assert os.readlink(f"/proc/{pid}/cwd") == "/"
    assert not any("pipe" in os.readlink(f"/proc/{pid}/fd/{number}") for number in range(3))
    assert b"sk-of" not in Path(f"/proc/{pid}/environ").read_bytes()
    project.promptdiff("daemon", "stop")
    assert project.promptdiff("daemon", "status", "--json").json["running"] is False


def test_clients_that_start_at_once_get_one_daemon(folder):
    with ThreadPoolExecutor(6) as pool:
        starts = pool.map(lambda _: folder.promptdiff("daemon", "start", "--json"), range(6))
        assert len({start.json["pid"] for start in starts}) == 1


def test_it_goes_when_idle(monkeypatch):
    monkeypatch.setenv("PROMPTDIFF_DAEMON_IDLE_S", "1")
    client.start()
    wait_until(lambda: client.status() is None)
    assert not address.socket_path().exists()


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["daemon", "client", "interrupt"])
def test_a_rerun_after_a_kill_repeats_only_the_calls_that_were_in_flight(project, model, victim):
    release = held_after(model, 10)
    project.edit("Be kind.")
    running = project.start("promptdiff", "--jobs", "4")
    wait_until(lambda: len(model.requests) == 14)
    assert project.promptdiff("daemon", "status", "--json").json["jobs"][0]["done"] == 10
    if victim == "daemon":
        os.kill(client.status().pid, signal.SIGKILL)
    else:
        running.send_signal(signal.SIGKILL if victim == "client" else signal.SIGINT)
    complaint = running.communicate()[1]
    assert running.returncode == {"daemon": 3, "client": -9, "interrupt": 130}[victim]
    assert ("Run the command again" in complaint) == (victim == "daemon")
    client.status()  # by now it has seen the client go
    release.set()
    if victim != "daemon":
        wait_until(is_idle)
    assert (project.calls(), project.receipts()) == (14, [])

    report = project.report()
    assert report["calls"] == (20 if victim == "daemon" else 16)
    assert (report["verdict"], report["calls"] + report["cachedCalls"]) == ("pass", 30)


def test_ctrl_c_without_a_daemon_keeps_the_finished_samples(project, model):
    release = held_after(model, 10)
    project.edit("Be kind.")
    running = project.start("promptdiff", "--jobs", "4", "--no-daemon")
    wait_until(lambda: len(model.requests) == 14)
    running.send_signal(signal.SIGINT)
    assert running.communicate()[1].endswith("Interrupted. Finished samples are kept.\n")
    assert running.returncode == 130
    release.set()
    assert project.report("--dry-run", "--no-daemon")["plan"]["callsCached"] == 10


@pytest.mark.slow
def test_eight_worktrees_commit_at_once_under_one_limit(hooked, model, tmp_path):
    def unhurried(request):
        answer = obedient(request)
        answer.held_until = lambda: len(client.status().jobs) > 1 or len(model.requests) > 16
        return answer

    def commit(number):
        tree = Project(tmp_path / f"tree{number}", model)
        tree.edit(f"BREAK login {number}" if number % 2 else f"Rule {number}.")
        tree.commit(code=number % 2)
        blob = tree.id_of(f":{PROMPT}")
        return tree.git("notes", "--ref", "promptdiff", "show", blob).json["verdict"]

    model.script = unhurried
    for number in range(8):
        hooked.git("worktree", "add", "-q", str(tmp_path / f"tree{number}"))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(commit, range(8))) == ["pass", "fail"] * 4
    assert model.peak <= 16
    assert hooked.calls() == hooked.promptdiff("cache", "stats", "--json").json["samples"]


@pytest.mark.slow
def test_clients_keep_their_own_keys_and_no_key_is_written(project, model, home):
    def leaky(request):
        key = request.headers["authorization"]
        return Answer(f"bad key {key}", status=401) if "Third" in request.system else f"right {key}"

    model.script = leaky
    printed = ""
    for name, code in (("First", 0), ("Second", 0), ("Third", 3)):
        project.edit(name)
        key = f"sk-secret-of-{name}"
        printed += project.promptdiff(
            "--json", env={**os.environ, "OPENAI_API_KEY": key}, code=code
        ).text
        assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {key}"}
        project.calls()
    printed += project.promptdiff("show").text + str(project.receipts())
    assert "sk-secret" not in printed
    files = [file for file in home.rglob("*") if file.is_file()]
    assert not [file for file in files if b"sk-secret" in file.read_bytes()]


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["deleted", "corrupt", "folder deleted", "stale socket"])
def test_damage_heals(project, home, damage):
    project.edit("Be kind.")
    project.report()
    if damage == "stale socket":
        os.kill(client.status().pid, signal.SIGKILL)
    elif damage == "corrupt":
        project.promptdiff("daemon", "stop")
        (home / "promptdiff/cache.sqlite").write_bytes(b"not a database" * 1000)
    else:
        project.shell(f"rm -r {home}/promptdiff{'/cache.sqlite*' if damage == 'deleted' else ''}")
    healed = project.promptdiff("--json")
    assert healed.json["calls"] == (0 if damage == "stale socket" else 30)
    assert "without the daemon" not in healed.stderr
    assert project.promptdiff("cache", "stats", "--json").json["samples"] == 30


def test_a_long_home_path_still_gets_a_daemon(tmp_path, monkeypatch):
    monkeypatch.setenv("PROMPTDIFF_HOME", str(tmp_path / ("long" * 40)))
    assert client.start().pid == client.stop()[0]


@pytest.mark.slow
def test_two_versions_each_get_their_own_daemon_and_share_the_cache(project, tmp_path):
    project.shell(
        f"mkdir {tmp_path}/other && cp -r {Path(promptdiff.__file__).parent} {tmp_path}/other"
    )
    (tmp_path / "other/promptdiff/__init__.py").write_text('__version__ = "99.0"\n')
    other = {**os.environ, "PYTHONPATH": str(tmp_path / "other")}
    project.edit("Be kind.")
    assert (project.report()["calls"], project.report(env=other)["calls"]) == (30, 0)
    assert project.promptdiff("daemon", "status", "--json", env=other).json["version"] == "99.0"
    assert len(client.stop()) == 2


@pytest.mark.slow
def test_where_no_daemon_can_run_the_engine_runs_in_process(project, home):
    address.socket_folder().parent.mkdir(exist_ok=True)
    address.socket_folder().write_text("in the way")
    project.edit("Be kind.")
    ran = project.promptdiff()
    address.socket_folder().unlink()
    assert "Running without the daemon" in ran.stderr
    assert project.calls() == 30
