"""`build`: a command of the user's that prints each scenario's request."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptdiff import limits
from promptdiff.errors import Refusal
from promptdiff.masking import Secrets, in_environment, masked
from promptdiff.suite.arm.built_requests import BuiltRequest, read_request
from promptdiff.suite.arm.program import Program, input_files
from promptdiff.suite.format.keys import Build
from promptdiff.suite.reader import Reader

TIMEOUT_S = 300
_SHOWN = 2_000  # characters of a failing command's complaint


@dataclass(frozen=True, kw_only=True)
class BuildCommand(Program):
    command: str

    def identity(self) -> dict[str, Any]:
        return {"command": self.command, "inputs": self.inputs()}

    def requests(
        self, scenarios: Sequence[dict[str, Any]], environment: Mapping[str, str], secrets: Secrets
    ) -> list[BuiltRequest]:
        """`secrets` are masked in what a failing command says, along with the environment's."""
        printed = _values(self._run(json.dumps(scenarios).encode(), environment, secrets))
        if len(printed) != len(scenarios):
            raise Refusal(
                f"`{self.command}` printed {len(printed)} requests for {len(scenarios)} scenarios. "
                "Print one for each, in order."
            )
        return [
            read_request(value, f'the request for "{scenario["name"]}"')
            for value, scenario in zip(printed, scenarios, strict=True)
        ]

    def _run(self, stdin: bytes, environment: Mapping[str, str], secrets: Secrets) -> bytes:
        import asyncio
        import tempfile

        from promptdiff.files.export import lay_out
        from promptdiff.processes import Tail, run_process

        printed, complaints = bytearray(), Tail()
        blobs: dict[str, bytes] = {}

        def collect(chunk: bytes) -> None:
            printed.extend(chunk)
            if len(printed) > limits.JOB_BYTES:
                raise Refusal(f"`{self.command}` printed more than a suite's requests may hold.")

        def keep(content: bytes) -> str:
            blobs[name := str(len(blobs))] = content
            return name

        export, folder = self.export(keep, self.source.on_disk(self.folder))
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
            laid = lay_out(Path(temporary), export, folder, blobs, self.checkout, environment)
            running = run_process(
                ["/bin/sh", "-c", self.command],
                cwd=laid.start,
                environment=laid.environment,
                timeout_s=TIMEOUT_S,
                stdin=stdin,
                stdout=collect,
                stderr=complaints,
            )
            try:
                code = asyncio.run(running)
            except TimeoutError:
                raise Refusal(f"`{self.command}` did not end in {TIMEOUT_S} s.") from None
        if code:
            said = masked(complaints.text(), in_environment(environment) | secrets)[-_SHOWN:]
            raise Refusal(
                f"`{self.command}` exited with {code}. It sees only the files under `inputs`."
                f"\n{said}".rstrip()
            )
        return bytes(printed)


def read_build(reader: Reader, build: Build) -> BuildCommand:
    files = input_files(reader, build.inputs)
    return BuildCommand(
        command=build.command, source=reader.source, folder=reader.folder, files=files
    )


def _values(printed: bytes) -> list[Any]:
    """One JSON array, or one value after another."""
    text, values, position = printed.decode("utf-8-sig", "replace").strip(), [], 0
    decoder, space = json.JSONDecoder(), re.compile(r"\s*")
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise Refusal(
                f"line {error.lineno} of what the command printed is not JSON: {error.msg}. "
                "Send logging to stderr."
            ) from None
        values += value if isinstance(value, list) else [value]
        position = end + len(gap[0] if (gap := space.match(text, end)) else "")
    return values
