"""The `command` grader."""

import asyncio
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from promptdiff.contracts.checks import CommandCheck
from promptdiff.contracts.reply import Reply
from promptdiff.contracts.request import as_text
from promptdiff.errors import Refusal
from promptdiff.graders.matching.quoting import one_line, quoted
from promptdiff.graders.matching.reasoning import NO_ANSWER, answer_in
from promptdiff.graders.not_found import (
    NOT_FOUND,
    CommandRun,
    mentions_not_found,
    missing_first_program,
)
from promptdiff.graders.protocol import Grade, GraderError, GradingContext
from promptdiff.graders.scores import grade_from
from promptdiff.graders.user_code import described
from promptdiff.masking import Secrets, in_environment, masked
from promptdiff.processes import Tail, run_process

NO_ARTIFACT = 77  # as in the npm tool
CANNOT_GRADE = 125  # as in `git bisect run`

_DETAIL_CHARACTERS = 4_000
_REASON_CHARACTERS = 300
_LARGEST_VARIABLE = 128 * 1024 - 2  # Linux's limit on one NAME=VALUE


class CommandGrader:
    def __init__(self, check: CommandCheck) -> None:
        if not check.command.strip() or "\0" in check.command + check.cwd:
            raise Refusal("a command grader needs a command, with no NUL character in it or in cwd")
        if os.path.isabs(check.cwd) or os.path.normpath(check.cwd).split(os.sep)[0] == os.pardir:
            raise Refusal(f"cwd {quoted(check.cwd)} must be a relative path inside the sandbox")
        for name, value in check.variables.items():
            entry = (name + value).encode(errors="replace")
            if not name or "=" in name or b"\0" in entry or len(entry) > _LARGEST_VARIABLE:
                raise Refusal(
                    f"{quoted(name)} cannot be an environment variable of the command: a name "
                    "holds no =, and a value no NUL and less than 128 KiB"
                )
        self._check = check
        self._is_ready = False

    async def grade(self, reply: Reply, context: GradingContext) -> Grade:
        if context.sandbox is None:
            raise GraderError("a command grader needs a sandbox")
        answer = answer_in(reply.output)
        if answer is None:
            return Grade(failures=(NO_ANSWER,))
        # The agent may have removed the folder or left a link in its place.
        sandbox = Path(os.path.realpath(context.sandbox.parent), context.sandbox.name)
        cwd = Path(os.path.realpath(sandbox / self._check.cwd))
        if not cwd.is_relative_to(sandbox) or not os.path.isdir(cwd):
            found = "none" if cwd.is_relative_to(sandbox) else "a link that leads out of it"
            failure = f"expected the folder {quoted(self._check.cwd)} in the sandbox, found {found}"
            return Grade(failures=(failure,))
        command, tail = f"`{one_line(self._check.command)}`", Tail()
        expected = f"expected {command} to exit {self._check.expect_exit_code}"
        secrets = in_environment(context.environment) | context.secrets

        def failed(found: str, *, no_artifact: bool = False) -> Grade:
            detail = masked(tail.text(), secrets)[-_DETAIL_CHARACTERS:]
            failures = (f"{expected}, found {found}",)
            return Grade(
                failures=failures,
                detail=detail,
                no_artifact=no_artifact,
                started=True,
                fails_at_any_score=True,
            )

        try:
            code, written = await self._run(described(answer, reply, context), cwd, context, tail)
        except TimeoutError:
            return failed(f"it still running after {self._check.timeout_ms} ms (timeoutMs)")
        except OSError as error:
            raise GraderError(f"cannot run {command}: {error}") from None
        passed = code == self._check.expect_exit_code
        if passed and code in (CANNOT_GRADE, NOT_FOUND):
            return Grade()
        if code == CANNOT_GRADE:
            said = one_line(masked(tail.text(), secrets)[-_REASON_CHARACTERS:], _REASON_CHARACTERS)
            raise GraderError(f"{command} could not grade (exit {code}). {said}".rstrip())
        files = context.files
        arguments = (text for call in reply.tool_calls for text in _strings(call.arguments))
        lacking = CommandRun(
            command=self._check.command,
            code=code,
            passed=passed,
            printed=tail.text(),
            sandbox=sandbox,
            cwd=cwd,
            models_text="\n".join([answer, *arguments]),
            is_users_file=lambda file: bool(files and files.is_as_given(file)),
            agent_writes=bool(files and files.agent_writes),
        ).lacking()
        if not (lacking or passed or tail.text()) and code == NOT_FOUND:  # its stderr is discarded
            lacking = await missing_first_program(self._check.command, context.environment)
        if lacking:
            raise self._cannot_start(masked(lacking, secrets))
        if code == NO_ARTIFACT and not passed:
            return failed(f"no artifact (exit {code})", no_artifact=True)
        result = _result(written, command, secrets)
        if passed:
            return replace(result, started=True)
        found = f"exit {code}" if code >= 0 else f"it ended by signal {-code}"
        why = f": {result.reason}" if result.reason else ""
        return replace(failed(found + why), score=result.score)

    async def check_ready(self, environment: Mapping[str, str]) -> None:
        """An agent's files are gone by the next try, so its run is lost if grading then breaks."""
        if not self._is_ready and self._check.expect_exit_code != NOT_FOUND:
            if lacking := await missing_first_program(self._check.command, environment):
                raise self._cannot_start(lacking)
            self._is_ready = True

    def _cannot_start(self, lacking: str) -> GraderError:
        return GraderError(
            f"`{one_line(self._check.command)}` cannot run here: "
            f"{one_line(lacking, _REASON_CHARACTERS)}. Install that, or activate the environment "
            "that has it."
        )

    async def _run(
        self, sample: dict[str, Any], cwd: Path, context: GradingContext, tail: Tail
    ) -> tuple[int, bytes]:
        """The exit code, and what it wrote to the result file."""
        for mount in self._check.inputs:
            assert context.files
            await asyncio.to_thread(context.files.add, mount, cwd)
        # Outside the sandbox, where the agent can have planted nothing and `ls` won't see it.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            output_file = Path(folder, "output.txt")
            output_file.write_bytes(sample["output"].encode(errors="replace"))
            sample_file, result_file = Path(folder, "sample.json"), Path(folder, "result.json")
            sample_file.write_text(json.dumps(sample))
            code = await run_process(
                ["/bin/sh", "-c", self._check.command],
                cwd=cwd,
                environment={
                    **context.environment,
                    **self._check.variables,
                    "PROMPTDIFF_OUTPUT_FILE": str(output_file),
                    "PROMPTDIFF_SAMPLE_FILE": str(sample_file),
                    "PROMPTDIFF_RESULT_FILE": str(result_file),
                    "PROMPTDIFF_NO_ARTIFACT_EXIT_CODE": str(NO_ARTIFACT),
                },
                timeout_s=self._check.timeout_ms / 1000,
                stdout=tail,
            )
            return code, result_file.read_bytes() if result_file.is_file() else b""


def _result(written: bytes, command: str, secrets: Secrets) -> Grade:
    if not written.strip():
        return Grade()
    try:
        result = json.loads(written)
    except (ValueError, RecursionError):
        shown = one_line(masked(written.decode(errors="replace"), secrets))
        raise GraderError(f"{command} wrote a result that is not JSON: {shown}") from None
    return grade_from(result, command, secrets)


def is_trusted(stored: Grade) -> bool:
    """False for a failure that an early release stored, if its command may have graded nothing."""
    endings = tuple(f"found exit {code}" for code in (CANNOT_GRADE, NOT_FOUND, NO_ARTIFACT))
    is_doubtful = any(failure.endswith(endings) for failure in stored.failures)
    return stored.started or not (is_doubtful or mentions_not_found(stored.detail))


def _strings(arguments: Any) -> Iterator[str]:
    for value in arguments.values() if isinstance(arguments, dict) else [arguments]:
        yield as_text(value)
