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


def test_a_functions_settings_win_and_its_key_is_neither_written_nor_sent():
    made = "{temperature: 1, apiKey: 'made-by-the-code', passthrough: {seed: 3}}"
    save("ask.cjs", f"module.exports = () => ({{prompt: 'Hi', config: {made}}});")
    outcome = import_config(
        prompts=[{"id": "file://ask.cjs", "config": {"apiKey": "hunter2hunter2"}}]
    )
    assert not any(b"hunter2" in data for data in outcome.files.values())
    params = job_of_suite(outcome.suites[0]).scenarios[0].proposed.params
    assert params == {"temperature": 1, "max_tokens": 1024, "seed": 3}


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("evals/a.py:f", "import glob\ndef f(c): return open(glob.glob('text/*.md')[0]).read()"),
        ("evals/a.py:f", "def f(c): return open(c['vars']['word']).read()"),
        (
            "evals/json.v2.py:f",
            "import os, sys\nsys.path.append('.')\nfrom app.rules import IT\ndef f(c): return IT",
        ),
        (
            ".evals/a.cjs",
            "module.exports = () => `${require('fs').readFileSync(`${__dirname}/../text/a.md`)}`",
        ),
        (".evals/a.mjs", "import {\n  IT,\n} from './b.mjs' // why\nexport default () => IT"),
    ],
)
def test_what_the_code_imports_or_opens_is_an_input(file, code):
    save(file.partition(":")[0], code)
    save("text/a.md", "Be brief.")
    save("app/rules.py", "IT = 'Be brief.'")
    save(".evals/b.mjs", "export const IT = 'Be brief.'")
    word = "text/a.md" if "vars" in code else "a"
    outcome = import_config(prompts=[f"file://{file}"], tests=[{"vars": {"word": word}}])
    assert sent(outcome.suites[0]) == ["Be brief."]


def test_a_hidden_file_that_the_code_or_a_test_names_is_no_input():
    save(".env", "A=1")
    save("ask.py", "def f(c): return '.env'")
    outcome = import_config(prompts=["file://ask.py:f"], tests=[{"vars": {"word": "./.env"}}])
    assert written(outcome, ".yaml")["build"]["inputs"][-1] == "ask.py"


def test_a_function_sees_only_the_tests_variables_and_its_text_stays_text():
    save("ask/a.cjs", "module.exports = ({vars}) => `${vars.word} ${Object.keys(vars)}`;")
    words = ["{{ or {#", '[{"a": 1}] is', *map(str, range(18))]
    tests = [
        {"vars": {"word": w}, "assert": [{"type": "contains", "value": f"n{len(w)}"}]}
        for w in words
    ]
    outcome = import_config(prompts=["file://ask/*.cjs"], tests=tests)
    assert "dataset" in written(outcome, ".yaml")["scenarios"][0]
    assert sent(outcome.suites[0]) == [f"{word} word" for word in words]


# Each with what promptfoo 0.126.0 sends.
UNLIKE_JINJA = [
    ("{% if a %}some{% else %}none{% endif %}", [], "some"),
    ("{% if a == 1 %}one{% endif %}", "1", "one"),
    ("{% for k, v in a %}{{k}}={{v}}{% endfor %}", {"ab": 1}, "ab=1"),
    ("{% set t = 0 %}{% for i in a %}{% set t = t + i %}{% endfor %}{{t}}", [1, 2], "3"),
    ("Say {{ unset | default('d') }}", "", "Say d"),
    ("Say {{ a.items }}", {"items": "three"}, "Say three"),
    ("Say {{ a.is }}", {"is": True}, "Say true"),
    ("Say {{a}}", "{{ word.length }} {{ word | loud }}", "Say 2 HI"),
    ("{% include 'part.txt' %}", "", "Say hi"),
    ("{{a}}", '[{"role": "user", "content": "Hi"}]', "Hi"),
]


def unlike_jinja(prompt, value):
    save("loud.cjs", "module.exports = (text) => text.toUpperCase();")
    save("part.txt", "Say {{word}}")
    tests = [{"vars": {"a": value, "word": "hi"}}]
    return import_config(prompts=[prompt], nunjucksFilters={"loud": "loud.cjs"}, tests=tests)


@pytest.mark.slow
@pytest.mark.parametrize(("prompt", "value", "expected"), UNLIKE_JINJA)
def test_what_jinja_would_fill_otherwise_is_filled_by_nunjucks(nunjucks, prompt, value, expected):
    assert sent(unlike_jinja(prompt, value).suites[0]) == [expected]


def test_what_both_fill_alike_needs_no_build():
    outcome = unlike_jinja(
        "{% for w in a %}{% if w.is %}loud {{w.is}}{% endif %}{% endfor %}", [{"is": "x"}]
    )
    assert "build" not in written(outcome, ".yaml") and sent(outcome.suites[0]) == ["loud x"]


def test_an_assertion_or_variable_that_cannot_be_filled_is_listed():
    check = {"type": "contains", "value": "{{ word }}{{ unset | default('d') }}"}
    tests = [{"vars": {"word": "a"}, "assert": [check]}, {"vars": {"word": "{{ env.HOME }}"}}]
    assert sorted(left_out(import_config(tests=tests))) == [
        "check tests[0]: contains: its template needs Nunjucks, which runs only for a prompt",
        "test tests[1]: it reads the environment, which a suite does not",
    ]


def test_turns_that_dump_a_value_are_read_from_their_file():
    save("chat.json", '[{"role": "user", "content": {{ word | dump }} }]')
    outcome = import_config(prompts=["file://chat.json"])
    assert "chat.json" in written(outcome, ".yaml")["build"]["inputs"]


@pytest.mark.slow
def test_a_variables_code_is_given_the_provider_and_its_output_is_never_run(nunjucks):
    save(
        "find.cjs",
        "module.exports = (n, p, v, provider) => ({output: `${provider.id()} {{ 1+1 }}`})",
    )
    outcome = import_config(tests=[{"vars": {"word": "file://find.cjs"}}])
    assert sent(outcome.suites[0]) == ["Say openai:gpt-4.1 {{ 1+1 }}"]


def test_a_replay_that_rewords_the_turns_is_listed():
    save("chat.json", REPLAY.replace("{{ turn.input | dump }}", '"Before: {{ turn.input }}"'))
    with pytest.raises(Refusal, match="more than replaying"):
        import_config(prompts=["file://chat.json"])


def test_a_conversation_does_not_grow_without_end():
    save("chat.json", REPLAY.replace("turn.input", "turn.prompt[turn.prompt.length - 1].content"))
    tests = [{"vars": {"word": number}} for number in range(52)]
    outcome = import_config(prompts=["file://chat.json"], tests=tests)
    assert outcome.tests == 50 and "over 50 tests" in left_out(outcome)[1]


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
