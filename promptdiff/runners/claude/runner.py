"""Runs Claude Code once, headless, in a sandbox."""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from promptdiff.contracts.reply import Reply
from promptdiff.errors import Refusal
from promptdiff.masking import in_environment, masked
from promptdiff.processes import Tail, run_process
from promptdiff.runners.claude.invocation import arguments, user_turn
from promptdiff.runners.claude.isolation import fenced, login_from
from promptdiff.runners.claude.outcome import brief, reply_from
from promptdiff.runners.claude.skills import user_skill_exists
from promptdiff.runners.claude.transcript import Transcript
from promptdiff.runners.keyless import KeylessError
from promptdiff.runners.protocol import Call, Runner, RunnerError


class ClaudeRunner(Runner):
    """Claude Code has its own login and endpoint, so a call's URL, key and headers go unused."""

    async def call(self, call: Call) -> Reply:
        try:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                return await _run(call, Path(scratch))
        except TimeoutError:
            raise RunnerError(
                f"Claude Code did not finish within {call.timeout_ms} ms. Raise timeoutMs",
                "transient",
            ) from None
        except (OSError, ValueError) as error:  # the latter: a NUL in an argument
            raise RunnerError(f"cannot run Claude Code: {error}", "fatal") from None

    def diagnose(self, call: Call) -> str:
        try:
            return _find_program(call.environment)
        except RunnerError:
            raise Refusal("`claude` is not on the PATH. Install Claude Code.") from None

    def has_user_skill(self, name: str, environment: Mapping[str, str]) -> bool:
        return user_skill_exists(name, environment)


async def _run(call: Call, scratch: Path) -> Reply:
    program = _find_program(call.environment)
    turn = user_turn(call)
    login = login_from(call.environment)
    if call.sandbox is None:  # a judge needs no files
        (scratch / "work").mkdir()
    sandbox = (call.sandbox or scratch / "work").resolve()
    system_file = scratch / "system.md"
    system_file.write_bytes(call.system.encode())
    secrets = in_environment(login.environment)
    transcript, complaints = Transcript(secrets, call.on_event), Tail()
    with fenced(sandbox):
        code = await run_process(
            [program, *arguments(call, sandbox, system_file, login.settings)],
            cwd=sandbox,
            environment=login.environment | {"CLAUDE_CODE_TMPDIR": str(scratch)},
            timeout_s=call.timeout_ms / 1000,
            stdin=f"{json.dumps(turn)}\n".encode(),
            stdout=transcript,
            stderr=complaints,
        )
    if transcript.result is None:
        ending = f"exited {code}" if code >= 0 else f"was ended by signal {-code}"
        said = brief(masked(complaints.text(), secrets))
        raise RunnerError(
            f"Claude Code {ending} with no result{': ' if said else ''}{said}", "permanent"
        )
    return reply_from(call, transcript, transcript.result)


def _find_program(environment: Mapping[str, str]) -> str:
    # A relative entry would be read against the daemon's folder, and then the sandbox.
    folders = filter(os.path.isabs, environment.get("PATH", "").split(os.pathsep))
    program = shutil.which("claude", path=os.pathsep.join(folders))
    if program is None:
        raise KeylessError(
            "the claude-p runner needs `claude` on PATH. Install Claude Code "
            "(npm install -g @anthropic-ai/claude-code), or set another runner in the suite",
            "fatal",
        )
    return program
