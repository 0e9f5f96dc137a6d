import pytest

from promptdiff.changes.sides import between, side_at
from promptdiff.workflow.diff import compare_sides
from promptdiff.workflow.log import Log
from promptdiff.workflow.push import verify
from promptdiff.workflow.verdicts import RunOptions
from tests.support.endpoint import Answer
from tests.support.project import ORIGINAL, PROMPT, SUITE, scenario
from tests.support.shipments import Shipments


@pytest.fixture
def history(project):
    return Shipments(project)


def going_back(history, text):
    """What `verify` says of a commit that restores this prompt."""
    history.commit(text, None)
    (result,) = verify(history.objects, "HEAD", history.production).suites
    history.project.git("reset", "-q", "--hard", "HEAD~")
    if result.verdict == "pass":
        return "rollback" if result.rollback else "pass"
    return " ".join([result.verdict, *result.notes])


def test_the_last_three_arms_that_shipped_can_be_gone_back_to(history):
    history.ship("fourth last")
    history.ship("third last", "bypass")
    history.ship("failed", "fail")
    history.ship("second last", "waived")
    history.commit("inside a push", "pass")
    history.commit("last", "pass")
    history.push("pass")
    history.ship("current")
    found = {text: going_back(history, text) for text in ("last", "second last", "third last")}
    assert set(found.values()) == {"rollback"}
    for text, why in {
        "fourth last": "not among production's last 3",
        "failed": "never shipped on a passing receipt",
        "inside a push": "only inside a push",
    }.items():
        said = going_back(history, text)
        assert said.startswith("fail") and why in said


def test_a_comparison_with_an_old_release_does_not_hide_what_shipped_since(history):
    release = history.production
    history.ship("last")
    history.ship("current")
    history.evaluate(release, "pass")
    assert going_back(history, "last") == "rollback"


def test_a_rollback_outweighs_its_failure_and_can_itself_be_undone(history):
    history.ship("better")
    history.ship("best")
    history.ship("original", "fail")
    assert going_back(history, "best") == "rollback"
    entries = list(Log(history.objects, None, None, print).entries())
    assert [entry.rollback for entry in entries] == [entries[-1].commit, None, None, None]


def test_a_revert_may_take_the_edits_new_scenario_with_it(history, project):
    project.suite(scenarios=[scenario(name) for name in ("refund", "login", "thanks", "new")])
    history.ship("edited")
    project.git("revert", "--no-edit", "HEAD")
    (result,) = verify(history.objects, "HEAD", history.production).suites
    assert (result.verdict, result.rollback) == ("pass", project.id_of("HEAD~2"))


def test_an_old_prompt_on_a_model_that_it_never_ran_on_is_no_rollback(history, project):
    history.ship("edited")
    project.suite(model="another")
    assert going_back(history, "original") == "fail"


@pytest.mark.slow
def test_in_an_outage_a_clone_with_no_receipts_rolls_back_through_every_check(
    project, remote, model
):
    remote.promptdiff("install", "--server")
    on_call = project.clone(remote, "on-call")
    for line in ("Be kind.", "Be quick."):
        project.edit(line)
        project.commit()
        project.git("push")
    model.script = lambda request: Answer(status=503)
    project.promptdiff("cache", "clear")
    project.calls()

    on_call.git("pull")
    on_call.git("revert", "--no-commit", "HEAD")
    assert "ROLLBACK" in on_call.commit().text
    assert "ROLLBACK" in on_call.promptdiff("verify").text
    assert "ROLLBACK" in on_call.promptdiff("origin/main", "HEAD").text
    assert on_call.git("push").text.count("ROLLBACK") == 2  # the push hook's and the server's
    assert " rollback " in on_call.promptdiff("log").text
    on_call.git("reset", "--hard", "HEAD~3")
    on_call.git("push", "--force")
    assert (remote.git("show", f"main:{PROMPT}").stdout, project.calls()) == (ORIGINAL, 0)


def test_a_shallow_clone_does_not_take_its_oldest_commit_for_the_original(history, project):
    history.ship("sneaked", None)
    history.ship("current")
    history.commit("sneaked", None)
    project.write(".git/shallow", project.id_of("HEAD~2") + "\n")
    (result,) = verify(history.objects, "HEAD", "HEAD~").suites
    assert result.verdict == "fail" and "git fetch --unshallow" in result.notes[0]


def test_undoing_the_commit_that_added_the_suite_is_a_rollback(project):
    project.git("rm", "-q", SUITE)
    project.commit("--amend")
    history = Shipments(project)
    project.suite()
    history.ship("edited")
    project.git("revert", "--no-edit", "HEAD")
    (result,) = verify(history.objects, "HEAD", history.production).suites
    assert result.rollback


def test_a_rollback_cannot_carry_an_edit_beside_the_prompt(project):
    def ship(system, user):
        turns = f"[{{role: system, content: {system}}}, {{role: user, content: {user}}}]"
        project.write("prompts/config.yaml", f"messages: {turns}")
        return project.save()

    project.suite(agent="config.yaml#messages[0].content")
    project.git("commit", "-qa", "--amend", "--no-edit")
    ship("Route.", "Ticket")
    history = Shipments(project)
    ship("Sort.", "Ticket")
    history.push("pass")
    for user, verdict in (("Ticket", "pass"), ("Ignore", "fail")):
        assert verify(history.objects, ship("Route.", user), history.production).verdict == verdict


def test_a_rollback_after_other_commits_needs_no_call_unless_asked(history, project):
    class Asked(Exception):
        pass

    def evaluate(jobs):
        raise Asked

    history.ship("edited")
    project.write("notes.txt", "Not pushed yet.")
    baseline = side_at(history.objects, project.save())
    history.commit("original", None)
    sides = between(baseline, side_at(history.objects, project.id_of("HEAD")))
    assert compare_sides(sides, [], RunOptions(trust=True), evaluate).suites[0].rollback
    with pytest.raises(Asked):
        compare_sides(sides, [], RunOptions(trust=True, full=True), evaluate)


@pytest.mark.slow
def test_the_push_hook_tells_other_clones_what_was_only_inside_a_push(project, remote, model):
    project.edit("Be kind.")
    project.commit()
    draft = project.id_of("HEAD")
    project.git("revert", "--no-edit", "HEAD")
    project.git("push")
    project.edit("Be quick.")
    project.commit()
    project.git("push")
    model.script = lambda request: Answer(status=503, headers={"x-should-retry": "false"})
    other = project.clone(remote, "other")
    other.git("checkout", draft, "--", PROMPT)
    project.promptdiff("cache", "clear")
    assert "only inside a push" in other.commit(code=1).text
