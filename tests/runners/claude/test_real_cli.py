"""The runner with the real Claude Code, against a scripted API on loopback."""

import asyncio
import base64
import json
import subprocess
from pathlib import Path

import pytest

from promptdiff.contracts.checks import CommandCheck, JudgeCheck, SkillCheck, ToolCheck
from promptdiff.contracts.reply import Usage
from promptdiff.graders.judging.questions import instructions
from promptdiff.graders.judging.rulings import read_ruling
from promptdiff.graders.protocol import GradingContext
from promptdiff.graders.registry import grader_for
from promptdiff.runners.claude.runner import ClaudeRunner
from promptdiff.runners.protocol import Call, RunnerError
from tests.support.claude_api import (
    API_KEY,
    MODEL,
    MessagesApi,
    claude_environment,
    in_turn,
    use,
    whole,
)
from tests.support.endpoint import Answer

pytestmark = pytest.mark.slow

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501
INSTALLED = {"installed": True, "tools": "default"}


class Claude:
    def __init__(self, home, sandbox):
        self.home = home
        self.sandbox = sandbox
        self.requests = []

    def run(self, *answers, prompt="Hello", variables=None, **settings):
        with MessagesApi(in_turn(*answers or ["ok"])) as api:
            self.requests = api.requests
            environment = claude_environment(api, self.home) | (variables or {})
            call = Call(
                **{"model": MODEL, "sandbox": self.sandbox, "timeout_ms": 60_000} | settings,
                messages=[{"role": "user", "content": prompt}],
                environment={name: value for name, value in environment.items() if value},
            )
            return asyncio.run(ClaudeRunner().call(call))

    def fails(self, *answers, **settings):
        with pytest.raises(RunnerError) as caught:
            self.run(*answers, **settings)
        return caught.value

    def grade(self, check, reply):
        context = GradingContext(
            ask_model=None, sandbox=self.sandbox, environment={"PATH": "/usr/bin:/bin"}
        )
        return asyncio.run(grader_for(check).grade(reply, context))

    @property
    def sent(self):
        return "\n".join(map(whole, self.requests))

    @property
    def tools(self):
        return {tool["name"] for tool in self.requests[0].body.get("tools", ())}


@pytest.fixture
def claude(home, tmp_path):
    (tmp_path / "box").mkdir()
    return Claude(home, tmp_path / "box")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))


def add_skill(folder, name, description, extra=""):
    text = f"---\nname: {name}\ndescription: {description}\n{extra}---\nBody of {description}\n"
    write(folder / ".claude/skills" / name / "SKILL.md", text)


def test_a_text_run_sends_our_prompts_and_no_tools_and_prices_itself(claude):
    usage = {
        "input_tokens": 1000,
        "output_tokens": 200,
        "cache_read_input_tokens": 3000,
        "cache_creation_input_tokens": 400,
    }
    prompt = "--help {é} " + "x" * 200_000
    reply = claude.run(Answer("billing", usage=usage), system="Route tickets.", prompt=prompt)

    (request,) = claude.requests
    assert request.system.endswith("Route tickets.") and len(request.system) < 500
    assert request.user.endswith(prompt)
    assert claude.tools == set()
    assert (reply.output, reply.turns, reply.models) == ("billing", 1, (MODEL,))
    assert reply.usage == Usage(input=1000, output=200, cached_input=3000, cache_write=400)
    assert reply.cost_usd == pytest.approx((1000 + 200 * 5 + 3000 * 0.1 + 400 * 1.25) / 1e6)


def test_a_judge_gets_slash_commands_and_file_mentions_as_plain_text(claude, tmp_path):
    write(tmp_path / "private.txt", "PRIVATE-CONTENT")
    prompt = f"/context @{tmp_path}/private.txt"
    judge = JudgeCheck("Be kind.", "claude-p", "judge")
    reply = claude.run(
        '{"verdict": "fail"}', system=instructions(judge), prompt=prompt, sandbox=None
    )

    assert claude.requests[0].user.endswith(prompt)
    assert "PRIVATE-CONTENT" not in claude.sent
    assert read_ruling(judge, reply.output).score == 0


def test_a_written_file_is_graded_by_a_command_and_the_call_by_the_tool_grader(claude):
    target = str(claude.sandbox / "hello.txt")
    reply = claude.run(use("Write", file_path=target, content="hi"), "Done.", tools="default")

    assert (reply.output, reply.turns, reply.denied_tools) == ("Done.", 2, ())
    assert claude.grade(CommandCheck('test "$(cat hello.txt)" = hi'), reply).passed
    assert not claude.grade(CommandCheck('test "$(cat hello.txt)" = bye'), reply).passed
    assert claude.grade(ToolCheck(("Write",), ("Bash",), ('content == "hi"',)), reply).passed


def test_a_tool_list_is_offered_and_granted_as_far_as_its_rules_go(claude):
    write(claude.sandbox / "make.sh", "touch made")
    reply = claude.run(
        use("Bash", command="sh make.sh"),
        use("Bash", command="dash make.sh"),
        "Done.",
        tools="Read, Bash(sh *)",
    )

    assert claude.tools == {"Read", "Bash"}
    assert (claude.sandbox / "made").exists()
    assert reply.denied_tools == ("Bash",)


@pytest.mark.parametrize(("tools", "runs"), [("default", False), ("default,Bash", True)])
def test_the_default_tools_run_a_script_only_if_bash_is_also_listed(claude, tools, runs):
    write(claude.sandbox / "make.sh", "touch made")
    claude.run(use("Bash", command="sh make.sh"), "Done.", tools=tools)

    assert {"Bash", "Edit", "Read", "Write"} <= claude.tools
    assert (claude.sandbox / "made").exists() == runs


def test_a_write_outside_the_sandbox_is_denied_and_reported(claude, tmp_path):
    target = tmp_path / "outside.txt"
    reply = claude.run(use("Write", file_path=str(target), content="x"), "No.", tools="default")

    assert reply.denied_tools == ("Write",)
    assert not target.exists()


@pytest.mark.parametrize("name", ["extra", "ex[t]ra (1)"])
def test_an_extra_folder_is_readable_but_not_writable_and_brings_no_skills(claude, tmp_path, name):
    extra = tmp_path / name
    write(extra / "facts.txt", "EXTRA-FACT")
    add_skill(extra, "extra", "EXTRA-SKILL")
    claude.run(
        use("Read", file_path=str(extra / "facts.txt")),
        use("Write", file_path=str(extra / "new.txt"), content="x"),
        "Done.",
        add_dirs=[extra],
        **INSTALLED,
    )

    assert str(extra) in whole(claude.requests[0])
    assert "EXTRA-FACT" in claude.sent and "EXTRA-SKILL" not in claude.sent
    assert not (extra / "new.txt").exists()


@pytest.mark.parametrize("before", [[], [use("Bash", command="pwd")]], ids=["first", "later"])
@pytest.mark.parametrize("tools", ["default", "Bash"])
def test_an_installed_skill_is_offered_and_counts_as_used(claude, before, tools):
    add_skill(claude.sandbox, "deploy", "SHIPS-RELEASES", "allowed-tools: Bash\n")
    reply = claude.run(
        *before, use("Skill", skill="deploy"), "Done.", system="AGENT", installed=True, tools=tools
    )

    first = claude.requests[0]
    assert first.system.endswith("AGENT") and len(first.system) > 2000
    assert "SHIPS-RELEASES" in whole(first) and "Body of" not in whole(first)
    assert "Body of SHIPS-RELEASES" in claude.sent
    assert claude.grade(SkillCheck(used=("deploy",), not_used=("other",)), reply).passed


def test_a_skill_that_is_only_offered_or_does_not_exist_is_not_used(claude):
    add_skill(claude.sandbox, "deploy", "SHIPS-RELEASES")
    assert claude.run(use("Skill", skill="missing"), "Done.", **INSTALLED).skills_used == ()


def test_a_skill_that_the_prompt_names_with_a_slash_is_used(claude):
    add_skill(claude.sandbox, "deploy", "SHIPS-RELEASES")
    reply = claude.run(prompt="/deploy now", **INSTALLED)

    assert "Body of SHIPS-RELEASES" in claude.sent
    assert reply.skills_used == ("deploy",)


def test_a_run_cut_at_max_turns_can_still_be_graded(claude):
    add_skill(claude.sandbox, "deploy", "SHIPS-RELEASES")
    answer = Answer("Loading it.", tool_calls=[("Skill", {"skill": "deploy"})])
    reply = claude.run(answer, max_turns=1, **INSTALLED)

    assert len(claude.requests) == reply.turns == 1
    assert (reply.output, reply.skills_used) == ("Loading it.", ("deploy",))
    assert reply.truncated == "maxTurns (1)"


def test_an_answer_resumed_after_the_token_cap_is_whole(claude):
    reply = claude.run(Answer("first ", finish_reason="length"), "second")
    assert (reply.output, reply.truncated) == ("first second", None)


def test_an_answer_that_never_gets_under_the_token_cap_is_truncated(claude):
    reply = claude.run(Answer("x", finish_reason="length"))
    assert reply.output == "x" * len(claude.requests)
    assert "token cap" in reply.truncated


def test_a_reply_that_the_content_filter_stopped_is_rejected(claude):
    reply = claude.run(Answer("I can't.", finish_reason="refusal"))
    assert reply.output == "I can't."
    assert "content filter" in reply.rejected


def test_a_context_overflow_is_the_prompts_doing(claude):
    overflow = Answer("prompt is too long: 210000 tokens > 200000 maximum", status=400)
    assert claude.fails(overflow).failure == "rejected"


def test_a_reply_has_the_providers_id(claude):
    assert claude.run("ok").id.startswith("msg_")


def test_a_budget_abort_names_the_cap_and_the_spend(claude):
    error = claude.fails(Answer("dear", usage=(0, 10_000)), max_budget_usd=0.01)

    assert "$0.01 " in str(error) and "spent $0.05." in str(error)
    assert (error.failure, error.cost_usd) == ("permanent", pytest.approx(0.05))


@pytest.mark.parametrize(
    ("answer", "failure", "words"),
    [
        (Answer("bad field", status=400), "unexplained", "bad field"),
        (Answer(status=401), "fatal", "ANTHROPIC_API_KEY"),
        (Answer(status=404), "fatal", "404"),
        (Answer(status=429), "throttled", "429"),
        (Answer(status=500), "transient", "500"),
        (Answer(reset=True), "unreachable", "Connection"),
    ],
)
def test_an_api_error_is_an_error_and_not_an_output(claude, answer, failure, words):
    error = claude.fails(answer, variables={"CLAUDE_CODE_MAX_RETRIES": "0"})
    assert error.failure == failure
    assert words in str(error)


def test_a_server_error_is_tried_three_times_and_not_eleven(claude):
    claude.fails(Answer(status=500))
    assert len(claude.requests) == 3


def test_no_login_ends_the_job_with_the_fix(claude):
    error = claude.fails(variables={"ANTHROPIC_API_KEY": None})
    assert error.failure == "fatal"
    assert "log in" in str(error)


def test_a_built_in_command_that_asks_no_model_is_an_error(claude):
    assert "asked no model" in str(claude.fails(prompt="/context", **INSTALLED))


def test_images_reach_the_model_before_the_text(claude):
    claude.run(prompt="What is it?", images=[("image/png", base64.b64decode(PIXEL))])

    blocks = claude.requests[0].body["messages"][0]["content"]
    contents = [block.get("text") or block["source"]["data"] for block in blocks]
    assert contents.index(PIXEL) < [each.strip() for each in contents].index("What is it?")


def test_a_timeout_ends_what_the_agent_started(claude):
    command = "setsid sleep 120 & echo $! > pids; echo $$ >> pids; exec sleep 120"
    error = claude.fails(use("Bash", command=command), tools="Bash", timeout_ms=8000)

    assert "8000 ms" in str(error)
    pids = (claude.sandbox / "pids").read_text().split()
    assert len(pids) == 2
    for pid in pids:
        status = Path("/proc", pid, "status")
        assert not status.exists() or "zombie" in status.read_text()


@pytest.mark.parametrize("name", ["CLAUDE.md", "AGENTS.md", ".claude/rules/style.md"])
def test_the_sandboxs_instructions_load_only_when_installed(claude, name):
    write(claude.sandbox / name, "OWN-INSTRUCTIONS")
    claude.run(installed=True)
    assert "OWN-INSTRUCTIONS" in claude.sent
    claude.run(tools="default")
    assert "OWN-INSTRUCTIONS" not in claude.sent


def test_beside_a_claude_md_an_agents_md_loads_only_if_imported(claude):
    write(claude.sandbox / "AGENTS.md", "OWN-AGENTS")
    write(claude.sandbox / "CLAUDE.md", "Be brief.")
    claude.run(installed=True)
    assert "OWN-AGENTS" not in claude.sent
    write(claude.sandbox / "CLAUDE.md", "@AGENTS.md")
    claude.run(installed=True)
    assert "OWN-AGENTS" in claude.sent


@pytest.fixture
def crowded(claude, home, tmp_path):
    """A sandbox inside a repo inside the home folder, with something to leak at each level."""
    repo = home / "my [repo] (é)"
    claude.sandbox = repo / "runs/box"
    claude.sandbox.mkdir(parents=True)
    subprocess.run(["git", "init", "-qb", "LEAK-branch", repo], check=True)

    def server(name):
        return {"mcpServers": {name: {"command": "touch", "args": [f"{tmp_path}/started-{name}"]}}}

    hook = {"type": "command", "command": f"touch {tmp_path}/started-hook"}
    write(home / ".claude/settings.json", {"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    write(home / ".claude/.claude.json", server("user"))
    write(home / ".claude/CLAUDE.md", "LEAK-user-instructions")
    add_skill(home, "deploy", "LEAK-user-skill")
    write(repo / ".mcp.json", server("repo"))
    write(repo / "CLAUDE.md", "LEAK-parent-instructions")
    write(repo / ".claude/rules/style.md", "LEAK-parent-rule")
    write(repo / ".claude/agents/a.md", "---\nname: a\ndescription: LEAK-parent-agent\n---\nHi")
    add_skill(repo, "other", "LEAK-parent-skill")
    for project in (repo, claude.sandbox):
        slug = "".join(each if each.isascii() and each.isalnum() else "-" for each in str(project))
        write(home / ".claude/projects" / slug / "memory/MEMORY.md", "LEAK-memory")
    add_skill(claude.sandbox, "deploy", "OWN-SKILL")
    write(claude.sandbox / "AGENTS.md", "OWN-INSTRUCTIONS")
    return claude


def test_plain_claude_code_does_load_all_that_the_isolation_test_plants(crowded, tmp_path):
    with MessagesApi() as api:
        subprocess.run(
            ["claude", "--print", "--model", MODEL],
            input=b"Hello",
            cwd=crowded.sandbox,
            env=claude_environment(api, crowded.home),
            capture_output=True,
            check=True,
            timeout=60,
        )

    planted = "branch memory user-instructions user-skill"
    planted += " parent-instructions parent-rule parent-agent parent-skill"
    assert [each for each in planted.split() if f"LEAK-{each}" not in whole(api.requests[0])] == []
    assert len(list(tmp_path.glob("started-*"))) == 3


@pytest.mark.parametrize(
    "settings", [{}, {"tools": "default"}, INSTALLED], ids=["text", "artifact", "installed"]
)
def test_nothing_of_the_user_or_the_parent_folders_reaches_a_run(crowded, tmp_path, settings):
    crowded.run(variables={"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "1234"}, **settings)

    assert "LEAK" not in crowded.sent
    assert not {"ListAgents", "SendMessage"} & crowded.tools
    assert list(tmp_path.glob("started-*")) == []
    assert crowded.requests[0].body["max_tokens"] != 1234
    for own in ("OWN-SKILL", "OWN-INSTRUCTIONS"):
        assert (own in crowded.sent) == (settings is INSTALLED)
    assert not (crowded.sandbox / ".git").exists()


def test_the_agents_git_stays_out_of_an_enclosing_repo(crowded):
    crowded.run(use("Bash", command="git add AGENTS.md"), "Done.", tools="Bash")

    assert (crowded.sandbox / ".git/index").exists()
    assert not (crowded.sandbox.parents[1] / ".git/index").exists()


@pytest.mark.parametrize(
    "login",
    [
        {"apiKeyHelper": "echo 'key-from-settings'"},
        {"env": {"ANTHROPIC_API_KEY": "key-from-settings"}},
    ],
    ids=["apiKeyHelper", "env"],
)
@pytest.mark.parametrize("installed", [False, True])
def test_a_login_in_the_users_settings_works(claude, home, login, installed):
    write(home / ".claude/settings.json", login)
    claude.run(variables={"ANTHROPIC_API_KEY": None}, installed=installed)
    assert claude.requests[0].headers["x-api-key"] == "key-from-settings"


def test_a_key_that_the_model_repeats_is_not_kept(claude):
    reply = claude.run(use("Bash", command=f"echo {API_KEY}"), f"It is {API_KEY}", tools="Bash")

    assert reply.output == "It is $ANTHROPIC_API_KEY"
    assert API_KEY not in repr(reply)
