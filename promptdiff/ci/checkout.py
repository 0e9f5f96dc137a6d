"""Gives a CI job's clone what a check needs: credentials, history and the commits to compare."""

import base64

from promptdiff.changes.sides import Side, named_side, side_at, unknown_revision
from promptdiff.ci.pipeline import Pipeline
from promptdiff.errors import Refusal, Unfinished
from promptdiff.git.objects import Objects
from promptdiff.git.repository import EMPTY_TREE, Repository, complaint
from promptdiff.workflow.production import BRANCHES, Remote, current_branch

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")


def sign_in(repository: Repository, pipeline: Pipeline, token: str | None) -> None:
    """For our own git commands alone: nothing is written to the clone's config."""
    environment, settings = repository.environment, {}
    if repository.answer("config", "user.email") is None:
        settings = {"user.name": "CI", "user.email": "ci@promptdiff.invalid"}
    header = f"http.{pipeline.server_url}/.extraheader"  # as actions/checkout names its own
    if token and pipeline.server_url and repository.answer("config", header) is None:
        login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        settings[header] = f"Authorization: Basic {login}"
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for number, (key, value) in enumerate(settings.items(), first):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    environment |= {"GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_TERMINAL_PROMPT": "0"}


class Checkout:
    def __init__(self, repository: Repository, remote: Remote, pipeline: Pipeline) -> None:
        self._repository, self._remote, self._pipeline = repository, remote, pipeline
        self.commit = self._fetched(pipeline.revision)

    @property
    def name(self) -> str:
        """One that means the same in another clone. A branch's also decides the shipping rule."""
        branch = current_branch(self._repository)
        for name in (branch.removeprefix(BRANCHES), branch) if branch else ():
            if self._repository.resolve(name) == self.commit:  # a tag may have the short name
                return name
        return self.commit[:12]

    @property
    def is_production(self) -> bool:
        """Whether production has this commit at its tip, or had when the run was started."""
        is_tip = self.commit == self._remote.production_tip and not self._pipeline.is_pull_request
        return is_tip or self._before_push() is not None

    def base(self, given: str | None) -> str | None:
        """What production is for this run. None leaves it to the shipping rule."""
        pipeline, repository = self._pipeline, self._repository
        # Where two histories part cannot be seen in the few commits that CI systems fetch.
        if repository.is_shallow and self._remote.name:
            self._fetch("--unshallow", "--", self._remote.name, self.commit)
        if pipeline.is_pull_request or pipeline.exact_base:
            self._track_production()
        if exact := given or pipeline.exact_base or self._before_push():
            return self._fetched(exact) if exact.strip("0") else EMPTY_TREE
        # The event's base can be older than the one that the merge was made with.
        if pipeline.is_test_merge and self.commit == pipeline.commit:
            return repository.resolve(f"{self.commit}^")
        if pipeline.target is None:
            return None
        target = self._fetched(pipeline.target)
        return repository.merge_base(target, self.commit) or target

    def production(self, objects: Objects, given: str | None) -> Side:
        """What a recheck tests. A schedule checks out the default branch, which may not be it."""
        remote = self._remote
        if given:
            return side_at(objects, self._fetched(given), given)
        default, tip = remote.listing.default_branch, remote.production_tip
        on_default = current_branch(self._repository) == default or (
            self.commit == remote.listing.tips.get(default or "")
        )
        if on_default and tip and remote.production_ref != default:
            commit = remote.fetched(tip, remote.production_ref or "")
            return side_at(objects, commit, remote.production_name or "")
        return named_side(objects, self._pipeline.revision)

    def why_foreign(self) -> str | None:
        """Why the commit may be a stranger's, whose suites must not run where secrets are."""
        pipeline, repository = self._pipeline, self._repository
        if pipeline.fork:
            return f"it comes from {pipeline.fork.name}"
        if pipeline.is_pull_request or pipeline.commit in (None, self.commit):
            return None
        # A workflow that a comment or another workflow set off can check out any pull request.
        tips = filter(None, (pipeline.commit, *self._remote.listing.tips.values()))
        if not repository.is_on_any(self.commit, tips):
            return f"{self.commit[:7]} is on no branch of this repository"
        return None

    def _track_production(self) -> None:
        """From that ref, a new receipt records that its baseline was production's."""
        remote, ref = self._remote.name, self._remote.production_ref
        if remote and ref and self._remote.production_tip:
            self._fetch("--", remote, f"+{ref}:refs/remotes/{remote}/{ref.removeprefix(BRANCHES)}")

    def _before_push(self) -> str | None:
        pipeline = self._pipeline
        ref = pipeline.pushed_ref
        is_production = ref and ref in (pipeline.default_ref, self._remote.production_ref)
        return pipeline.before_push if is_production else None

    def _fetched(self, name: str) -> str:
        repository = self._repository
        commit = repository.resolve(name)
        if commit is None and self._remote.name and name != "HEAD":
            try:
                self._fetch("--", self._remote.name, name)
            except Unfinished as error:
                raise Refusal(f'Unknown revision "{name}". {error}') from None
            commit = repository.resolve("FETCH_HEAD")
        if commit is None:
            raise unknown_revision(repository, name)
        return commit

    def _fetch(self, *words: str) -> None:
        done = self._repository.attempt(*_FETCH, *words)
        if done.returncode:
            raise Unfinished(f"git fetch failed: {complaint(done)}")
