"""One assertion, with its value read in and its variables filled."""

import re
from typing import Any, NamedTuple

from promptdiff.authoring.importing.draft import Keys, NotCarried
from promptdiff.authoring.importing.promptfoo import files, nunjucks

SCRIPTS = ("javascript", "python")
PHRASES = re.compile(r"(i?)contains(-all|-any)?")
_NEED_A_VALUE = ("equals", "regex", "starts-with", "levenshtein", "word-count", *SCRIPTS)
_LISTED = re.compile(r'"((?:\\.|""|[^"])*)"|([^,\s][^,]*)')


class Assertion(NamedTuple):
    kind: str  # without its not-
    negated: bool
    value: Any
    threshold: float | None
    transforms: tuple[str, ...]  # in the order that they apply
    keys: Keys
    service: Keys | None = None  # that a script asks for it

    @property
    def title(self) -> str:
        return f"{'not-' * self.negated}{self.kind}"


def read_assertion(
    keys: Any, variables: Keys, transforms: tuple[str, ...], folder: str
) -> Assertion:
    if not isinstance(keys, dict) or not isinstance(keys.get("type"), str):
        raise NotCarried("it has no `type`")
    kind, threshold = keys["type"].removeprefix("not-"), keys.get("threshold")
    if not all(isinstance(each, int | float | None) for each in (threshold, keys.get("weight"))):
        raise NotCarried("its `threshold` or `weight` is not a number")

    def read(value: Any) -> Any:
        if isinstance(value, str) and value.startswith("package:"):
            raise NotCarried("its value comes from an npm package")
        if files.is_file(value):
            return (
                value if kind in SCRIPTS and files.is_code(value) else files.loaded(value, folder)
            )
        return nunjucks.rendered(value, variables) if isinstance(value, str) else value

    written = keys.get("value")
    value = [read(each) for each in written] if isinstance(written, list) else read(written)
    if phrases := PHRASES.fullmatch(kind):
        value = _phrases(value, is_list=bool(phrases[2]))
    elif kind in _NEED_A_VALUE and (value is None or (value == "" and kind != "equals")):
        raise NotCarried("it has no `value`")
    transforms += (str(keys["transform"]),) if keys.get("transform") else ()
    return Assertion(kind, kind != keys["type"], value, threshold, transforms, keys)


def _phrases(value: Any, *, is_list: bool) -> list[str]:
    if is_list and isinstance(value, str):
        found = _LISTED.findall(value)
        value = [
            re.sub(r'\\(["\\])|"(")', r"\1\2", quoted) or bare.strip() for quoted, bare in found
        ]
    if isinstance(value, dict) or isinstance(value, list) != is_list:
        raise NotCarried(f"its `value` is not {'a list' if is_list else 'one text'}")
    phrases = [nunjucks.as_printed(each) for each in (value if is_list else [value])]
    if not phrases or not all(phrases):
        raise NotCarried("its `value` is empty, and every output holds that")
    return phrases
