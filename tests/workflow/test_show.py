import pytest

from promptdiff.errors import Refusal
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.workflow.show import results_for
from tests.support.shipments import Shipments


def shown(project, subject):
    results = results_for(Objects(Repository(str(project.path))), subject)
    return [(each.verdict, "together" in " ".join(each.notes)) for each in results]


def test_a_commit_leads_to_the_receipt_that_covers_it_along_with_others(project):
    history = Shipments(project)
    history.ship("untested", None)
    history.commit("first", None)
    history.commit("second", "pass")
    history.commit("third", None)
    history.push("bypass")
    assert shown(project, "HEAD") == shown(project, "HEAD~2") == [("pass", True)]
    assert shown(project, "HEAD~") == [("pass", False)]
    with pytest.raises(Refusal, match="There is no receipt"):
        shown(project, "HEAD~3")
    project.git("checkout", "-q", "--detach", "HEAD~3")
    assert shown(project, "main~2") == [("pass", True)]


def test_a_commits_own_pass_does_not_hide_a_failure_of_the_whole_push(project):
    history = Shipments(project)
    history.commit("first", None)
    history.commit("second", "pass")
    history.push("fail")
    assert shown(project, "HEAD") == [("pass", False), ("fail", True)]
    project.write("unrelated.txt", "x")
    with pytest.raises(Refusal, match="changes no prompt"):
        shown(project, project.save())
