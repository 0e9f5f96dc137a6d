"""Prompts that need the user's code or Nunjucks, which become a `build` command."""

import os
from pathlib import Path

import pytest

from promptdiff.errors import Refusal
from tests.support.imports import import_config, job_of_suite, left_out, passes, save, sent, written

ASK_PY = """
from wording import verb
def ask(context):
    print("noise")
    rules = open("rules.txt").read()
    user = {"role": "user", "content": f"{verb.VERB} {context['vars']['word']}"}
    return [{"role": "system", "content": rules}, user]
"""
REPLAY = """[{"role": "system", "content": "Be brief."},
{% for turn in _conversation %}
{"role": "user", "content": {{ turn.input | dump }} },
{"role": "assistant", "content": {{ turn.output | dump }} },
{% endfor %}
{"role": "user", "content": "Q: {{ word }}"}]"""


@pytest.fixture
def nunjucks():
    Path("node_modules").symlink_to(os.path.join(os.environ["TEST_SDKS"], "node_modules"))


def test_a_prompt_function_runs_on_the_files_as_they_are_now():
    save("ask.py", ASK_PY)
    save("wording/verb.py", "VERB = 'Say'")
    save("rules.txt", "Be brief.")
    outcome = import_config(prompts=["file://ask.py:ask"])
    assert left_out(outcome) == outcome.problems == []
    assert sent(outcome.suites[0]) == ["Say a"]
    save("wording/verb.py", "VERB = 'Shout'")
    assert sent(outcome.suites[0]) == ["Shout a"]


def test_a_prompt_function_may_give_settings_and_be_a_whole_script():
    made = "({prompt: `${provider.id} ${vars.word}`, config: {top_p: 0.5}})"
    save("ask.cjs", f"module.exports = async ({{vars, provider}}) => {made};")
    save("ask.py", "import json, sys\nprint(json.loads(sys.argv[1])['vars']['word'] * 2)")
    in_node, in_python = import_config(prompts=["file://ask.cjs", "file://ask.py"]).suites
    assert (sent(in_node), sent(in_python)) == (["openai:gpt-4.1 a"], ["aa"])
    assert job_of_suite(in_node).scenarios[0].proposed.params["top_p"] == 0.5


def test_many_tests_keep_the_case_of_their_variables_names():
    save("ask.cjs", "module.exports = ({vars}) => `Say ${vars.Word}`;")
    tests = [{"vars": {"Word": f"w{number}"}} for number in range(20)]
    assert sent(import_config(prompts=["file://ask.cjs"], tests=tests).suites[0])[19] == "Say w19"


@pytest.mark.parametrize(
    "assertion",
    [
        {"type": "contains", "value": "{{context}}"},
        {"type": "contains", "value": "{{quoted}}"},
        {"type": "javascript", "value": "output.includes(context.vars.context)"},
    ],
)
def test_a_check_is_never_given_the_name_of_the_code_in_place_of_its_value(assertion):
    save("find.py", "")
    variables = {"word": "a", "context": "file://find.py", "quoted": "'{{context}}'"}
    other = {"type": "javascript", "value": "output.includes(context.vars.word)"}
    outcome = import_config(tests=[{"vars": variables, "assert": [other, assertion]}])
    (line,) = left_out(outcome)
    assert "only the prompt is given" in line and outcome.checks == 1


def test_a_missing_nunjucks_is_named(monkeypatch):
    monkeypatch.delenv("NODE_PATH", raising=False)
    outcome = import_config(prompts=["{{ word.length }}"])
    with pytest.raises(Refusal, match="npm install --save-dev nunjucks"):
        sent(outcome.suites[0])


@pytest.mark.slow
def test_variables_and_filters_that_are_code_are_part_of_the_prompt(nunjucks):
    save("find.py", "def get_var(name, prompt, others): return {'output': others['word'] * 2}")
    save("loud.cjs", "module.exports = (text) => text.toUpperCase();")
    variables = {"word": "a", "found": "file://find.py", "quoted": "<{{found}}>"}
    (suite,) = import_config(
        prompts=["Say {{ quoted | loud }}"],
        nunjucksFilters={"loud": "./loud.cjs"},
        tests=[{"vars": variables}],
    ).suites
    assert sent(suite) == ["Say <AA>"]
    save("find.py", "def get_var(*given): return {'output': 'new'}")
    save("promptfooconfig.yaml", Path("promptfooconfig.yaml").read_text().replace("Say", "Sing"))
    assert sent(suite) == ["Sing <NEW>"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "text"),
    [
        (
            "a.json",
            '[{% for w in words %}{"role": "user", "content": {{ w.is | dump }}}{% endfor %}]',
        ),
        ("a.json", '[{"role": "user", "content": "{{ words[words.length - 1].is }}"}]'),
        ("a.yaml", "- role: user\n  content: '{{ words[words.length - 1].is }}'"),
        (
            "a.yaml",
            "{% for w in words %}\n- role: user\n  content: {{ w.is | dump }}\n{% endfor %}",
        ),
        ("a.yaml", "- role: user\n  content: {{ words[words.length - 1].is | dump }}"),
    ],
)
def test_nunjucks_writes_the_turns_and_a_value_stays_text(nunjucks, file, text):
    save(file, text)
    tests = [{"vars": {"words": [{"is": 'a "b"\n- c'}]}}]
    assert sent(import_config(prompts=[f"file://{file}"], tests=tests).suites[0]) == ['a "b"\n- c']


@pytest.mark.slow
def test_the_tests_of_a_conversation_hear_its_earlier_answers(nunjucks, echo):
    def test(word, thread):
        own = [{"type": "equals", "value": f"Q: {word}"}]
        return {"vars": {"word": word}, "metadata": {"conversationId": thread}, "assert": own}

    save("chat.json", REPLAY)
    tests = [test("a", 1), test("x", 2), test("b", 1), test("c", 1)]
    outcome = import_config(prompts=["file://chat.json"], tests=tests)
    follow_ups = [each.get("followUps") for each in written(outcome, ".yaml")["scenarios"]]
    assert follow_ups == [None, None, ["Q: b"], ["Q: b", "Q: c"]]
    assert all(passes(outcome.suites[0]).values())
    longest = max((each.body["messages"] for each in echo.requests), key=len)
    said = ["Be brief.", "Q: a", "Q: a", "Q: b", "Q: b", "Q: c"]
    assert [turn["content"] for turn in longest] == said
