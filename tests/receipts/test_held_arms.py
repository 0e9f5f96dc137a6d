"""Receipts are written straight into the ledger here, so that no model or hook is needed."""

import pytest

from tests.support.project import PROMPT, SUITE, scenario
from tests.support.shipments import Shipments


@pytest.fixture
def history(project):
    return Shipments(project)


def test_each_arm_is_listed_with_how_it_shipped(history):
    history.ship("passed")
    history.ship("excused", "bypass")
    history.ship("untested", "waived")
    history.ship("failed", "fail")
    history.ship("sneaked", None)
    history.ship("passed", None)
    assert history.held() == [
        ("passed", "rollback"),
        ("sneaked", None),
        ("failed", None),
        ("untested", "waiver"),
        ("excused", "bypass"),
        ("passed", "pass"),
        ("original", "original"),
    ]


def test_an_arm_that_was_only_inside_a_push_is_left_out(history):
    history.commit("draft", "pass")
    history.commit("final", "pass")
    history.push("pass")
    assert history.held() == [("final", "pass"), ("original", "original")]


def test_passes_against_a_broken_arm_prove_nothing_if_the_push_undid_them_all(history):
    history.commit("broken", None)
    history.commit("no worse", "pass")
    history.commit("original", None)
    history.push(None)
    assert dict(history.held())["no worse"] is None


def test_a_pass_while_the_tests_had_lapsed_proves_nothing(history, project):
    project.suite(scenarios=[scenario("login")])
    project.save()
    history.commit("broken", "pass")
    project.suite()
    history.commit("original", None)
    history.push(None)
    assert dict(history.held())["broken"] is None


def test_the_arm_that_a_merge_overwrote_was_held(history, project):
    project.git("switch", "-qc", "side")
    history.commit("theirs", "pass")
    project.git("switch", "-q", "main")
    history.ship("ours")
    project.git("merge", "-X", "theirs", "side")
    history.push("pass")
    assert [text for text, _ in history.held()] == ["theirs", "ours", "original"]


def test_history_is_followed_through_a_move(history, project):
    history.ship("first")
    project.git("mv", "prompts", "moved")
    history.folder = "moved"
    project.save()
    history.ship("second")
    assert [text for text, _ in history.held()] == ["second", "first", "original"]


def test_the_prompt_from_before_the_suite_is_the_original(project):
    project.git("rm", "-q", SUITE)
    project.write(PROMPT, "ancient")
    project.commit("--amend")
    project.write(PROMPT, "adopted")
    project.save()
    history = Shipments(project)
    project.suite()
    history.ship("edited")
    assert history.held() == [("edited", "pass"), ("adopted", "original")]


def test_a_merge_of_tests_from_an_older_branch_hides_no_arm(history, project):
    project.git("branch", "tests")
    history.ship("edited")
    project.git("switch", "-q", "tests")
    project.suite(runs=6)
    project.save()
    project.git("switch", "-q", "main")
    project.git("merge", "tests")
    history.push(None)
    assert history.held() == [("edited", "pass"), ("original", "original")]


def test_an_edit_that_its_own_push_undid_was_not_held(history, project):
    history.ship("shipped")
    history.commit("draft", "pass")
    project.suite(runs=6)
    project.save()
    history.commit("second draft", "pass")
    history.commit("shipped", None)
    history.push(None, hook=True)
    assert history.held() == [("shipped", "pass"), ("original", "original")]


def test_a_draft_on_the_branch_that_rolled_back_was_not_held(history, project):
    history.ship("shipped")
    project.git("switch", "-qc", "mend")
    history.commit("draft", "pass")
    history.commit("original", None)
    project.git("switch", "-q", "main")
    project.git("merge", "--no-ff", "mend")
    history.push(None)
    assert [text for text, _ in history.held()] == ["original", "shipped", "original"]


def test_an_arms_first_receipt_does_not_hide_what_shipped_before_it_came_back(history):
    history.ship("first")
    history.ship("original", None)
    history.ship("second")
    history.ship("first", None)
    assert [text for text, how in history.held() if how][:3] == ["first", "second", "original"]
