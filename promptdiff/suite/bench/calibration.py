"""Calibration records: the proof that a judge agrees with labelled examples."""

import hashlib
import json
import os
import shlex
from typing import Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct, field

from promptdiff.contracts.headers import is_literal
from promptdiff.contracts.job import Access
from promptdiff.errors import Refusal
from promptdiff.files.text import decode
from promptdiff.masking import in_url, masked
from promptdiff.suite.bench.bench import Judge

CALIBRATION_FORMAT = 1

Label = Literal["pass", "fail"]


class ByClass(Struct):
    passing: int | float = field(name="pass")
    failing: int | float = field(name="fail")


class FixtureVerdict(Struct):
    fixture: str
    expected: Label
    got: Literal["pass", "fail", "invalid"]


class Calibration(Struct, kw_only=True, rename="camel"):
    version: int = CALIBRATION_FORMAT  # the npm tool's records have none
    rubric_sha256: str
    model: str
    runner: str
    base_url: str | msgspec.UnsetType | None = msgspec.UNSET
    ran_at: str = ""
    fixtures: ByClass | None = None
    accuracy: ByClass
    verdicts: list[FixtureVerdict] = []


def record_path(rubric: str) -> str:
    return f"{rubric}.calibration.json"


def fixtures_folder(rubric: str) -> str:
    return f"{os.path.splitext(rubric)[0]}.fixtures"


def rubric_sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def recorded_url(url: str) -> str:
    """The record gets committed, and a key can be before the host, in the path or in the query."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return masked(url, in_url(url))
    host = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{host}{masked(parts.path, in_url(url)).rstrip('/')}"


def require_calibrated(judge: Judge, arm: Access) -> None:
    """`arm` is the proposed arm's key and headers, which a judge at its endpoint may use."""
    if problem := _problem(judge):
        keys, (source, path) = judge.keys, judge.rubric
        command = ["promptdiff", "calibrate", "--rubric", os.path.relpath(source.on_disk(path))]
        command += ["--model", keys.model, "--runner", keys.runner]
        url = keys.base_url
        command += ["--base-url", masked(url, in_url(url))] if url else []
        command += ["--api", keys.api] if keys.api else []
        command += ["--request-params", json.dumps(keys.params)] if keys.params else []
        beside_arm = (arm.runner, arm.base_url) == (keys.runner, keys.base_url)
        access = arm if beside_arm and not (keys.api_key_env or keys.headers) else keys
        command += ["--api-key-env", access.api_key_env] if access.api_key_env else []
        for name, value in access.headers.items():
            command += ["--header", f"{name}={'VALUE' if is_literal(value) else value}"]
        raise Refusal(
            f"The judge for {path} is not calibrated: {problem}. Put examples in "
            f"{fixtures_folder(path)}/pass and /fail, and run:\n  {shlex.join(command)}"
        )


def _problem(judge: Judge) -> str | None:
    keys, (source, rubric) = judge.keys, judge.rubric
    path = record_path(rubric)
    if source.kind(path) != "file":
        unstaged = os.path.exists(source.on_disk(path))
        return f"{path} is not added to git" if unstaged else f"{path} does not exist"
    try:
        record = msgspec.json.decode(decode(source.read(path), path), type=Calibration)
    except msgspec.DecodeError as error:
        return f"{path} cannot be read ({error})"
    if record.version > CALIBRATION_FORMAT:
        return f"{path} was written by a later promptdiff"
    data = source.read(rubric)
    text = decode(data, rubric)
    # The npm tool hashed the file as it lay on disk, which may have been with CRLF.
    spellings = (text, text.replace("\n", "\r\n"), data.decode(errors="replace"))
    if record.rubric_sha256 not in map(rubric_sha256, spellings):
        return "the rubric has changed since the record was made"
    if (record.model, record.runner) != (keys.model, keys.runner):
        return f"the record is for {record.model} on {record.runner}"
    if record.base_url and keys.base_url:
        recorded = recorded_url(record.base_url)
        if recorded != recorded_url(keys.base_url):
            return f"the record was made at {recorded}"
    for label, accuracy in (("pass", record.accuracy.passing), ("fail", record.accuracy.failing)):
        if accuracy < keys.min_accuracy:
            return (
                f"its accuracy on the {label} class is {accuracy:.0%}, "
                f"under the minAccuracy of {keys.min_accuracy:.0%}"
            )
    return None
