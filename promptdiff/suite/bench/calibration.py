"""Calibration records: the proof that a judge agrees with labelled examples."""

import hashlib
import json
import os
import re
import shlex
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from promptdiff.contracts.checks import JudgeCheck
from promptdiff.contracts.headers import is_literal
from promptdiff.contracts.job import Access
from promptdiff.errors import Refusal
from promptdiff.files.text import decode
from promptdiff.graders.judging.questions import instructions, sees_output_alone
from promptdiff.masking import in_url, masked
from promptdiff.suite.bench.judges import Judge

CALIBRATION_FORMAT = 1
RECORDS_FOLDER = "promptdiff.calibration"


class FixtureVerdict(Struct):
    fixture: str
    expected: str
    got: Literal["pass", "fail", "old", "new", "tie", "invalid"]


class Calibration(Struct, kw_only=True, rename="camel"):
    version: int = CALIBRATION_FORMAT  # the npm tool's records have none
    rubric_sha256: str
    model: str
    runner: str
    base_url: str | msgspec.UnsetType | None = msgspec.UNSET
    ran_at: str = ""
    fixtures: dict[str, int] | None = None  # these two are by class
    accuracy: dict[str, float]
    verdicts: list[FixtureVerdict] = []


def classes_needed(check: JudgeCheck) -> tuple[str, str]:
    return ("old", "new") if check.compares else ("pass", "fail")


def is_recorded_beside_rubric(check: JudgeCheck) -> bool:
    """As the npm tool does it, for the judges that it has too."""
    return sees_output_alone(check) and not (check.scale or check.fixtures_id)


def calibrated_text(check: JudgeCheck) -> str:
    return (check.rubric or "") if is_recorded_beside_rubric(check) else instructions(check)


def record_name(check: JudgeCheck) -> str:
    """Judges share a record unless their trials would differ. Criteria alone make no difference."""
    url = check.base_url and recorded_url(check.base_url)
    standards = [check.criteria, check.reference, check.context]
    own = [check.fixtures_id, standards] if check.fixtures_id or check.rubric else []
    trial = json.dumps([instructions(check), check.runner, check.model, url, own])
    kind = "pairwise" if check.compares else f"scale-{check.scale}" if check.scale else "judge"
    model = re.sub(r"[^\w.]+", "-", check.model.rstrip("/").rpartition("/")[2])[:60]
    return f"{RECORDS_FOLDER}/{kind}-{model}-{rubric_sha256(trial)[:8]}.json"


def record_of(judge: Judge) -> str:
    """Its path: at the top of the repository or, outside one, beside the suite."""
    source = judge.source
    if judge.rubric and is_recorded_beside_rubric(judge.check):
        return record_path(judge.rubric.path)
    name = record_name(judge.check)
    beside, top = source.locate(judge.folder, name), source.locate(judge.folder, f"/{name}")
    if os.path.isabs(top):  # plain files, and the record is not at the top yet
        start = Path(source.on_disk(judge.folder))
        root = next((up for up in (start, *start.parents) if (up / ".git").exists()), start)
        top = os.path.relpath(root / name)
    return beside if source.kind(beside) and not source.kind(top) else top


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
    if not (problem := calibration_problem(judge)):
        return
    if judge.rubric and is_recorded_beside_rubric(judge.check):
        path = judge.rubric.path
        raise Refusal(
            f"The judge for {path} is not calibrated: {problem}. Put examples in "
            f"{fixtures_folder(path)}/pass and /fail, and run:\n  {_command(judge, path, arm)}"
        )
    suite = os.path.relpath(judge.source.on_disk(judge.suite))
    raise Refusal(
        f"{judge.title} is not calibrated: {problem}. Run this, and commit what it writes:\n  "
        + shlex.join(["promptdiff", "calibrate", suite])
    )


def access_of(judge: Judge, arm: Access) -> Access:
    keys = judge.keys
    beside_arm = (arm.runner, arm.base_url) == (keys.runner, keys.base_url)
    own = arm if beside_arm and not (keys.api_key_env or keys.headers) else keys
    return Access(
        runner=keys.runner, base_url=keys.base_url, api_key_env=own.api_key_env, headers=own.headers
    )


def _command(judge: Judge, rubric: str, arm: Access) -> str:
    keys, access = judge.keys, access_of(judge, arm)
    command = ["promptdiff", "calibrate", "--rubric", os.path.relpath(judge.source.on_disk(rubric))]
    command += ["--model", judge.check.model, "--runner", keys.runner]
    url = keys.base_url
    command += ["--base-url", masked(url, in_url(url))] if url else []
    command += ["--api", keys.api] if keys.api else []
    command += ["--request-params", json.dumps(keys.params)] if keys.params else []
    command += ["--api-key-env", access.api_key_env] if access.api_key_env else []
    for name, value in access.headers.items():
        command += ["--header", f"{name}={'VALUE' if is_literal(value) else value}"]
    return shlex.join(command)


def calibration_problem(judge: Judge) -> str | None:
    keys, source, path = judge.keys, judge.source, record_of(judge)
    if source.kind(path) != "file":
        unstaged = os.path.exists(source.on_disk(path))
        return f"{path} is not added to git" if unstaged else f"{path} does not exist"
    try:
        record = msgspec.json.decode(decode(source.read(path), path), type=Calibration)
    except msgspec.DecodeError as error:
        return f"{path} cannot be read ({error})"
    if record.version > CALIBRATION_FORMAT:
        return f"{path} was written by a later promptdiff"
    text = calibrated_text(judge.check)
    # The npm tool hashed the file as it lay on disk, which may have been with CRLF.
    data = source.read(judge.rubric.path) if judge.rubric else text.encode()
    spellings = (text, text.replace("\n", "\r\n"), data.decode(errors="replace"))
    if record.rubric_sha256 not in map(rubric_sha256, spellings):
        return "the rubric has changed since the record was made"
    if (record.model, record.runner) != (keys.model, keys.runner):
        return f"the record is for {record.model} on {record.runner}"
    if record.base_url and keys.base_url:
        recorded = recorded_url(record.base_url)
        if recorded != recorded_url(keys.base_url):
            return f"the record was made at {recorded}"
    by_class = dict.fromkeys(classes_needed(judge.check), 0.0) | record.accuracy
    for label, accuracy in by_class.items():
        if accuracy < keys.min_accuracy:
            return (
                f"its accuracy on the {label} class is {accuracy:.0%}, "
                f"under the minAccuracy of {keys.min_accuracy:.0%}"
            )
    return None
