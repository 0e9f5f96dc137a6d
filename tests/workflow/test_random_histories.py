"""Whatever a team does, short of a bypass or a waiver, a prompt that always fails never ships."""

import os
import random
import re
from itertools import count

import pytest

from tests.support.project import ORIGINAL, PROMPT, SCENARIOS, SUITE, scenario

BROKEN = " ".join(f"BREAK {name}" for name in SCENARIOS)
NO_LATENCY = {"p95_latency_ms": False}
WEAKER_TESTS = [
    {"scenarios": [scenario("login")]},
    {"scenarios": [scenario(name, kind="compare") for name in SCENARIOS]},
    {"scenarios": [scenario("refund", grader={"type": "text", "regex": ["."]})]},
    {"runs": 1, "gate": NO_LATENCY | {"repeats": 0}},
    {"gate": NO_LATENCY | {"task_success": False}},
    {"gate": NO_LATENCY | {"task_success": {"tolerance": 1}}},
    None,  # the suite is moved aside
]
SEEDS = range(int(os.environ.get("TEST_HISTORIES", 4)))


class Team:
    def __init__(self, project, remote, seed):
        self.project, self.remote, self.rng = project, remote, random.Random(seed)
        self.strong, self.numbers, self.done = project.read(SUITE), count(), []

    def git(self, *words):
        self.done.append(" ".join(words))
        return self.project.git(*words, code=None)

    def step(self):
        self.rng.choice(
            [self.change] * 4
            + [self.branch, self.merge, self.tag, self.push, self.push, self.revert, self.restore]
        )()

    def change(self):
        rng, project = self.rng, self.project
        if rng.random() < 0.7:
            self.reword(broken=rng.random() < 0.5)
        if rng.random() < 0.5:
            keys = rng.choice([{}] * 4 + WEAKER_TESTS)
            self.done.append(f"tests: {keys}")
            if keys is None:
                (project.path / SUITE).unlink(missing_ok=True)
            else:
                project.suite(**keys)
        self.git("add", "-A")
        if rng.random() < 0.3 or self.git("commit", "-qm", "A change").returncode:
            self.git("commit", "-qm", "A change", "--no-verify")

    def reword(self, *, broken):
        self.done.append(f"prompt: {broken=}")
        self.project.write(PROMPT, f"{ORIGINAL}Rule {next(self.numbers)}. {BROKEN * broken}")

    def branch(self):
        name = self.rng.choice(["main", "one", "two"])
        if self.git("switch", "-q", name).returncode:
            self.git("switch", "-qc", name)

    def merge(self):
        other, side = self.rng.choice(["main", "one", "two"]), self.rng.choice(["ours", "theirs"])
        self.git("merge", "-q", "--no-edit", "-X", side, other)
        if (self.project.path / ".git/MERGE_HEAD").exists():
            self.git("add", "-A")
            self.git("commit", "-qm", "A merge", "--no-verify")

    def revert(self):
        self.git("revert", "--no-edit", "-m1", "-X", "theirs", self.recent_commit())
        if (self.project.path / ".git/REVERT_HEAD").exists():
            self.git("revert", "--abort")

    def restore(self):
        self.git("checkout", self.recent_commit(), "--", PROMPT)
        if self.git("commit", "-qm", "Go back").returncode:
            self.git("commit", "-qm", "Go back", "--no-verify")

    def recent_commit(self):
        commits = self.project.git("rev-list", "--topo-order", "-6", "HEAD").stdout.split()
        return self.rng.choice(commits)

    def tag(self):
        name = f"v{next(self.numbers)}"
        self.git("tag", name, self.recent_commit())
        self.try_to_push(name)

    def push(self):
        # Once weaker tests are production's own, what passes them may ship.
        has_strong_tests = (
            self.project.git("show", f"HEAD:{SUITE}", code=None).stdout == self.strong
        )
        if not (has_strong_tests or BROKEN in self.project.read(PROMPT)):
            self.project.suite()
            self.git("add", "-A")
            self.git("commit", "-qm", "Restore the tests")
        self.try_to_push("+HEAD:refs/heads/" + self.rng.choice(["main", "main", "topic"]))

    def try_to_push(self, refspec):
        """Follows the advice to evaluate, but never the advice to bypass or waive."""
        pushed = self.git("push", "origin", refspec)
        if commands := re.findall(
            r"Evaluate it:\s+(git promptdiff .*)", pushed.stdout + pushed.stderr
        ):
            for command in dict.fromkeys(commands):
                self.project.shell(
                    f"{command.replace('promptdiff', 'promptdiff --trust', 1)}", code=None
                )
            pushed = self.git("push", "origin", refspec)
        shipped = self.remote.git("for-each-ref", "--format=%(refname)", "refs/tags").stdout.split()
        for ref in ("main", *shipped):
            assert BROKEN not in self.remote.git("show", f"{ref}:{PROMPT}").stdout, self.done
        return pushed


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_prompt_that_always_fails_reaches_neither_production_nor_a_tag(project, remote, seed):
    team = Team(project, remote, seed)
    for _ in range(20):
        team.step()
    team.reword(broken=False)
    project.suite()
    team.git("add", "-A")
    team.git("commit", "-qm", "Mend it all")
    assert team.try_to_push("+HEAD:refs/heads/main").returncode == 0, team.done
    history = project.git("rev-list", "--topo-order", "HEAD").stdout.split()
    prompts = {commit: project.git("show", f"{commit}:{PROMPT}").stdout for commit in history}
    broken = {commit: prompt for commit, prompt in prompts.items() if BROKEN in prompt}
    for commit in broken:
        team.try_to_push(f"{commit}:refs/tags/at-{commit}")
    for prompt in dict.fromkeys(broken.values()):
        project.write(PROMPT, prompt)
        project.save()
        assert project.git("push", "origin", "HEAD:main", code=None).returncode, team.done
        project.git("reset", "-q", "--hard", "HEAD~")
