"""The `samples.jsonl` of OpenAI's evals: an `input`, and the `ideal` answer or answers."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried, Tests
from promptdiff.authoring.importing.logs import judge_model, limited
from promptdiff.authoring.importing.reading import as_list, read_document, read_text
from promptdiff.contracts.request import Message, as_text, text_of
from promptdiff.errors import Refusal
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.messages import check_messages

MATCHES = ("starts-with", "includes", "fuzzy", "json", "judge")
_CLASSES = {"Match": "starts-with", "Includes": "includes", "FuzzyMatch": "fuzzy"}
_CLASSES |= {"JsonMatch": "json"}
_AT_TEMPERATURE_ZERO = ("starts-with", "fuzzy", "json")
_READ_ARGUMENTS = ("samples_jsonl", "ignore_case")


def import_samples(draft: Draft, records: Iterable[tuple[str, Any]]) -> None:
    rows = []
    for place, record in records:
        try:
            rows.append(_row(record))
        except NotCarried as reason:
            draft.leave_out("test", place, reason)
    if not rows:
        return
    system = _without_shared_system(rows)
    rows = limited(draft, rows, [" ".join(map(text_of, row["messages"])) for row in rows])
    for row in rows:
        if [turn["role"] for turn in row["messages"]] == ["user"]:
            row["input"] = row.pop("messages")[0]["content"]
    match, arguments = _match(draft)
    model = {"runner": "openai", "model": RUNNERS["openai"].usual_model}
    scenario: Keys = {"name": draft.name, "dataset": draft.add_dataset("samples", rows)}
    draft.tests = len(rows)
    if match:
        scenario["grader"] = _grader(draft, match, rows, arguments, model)
        draft.checks = len(rows)
    if draft.suite:
        if system:
            draft.changed(
                "every row", "The system turn is left out: the suite's prompt replaces it"
            )
        draft.suites.append(Tests(draft.name, [scenario]))
        return
    arm: Keys = {"agent": draft.add_text("system.md", f"{system}\n")} if system else {}
    arm |= model | ({"requestParams": {"temperature": 0}} if match in _AT_TEMPERATURE_ZERO else {})
    draft.note_guessed_model()
    if not system:
        draft.note("The rows share no system turn. Name the prompt to be gated under `agent`.")
    draft.suites.append(Tests(draft.name, [scenario], arm))


def _row(record: Any) -> Keys:
    if isinstance(record, ValueError):
        raise NotCarried(record)
    if not isinstance(record, dict) or not isinstance(record.get("input"), str | list):
        raise NotCarried("it has no `input`")
    ideal = [as_text(each) for each in as_list(record.get("ideal"))]
    if not ideal or not all(each.strip() for each in ideal):
        raise NotCarried("its `ideal` is missing or blank, so every answer would pass")
    sent = record["input"]
    turns = [{"role": "user", "content": sent}] if isinstance(sent, str) else sent
    try:
        check_messages(turns, "input")
    except Refusal as refusal:
        raise NotCarried(str(refusal).removesuffix(".")) from None
    if not turns or not text_of(turns[-1]).strip():
        raise NotCarried("its `input` ends with no text")
    if turns[-1]["role"] == "assistant":
        raise NotCarried("its last turn is the assistant's")
    return {"messages": turns, "ideal": ideal if ideal[1:] else ideal[0]}


def _without_shared_system(rows: list[Keys]) -> str:
    """Takes out the system turn that every row opens with, which is the prompt under test."""

    def opening(turns: list[Message]) -> str:
        return text_of(turns[0]).strip() if turns[0]["role"] == "system" and turns[1:] else ""

    shared, *others = {opening(row["messages"]) for row in rows}
    if others or not shared:
        return ""
    for row in rows:
        del row["messages"][0]
    return shared


def _match(draft: Draft) -> tuple[str | None, Keys]:
    """A sample does not say how it is graded. The registry's entry that names its file does."""
    if draft.options.match:
        return draft.options.match, {}
    entries = _registry_entries(Path(draft.source).resolve())
    if not entries:
        draft.changed(
            "ideal",
            "No registry entry names the file, so an answer must start with an ideal one, as "
            "under the class Match. --match chooses another rule",
        )
        return "starts-with", {}
    (name, entry), *others = entries.items()
    for other, each in others:
        if each != entry:
            draft.leave_out("check", other, f"only {name} is read. --match chooses another rule")
    kind, arguments = str(entry["class"]).rpartition(":")[2], entry["args"]
    if kind not in _CLASSES:
        reason = f"the class {kind} has no equivalent. --match chooses a rule, such as judge"
        draft.leave_out("check", name, reason)
        return None, {}
    for key in arguments:
        if key not in _READ_ARGUMENTS:
            draft.leave_out("setting", f"{name}: {key}", "it is not read")
    return _CLASSES[kind], arguments


def _registry_entries(samples: Path) -> dict[str, Keys]:
    data = next((folder for folder in samples.parents if folder.name == "data"), None)
    written = samples.relative_to(data).as_posix() if data else ""
    entries = {}
    for file in sorted(data.parent.glob("evals/*.yaml")) if data else ():
        # Another eval's file may be broken.
        with suppress(Refusal, AttributeError):
            if written in read_text(str(file)):
                for name, entry in read_document(str(file)).items():
                    if "class" in entry and entry.get("args", {}).get("samples_jsonl") == written:
                        entries[name] = entry
    return entries


def _grader(draft: Draft, match: str, rows: list[Keys], arguments: Keys, model: Keys) -> Keys:
    if match == "includes":
        any_case = {"ignoreCase": True} if arguments.get("ignore_case") else {}
        return {"type": "text", "anyOf": ["{{ideal}}"], **any_case}
    if match == "judge":
        judge = judge_model(draft, Counter()) if draft.suite else model
        return {"type": "judge", "reference": "{{ideal}}", **judge}
    if match == "starts-with" and all(isinstance(row["ideal"], str) for row in rows):
        return {"type": "text", "regex": ["^{{ideal}}"]}
    function = {"starts-with": "starts_with", "fuzzy": "overlaps", "json": "same_json"}[match]
    return {"type": "python", "function": f"{draft.add_script('ideal_answers.py')}#{function}"}
