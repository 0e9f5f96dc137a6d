import os

import pytest

from promptdiff.changes.sides import pick_sides
from promptdiff.errors import Refusal
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from tests.support.project import PROMPT, SUITE


def sides_of(project, *revisions, staged=False):
    sides = pick_sides(Objects(Repository(str(project.path))), list(revisions), staged=staged)
    return sides.baseline.suites.at(SUITE), sides.proposed.suites.at(SUITE)


def link(project, path, target):
    (project.path / path).unlink(missing_ok=True)
    os.symlink(target, project.path / path)


def test_untracked_content_has_one_digest_in_the_worktree_the_index_and_a_commit(project):
    project.write("prompts/new.md", "New.")
    project.write("prompts/seed/a/b.txt", "b")
    project.suite(agent="new.md", sandbox={"seed": "seed"})
    found = [sides_of(project)[1]]
    found[0].fault(bench=True)
    project.git("add", "-A")
    found.append(sides_of(project, staged=True)[1])
    project.save()
    found.append(sides_of(project)[0])
    assert len({(suite.arm_digest, suite.bench_digest) for suite in found}) == 1


def test_a_link_is_followed_so_an_edit_to_its_target_counts(project):
    project.write("shared/real.md", "Real.")
    link(project, "linked", "shared")
    link(project, PROMPT, "../linked/real.md")
    project.save()
    project.write("shared/real.md", "Edited.")
    assert [suite.arm.agent.text for suite in sides_of(project)] == ["Real.", "Edited."]
    assert len(project.report("--dry-run")["suites"]) == 1


def submodule(project):
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},prompts/vendor")
    (project.path / "prompts/vendor").mkdir()
    project.suite(agent="vendor/a.md")


def ignored(project):
    project.write(".gitignore", "secret.md")
    project.write("prompts/secret.md", "x")
    project.suite(agent="secret.md")


def outside(project):
    project.write("../outside.md", "x")
    project.suite(agent="../../outside.md")


@pytest.mark.parametrize(
    ("arrange", "message"),
    [
        (lambda p: link(p, PROMPT, "../../elsewhere.md"), "triage.md leads outside the repository"),
        (lambda p: link(p, PROMPT, str(p.path.parent)), "triage.md leads outside the repository"),
        (lambda p: link(p, PROMPT, "triage.md"), "leads back to itself"),
        (lambda p: p.write(PROMPT, "version https://git-lfs.github.com/spec/v1\n"), "LFS pointer"),
        (outside, "outside.md leads outside the repository"),
        (submodule, "needs the submodule prompts/vendor"),
        (ignored, "secret.md is on disk, but git does not have it"),
    ],
)
def test_an_input_that_git_cannot_vouch_for_is_refused_by_name(project, arrange, message):
    arrange(project)
    with pytest.raises(Refusal, match=message):
        _ = sides_of(project)[1].arm
