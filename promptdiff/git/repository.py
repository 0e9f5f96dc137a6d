"""The git command line, which names things: revisions, settings, refs and remotes."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from functools import cached_property

from promptdiff.errors import PromptdiffError, Refusal

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


class GitFailure(PromptdiffError):
    """Not a Refusal, since callers treat those as a broken suite and carry on."""


class Repository:
    def __init__(self, folder: str = ".") -> None:
        self.root = os.path.abspath(folder)
        self.environment = dict(os.environ)
        # Hooks get these relative to the top of the worktree, and commands here run there too.
        for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"):
            if self.environment.get(name):
                self.environment[name] = os.path.abspath(self.environment[name])
        found = self.attempt(
            "rev-parse",
            "--path-format=absolute",
            *("--git-dir", "--git-path", "objects", "--git-path", "index"),
            *("--show-object-format", "--is-inside-work-tree", "--show-prefix"),
        )
        if found.returncode:
            raise Refusal(_no_repository(self.root, complaint(found)))
        answers = os.fsdecode(found.stdout).split("\n")
        if answers[0].startswith("--"):
            raise Refusal("promptdiff needs git 2.31 or later.")
        self.git_dir, self.objects, self.index, self.hash_name, inside, self.prefix = answers[:6]
        self.has_worktree = inside == "true"
        if self.prefix:
            self.root = self.text("rev-parse", "--show-toplevel")

    def attempt(
        self, *arguments: str, stdin: bytes = b"", environment: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                ["git", *arguments],
                cwd=self.root,
                env={**self.environment, **(environment or {})},
                input=stdin,
                capture_output=True,
            )
        except FileNotFoundError:
            raise Refusal("git is not on the PATH. Install it.") from None

    def run(
        self, *arguments: str, stdin: bytes = b"", environment: Mapping[str, str] | None = None
    ) -> bytes:
        done = self.attempt(*arguments, stdin=stdin, environment=environment)
        if done.returncode:
            verb = next(word for word in arguments if word[0] != "-" and "=" not in word)
            raise GitFailure(f"git {verb} failed: {complaint(done)}")
        return done.stdout

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).removesuffix("\n")

    def answer(self, *arguments: str) -> str | None:
        """The output, or None if git exits with an error."""
        done = self.attempt(*arguments)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def resolve(self, name: str, kind: str = "commit") -> str | None:
        return self.answer("rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{{kind}}}")

    def is_on_any(self, commit: str, tips: Iterable[str]) -> bool:
        """Tips that this clone lacks are passed over."""
        excluded = "".join(f"^{tip}\n" for tip in tips).encode()
        return not self.run("rev-list", "-1", "--ignore-missing", "--stdin", commit, stdin=excluded)

    def is_ancestor(self, commit: str, descendant: str) -> bool:
        return self.answer("merge-base", "--is-ancestor", commit, descendant) is not None

    def merge_base(self, one: str, other: str, remote: str = "origin") -> str | None:
        base = self.answer("merge-base", one, other)
        if base is None and self.is_shallow:
            raise Refusal(
                f"This clone is too shallow for the merge base of {one[:7]} and {other[:7]}. Run:\n"
                f"  git fetch --unshallow {remote}"
            )
        return base

    @property
    def is_shallow(self) -> bool:
        return self.text("rev-parse", "--is-shallow-repository") == "true"

    def settings(self, key: str) -> list[str]:
        return self._config.get(key, [])

    def setting(self, key: str) -> str | None:
        """Section and name in lower case, as git lists them."""
        return next(reversed(self.settings(key)), None)

    @cached_property
    def _config(self) -> dict[str, list[str]]:
        return config_entries(self.run("config", "--list", "-z"))

    @cached_property
    def identity(self) -> str | None:
        """The committer's, since under --amend the author may be someone else."""
        signature = self.attempt("var", "GIT_COMMITTER_IDENT").stdout.decode(errors="replace")
        return signature.rsplit(" ", 2)[0] or None

    def require_worktree(self) -> None:
        if not self.has_worktree:
            raise Refusal("There is no worktree here. Run this in a checkout, or name two commits.")


def config_entries(listing: bytes, bare: str = "true") -> dict[str, list[str]]:
    """Each key's values, from `git config --list -z`. A key with no `=` has the value `bare`."""
    entries: dict[str, list[str]] = {}
    for entry in split_paths(listing):
        key, has_value, value = entry.partition("\n")
        entries.setdefault(key, []).append(value if has_value else bare)
    return entries


def split_paths(listing: bytes) -> list[str]:
    return os.fsdecode(listing).split("\0")[:-1]


def join_paths(paths: list[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    lines = done.stderr.decode(errors="replace").splitlines()
    said = [line.removeprefix("fatal: ").strip() for line in lines if not line.startswith("hint:")]
    return " ".join(filter(None, said))


def _no_repository(folder: str, said: str) -> str:
    if "not a git repository" in said:
        return (
            f"{folder} is not in a git repository. Run `git init`, or use `promptdiff compare`, "
            "which needs none."
        )
    return f"git cannot open this repository: {said}"
