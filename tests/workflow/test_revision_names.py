import pytest

from promptdiff.changes.sides import between, pick_sides, side_at
from promptdiff.workflow.diff import compare_sides
from promptdiff.workflow.revision_names import named_arguments
from promptdiff.workflow.verdicts import RunOptions
from tests.support.project import SUITE
from tests.support.shipments import Shipments


@pytest.fixture
def history(project):
    return Shipments(project)


def test_commits_are_named_as_the_user_knows_them(history, project):
    def named(old, new, label):
        sides = between(side_at(history.objects, old), side_at(history.objects, new, label))
        return " ".join(named_arguments(sides, sides.proposed.suites.at(SUITE)))

    first = history.production
    project.git("switch", "-qc", "topic")
    history.commit("on a branch", None)
    topic = project.id_of("HEAD")
    assert named(first, topic, "topic") == "origin/main topic"
    project.git("switch", "-q", "main")
    history.ship("on main", None)
    assert named(first, topic, "renamed-by-the-push") == "origin/main...topic"
    project.git("tag", "-a", "-m", "One", "v1", first)
    assert named(first, history.production, "main") == "v1 main"
    project.git("branch", "-D", "topic")
    assert named(history.production, topic, "topic") == f"origin/main {topic[:12]}"


def test_with_nothing_edited_the_plain_command_says_what_a_push_needs(history):
    def notes():
        sides = pick_sides(history.objects, [], staged=False)
        return compare_sides(sides, [], RunOptions(), None).notes

    history.commit("as a rebase left it", None)
    assert notes()[-1].endswith("Evaluate it:\n  git promptdiff origin/main HEAD")
    history.evaluate(history.production, "pass")
    assert notes() == ["No suite's inputs differ between HEAD and worktree."]
