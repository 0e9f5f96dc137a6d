"""Tells which format a file is in, and where its suite goes."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from promptdiff.authoring.importing.conversations import holds_conversation
from promptdiff.authoring.importing.draft import Draft
from promptdiff.authoring.importing.github_models import import_prompt_file
from promptdiff.authoring.importing.logs import import_logs
from promptdiff.authoring.importing.openai_evals import import_samples
from promptdiff.authoring.importing.promptfoo.suites import import_config
from promptdiff.authoring.importing.reading import (
    LINE_SUFFIXES,
    json_lines,
    read_bytes,
    read_document,
    read_text,
)
from promptdiff.authoring.importing.skill_evals import import_skill_evals, skill_of
from promptdiff.contracts.folders import SUITE_SUFFIXES
from promptdiff.errors import Refusal
from promptdiff.suite.bench.datasets import read_rows

_TABLES = (".csv", ".tsv", ".xlsx", ".xls")
_CODE = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".py")
_RECORDS_LOOKED_AT = 50
_KNOWN = (
    "import reads logged conversations (JSONL with `messages` or `input`), a promptfoo config, "
    "skill-creator's evals.json, OpenAI evals' samples.jsonl and GitHub's .prompt.yml."
)


class Recognised(NamedTuple):
    format: str
    carry_over: Callable[[Draft], None]
    folder: str  # of a new suite
    name: str
    flags: tuple[str, ...] = ()  # the options that only some formats take
    has_prompt: bool = True


def recognise(path: str) -> Recognised:
    suffix = os.path.splitext(path)[1].lower()
    if os.path.isdir(path):
        raise Refusal(f"{path} is a folder. Name one file. {_KNOWN}")
    if path.endswith(SUITE_SUFFIXES):
        raise Refusal(f"{path} is a suite already.")
    if suffix in _CODE:
        raise Refusal(
            f"{path} is code. Save its value as YAML or JSON or, if it makes tests, name it under "
            "`tests` in a promptfoo config."
        )
    if suffix in _TABLES:
        if not any("_expected" in each.lower() for each in read_rows(read_bytes(path), path)[0]):
            raise Refusal(
                f"{path} has no __expected column. To use its rows, name it under a scenario's "
                "`dataset`."
            )
        return _promptfoo(path, {"tests": f"file://{os.path.basename(path)}"})
    if suffix in (".yaml", ".yml"):
        return _of_document(path, read_document(path))
    if suffix == ".json":
        try:
            document = read_document(path)
        except Refusal:
            # A log of one object a line is often named .json.
            with suppress(Refusal):
                return _of_records(path, list(json_lines(read_text(path))))
            raise
        return _of_document(path, document)
    text = read_text(path)
    with suppress(ValueError, RecursionError):
        if isinstance(listed := json.loads(text), list) and not holds_conversation(listed):
            return _of_document(path, listed)
    records = list(json_lines(text))
    if suffix in LINE_SUFFIXES and records and all(isinstance(r, ValueError) for _, r in records):
        raise Refusal(f"{path} has no line that is JSON. Each line must be one whole object.")
    return _of_records(path, records)


def _of_document(path: str, document: Any) -> Recognised:
    if isinstance(document, list) and not holds_conversation(document):
        return _of_records(path, [(f"item {n}", each) for n, each in enumerate(document, 1)])
    keys = document if isinstance(document, dict) else {}
    if isinstance(keys.get("evals"), list):
        return _skill(path, keys["evals"], "evals")
    if keys.keys() & {"prompts", "providers", "targets", "tests", "redteam"}:
        return _promptfoo(path, keys)
    if "messages" in keys and not path.lower().endswith(".json"):
        carry_over = partial(import_prompt_file, document=keys)
        return Recognised("github-models", carry_over, _folder(path), _name(path))
    return _of_records(path, [("the file", document)] if document else [])


def _of_records(path: str, records: list[tuple[str, Any]]) -> Recognised:
    if not records:
        raise Refusal(f"{path} is empty.")
    top = [record for _, record in records[:_RECORDS_LOOKED_AT]]
    keys = {key for record in top if isinstance(record, dict) for key in record}
    if "ideal" in keys:
        carry_over = partial(import_samples, records=records)
        return Recognised(
            "openai-evals", carry_over, _folder(path), _name(path), ("limit", "match")
        )
    if "should_trigger" in keys:
        return _skill(path, [record for _, record in records], "triggers")
    if "assert" in keys or ("vars" in keys and not any(map(holds_conversation, top))):
        return _promptfoo(path, {"tests": f"file://{os.path.basename(path)}"})
    if not any(holds_conversation(record) for _, record in records):
        raise Refusal(f"{path} is in none of the formats. {_KNOWN}")
    carry_over = partial(import_logs, records=records)
    return Recognised("logs", carry_over, ".", _name(path), ("limit",), has_prompt=False)


def _promptfoo(path: str, config: dict[str, Any]) -> Recognised:
    carry_over = partial(import_config, config=config)
    has_prompt = bool(config.keys() & {"prompts", "providers", "targets", "redteam"})
    return Recognised(
        "promptfoo", carry_over, _folder(path), _name(path), ("provider",), has_prompt
    )


def _skill(path: str, evals: list[Any], kind: str) -> Recognised:
    folder, skill = skill_of(path)
    carry_over = partial(import_skill_evals, evals=evals)
    return Recognised("skill-creator", carry_over, folder, _plain(f"{skill}-{kind}"))


def _folder(path: str) -> str:
    return os.path.dirname(path) or "."


def _name(path: str) -> str:
    """The file's name, or its folder's where every such file has the same one."""
    stem = os.path.splitext(os.path.basename(path))[0]
    own = re.sub(r"^promptfooconfig|^samples$|\.prompt$", "", stem)
    return _plain(own) or _plain(os.path.basename(os.path.abspath(_folder(path)))) or "imported"


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-_")
