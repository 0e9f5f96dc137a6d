"""What a CI system says about the run that it started."""

from dataclasses import dataclass

from promptdiff.ci.comments import Thread


@dataclass(frozen=True, kw_only=True)
class Fork:
    name: str
    url: str | None  # None if it has been deleted


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """With no field set, a system that we do not know: the flags say the rest."""

    commit: str | None = None  # that the system started this run for
    revision: str = "HEAD"  # to check
    is_test_merge: bool = False  # `commit` merges a pull request into its base
    target: str | None = None  # a commit of the branch that a pull request is for
    exact_base: str | None = None  # of a merge queue, say
    pushed_ref: str | None = None
    before_push: str | None = None
    default_ref: str | None = None
    is_pull_request: bool = False
    fork: Fork | None = None
    thread: Thread | None = None
    server_url: str | None = None  # the only place that git may send the token to
    run_url: str | None = None
    summary_file: str | None = None
    log_takes_commands: bool = False
