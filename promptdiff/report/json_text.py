"""Reports as JSON."""

import msgspec

from promptdiff.report.plain import HIDDEN


def render_json(value: object) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    # JSON lets C1 controls and bidi overrides through; escaped, they are the same value.
    return HIDDEN.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"
