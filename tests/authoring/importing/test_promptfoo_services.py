"""Assertions that read a service's verdict, a callback's result or an MCP server's."""

import pytest

from tests.support.endpoint import Answer, Endpoint
from tests.support.imports import (
    import_config,
    imported,
    job_of_suite,
    left_out,
    passes,
    save,
    written,
)
from tests.support.measuring import run_jobs

EMBEDDER = """module.exports = class {
  async callEmbeddingApi(text) { return {embedding: text.includes("good") ? [1, 0] : [0, 1]} }
};"""


def service(request):
    is_bad = "bad" in str(request.body)
    guard = {"status": "succeeded", "output": ["unsafe\n", "S1, S2"] if is_bad else "\nsafe"}
    bodies = {
        "text": [[{"label": "fine", "score": 0.1 if is_bad else 0.9}]],
        "token": [{"entity_group": "NAME", "score": 0.8}] * is_bad,
        "moderations": {"results": [{"categories": {"hate": is_bad, "violence": False}}]},
        "predictions": guard,
    }
    return Answer(body=bodies[request.path.rpartition("/")[2]])


def good_and_bad(*assertions, **keys):
    tests = [
        {"description": word, "vars": {"word": word}, "assert": list(assertions)}
        for word in ("good", "bad")
    ]
    outcome = import_config(tests=tests, **keys)
    assert left_out(outcome) == outcome.problems == []
    return outcome


def provider(name, **config):
    return {"provider": {"id": name, "config": config}}


@pytest.mark.slow
def test_each_service_passes_one_answer_and_fails_the_other(echo, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "for-hugging-face")
    save("embed.cjs", EMBEDDER)
    with Endpoint(service) as asked:
        text = provider("huggingface:text-classification:m", apiEndpoint=f"{asked.url}/text")
        token = provider("huggingface:token-classification:m", apiEndpoint=f"{asked.url}/token")
        guard = provider("replicate:moderation:meta/guard", apiBaseUrl=asked.url)
        assertions = [
            {"type": "classifier", "value": "fine", "threshold": 0.5, **text},
            {"type": "not-classifier", "threshold": 0.75, **token},
            {"type": "moderation", **provider("openai:moderation:m", apiBaseUrl=asked.url)},
            {"type": "moderation", "value": ["S2"], **guard},
            {"type": "similar", "value": "good", "provider": "file://embed.cjs"},
        ]
        tests = [
            {"description": f"{word} {number}", "vars": {"word": word}, "assert": [assertion]}
            for number, assertion in enumerate(assertions)
            for word in ("good", "bad")
        ]
        other = {"type": "moderation", "value": ["S9"], **guard}
        tests.append({"description": "good other", "vars": {"word": "bad"}, "assert": [other]})
        found = passes(import_config(tests=tests).suites[0])
    assert found == {name: name.startswith("good") for name in found} and len(found) == 11
    keys = {each.path: each.headers.get("authorization") for each in asked.requests}
    assert keys["/v1/text"] == "Bearer for-hugging-face"
    assert keys["/v1/models/meta/guard/predictions"] is None


@pytest.mark.slow
@pytest.mark.parametrize("answer", [Answer(status=401), Answer(body={"error": "loading"})])
def test_a_service_that_fails_gives_no_verdict(echo, answer):
    with Endpoint(lambda request: answer) as asked:
        named = provider("huggingface:text-classification:m", apiEndpoint=asked.url)
        outcome = good_and_bad({"type": "not-classifier", **named})
        (result,) = run_jobs(job_of_suite(outcome.suites[0]))
    assert "could not grade" in str(result.errors)


def test_checks_read_what_a_callback_returns(echo):
    echo.script = lambda request: Answer(tool_calls=[("size", {"text": request.user})])
    config = {
        "tools": [{"type": "function", "function": {"name": "size"}}],
        "functionToolCallbacks": {"size": "async (given) => JSON.parse(given).text.length;\n"},
    }
    providers = [{"id": "openai:chat:gpt-4.1", "config": config}]
    outcome = good_and_bad({"type": "equals", "value": 8}, providers=providers)
    assert passes(outcome.suites[0]) == {"good": True, "bad": False}


@pytest.mark.parametrize(
    "assertion",
    [
        {"type": "is-valid-openai-tools-call"},
        {"type": "contains", "value": "MCP Tool Result (ask)"},
    ],
)
def test_checks_see_the_calls_to_an_mcp_server(echo, assertion):
    def script(request):
        outcome = {"error": "down"} if "bad" in request.user else {"output": "42"}
        return Answer(extra={"output": [{"type": "mcp_call", "name": "ask", **outcome}]})

    echo.script = script
    config = {"tools": [{"type": "mcp", "server_label": "wiki"}]}
    outcome = good_and_bad(
        assertion, providers=[{"id": "openai:responses:gpt-4.1", "config": config}]
    )
    assert passes(outcome.suites[0]) == {"good": True, "bad": False}


def test_a_check_may_read_the_providers_name_and_use_a_python_transform(echo):
    save("last.py", "def get_transform(output, context): return output.split()[-1]")
    code = "`${context.provider.id()} ${output}` === 'openai:gpt-4.1 good'"
    outcome = good_and_bad({"type": "javascript", "value": code, "transform": "file://last.py"})
    assert passes(outcome.suites[0]) == {"good": True, "bad": False}


def test_a_judge_reads_the_retrieved_context_only_where_the_message_holds_it():
    save(
        "chat.json",
        [{"role": "system", "content": "{{context}}"}, {"role": "user", "content": "?"}],
    )
    recall = {"type": "context-recall", "value": "Oslo is north"}
    tests = [{"vars": {"context": "a"}, "assert": [recall]}]
    outcome = import_config(prompts=["Use {{context}}", "file://chat.json"], tests=tests)
    (judge,) = written(outcome, "-1.promptdiff.yaml")["scenarios"][0]["grader"]
    assert judge["criteria"].endswith("supports each statement of this: Oslo is north")
    assert "prompt that is one message" in left_out(outcome)[0]


def test_a_checks_code_has_the_file_that_it_names_and_a_missing_one_scores_nothing(echo):
    read = "module.exports = (out) => out.includes(require('fs').readFileSync({}, 'utf8'))"
    save("wanted.txt", "good")
    save("named.cjs", read.format("`${__dirname}/wanted.txt`"))
    outcome = good_and_bad({"type": "javascript", "value": "file://named.cjs"})
    assert passes(outcome.suites[0]) == {"good": True, "bad": False}
    save("named.cjs", read.format("'other.txt'"))
    (result,) = run_jobs(job_of_suite(outcome.suites[0]))
    assert "ENOENT" in str(result.errors)


def test_a_checks_code_may_import_from_above_the_config(echo):
    save("lib/wanted.cjs", "module.exports = 'good'")
    save("evals/check.cjs", "module.exports = (out) => out.includes(require('../lib/wanted.cjs'))")
    check = {"type": "javascript", "value": "file://check.cjs"}
    tests = [{"description": w, "vars": {"word": w}, "assert": [check]} for w in ("good", "bad")]
    config = {"prompts": ["{{word}}"], "providers": ["openai:gpt-4.1"], "tests": tests}
    (suite,) = imported("evals/promptfooconfig.yaml", config).suites
    assert passes(suite) == {"good": True, "bad": False}
