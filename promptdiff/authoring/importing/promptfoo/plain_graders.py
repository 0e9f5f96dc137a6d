"""Assertions that a `text` or `json` grader expresses."""

import re
from typing import Any

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo.assertion import PHRASES, Assertion
from promptdiff.authoring.importing.promptfoo.nunjucks import as_printed
from promptdiff.authoring.importing.wording import EXACT_BUT_FOR_SPACE, escaped
from promptdiff.errors import Refusal
from promptdiff.files.documents import parse_document, settled
from promptdiff.graders.matching.js_regex import Pattern
from promptdiff.graders.matching.json_schema import schema_for

_DRAFT_7 = "http://json-schema.org/draft-07/schema#"  # what promptfoo validates by
_THE_END = "(?![^])"


def plain_grader(draft: Draft, assertion: Assertion, place: str) -> Keys | None:
    kind, negated, value = assertion.kind, assertion.negated, assertion.value
    if phrases := PHRASES.fullmatch(kind):
        return _phrase_grader(value, phrases[2], negated) | (
            {"ignoreCase": True} if phrases[1] else {}
        )
    if kind == "equals" and isinstance(value, dict | list):
        return None if negated else {"type": "json", "strict": True, "schema": {"const": value}}
    if kind == "equals" and not negated:
        draft.changed(place, EXACT_BUT_FOR_SPACE)
        return {"type": "text", "equals": as_printed(value)}
    if kind in ("equals", "starts-with"):
        start = escaped(as_printed(value)) + _THE_END * (kind == "equals")
        return {"type": "text", "regex": [f"^(?!{start})" if negated else f"^{start}"]}
    if kind == "regex":
        return _regex_grader(draft, str(value), negated, place)
    if kind in ("is-json", "contains-json") and not negated:
        return _json_grader(draft, assertion, place)
    return None


def _phrase_grader(phrases: list[str], suffix: str | None, negated: bool) -> Keys:
    if not negated:
        return {"type": "text", "anyOf" if suffix == "-any" else "contains": phrases}
    if suffix != "-all":
        return {"type": "text", "notContains": phrases}
    every = "".join(f"(?=[^]*?{escaped(phrase)})" for phrase in phrases)
    return {"type": "text", "regex": [f"^(?!{every})"]}


def _regex_grader(draft: Draft, source: str, negated: bool, place: str) -> Keys:
    try:
        Pattern(source)
    except Refusal as refusal:
        raise NotCarried(refusal) from None
    if any(re.fullmatch(r"\\[wdbWDBp]|\$", token) for token in re.findall(r"\\.|\$", source)):
        draft.changed(
            place,
            r"In a regex, \w, \d, \b and \p now know Unicode, and $ also matches before a last "
            "line end",
        )
    return {"type": "text", "regex": [f"^(?![^]*?(?:{source}))" if negated else source]}


def _json_grader(draft: Draft, assertion: Assertion, place: str) -> Keys:
    grader: Keys = {"type": "json", "strict": True}
    if assertion.kind == "contains-json":
        del grader["strict"]
        draft.changed(
            place,
            "`contains-json` now reads one object or array of the output, which must be valid JSON",
        )
    if not assertion.value:
        return grader
    try:
        schema: Any = assertion.value
        if isinstance(schema, str):
            schema = settled(parse_document(schema, "its schema", "yaml"))
        if not isinstance(schema, dict):
            raise NotCarried("its `value` is not a JSON Schema")
        schema_for(schema := {"$schema": _DRAFT_7} | schema)
    except Refusal as refusal:
        raise NotCarried(str(refusal).removesuffix(".")) from None
    if re.search(r"'format': '", repr(schema)):
        draft.leave_out("check", place, "a schema's `format` is not checked. The rest of it is")
    return grader | {"schema": schema}
