import json
import os
import re
from pathlib import Path

import jsonschema
import pytest

from promptdiff.ci.comments import MARKER
from promptdiff.ci.delivery import keep_comment, without_secrets, write_reports
from promptdiff.ci.github import github_pipeline
from promptdiff.ci.gitlab import gitlab_pipeline
from promptdiff.ci.way_out import WayOut
from promptdiff.contracts.result import PromptChange, Report
from promptdiff.errors import MissingKey
from promptdiff.report.formats import render
from tests.support.forge import BOT, PERSON, TOKEN, pull_event
from tests.support.reports import large_result, report, result, situations


def on_github(forge, token=TOKEN):
    event = forge.folder / "event.json"
    event.write_text(json.dumps(pull_event(7, "a" * 40, "b" * 40)))
    variables = {"GITHUB_API_URL": f"{forge.url}/api/v3", "GITHUB_REPOSITORY": "team/remote"}
    return github_pipeline(variables | {"GITHUB_EVENT_PATH": str(event)}, token)


def on_gitlab(forge, token=TOKEN):
    variables = {"CI_MERGE_REQUEST_IID": "7", "CI_MERGE_REQUEST_PROJECT_ID": "3"}
    return gitlab_pipeline(variables | {"CI_API_V4_URL": f"{forge.url}/api/v4"}, token)


def writes(forge):
    return [method for method, *_ in forge.exchanges if method != "GET"]


@pytest.mark.parametrize(
    ("pipeline", "owner"), [(on_github, BOT), (on_github, PERSON), (on_gitlab, BOT)]
)
def test_one_comment_is_kept_among_many_and_a_strangers_copy_is_left(forge, pipeline, owner):
    forge.owner, stranger = owner, {"id": 9, "type": "User"}
    planted = forge.post(7, f"{MARKER}\nPASS", stranger)
    for name in ("regression", "pass", "pass"):
        for _ in range(120):
            forge.post(7, "Looks good.", owner)
        assert keep_comment(situations()[name], pipeline(forge)) is None
    (own,) = (body for body in forge.bodies(7) if "## promptdiff" in body)
    assert own.startswith(f"{MARKER}\n## promptdiff: ✅ PASS")
    assert planted["body"] == f"{MARKER}\nPASS"
    assert len(writes(forge)) == 2  # the same text is not sent again


def test_no_prompt_means_no_comment_but_an_old_failure_does_not_stay(forge):
    keep_comment(report(), on_github(forge))
    assert forge.bodies(7) == []
    keep_comment(situations()["regression"], on_github(forge))
    keep_comment(report(), on_github(forge))
    assert "FAIL" not in forge.bodies(7)[0]


def test_a_comment_that_cannot_be_written_is_only_explained(forge):
    passed = situations()["pass"]
    assert keep_comment(passed, on_github(forge, None)) is None
    assert forge.exchanges == []
    assert "may not comment (HTTP 401)" in keep_comment(passed, on_github(forge, "revoked"))
    forge.may_comment = False
    assert "may not comment (HTTP 403)" in keep_comment(passed, on_github(forge))
    forge.status = 502
    assert "HTTP 502" in keep_comment(passed, on_github(forge))
    forge.status = 200  # with no list of comments
    assert "did not answer as it should" in keep_comment(passed, on_github(forge))


def test_a_huge_report_fits_and_holds_no_quick_action(forge):
    edit = PromptChange(path="a.md", before="/merge\n", after="/merge\nBe kind.\n")
    huge = PromptChange(path="b.md", before="a\n" * 50_000, after="🙂" * 500 + "b\n" * 50_000)
    suites = [result(prompts=[edit, *[huge] * 3]), *[large_result(50)] * 5]
    assert keep_comment(report(*suites), on_gitlab(forge)) is None
    (body,) = forge.bodies(7)
    assert "+ Be kind." in body
    assert not re.search("^/", body, re.MULTILINE)


@pytest.mark.parametrize("secret", ["hunter2-hunter2", "hunter2\nhunter2", 'hunter2<&">hunter2'])
def test_no_format_holds_a_secret_however_it_would_write_it(tmp_path, secret):
    edit = PromptChange(path="a.md", before="", after=f"{secret}\n")
    leaky = report(result(prompts=[edit], notes=[secret], verdict="fail", errors=[secret]))
    write_reports(without_secrets(leaky, {secret: "$DEPLOY_TOKEN"}), tmp_path)
    texts = [file.read_text() for file in tmp_path.iterdir()]
    assert [("DEPLOY_TOKEN" in text, "hunter2" in text) for text in texts] == [(True, False)] * 4


def test_masking_leaves_the_rest_of_a_report_as_it_is():
    for each in situations().values():
        assert render(without_secrets(each, {}), "html") == render(each, "html")


def test_a_refusal_keeps_its_commands_whole_and_in_order(forge):
    waive = '  git promptdiff aaa bbb --waive --reason "…"'
    refusal = MissingKey(
        "KEY is not set, @team.\nOr leave it to CI:\n  git switch -c edit-1\n"
        f"Or ship it untested, on the record:\n{waive}"
    )
    notes = [str(WayOut("aaa", "bbb").refusal(refusal))]
    keep_comment(Report(verdict="incomplete", notes=notes), on_github(forge))
    assert forge.bodies(7)[0].endswith(
        "```text\nKEY is not set, @team.\nGive this job the key, as a secret.\n"
        "Or ship it untested, on the record:\n"
        f"  git fetch origin aaa bbb && git promptdiff sync\n{waive}\n  git promptdiff sync\n```\n"
    )


@pytest.mark.slow
def test_the_mock_and_the_client_agree_with_githubs_openapi_description(forge):
    if "TEST_GITHUB_OPENAPI" not in os.environ:
        pytest.skip("set TEST_GITHUB_OPENAPI to api.github.com.json, as .ci/run does")
    described = json.loads(Path(os.environ["TEST_GITHUB_OPENAPI"]).read_text())
    for forge.owner, forge.may_comment in ((PERSON, False), (PERSON, True), (BOT, True)):
        for name in ("regression", "pass"):
            keep_comment(situations()[name], on_github(forge))

    def resolved(part):
        return part if "$ref" not in part else _at(described, part["$ref"])

    def check(value, part):
        schema = resolved(part)["content"]["application/json"]["schema"]
        whole = schema | {"components": described["components"]}
        assert not [error.message for error in jsonschema.Draft4Validator(whole).iter_errors(value)]

    seen = set()
    for method, url, sent, status, answer in forge.exchanges:
        path = url.path.removeprefix("/api/v3").replace("team/remote", "{owner}/{repo}")
        template = re.sub(r"\d+", "N", path)
        (operation,) = (
            methods[method.lower()]
            for path, methods in described["paths"].items()
            if method.lower() in methods and re.sub(r"\{\w*(id|number)}", "N", path) == template
        )
        seen.add((operation["operationId"], status))
        parameters = {resolved(each)["name"] for each in operation.get("parameters", ())}
        assert set(re.findall(r"(\w+)=", url.query)) <= parameters
        check(answer, operation["responses"][str(status)])
        if sent:
            check(sent, operation["requestBody"])
    assert seen == {
        ("issues/list-comments", 200),
        ("issues/create-comment", 201),
        ("issues/create-comment", 403),
        ("issues/update-comment", 200),
        ("users/get-authenticated", 200),
        ("users/get-authenticated", 403),
    }


def _at(document, reference):
    for key in reference.split("/")[1:]:
        document = document[key]
    return document
