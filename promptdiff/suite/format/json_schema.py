"""A JSON Schema of the suite format, for editors."""

from typing import Any

import msgspec

from promptdiff.suite.format.keys import NAMED_METRICS, Suite

_COMMENT_KEYS = r"^(\$schema$|description$|_|//|x-)"


def suite_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Suite)
    for struct in schema["$defs"].values():
        struct |= {"additionalProperties": False, "patternProperties": {_COMMENT_KEYS: {}}}
        if metrics := struct["properties"].pop(NAMED_METRICS, None):
            struct["additionalProperties"] = metrics["additionalProperties"]
        for key, wanted in struct["properties"].items():
            # Wherever a list is wanted, its one item may stand alone.
            options = wanted.get("anyOf", [wanted])
            items = [option["items"] for option in options if "items" in option]
            struct["properties"][key] = {"anyOf": [*options, *items]} if items else wanted
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
