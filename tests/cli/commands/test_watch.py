import signal

import pytest

from promptdiff.cli.commands.watch import Saves
from promptdiff.daemon import client
from tests.support.endpoint import Answer
from tests.support.project import PROMPT, obedient
from tests.support.waiting import wait_until


@pytest.mark.slow
def test_watch_drops_superseded_work_and_makes_the_commit_free(hooked, model):
    def hold_drafts_until_dropped(request):
        if "Draft" in request.system:
            return Answer("right", held_until=lambda: client.status().jobs[0].stopping)
        return obedient(request)

    model.script = hold_drafts_until_dropped
    watching = hooked.start("promptdiff", "watch", "--jobs", "1")
    try:
        assert "at most $2" in watching.stderr.readline()
        hooked.write(PROMPT, "Draft.")
        wait_until(lambda: any("Draft" in request.system for request in model.requests))
        hooked.write(PROMPT, "Final.")
        wait_until(hooked.receipts)
    finally:
        watching.send_signal(signal.SIGINT)
        printed = watching.communicate(timeout=60)
    assert watching.returncode == 130
    assert "Dropped for a newer save" in printed[1]
    assert sum("Draft" in request.system for request in model.requests) == 1
    hooked.calls()
    hooked.commit()
    assert hooked.calls() == 0


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_watch_hears_a_ctrl_c_that_lands_in_a_finalizer(tmp_path):
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    with Saves(str(tmp_path)) as saves:
        Interrupted()
        with pytest.raises(KeyboardInterrupt):
            saves.wait()


def test_watch_ends_when_its_cap_is_spent(project):
    project.suite(pricing={"scripted": {"input": 1000, "output": 0}})
    project.edit("Be kind.")
    ended = project.promptdiff("watch", "--max-total-usd", "0.045", "--jobs", "1", code=3)
    assert "The cap of $0.045 is spent" in ended.text
    assert project.calls() == 5
