from pathlib import Path

import pytest

from promptdiff.errors import Refusal
from tests.support.imports import (
    HAS_A,
    import_config,
    imported,
    left_out,
    passes,
    save,
    sent,
    written,
)

CONFIG = "promptfooconfig.yaml"
VERTEX = "https://r-aiplatform.googleapis.com/v1/projects/p/locations/r/endpoints/openapi"


def test_the_model_gets_the_request_that_promptfoo_sent(echo):
    image = {"type": "image_url", "image_url": {"url": "{{picture}}"}}
    user = {"role": "user", "content": [{"type": "text", "text": "{{word}}"}, image]}
    save("chat.json", [{"role": "system", "content": "{{rules}}"}, user])
    save("rules.txt", "Be brief.")
    Path("cat.png").write_bytes(b"cat")
    outcome = import_config(
        prompts=["file://chat.json"],
        providers=[{"id": "openai:chat:gpt-4.1", "config": {"top_p": 0.5}}],
        defaultTest={"vars": {"rules": "file://rules.txt", "picture": "file://cat.png"}},
    )
    assert passes(outcome.suites[0]) == {"test-1": True}
    body = echo.requests[0].body
    assert (body["temperature"], body["max_tokens"], body["top_p"]) == (0, 1024, 0.5)
    assert echo.requests[0].system == "Be brief."
    assert body["messages"][1]["content"][1]["image_url"] == {"url": "data:image/png;base64,Y2F0"}
    assert written(outcome, ".yaml")["render"]["vars"]["rules"] == {"file": "rules.txt"}


def test_the_suite_reads_the_prompt_from_where_it_is_kept():
    save("ask.txt", "Ask {{word}}\n")
    first, second = import_config(prompts=["Say {{word}}", "file://ask.txt"]).suites
    save(CONFIG, Path(CONFIG).read_text().replace("Say", "Shout"))
    save("ask.txt", "Beg {{word}}\n")
    assert (sent(first), sent(second)) == (["Shout a"], ["Beg a"])


def test_the_prompts_of_one_file_are_copied_and_that_is_told():
    save("prompts.txt", "One {{word}}\n---\nTwo {{ ('[1]' | load)[0] }} {{ word | dump }}\n")
    outcome = import_config(prompts="file://prompts.txt")
    assert [sent(suite) for suite in outcome.suites] == [["One a"], ['Two 1 "a"']]
    assert "is a copy" in next(iter(outcome.changes))


def test_variables_are_combined_nested_and_never_taken_for_files():
    save("notes.md", "not this")
    variables = {"word": ["{{who}}!", "notes.md"], "who": "Al\n", "more": ["1", "2"]}
    outcome = import_config(prompts=["{{word}} {{more}}{{unset}}"], tests=[{"vars": variables}])
    assert sent(outcome.suites[0]) == ["Al! 1", "Al! 2", "notes.md 1", "notes.md 2"]


def test_tests_come_from_files_references_and_scenarios():
    save("tests/one.yaml", [{"vars": {"word": "yaml"}}])
    save("tests/two.jsonl", [{"vars": {"word": "jsonl"}}])
    save("three.csv", "word,__expected1,__expected2,__description\ncsv,contains:c,,From a table\n")
    outcome = import_config(
        tests=["file://tests/*.{yaml,jsonl}", "file://three.csv", "file://make.py:tests"],
        scenarios=[{"config": [{"vars": {"word": "x"}}, {"vars": {"word": "y"}}], "tests": [{}]}],
        defaultTest={"assert": [{"$ref": "#/assertionTemplates/says"}]},
        assertionTemplates={"says": {"type": "contains", "value": "{{word}}"}},
    )
    assert sent(outcome.suites[0]) == ["Say yaml", "Say jsonl", "Say csv", "Say x", "Say y"]
    table = written(outcome, ".yaml")["scenarios"][2]
    assert table["name"] == "from-a-table"
    assert [grader["contains"] for grader in table["grader"]] == [["csv"], ["c"]]
    assert left_out(outcome) == ["test tests[2]: file://make.py:tests runs only with --trust"]


def test_many_tests_of_one_shape_become_a_dataset(echo):
    rows = [f'w{number},"contains-any: w{number * (number != 7)}, none"' for number in range(25)]
    save("tests.csv", "\n".join(["word,__expected", *rows, "odd,regex:^Say"]))
    outcome = import_config(tests="file://tests.csv")
    assert len(written(outcome, ".yaml")["scenarios"]) == 2
    assert [name for name, passed in passes(outcome.suites[0]).items() if not passed] == ["test-8"]
    assert (outcome.tests, outcome.checks, len(echo.requests)) == (26, 26, 26)


def test_a_table_of_tests_is_added_to_a_suite(echo):
    save("a.promptdiff.yaml", "runner: openai\nmodel: m\nscenarios:\n")
    save("tests.csv", "question,__expected\nHi,Hi\nBye,Hi\n")
    imported("tests.csv", suite="a.promptdiff.yaml")
    assert passes("a.promptdiff.yaml") == {"tests-1": True, "tests-2": False}


def test_one_provider_is_taken_and_the_others_are_listed():
    providers = ["vertex:nova", "groq:llama", {"id": "anthropic:messages:big", "label": "Big"}]
    outcome = import_config(providers=providers)
    assert written(outcome, ".yaml")["apiKeyEnv"] == "GROQ_API_KEY"
    assert [each.place for each in outcome.omissions] == ["vertex:nova", "Big"]
    chosen = import_config({"provider": "Big", "name": "big"}, providers=providers)
    assert written(chosen, ".yaml")["runner"] == "anthropic"
    with pytest.raises(Refusal, match="It has: vertex:nova, groq:llama, Big"):
        import_config({"provider": "small"}, providers=providers)


def test_a_provider_with_no_runner_is_not_replaced_by_another():
    outcome = import_config(providers=["vertex:nova"])
    assert "`model` is missing" in outcome.problems[0]
    assert written(outcome, ".yaml")["scenarios"][0]["grader"]


@pytest.mark.parametrize(
    ("name", "runner", "model", "address"),
    [
        ("vertex:gemini-3", "openai", "google/gemini-3", VERTEX),
        ("vertex:chat:llama-4-maas", "openai", "meta/llama-4-maas", VERTEX),
    ],
)
def test_a_cloud_is_called_in_a_runners_api(name, runner, model, address, monkeypatch):
    monkeypatch.setenv("VERTEX_PROJECT_ID", "p")
    outcome = import_config(providers=[{"id": name, "config": {"region": "r"}}])
    suite = written(outcome, ".yaml")
    assert (suite["runner"], suite["model"], suite["baseUrl"]) == (runner, model, address)
    assert outcome.problems == outcome.omissions == [] and suite["apiKeyEnv"] in outcome.notes[0]


def test_gemini_is_sent_its_system_prompt_schema_and_image(echo):
    save("rules.txt", "Be brief.")
    Path("cat.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    config = {"systemInstruction": "file://rules.txt", "responseSchema": '{"type": "OBJECT"}'}
    config |= {"apiBaseUrl": echo.url, "apiKeyEnvar": "HOME"}
    outcome = import_config(
        prompts=["{{picture}}\nName a pet."],
        providers=[{"id": "google:gemini", "config": config}],
        tests=[{"vars": {"picture": "file://cat.png"}, "assert": HAS_A}],
    )
    assert passes(outcome.suites[0]) == {"test-1": True}
    (request,) = echo.requests
    assert (request.system, request.user.strip()) == ("Be brief.", "Name a pet.")
    assert request.body["messages"][1]["content"][0]["type"] == "image_url"
    assert request.body["response_format"]["json_schema"]["schema"] == {"type": "object"}


@pytest.mark.parametrize(("hook", "part"), [("afterAll", "setting"), ("beforeAll", "check")])
def test_only_a_hook_that_can_change_a_test_is_a_lost_check(hook, part):
    assert import_config(extensions=[f"file://a.js:{hook}"]).omissions[0].part == part


def test_another_endpoint_gets_the_settings_and_not_the_key():
    gateway = {"model": "nova", "base_url": "http://gateway.example/v1"}
    for number, vendor in enumerate(("vertex", "groq")):
        provider = {"id": f"{vendor}:nova", "config": {"temperature": 0.3}}
        outcome = import_config(gateway | {"name": f"n{number}"}, providers=[provider])
        suite = written(outcome, ".yaml")
        assert (suite["baseUrl"], suite["requestParams"]) == (
            gateway["base_url"],
            provider["config"],
        )
        assert "apiKeyEnv" not in suite and outcome.problems == outcome.omissions == []


def test_a_test_that_is_for_no_imported_prompt_is_listed():
    tests = [{"prompts": [label], "assert": HAS_A} for label in ("Ma*", "Other")]
    outcome = import_config(prompts=[{"raw": "Add", "label": "Maths"}], tests=tests)
    assert left_out(outcome) == ["test tests[1]: it is for none of the imported prompts"]


def test_no_key_is_written_or_reported():
    keys = [f"secret{number}value" for number in range(5)] + ["sk-proj-" + "a1" * 12]
    mcp = {"type": "mcp", "headers": {"Authorization": f"Bearer {keys[2]}"}}
    settings = {"apiKey": keys[0], "headers": {"X-Api-Key": keys[1]}, "tools": [mcp]}
    judge = {"id": "openai:judge", "config": {"apiBaseUrl": f"https://u:{keys[3]}@example.com"}}
    outcome = import_config(
        env={"OPENAI_API_KEY": keys[4]},
        providers=[{"id": "openai:responses:gpt-4.1", "config": settings}],
        tests=[
            {
                "vars": {"word": " ".join(keys)},
                "assert": [{"type": "llm-rubric", "value": "Kind", "provider": judge}],
            }
        ],
    )
    assert [key for key in keys if key in repr(outcome)] == []
    assert written(outcome, ".yaml")["headers"] == {"X-Api-Key": "${X_API_KEY}"}
    assert "Set OPENAI_API_KEY" in outcome.notes[0]


def test_no_key_is_written_from_a_variable_an_assertion_or_another_file():
    keys = [f"k{number}Jd83hd72hs9Qw" for number in range(4)]
    save("tools.yaml", [{"type": "mcp", "authorization": keys[0]}])
    settings = {"tools": "file://tools.yaml", "headers": {"X-Tenant": keys[1]}}
    check = {"type": "javascript", "value": "true", "config": {"apiKey": keys[2]}}
    outcome = import_config(
        providers=[{"id": "openai:responses:gpt-4.1", "config": settings}],
        tests=[{"vars": {"word": "a", "service_api_key": keys[3]}, "assert": [check]}],
    )
    assert [key for key in keys if key in repr(outcome)] == []
    assert "[redacted]" in outcome.notes[-1]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"prompts": ["exec:make"]}, "made by a program"),
        ({"prompts": ["file://make.js"]}, "no file is named make.js"),
        ({"prompts": ["{{ a | mine }} {{ env.HOME }}"]}, "reads the environment"),
        ({"prompts": ["{{ _conversation | length }}"]}, "more than replaying"),
        ({"tests": "huggingface://datasets/a/b"}, "fetched from a service"),
        ({"tests": "file://absent.csv"}, "no file is named absent.csv"),
        ({"tests": None, "redteam": {}}, "promptfoo makes these tests"),
        ({"tests": [{"$ref": "#/tests/0"}]}, "refers to itself"),
        ({"tests": [{"vars": {name: list("abcdefghij") for name in "abcdefghi"}}]}, "over 20,000"),
    ],
)
def test_a_config_that_gives_no_test_is_refused(keys, said):
    with pytest.raises(Refusal, match=said):
        import_config(**keys)
    assert [path.name for path in Path().iterdir()] == [CONFIG]
