"""The `command` grader."""

import os
import tempfile
from pathlib import Path

from promptdiff.contracts.checks import CommandCheck
from promptdiff.contracts.reply import Reply
from promptdiff.errors import Refusal
from promptdiff.graders.matching.quoting import one_line, quoted
from promptdiff.graders.matching.reasoning import NO_ANSWER, answer_in
from promptdiff.graders.protocol import Grade, GraderError, GradingContext
from promptdiff.masking import in_environment, masked
from promptdiff.processes import Tail, run_process

_DETAIL_CHARACTERS = 4_000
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
        tail = Tail()
        try:
            outcome = await self._outcome(answer, cwd, context, tail)
        except OSError as error:
            raise GraderError(f"cannot run `{one_line(self._check.command)}`: {error}") from None
        if outcome is None:
            return Grade()
        expected = f"`{one_line(self._check.command)}` to exit {self._check.expect_exit_code}"
        secrets = in_environment(context.environment) | context.secrets
        detail = masked(tail.text(), secrets)[-_DETAIL_CHARACTERS:]
        return Grade(failures=(f"expected {expected}, {outcome}",), detail=detail)

    async def _outcome(
        self, answer: str, cwd: Path, context: GradingContext, tail: Tail
    ) -> str | None:
        # Outside the sandbox, where the agent can have planted nothing and `ls` won't see it.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            output_file = Path(folder, "output.txt")
            output_file.write_bytes(answer.encode(errors="replace"))
            try:
                code = await run_process(
                    ["/bin/sh", "-c", self._check.command],
                    cwd=cwd,
                    environment={
                        **context.environment,
                        **self._check.variables,
                        "PROMPTDIFF_OUTPUT_FILE": str(output_file),
                    },
                    timeout_s=self._check.timeout_ms / 1000,
                    stdout=tail,
                )
            except TimeoutError:
                return f"found it still running after {self._check.timeout_ms} ms (timeoutMs)"
        if code == self._check.expect_exit_code:
            return None
        return f"found exit {code}" if code >= 0 else f"found it ended by signal {-code}"
