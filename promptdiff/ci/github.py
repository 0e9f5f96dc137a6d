"""Reads a run of GitHub Actions from its variables and its event."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from promptdiff.ci.comments import Thread
from promptdiff.ci.pipeline import Fork, Pipeline
from promptdiff.errors import Refusal


class _Repository(Struct):
    full_name: str = ""
    default_branch: str = ""


class _End(Struct):
    sha: str
    repo: _Repository | None = None


class _PullRequest(Struct):
    number: int
    base: _End
    head: _End


class _MergeGroup(Struct):
    base_sha: str


class _Event(Struct):
    repository: _Repository | None = None
    pull_request: _PullRequest | None = None
    merge_group: _MergeGroup | None = None
    before: str | None = None


def github_pipeline(variables: Mapping[str, str], token: str | None) -> Pipeline:
    event, name = _event(variables), variables.get("GITHUB_EVENT_NAME")
    server, home = variables.get("GITHUB_SERVER_URL"), variables.get("GITHUB_REPOSITORY")
    ref, run = variables.get("GITHUB_REF", ""), variables.get("GITHUB_RUN_ID")
    pull, api = event.pull_request, variables.get("GITHUB_API_URL")
    fork = thread = None
    if pull and pull.head.repo is None:
        fork = Fork(name="a deleted fork", url=None)
    elif pull and pull.head.repo and pull.head.repo.full_name != home:
        source = pull.head.repo.full_name
        fork = Fork(name=source, url=server and f"{server}/{source}")
    if pull and token and api:
        thread = Thread(
            comments_url=f"{api}/repos/{home}/issues/{pull.number}/comments",
            edit_url=f"{api}/repos/{home}/issues/comments",
            edit_method="PATCH",
            user_url=f"{api}/user",
            headers={"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"},
        )
    return Pipeline(
        commit=variables.get("GITHUB_SHA"),
        # That event checks out the base, which would pass against itself.
        revision=pull.head.sha if pull and name == "pull_request_target" else "HEAD",
        is_test_merge=ref.startswith("refs/pull/") and ref.endswith("/merge"),
        target=pull.base.sha if pull else None,
        exact_base=event.merge_group.base_sha if event.merge_group else None,
        pushed_ref=ref if name == "push" else None,
        before_push=event.before,
        default_ref=f"refs/heads/{event.repository.default_branch}" if event.repository else None,
        is_pull_request=pull is not None,
        fork=fork,
        thread=thread,
        server_url=server,
        run_url=f"{server}/{home}/actions/runs/{run}" if server and home and run else None,
        summary_file=variables.get("GITHUB_STEP_SUMMARY"),
        log_takes_commands=True,
    )


def _event(variables: Mapping[str, str]) -> _Event:
    """Without it, a fork's pull request could not be told from our own."""
    if not (path := variables.get("GITHUB_EVENT_PATH")):
        raise Refusal("GITHUB_ACTIONS is set, but GITHUB_EVENT_PATH is not. Set both, or neither.")
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=_Event)
    except (OSError, msgspec.DecodeError) as error:
        raise Refusal(f"The event in GITHUB_EVENT_PATH cannot be read: {error}") from None
