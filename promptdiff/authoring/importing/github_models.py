"""The `testData` and `evaluators` of a GitHub Models `.prompt.yml`, as gh reads them."""

import re
from typing import Any

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried, Tests
from promptdiff.authoring.importing.reading import as_list
from promptdiff.authoring.importing.wording import EXACT_BUT_FOR_SPACE, OUR_JUDGE, escaped
from promptdiff.contracts.request import as_text
from promptdiff.errors import Refusal
from promptdiff.graders.matching.cells import PLACEHOLDER, column_of
from promptdiff.suite.arm.chat.plain import CLOSED

_BUILT_IN_MODEL = "openai/gpt-4o"
_BUILT_IN: dict[str, Keys] = {
    "github/similarity": {"reference": "{{expected}}"},
    "github/groundedness": {"context": "{{expected}}"},
    "github/relevance": {"criteria": "It answers the question, fully and accurately"},
    "github/coherence": {"criteria": "Its ideas follow each other in a clear and logical order"},
    "github/fluency": {"criteria": "Its grammar and wording are correct and easy to read"},
}
_STRING_KEYS = ("equals", "contains", "startsWith", "endsWith")  # gh reads the first that is there


def import_prompt_file(draft: Draft, document: Keys) -> None:
    rows = document.get("testData")
    if not rows or not isinstance(rows, list):
        raise Refusal(
            f"{draft.source} has no `testData` to import. To gate it, run `git promptdiff init`."
        )
    graders = []
    for number, evaluator in enumerate(as_list(document.get("evaluators")), 1):
        keys = evaluator if isinstance(evaluator, dict) else {}
        place = f"evaluator {keys.get('name') or number}"
        try:
            grader = _grader(draft, keys, place)
            _check_columns(grader, rows)
            graders.append(grader)
        except NotCarried as reason:
            draft.leave_out("check", place, reason)
    file = draft.relative(draft.source)
    scenario: Keys = {"name": "testData", "dataset": f"{file}#testData"}
    scenario |= {"grader": graders} if graders else {}
    draft.tests, draft.checks = len(rows), len(graders) * len(rows)
    draft.suites.append(Tests(draft.name, [scenario], {"chat": file, "runner": "openai"}))
    draft.note(f"{CLOSED} The suite calls OpenAI's API: set `baseUrl` for another's model.")


def _grader(draft: Draft, evaluator: Keys, place: str) -> Keys:
    if isinstance(evaluator.get("string"), dict):
        return _text_grader(draft, evaluator["string"], place)
    if isinstance(evaluator.get("llm"), dict):
        return _own_judge(draft, evaluator["llm"], place)
    if (name := str(evaluator.get("uses"))) not in _BUILT_IN:
        unknown = f"`gh models eval` has no evaluator {name}"
        raise NotCarried(unknown if "uses" in evaluator else "it has no `string`, `llm` or `uses`")
    draft.changed(place, OUR_JUDGE)
    # gh passes any rating above the lowest of five.
    rating = {"scale": 5, "minScore": 0.25}
    return {"type": "judge", **_BUILT_IN[name], **rating, **_judge(_BUILT_IN_MODEL)}


def _text_grader(draft: Draft, written: Keys, place: str) -> Keys:
    given = [key for key in _STRING_KEYS if written.get(key) not in (None, "")]
    if not given:
        raise NotCarried(f"it has none of {', '.join(_STRING_KEYS)}")
    key, value = given[0], as_text(written[given[0]])
    for other in written:
        if other != key:
            draft.leave_out("check", f"{place}: {other}", f"gh reads only its `{key}`")
    if key == "equals":
        draft.changed(place, EXACT_BUT_FOR_SPACE)
        return {"type": "text", "equals": value}
    if key == "contains":
        return {"type": "text", "contains": [value], "ignoreCase": True}
    pieces = re.split(f"({PLACEHOLDER.pattern})", value)
    pattern = "".join(each if number % 2 else escaped(each) for number, each in enumerate(pieces))
    anchored = f"^{pattern}" if key == "startsWith" else f"{pattern}(?![^])"
    return {"type": "text", "regex": [anchored], "ignoreCase": True}


def _own_judge(draft: Draft, written: Keys, place: str) -> Keys:
    choices = [each for each in as_list(written.get("choices")) if isinstance(each, dict)]
    if not (written.get("prompt") and written.get("modelId") and choices):
        raise NotCarried("it needs `modelId`, `prompt` and `choices`")
    scores = {as_text(each.get("choice")): each.get("score") for each in choices}
    passing = [
        name for name, score in scores.items() if isinstance(score, int | float) and score > 0
    ]
    if len(passing) in (0, len(scores)):
        raise NotCarried("every one of its choices passes, or none does")
    asked = "\n\n".join(str(written[key]) for key in ("systemPrompt", "prompt") if written.get(key))
    draft.changed(place, OUR_JUDGE)
    criteria = (
        f"Of the choices {', '.join(scores)}, the right one for the question below is "
        f"{' or '.join(passing)}.\n\n{asked.replace('{{completion}}', '(the output)').strip()}"
    )
    return {"type": "judge", "criteria": criteria, **_judge(str(written["modelId"]))}


def _judge(model: str) -> Keys:
    return {"runner": "openai", "model": model.removeprefix("openai/")}


def _check_columns(grader: Keys, rows: list[Any]) -> None:
    texts = (each for value in grader.values() for each in as_list(value) if isinstance(each, str))
    named = {column_of(found) for text in texts for found in PLACEHOLDER.findall(text)}
    for number, row in enumerate(rows, 1):
        if isinstance(row, dict) and (missing := named - {key.lower() for key in row}):
            raise NotCarried(f"row {number} of `testData` has no `{min(missing)}`")
