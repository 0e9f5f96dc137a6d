"""Reports as JSON."""

import json

import msgspec

from promptdiff.report.content.safe_text import HIDDEN


def render_json(value: object) -> str:
    # msgspec's encoder rejects the surrogates that stand for a non-UTF-8 path or author name,
    # and json's writes NaN and Infinity, which are not JSON: reading them back makes them null.
    plain = json.loads(json.dumps(msgspec.to_builtins(value)), parse_constant=lambda _: None)
    text = json.dumps(plain, ensure_ascii=False, indent=2)
    # JSON lets C1 and bidi controls through; escaped, they are the same value.
    return HIDDEN.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"
