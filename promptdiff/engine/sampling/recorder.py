"""Writes one run's raw result and transcript as they arrive, with the secrets masked."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import msgspec

from promptdiff.contracts.job import Job
from promptdiff.contracts.reply import Reply
from promptdiff.engine.sampling.series import SampleSeries
from promptdiff.errors import Unfinished
from promptdiff.gating.evidence import Series
from promptdiff.masking import Secrets, in_environment, masked
from promptdiff.runners.protocol import Call

_ARM_LABELS = {
    Series.BASELINE: "baseline",
    Series.PROPOSED: "proposed",
    Series.FRESH_BASELINE: "baseline-fresh",
    Series.PAIRED_BASELINE: "baseline-paired",
    Series.PAIRED_PROPOSED: "proposed-paired",
}
_JSON_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')


@contextmanager
def recorded(call: Call, job: Job, series: SampleSeries, index: int) -> Iterator[Call]:
    """The same call, with listeners that write the files that the job asks for."""
    if (recording := job.recording) is None:
        yield call
        return
    arm = "measure" if job.rules == "measure" else _ARM_LABELS[series.which]
    stem = f"{recording.slugs[series.scenario]}_{arm}_{index + 1}"
    secrets = _with_escaped(in_environment(call.environment) | series.route.secrets)
    with ExitStack() as cleanup:
        if recording.raw_folder:
            raw = _RawFile(Path(recording.raw_folder, f"{stem}.json"), secrets)
            call = replace(call, on_reply=raw.add)
        if recording.transcript_folder:
            path = Path(recording.transcript_folder, f"{stem}.stream.jsonl")
            call = replace(call, on_event=_TranscriptFile(path, secrets, cleanup).add)
        yield call


class _RawFile:
    """The provider's result, or a list of them if the run took several requests."""

    def __init__(self, path: Path, secrets: Secrets) -> None:
        self._path, self._secrets = path, secrets
        self._results: list[Any] = []
        with _writing(path):
            path.unlink(missing_ok=True)  # if this run errs, an older result must not stand for it

    def add(self, reply: Reply) -> None:
        self._results.append(msgspec.to_builtins(reply) if reply.raw is None else reply.raw)
        value = self._results if len(self._results) > 1 else self._results[0]
        with _writing(self._path), ExitStack() as cleanup:
            _create(self._path, _json_line(value, self._secrets, indent=2), cleanup)


class _TranscriptFile:
    def __init__(self, path: Path, secrets: Secrets, cleanup: ExitStack) -> None:
        self._path, self._secrets = path, secrets
        with _writing(path):
            self._file = _create(path, b"", cleanup)

    def add(self, event: Any) -> None:
        with _writing(self._path):
            self._file.write(_json_line(event, self._secrets))
            self._file.flush()


def _create(path: Path, content: bytes, cleanup: ExitStack) -> IO[bytes]:
    """Only its owner can read it. A link with that name is replaced, not written through."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".")
    file = cleanup.enter_context(os.fdopen(descriptor, "wb"))
    try:
        file.write(content)
        file.flush()
        os.replace(name, path)
    except OSError:
        os.unlink(name)
        raise
    return file


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unfinished(f"{path} cannot be written: {error.strerror}.") from None


def _with_escaped(secrets: Secrets) -> Secrets:
    """A string may hold JSON of its own, as a function call's arguments do."""
    return {json.dumps(value)[1:-1]: shown for value, shown in secrets.items()} | secrets


def _json_line(value: Any, secrets: Secrets, indent: int | None = None) -> bytes:
    """Each string is masked on its own, so that the result is still valid JSON."""

    def mask(found: re.Match[str]) -> str:
        return json.dumps(masked(json.loads(found[0]), secrets), ensure_ascii=False)

    text = json.dumps(value, indent=indent, separators=None if indent else (",", ":"))
    return f"{_JSON_STRING.sub(mask, text)}\n".encode(errors="replace")
