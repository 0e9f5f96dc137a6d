import random

import pytest

from promptdiff.git.commit_graph import CommitGraph
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from tests.support.project import Project

FILES = ["a.md", "prompts/b.md", "prompts/deep/c.md", ":odd *.md", "src/d.py"]


def tangled_history(rng, length):
    """Merges of up to three parents that keep one side's file, another's, or neither's."""
    trees, stream = [], ""
    for number in range(length):
        recent = range(max(number - 6, 0), number)
        parents = rng.sample(recent, min(rng.choice([1, 1, 2, 3]), len(recent)))
        tree = {name: trees[rng.choice(parents)][name] if parents else 0 for name in FILES}
        tree[rng.choice(FILES)] = rng.randrange(3)
        trees.append(tree)
        stream += f"commit refs/heads/main\nmark :{number + 1}\n"
        stream += f"committer T <t@example.invalid> {number + 1} +0000\ndata 0\n"
        for position, parent in enumerate(parents):
            stream += f"{'merge' if position else 'from'} :{parent + 1}\n"
        stream += "deleteall\n"
        stream += "".join(f"M 644 inline {n}\ndata 1\n{v}\n" for n, v in tree.items() if v)
    return stream


@pytest.mark.parametrize("seed", range(2))
def test_a_walk_finds_the_commits_that_git_log_finds(tmp_path, seed):
    project = Project.create(tmp_path, None)
    project.git("fast-import", "--quiet", input=tangled_history(random.Random(seed), 300))
    objects = Objects(Repository(str(tmp_path)))
    many = {"prompts/b.md", *(f"prompts/{number}.md" for number in range(100))}
    for graph in (CommitGraph(objects, "HEAD"), CommitGraph(objects, "HEAD", many)):
        for paths in ({"a.md"}, {"prompts/deep"}, {":odd *.md", "prompts/b.md"}, {""}):
            words = ("--literal-pathspecs", "rev-list", "HEAD", "--", *(p or "." for p in paths))
            expected = project.git(*words).stdout.split()
            assert len(expected) > 5
            assert sorted(commit.id for commit in graph.touching(paths)) == sorted(expected)
