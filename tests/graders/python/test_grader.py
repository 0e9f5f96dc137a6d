import json
import os
import sys
from textwrap import dedent

import pytest

from promptdiff.engine.python_worker import project_path, python_on
from tests.support.endpoint import Answer
from tests.support.judges import write_rows
from tests.support.measuring import measure, only_arm
from tests.support.project import SUITE, scenario

GRADER = {"type": "python", "function": "checks.py#check"}


def define(folder, body, before=""):
    folder.write("prompts/checks.py", f"{dedent(before)}\ndef check(sample):\n    {body}\n")


def run(folder, runs=1, **keys):
    return measure(folder, runs=runs, scenarios=[scenario("a", grader=GRADER | keys)])


@pytest.mark.slow
def test_a_failed_assert_blocks_a_commit_with_its_message(hooked):
    define(hooked, 'assert "right" in sample["output"], "it is not right"')
    hooked.suite(scenarios=[scenario("refund", grader=GRADER)])
    hooked.save()
    hooked.edit("Be kind.")
    hooked.commit()
    hooked.edit("BREAK refund")
    assert "checks.py#check: it is not right" in hooked.commit(code=1).text


@pytest.mark.slow
def test_a_hook_runs_the_staged_function(hooked):
    define(hooked, 'return "right" in sample["output"]')
    hooked.suite(scenarios=[scenario("refund", grader=GRADER)])
    hooked.save()
    hooked.edit("BREAK refund")
    hooked.git("add", "-A")
    define(hooked, "return True")
    assert "regressed" in hooked.git("commit", "-m", "A change", code=1).text
    assert "--bypass" in hooked.commit(code=1).text, "production's function still counts"


@pytest.mark.parametrize(
    ("body", "keys", "failure", "score"),
    [
        ("return True", {}, None, None),
        ("return False", {}, "said fail: no reason given", None),
        ("return 0.5", {}, None, None),
        ("return 0.4", {}, "at least 0.5, found 0.4", None),
        ("return 0.4", {"metric": "m"}, None, 0.4),
        ("return 0.7", {"metric": "m", "minScore": 0.8}, "at least 0.8, found 0.7", 0.7),
        ("return {'pass': False, 'score': 0.9, 'reason': 'rude'}", {"metric": "m"}, "rude", 0.9),
        ("return {'pass': False, 'score': 0.9}", {"minScore": 0.1}, "said fail", None),
        ("assert sample['output']", {"metric": "m"}, None, 1),
        ("assert not sample['output']", {"metric": "m"}, "assert not sample['output']", 0),
        ("print('noise'); return True", {}, None, None),
    ],
)
def test_what_a_function_returns(folder, monkeypatch, body, keys, failure, score):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    define(folder, body)
    arm = only_arm(run(folder, **keys))
    assert (arm.passes, arm.scores.get("m")) == (failure is None, score)
    assert (failure or "") in "".join(arm.outputs[0].failures)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return sample['nothing']", "KeyError: 'nothing'\n  checks.py, line 3: return sample["),
        ("return 7", "gave 7"),
        ("return 'yes'", "gave 'yes'"),
        ("return float('nan')", "gave nan"),
        ("pass", "gave None"),
        ("return (", "SyntaxError"),
        ("import helpers", "List your own files under `inputs`"),
        ("import os; os._exit(1)", "ended its Python process"),
        ("while True: pass", "still running after 2000 ms"),
    ],
)
def test_any_other_outcome_is_the_graders_fault(folder, body, said):
    define(folder, body)
    result = run(folder, **{"timeoutMs": 2000} if "while" in body else {})
    assert result.verdict == "incomplete" and said in result.errors[0]
    assert result.scenarios[0].proposed.total_runs == 0


@pytest.mark.parametrize("kind", ["python", "command"])
def test_a_function_and_a_command_get_the_same_sample(folder, model, tmp_path, kind):
    seen = tmp_path / "seen.json"
    model.script = lambda request: Answer("<think>Hm.</think>Done", [("pay", {"sum": 5})])
    define(folder, f"json.dump(sample, open({str(seen)!r}, 'w')); return True", "import json")
    command = {"type": "command", "command": f'cp "$PROMPTDIFF_SAMPLE_FILE" {seen}'}
    row = {"input": "Pay", "orderId": 7, "tags": ["a"], "note": None}
    write_rows(folder, "rows.jsonl", [row])
    rows = {"dataset": "rows.jsonl", "grader": GRADER if kind == "python" else command}
    assert only_arm(measure(folder, mode="text", scenarios=[rows])).passes == 1
    assert json.loads(seen.read_text()) == {
        "output": "Done",
        "input": "Pay",
        "messages": [{"role": "user", "content": "Pay"}],
        "vars": row,
        "toolCalls": [{"name": "pay", "arguments": {"sum": 5}}],
    }


def test_workers_are_reused_and_ended_and_grades_are_cached_until_an_input_changes(
    folder, tmp_path
):
    log = tmp_path / "pids"
    folder.write("prompts/words.py", "WORD = 'right'\n")
    body = f"print(os.getpid(), file=open({str(log)!r}, 'a')); return WORD in sample['output']"
    define(folder, body, "import os\nfrom words import WORD")
    for _ in range(2):
        assert only_arm(run(folder, 100, inputs=["words.py"])).passes == 100
    pids = list(map(int, log.read_text().split()))
    assert len(pids) == 100 > len(set(pids)) and os.getpid() not in pids
    for pid in set(pids):
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)

    folder.calls()
    folder.write("prompts/words.py", "WORD = 'other'\n")
    assert only_arm(run(folder, 100, inputs=["words.py"])).passes == 0
    assert folder.calls() == 0


def test_a_variable_that_only_the_function_reads_is_graded_again(folder):
    define(folder, "return sample['vars']['want'] in sample['output']")
    for want, passes in (("right", 1), ("other", 0)):
        only = scenario("a", grader=GRADER, render={"vars": {"want": want}})
        assert only_arm(measure(folder, scenarios=[only])).passes == passes


def test_it_runs_in_the_projects_environment_even_if_another_is_active(project, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    project.run(sys.executable, "-m", "venv", "--without-pip", ".venv")
    (packages,) = project.path.glob(".venv/lib/*/site-packages")
    (packages / "installed.py").write_text("SCORE = 0.25\n")
    define(project, "return installed.SCORE", "import installed")
    assert only_arm(run(project, metric="m")).scores == {"m": 0.25}


def test_the_pre_commit_frameworks_environment_is_the_last_choice(tmp_path):
    users = tmp_path / "python3"
    users.symlink_to(sys.executable)
    hooks = {"PATH": f"{sys.prefix}/bin:{tmp_path}", "VIRTUAL_ENV": sys.prefix}
    assert python_on(project_path([], hooks)) == f"{sys.prefix}/bin/python3"
    assert python_on(project_path([], hooks | {"PRE_COMMIT": "1"})) == str(users)


@pytest.mark.parametrize("ending", ["raise ValueError(KEY)", "assert False, KEY", "return [KEY]"])
def test_a_key_in_what_it_says_is_masked(folder, monkeypatch, ending):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    define(folder, ending, "import os\nKEY = os.environ['OPENAI_API_KEY']")
    result = repr(run(folder))
    assert "checks.py#check" in result and "0123456789abcdef" not in result


def test_a_misspelt_pass_beside_a_score_is_the_functions_fault(folder):
    define(folder, 'return {"passed": False, "score": 0.9}')
    folder.suite(scenarios=[scenario("a", grader=GRADER)])
    assert "A result is" in folder.promptdiff("measure", "--scenario", SUITE, code=3).text


@pytest.mark.slow
def test_a_module_of_the_checkout_must_be_an_input(hooked):
    hooked.write("app/rules.py", "WORD = 'right'")
    editable = f"import sys\nsys.path.append({str(hooked.path)!r})\nfrom app.rules import WORD"
    define(hooked, 'return WORD in sample["output"]', editable)
    hooked.suite(scenarios=[scenario("refund", grader=GRADER)])
    hooked.save()
    hooked.edit("Be kind.")
    assert "app/rules.py was imported from the checkout" in hooked.commit(code=1).text
    hooked.git("reset", "-q", "--hard")
    hooked.suite(scenarios=[scenario("refund", grader=GRADER | {"inputs": ["/app"]})])
    hooked.commit()
    hooked.edit("Be kind.")
    hooked.commit()


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 3])
def test_a_steady_drop_in_the_score_of_named_scenarios_is_blocked(hooked, model, size):
    model.script = lambda request: "0.8" if "kind" in request.system else "1"
    define(hooked, 'return float(sample["output"])')
    grader = GRADER | {"metric": "quality"}
    hooked.suite(scenarios=[scenario(f"s{number}", grader=grader) for number in range(size)])
    hooked.save()
    hooked.edit("Be kind.")
    assert "--bypass quality" in hooked.commit(code=1).text
