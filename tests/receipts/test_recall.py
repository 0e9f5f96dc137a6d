import pytest

from promptdiff.daemon import client
from tests.support.project import ORIGINAL, PROMPT, obedient, scenario

TEN = [scenario(f"s{number}") for number in range(10)]


@pytest.mark.slow
def test_a_teammate_with_an_empty_cache_takes_the_baseline_from_receipts(
    project, remote, tmp_path, monkeypatch
):
    project.suite(scenarios=TEN)
    project.edit("Be kind.")
    project.commit()
    project.git("push")
    client.stop()
    monkeypatch.setenv("PROMPTDIFF_HOME", str(tmp_path / "teammate"))
    teammate = project.clone(remote, "clone")
    teammate.promptdiff("sync")
    teammate.edit("Be quick.")
    (suite,) = teammate.report()["suites"]
    assert (suite["calls"], suite["scenarios"][0]["baseline"]["recorded"]) == (60, 5)


def test_a_model_that_changed_behind_its_name_is_reported_and_blocks_nothing(hooked, model):
    hooked.edit("Be kind.")
    hooked.commit()
    model.script = lambda request: "wrong" if "refund" in request.user else obedient(request)
    hooked.edit("Be quick.")
    text = hooked.commit().text
    assert (
        "Production got worse: on refund, the old prompt used to pass 100%, and now passes 0%"
        in text
    )
    assert hooked.receipts()[-1]["productionGotWorse"][0]["names"] == ["refund"]


@pytest.mark.slow
def test_after_a_failure_the_next_rewording_is_looked_at_harder_there(hooked, model):
    hooked.edit("BREAK refund")
    hooked.commit(code=1)
    hooked.write(PROMPT, f"{ORIGINAL}Be kind.")
    runs = {
        each["name"]: each["proposed"]["totalRuns"]
        for each in hooked.report()["suites"][0]["scenarios"]
    }
    assert runs["refund"] > runs["login"] == 5
    assert hooked.report()["calls"] == 0
