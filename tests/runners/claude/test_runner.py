import asyncio
import json
import os

import pytest

from promptdiff.contracts.reply import ToolCall, Usage
from promptdiff.runners.protocol import Call, RunnerError
from promptdiff.runners.registry import RUNNERS
from tests.support.claude_stand_in import install_claude

KEY = "a-key-that-is-long-enough"


@pytest.fixture
def box(tmp_path):
    (tmp_path / "box").mkdir()
    return tmp_path / "box"


@pytest.fixture
def ask(tmp_path, box, home):
    """Returns the reply and what the stand-in was given."""

    def ask(respond="ok", *, prompt="Hello", variables=None, **settings):
        claude = install_claude(tmp_path / "bin", respond)
        defaults = {"model": "m", "sandbox": box, "messages": [{"role": "user", "content": prompt}]}
        environment = {"PATH": str(tmp_path / "bin"), "HOME": str(home), **(variables or {})}
        call = Call(**defaults | settings, environment=environment)
        return asyncio.run(RUNNERS["claude-p"].create().call(call)), claude.runs[-1]

    return ask


@pytest.fixture
def error_of(ask):
    def error_of(*arguments, **settings):
        with pytest.raises(RunnerError) as caught:
            ask(*arguments, **settings)
        return caught.value

    return error_of


def test_a_text_run_has_our_prompts_byte_for_byte_and_no_tools_or_settings(ask, box):
    reply, run = ask("billing", system="Route {é}.\r\n", prompt="-x\n", model="--sonnet")

    assert (run.system, run.prompt, run.cwd) == ("Route {é}.\r\n", "-x\n", str(box.resolve()))
    assert (run.flags["tools"], run.flags["setting-sources"]) == ("", "")
    assert "strict-mcp-config" in run.flags and "system-prompt-file" in run.flags
    assert run.turn["client_composed"]
    assert (reply.output, reply.cost_usd, reply.models) == ("billing", 0.001, ("--sonnet",))
    assert list(box.iterdir()) == []


def test_a_call_with_no_sandbox_gets_a_folder_that_is_removed(ask):
    assert not os.path.exists(ask(sandbox=None)[1].cwd)


@pytest.mark.parametrize(
    ("tools", "installed", "offered", "granted"),
    [
        ("default", False, "default", None),
        ("default", True, "default", "Skill"),
        ("default,Bash", False, "default", "Bash"),
        ("Bash, Read", False, "Bash,Read", "Bash,Read"),
        ("Bash(git add *) Bash(ls *)", True, "Bash,Skill", "Bash(git add *),Bash(ls *),Skill"),
        ("", True, "", None),
    ],
)
def test_listed_tools_are_offered_and_granted(ask, box, tools, installed, offered, granted):
    (box / ".claude/skills").mkdir(parents=True)
    _, run = ask(tools=tools, installed=installed)
    assert (run.flags["tools"], run.flags.get("allowedTools")) == (offered, granted)


def test_an_installed_run_appends_the_agent_and_loads_the_sandbox(ask, box):
    (box / ".claude/skills/deploy").mkdir(parents=True)
    (box / ".claude/skills/deploy/SKILL.md").write_text("Ship it.")
    (box / "CLAUDE.md").write_text("Be brief.")
    _, run = ask(installed=True, tools="default", system="Agent.")

    assert "append-system-prompt-file" in run.flags
    assert (run.system, run.skills, run.memory) == ("Agent.", {"deploy": "Ship it."}, "Be brief.")


def test_calls_skills_and_denials_are_reported(ask):
    reply, _ = ask(
        {"tools": [("Bash", {"command": "ls"})], "skills": ["a", "a"], "denied": ["Bash"]}
    )

    assert reply.tool_calls[0] == ToolCall("Bash", {"command": "ls"}, "toolu_0")
    assert [call.name for call in reply.tool_calls] == ["Bash", "Skill", "Skill"]
    assert (reply.skills_used, reply.denied_tools, reply.turns) == (("a",), ("Bash",), 4)


def test_a_denied_skill_is_not_used(ask):
    assert ask({"skills": ["a"], "denied": ["Skill"]})[0].skills_used == ()


def test_usage_covers_every_model_and_the_main_one_is_first(ask):
    usage = {"aside": {"inputTokens": 1}, "m": {"inputTokens": 2, "cacheReadInputTokens": 5}}
    reply, _ = ask({"result": {"modelUsage": usage}})
    assert (reply.models, reply.usage) == (("m", "aside"), Usage(input=3, cached_input=5))


def test_an_image_alone_is_a_prompt(ask):
    _, run = ask(prompt="", images=[("image/png", b"abc")])
    assert run.images == [{"type": "base64", "media_type": "image/png", "data": "YWJj"}]


def test_a_budget_abort_names_the_cap_and_the_spend(error_of):
    error = error_of({"cost": 0.75}, max_budget_usd=0.5)
    assert "cap of $0.5 " in str(error) and "spent $0.75" in str(error)
    assert error.cost_usd == 0.75


def test_an_error_called_success_is_an_error_with_inert_text_and_no_key(error_of):
    result = {"is_error": True, "api_error_status": 503, "result": f"\x1b[2Jdown\n{KEY}"}
    error = error_of({"result": result}, variables={"ANTHROPIC_API_KEY": KEY})

    assert str(error) == "Claude Code failed (HTTP 503): [2Jdown $ANTHROPIC_API_KEY"
    assert error.failure == "transient"


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ({"modelUsage": {}}, "asked no model"),
        ({"total_cost_usd": "much"}, "cannot read Claude Code's result"),
        ({"is_error": True, "result": "", "errors": ["aborted"]}, "aborted"),
    ],
)
def test_a_result_that_is_no_answer_is_an_error(error_of, result, words):
    assert words in str(error_of({"result": result}))


def test_a_crash_shows_the_exit_code_and_stderr(error_of):
    def respond(run):
        raise SystemExit("unknown option")

    assert str(error_of(respond)) == "Claude Code exited 1 with no result: unknown option"


def test_lines_that_are_not_events_are_skipped_and_broken_unicode_is_mended(ask):
    def respond(run):
        print("Welcome!\n[]\n" + "[" * 100_000)
        return "a\ud83d"

    assert ask(respond)[0].output == "a?"


def test_an_endless_line_is_cut_off(error_of):
    def respond(run):
        while True:
            print("x" * 65_536, end="")

    assert "over the limit" in str(error_of(respond))


def test_too_many_tool_arguments_are_cut_off(error_of):
    def respond(run):
        return {"tools": [("Write", {"content": "x" * 1_000_000})] * 9}

    assert "over the limit of 8 MiB" in str(error_of(respond))


def test_a_timeout_names_the_key_to_raise(error_of):
    def respond(run):
        import time

        time.sleep(60)

    assert "within 50 ms. Raise timeoutMs" in str(error_of(respond, timeout_ms=50))


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ([{"role": "user", "content": " \n"}], "empty"),
        ([{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}], "one user"),
        ([{"role": "user", "content": [{"type": "input_audio"}]}], "only text"),
    ],
)
def test_messages_that_claude_code_cannot_take_are_named(error_of, messages, words):
    assert words in str(error_of(messages=messages))


@pytest.mark.parametrize("path", ["", "bin", "/nowhere"])
def test_claude_is_looked_up_on_the_calls_path_only(error_of, tmp_path, monkeypatch, path):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.chdir(tmp_path)
    error = error_of(variables={"PATH": path})

    assert error.failure == "fatal"
    assert "needs `claude` on PATH" in str(error)


def test_login_variables_pass_and_those_of_git_or_an_enclosing_agent_do_not(ask, monkeypatch):
    monkeypatch.setenv("DAEMONS_OWN", "1")
    kept = ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "LANGUAGE"]
    dropped = ["GIT_INDEX_FILE", "CLAUDECODE", "CLAUDE_CODE_EFFORT_LEVEL", "MAX_THINKING_TOKENS"]
    _, run = ask(variables=dict.fromkeys(kept + dropped, "1"))

    assert [name for name in [*kept, *dropped, "DAEMONS_OWN"] if name in run.environment] == kept


def test_another_runners_url_key_and_headers_are_not_used(ask):
    _, run = ask(base_url="http://theirs.invalid", api_key="theirs", headers={"a": "theirs"})
    assert "theirs" not in json.dumps(vars(run))


def test_only_the_login_is_taken_from_user_settings_and_no_key_is_an_argument(ask, home):
    settings = {
        "apiKeyHelper": f"echo {KEY}",
        "env": {"AWS_REGION": "eu-west-1", "CLAUDE_CODE_EFFORT_LEVEL": "low", "MINE": "1"},
        "outputStyle": "Pirate",
    }
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps(settings))
    _, run = ask()

    assert run.environment["AWS_REGION"] == "eu-west-1"
    assert not {"CLAUDE_CODE_EFFORT_LEVEL", "MINE"} & set(run.environment)
    assert "apiKeyHelper" in run.flags["settings"]
    assert KEY not in json.dumps(run.flags) and "Pirate" not in json.dumps(vars(run))


@pytest.mark.parametrize("text", ["{", "[]", '{"env": 1}'])
def test_unreadable_user_settings_are_named(error_of, home, text):
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(text)
    assert str(home / ".claude/settings.json") in str(error_of())


def sees_a_repository(run):
    import os

    return str(os.path.exists(".git"))


def test_a_sandbox_inside_a_repo_is_its_own_repo_only_during_the_run(ask, box):
    (box.parent / ".git").mkdir()
    assert ask(sees_a_repository)[0].output == "True"
    assert list(box.iterdir()) == []


def test_a_seeds_own_repo_is_left_alone(ask, box):
    (box.parent / ".git").mkdir()
    (box / ".git").mkdir()
    ask()
    assert list((box / ".git").iterdir()) == []
