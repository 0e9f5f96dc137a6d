"""A row of a CSV file or a workbook as a test, by its `__expected` and other special columns."""

import re
from typing import Any

from promptdiff.authoring.importing.draft import Keys, NotCarried
from promptdiff.authoring.importing.promptfoo.files import FILE, JAVASCRIPT

# Before a colon, any other word is part of the text that the output must equal.
TYPES = frozenset(
    """answer-relevance bleu classifier contains contains-all contains-any contains-html
    contains-json contains-sql contains-xml context-faithfulness context-recall context-relevance
    conversation-relevance cost equals factuality finish-reason g-eval gleu guardrails icontains
    icontains-all icontains-any is-html is-json is-refusal is-sql is-valid-function-call
    is-valid-openai-function-call is-valid-openai-tools-call is-xml javascript latency levenshtein
    llm-rubric meteor model-graded-closedqa model-graded-factuality moderation perplexity
    perplexity-score pi python regex rouge-n ruby search-rubric similar skill-used starts-with
    tool-call-f1 trace-error-spans trace-span-count trace-span-duration trajectory webhook
    word-count""".split()  # noqa: SIM905
)
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_CELL = re.compile(r"(not-)?([a-z\d-]+)(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_USUAL_THRESHOLDS = {"similar": 0.8, "levenshtein": 0.75, "context-faithfulness": 0.75}
_THRESHOLD_COLUMN = re.compile(r"__config:__expected(\d*):threshold")


def case_of(row: dict[str, str]) -> Keys:
    case: Keys = {"vars": {}, "assert": [], "options": {}}
    thresholds = {}
    for heading, cell in row.items():
        if heading.lower().startswith("__expected"):
            case["assert"] += [assertion_of(cell.strip())] if cell.strip() else []
        elif not heading.startswith("__"):
            case["vars"][heading] = cell
        elif not cell.strip() or heading.startswith("__metadata"):
            continue
        elif found := _THRESHOLD_COLUMN.fullmatch(heading):
            thresholds[int(found[1] or 1)] = _number(cell, heading)
        elif heading in ("__prefix", "__suffix"):
            case["options"][heading[2:]] = cell
        elif heading in ("__description", "__providerOutput", "__metric", "__threshold"):
            case[heading[2:]] = _number(cell, heading) if heading == "__threshold" else cell
        else:
            case["vars"][heading] = cell
    metric = case.pop("metric", None)
    for number, assertion in enumerate(case["assert"], 1):
        assertion |= {"metric": metric} if metric else {}
        assertion |= {"threshold": thresholds[number]} if number in thresholds else {}
    return case


def assertion_of(cell: str) -> Keys:
    if cell.startswith(FILE) and cell.endswith(JAVASCRIPT):
        return {"type": "javascript", "value": cell}
    if cell.startswith(FILE) and re.search(r"\.py(:|$)", cell):
        return {"type": "python", "value": cell}
    found = _CELL.fullmatch(cell)
    is_alias = found and found[2] in _ALIASES and found[4] is not None
    if not found or not (is_alias or found[2] in TYPES):
        return {"type": "equals", "value": cell}
    kind = _ALIASES.get(found[2], found[2])
    assertion: dict[str, Any] = {"type": f"{found[1] or ''}{kind}"}
    assertion |= {"value": found[4].strip()} if found[4] else {}
    threshold = float(found[3]) if found[3] else _USUAL_THRESHOLDS.get(kind)
    return assertion | ({} if threshold is None else {"threshold": threshold})


def _number(cell: str, heading: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", cell.strip()):
        raise NotCarried(f'its {heading} is "{cell}", and not a number such as 0.8')
    return float(cell)
