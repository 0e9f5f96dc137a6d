"""Logged conversations, as datasets whose `reference` is what production answered."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from promptdiff import limits
from promptdiff.authoring.importing.conversations import Conversation, read_conversation
from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried, Tests
from promptdiff.authoring.importing.variety import varied
from promptdiff.contracts.request import last_user_text
from promptdiff.errors import Refusal
from promptdiff.runners.registry import RUNNERS

PERSONAL_DATA = (
    "The rows are your users' words, and may hold personal data. Read them before you commit "
    "them: git keeps a file after it is deleted."
)
_MOST_LABELS = 30
_LABEL_WORDS = 3


def import_logs(draft: Draft, records: Iterable[tuple[str, Any]]) -> None:
    found = _distinct(draft, records)
    are_labels = _are_labels([each.answer for each in found if each.answer and not each.calls])
    kept = limited(draft, found, [last_user_text(tuple(each.turns)) for each in found])
    judge = judge_model(draft, Counter(each.model for each in found if each.model))
    kinds: dict[str, list[Keys]] = {"answers": [], "calls": [], "unanswered": []}
    for each in kept:
        kind = "calls" if each.calls else "answers" if each.answer else "unanswered"
        kinds[kind].append(_row(each))
    graders: dict[str, Keys] = {
        "answers": {"type": "text", "equals": "{{reference}}"}
        if are_labels
        else {"type": "judge", "reference": "{{reference}}", **judge},
        "calls": {"type": "tool", "called": ["{{calls}}"]},
        "unanswered": {"type": "pairwise", "criteria": "More helpful and more accurate", **judge},
    }
    scenarios = [
        {
            "name": f"{draft.name}-{kind}",
            "dataset": draft.add_dataset(kind, rows),
            "grader": graders[kind],
        }
        for kind, rows in kinds.items()
        if rows
    ]
    draft.tests = len(kept)
    draft.suites.append(Tests(draft.name, scenarios))
    if kinds["answers"] or kinds["calls"]:
        draft.note("Each row expects what was logged, right or wrong. Correct the wrong ones.")
    if count := len(kinds["unanswered"]):
        draft.note(f"No answer was found in {count:,} of them, so a judge compares old and new.")
    if kinds["calls"] and not (draft.suite and draft.suite.functions):
        draft.note("Some rows expect a function call, so the suite must offer its `functions`.")
    if draft.suite and (draft.suite.template or draft.suite.chat):
        draft.note(
            "The suite wraps each message. Take out any wrapping that the rows already have."
        )
    draft.note(PERSONAL_DATA)


def limited(draft: Draft, rows: list[Any], texts: list[str]) -> list[Any]:
    limit = draft.options.limit
    if limit is None and len(rows) > limits.SCENARIOS:
        raise Refusal(
            f"{draft.source} has {len(rows):,} rows, and a suite takes {limits.SCENARIOS:,}. "
            "Take a varied part with --limit 200."
        )
    if limit is None or len(rows) <= limit:
        return rows
    draft.note(f"Took {limit:,} varied rows of {len(rows):,}.")
    return [rows[number] for number in varied(range(len(rows)), limit, texts.__getitem__)]


def judge_model(draft: Draft, logged: Counter[str]) -> Keys:
    """The suite's judge if it has one, else its own model, else the one that was logged."""
    suite = draft.suite
    if suite and suite.judge and suite.judge.model:
        return {}
    if suite and isinstance(suite.model, str):
        own = {"runner": suite.runner, "model": suite.model, "baseUrl": suite.base_url}
        return {key: value for key, value in (own | {"api": suite.api}).items() if value}
    model = logged.most_common(1)[0][0] if logged else RUNNERS["openai"].usual_model
    address = {"baseUrl": suite.base_url} if suite and suite.base_url else {}
    runner = "anthropic" if model.startswith("claude") and not address else "openai"
    return {"runner": runner, "model": model, **address}


def _distinct(draft: Draft, records: Iterable[tuple[str, Any]]) -> list[Conversation]:
    """Of conversations with the same input, the last that has an answer."""
    found: dict[str, Conversation] = {}
    count = 0
    for place, record in records:
        try:
            if isinstance(record, ValueError):
                raise NotCarried(record)
            conversation = read_conversation(record)
        except NotCarried as reason:
            draft.leave_out("test", place, reason)
            continue
        count += 1
        key = _input_key(conversation)
        if key not in found or conversation.answer or conversation.calls:
            found[key] = conversation
    if repeats := count - len(found):
        draft.note(f"Removed {repeats:,} duplicate{'s' * (repeats > 1)}.")
    return list(found.values())


def _input_key(conversation: Conversation) -> str:
    """Without the ids of calls, which are new in every conversation."""
    return json.dumps(
        [
            (
                turn["role"],
                " ".join(content.split())
                if isinstance(content := turn["content"], str)
                else content,
                [call["function"] for call in turn.get("tool_calls", [])],
            )
            for turn in conversation.turns
        ]
    )


def _are_labels(answers: list[str]) -> bool:
    """A classifier's answers are few, short and repeated, and need no judge."""
    labels = set(answers)
    is_short = all(len(label.split()) <= _LABEL_WORDS for label in labels)
    return is_short and len(labels) <= min(_MOST_LABELS, len(answers) / 2)


def _row(conversation: Conversation) -> Keys:
    first, *later = conversation.turns
    is_one_message = not later and isinstance(first["content"], str)
    row: Keys = {"input": first["content"]} if is_one_message else {"messages": conversation.turns}
    row |= {"reference": conversation.answer} if conversation.answer else {}
    return row | ({"calls": conversation.calls} if conversation.calls else {})
