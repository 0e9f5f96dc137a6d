import itertools
import re
from collections import defaultdict

import pytest
import yaml

from tests.support.project import ORIGINAL, PROMPT, SUITE, obedient, scenario


@pytest.mark.slow
def test_log_follows_renames_and_show_finds_a_receipt_in_each_way(hooked):
    hooked.edit("BREAK refund")
    hooked.promptdiff("--bypass", "refund", "--reason", "retired")
    hooked.commit()
    hooked.git("mv", "prompts", "moved")
    hooked.commit()
    hooked.edit("Be kind.", "moved/triage.md")
    hooked.commit()
    entries = hooked.promptdiff("log", "moved/triage.md", "--json").json["entries"]
    assert [entry["verdict"] for entry in entries] == ["pass", "pass", "none"]
    assert entries[0]["passRate"] == pytest.approx(2 / 3)
    assert entries[1]["bypass"]["reason"] == "retired"
    assert "<svg" in hooked.promptdiff("log", "--format", "html").stdout

    for subject in ([], ["HEAD"], ["moved/triage.md"], [entries[0]["receipt"][:8]]):
        shown = hooked.promptdiff("show", *subject).text
        assert entries[0]["receipt"] in shown
        assert "login is right" in shown
    hooked.promptdiff("cache", "clear")
    assert "not in this machine's cache" in hooked.promptdiff("show").text
    assert "no receipt" in hooked.promptdiff("show", "feedbeef", code=2).text


def test_a_fresh_clone_shows_intervals_costs_and_weak_scenarios(project, remote, model):
    turns = defaultdict(itertools.count)  # for each prompt, so that both pass as often

    def script(request):
        if request.user.startswith("moody"):
            return "right" if next(turns[request.system]) % 2 else "wrong"
        return "wrong" if request.user.startswith("hopeless") else obedient(request)

    model.script = script
    names = ("refund", "login", "moody", "hopeless")
    prices = {"scripted": {"input": 100, "output": 100}}
    project.suite(scenarios=[scenario(name) for name in names], pricing=prices)
    project.save()
    project.edit("BREAK refund")
    project.promptdiff("--no-daemon", code=1)
    project.write(PROMPT, f"{ORIGINAL}Be kind.\n")
    spent = project.report("--no-daemon")
    project.save()
    project.git("push", "-q", "--no-verify", "origin", "main", "refs/notes/promptdiff")

    clone = project.clone(remote, "clone", hooks=False)
    newest = clone.promptdiff("log", "--json").json["entries"][0]
    assert newest["verdict"] == "pass"
    assert (newest["calls"], newest["costUsd"]) == (spent["calls"], pytest.approx(spent["costUsd"]))
    assert newest["costUsd"] > 0
    interval = newest["passRateInterval"]
    assert interval["low"] < newest["passRate"] < interval["high"]

    clone.suite(scenarios=[scenario("login") | {"name": "renamed"}, *map(scenario, names[::2])])
    clone.write(SUITE, clone.read(SUITE) + yaml.safe_dump([scenario("hopeless"), scenario("new")]))
    clone.save()
    found = clone.promptdiff("log", "--scenarios", "--json").json["scenarios"]
    assert {each["name"]: (each["trait"], len(each["evaluations"])) for each in found} == {
        "renamed": ("never_failed", 1),
        "refund": (None, 1),  # it blocked an edit that no commit has
        "moody": ("flaky", 1),
        "hopeless": ("never_passes", 1),
        "new": (None, 0),
    }
    assert re.search(r"hopeless +never passes +0/", clone.promptdiff("log", "--scenarios").stdout)


def test_one_evaluation_of_several_commits_shows_on_the_last_of_them(project):
    start = project.id_of("HEAD")
    project.edit("BREAK refund")
    first = project.save()
    project.edit("Be kind.")
    project.save()

    def logged():
        entries = project.promptdiff("log", "--json").json["entries"]
        return [(each["verdict"], each["since"], bool(each["bypass"])) for each in entries[:2]]

    project.promptdiff(start, "HEAD", "--bypass", "refund", "--reason", "retired", "--no-daemon")
    assert logged() == [("pass", first, True), ("none", None, False)]
    project.promptdiff(first, "HEAD", "--no-daemon")  # a clean pass must not hide the bypass
    assert logged()[0] == ("pass", first, True)


def test_a_broken_suite_is_named_and_not_taken_for_none(project):
    project.suite(agnet="triage.md")
    project.save()
    assert "agnet" in project.promptdiff("log", PROMPT, code=2).text
    project.suite("prompts/sound.promptdiff.yaml")
    project.save()
    shown = project.promptdiff("log", "--scenarios")
    assert "agnet" in shown.stderr and "refund" in shown.stdout
