"""Tests that the user's code makes or changes, which needs --trust."""

from pathlib import Path

import pytest

from promptdiff.errors import Refusal
from tests.support.imports import import_config, left_out, save, sent, written

MAKE_PY = """
from pathlib import Path
Path("ran").touch()
def generate_tests(config=None):
    print("noise")
    return [{"vars": {"word": word}} for word in (config or {"words": ["usual"]})["words"]]
"""
HOOK_PY = """
def hook(name, context):
    if name == "beforeAll":
        context["suite"]["tests"].append({"vars": {"word": "added"}})
        context["suite"]["defaultTest"]["assert"].append({"type": "is-json"})
    if name == "beforeEach":
        context["test"]["vars"]["word"] += "!"
    return context
"""


@pytest.mark.parametrize(
    ("keys", "part"),
    [
        ({"tests": [{"vars": {"word": "a"}}, "file://make.py"]}, "test"),
        ({"extensions": ["file://make.py:generate_tests"]}, "check"),
        ({"defaultTest": {"options": {"transformVars": "file://make.py:generate_tests"}}}, "check"),
    ],
)
def test_without_trust_no_code_runs_and_the_flag_is_named(keys, part):
    save("make.py", MAKE_PY)
    (line,) = left_out(import_config(**keys))
    assert line.startswith(part) and line.endswith("runs only with --trust")
    assert not Path("ran").exists()


def test_generators_give_their_tests_once_and_that_is_told():
    save("make.py", MAKE_PY)
    save("list.mjs", "console.log('noise'); export default [{vars: {word: 'listed'}}];")
    save(
        "make.cjs", "exports.make = async ({n}) => [{vars: {word: `n${n}`}}]; setInterval(Date, 9);"
    )
    outcome = import_config(
        {"trust": True},
        tests=[
            "file://make.py",
            {"path": "file://make.py:generate_tests", "config": {"words": ["x", "y"]}},
            "file://list.mjs",
            {"path": "file://make.cjs:make", "config": {"n": 2}},
        ],
    )
    assert sent(outcome.suites[0]) == ["Say usual", "Say x", "Say y", "Say listed", "Say n2"]
    assert left_out(outcome) == []
    assert "import again" in next(iter(outcome.changes))
    assert not Path("__pycache__").exists()


@pytest.mark.parametrize(
    ("file", "code", "said"),
    [
        ("a.py", "import absent", "No module named 'absent'"),
        ("a.py", "def generate_tests(): return {}", "gave no list of tests"),
        ("a.py", "import os\ndef generate_tests(): os._exit(0)", "ended its Python process"),
        (
            "a.mjs",
            "export default () => { throw new Error(process.env.MY_TOKEN) }",
            "failed: .MY_TOKEN",
        ),
        ("a.mjs", "process.exit(0)", "ended Node.js"),
        ("a.mjs", "export default [{assert: [{value: () => true}]}]", "holds a function"),
    ],
)
def test_a_generator_that_fails_is_named_with_the_cause(monkeypatch, file, code, said):
    monkeypatch.setenv("MY_TOKEN", "a-secret-of-mine")
    save(file, code)
    with pytest.raises(Refusal, match=said):
        import_config({"trust": True}, tests=f"file://{file}")


def test_hooks_and_transformed_variables_apply_in_promptfoos_order():
    save("hooks.py", HOOK_PY)
    save("hooks.cjs", "exports.beforeEach = ({test}) => { test.vars.word += '?' };")
    outcome = import_config(
        {"trust": True},
        extensions=["file://hooks.py:hook", "file://hooks.cjs:beforeEach", "file://x.js:afterAll"],
        defaultTest={"options": {"transformVars": "{word: [vars.word, 'b']}"}},
    )
    assert sent(outcome.suites[0]) == ["Say a!?", "Say b!?", "Say added!?", "Say b!?"]
    assert {"type": "json", "strict": True} in written(outcome, ".yaml")["scenarios"][2]["grader"]
    assert left_out(outcome) == ["setting extensions: afterAll, which reads results, is not run"]


def test_a_hook_sees_what_an_earlier_one_set_and_its_change_to_a_prompt_is_listed():
    save(
        "hooks.cjs",
        """let session = "unset";
        exports.beforeAll = ({suite}) => { session = "set"; suite.prompts[0].raw += "!" };
        exports.beforeEach = ({test}) => { test.vars.word = session };""",
    )
    extensions = ["file://hooks.cjs:beforeAll", "file://hooks.cjs:beforeEach"]
    outcome = import_config({"trust": True}, extensions=extensions)
    assert sent(outcome.suites[0]) == ["Say set"]
    assert left_out(outcome) == ["prompt extensions: a hook's change to the prompts is not made"]


def test_a_key_that_the_code_copies_into_a_test_is_not_written(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "Hunter2/from-the-shell")
    save(".env", "export OTHER_KEY='hunter2-from-the-file'\n")
    save(
        "make.cjs",
        """const word = process.env.MY_TOKEN, env = require("fs").readFileSync(".env", "utf8");
        const assert = [{type: "not-contains", value: word}];
        module.exports = (c) => [{description: word, vars: {word, env, b: c.apiKey}, assert}];""",
    )
    tests = {"path": "file://make.cjs", "config": {"apiKey": "hunter2-from-the-config"}}
    outcome = import_config({"trust": True}, tests=tests)
    assert "hunter2" not in str(outcome).lower()
    assert "looks like a key" in left_out(outcome)[0]


def test_without_node_trust_says_so(monkeypatch):
    save("make.py", MAKE_PY)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Refusal, match="not on the PATH"):
        import_config({"trust": True}, tests="file://make.py")
