"""Reads a GitLab pipeline from its predefined variables."""

from collections.abc import Mapping

from promptdiff.ci.comments import Thread
from promptdiff.ci.pipeline import Fork, Pipeline


def gitlab_pipeline(variables: Mapping[str, str], token: str | None) -> Pipeline:
    def given(name: str) -> str | None:
        return variables.get(f"CI_{name}") or None

    number, project = given("MERGE_REQUEST_IID"), given("MERGE_REQUEST_PROJECT_ID")
    api, branch = given("API_V4_URL"), given("COMMIT_BRANCH")
    fork = thread = None
    # A fork's own pipeline has the fork's secrets and receipts. One in the parent has ours.
    if number and given("MERGE_REQUEST_SOURCE_PROJECT_ID") != given("PROJECT_ID"):
        fork = Fork(
            name=given("MERGE_REQUEST_SOURCE_PROJECT_PATH") or "a fork",
            url=given("MERGE_REQUEST_SOURCE_PROJECT_URL"),
        )
    if number and token and api:
        notes = f"{api}/projects/{project}/merge_requests/{number}/notes"
        thread = Thread(
            comments_url=notes,
            edit_url=notes,
            edit_method="PUT",
            user_url=f"{api}/user",
            headers={"PRIVATE-TOKEN": token},
        )
    # Set only for merged results, whose merge is made with a later commit than the diff's base.
    merged_with = given("MERGE_REQUEST_TARGET_BRANCH_SHA")
    return Pipeline(
        commit=given("COMMIT_SHA"),
        target=merged_with or given("MERGE_REQUEST_DIFF_BASE_SHA"),
        pushed_ref=f"refs/heads/{branch}"
        if branch and given("PIPELINE_SOURCE") == "push"
        else None,
        before_push=given("COMMIT_BEFORE_SHA"),
        default_ref=f"refs/heads/{given('DEFAULT_BRANCH')}",
        is_pull_request=number is not None,
        fork=fork,
        thread=thread,
        server_url=given("SERVER_URL"),
        run_url=given("JOB_URL"),
    )
