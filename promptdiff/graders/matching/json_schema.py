"""JSON Schema validation that fetches nothing and cannot run for ever."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry, Resource, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from promptdiff.errors import Refusal
from promptdiff.graders.matching.js_regex import Pattern
from promptdiff.graders.matching.quoting import listed, one_line, quoted
from promptdiff.graders.matching.time_limit import LIMIT_S, TooSlow, seconds_left
from promptdiff.graders.protocol import GraderError

Errors = Iterator[ValidationError]
Keyword = Callable[[Any, Any, Any, Any], Errors]

_MOST_VIOLATIONS = 3
_NOTHING_TO_FETCH: Registry[Any] = Registry()


def schema_for(document: Any) -> "Schema":
    """The rows of a dataset share one."""
    try:
        return _schema_from(msgspec.json.encode(document))
    except RecursionError:
        raise Refusal("the schema is nested too deeply") from None


@lru_cache(maxsize=256)
def _schema_from(encoded: bytes) -> "Schema":
    return Schema(msgspec.json.decode(encoded))


class Schema:
    def __init__(self, document: Any) -> None:
        """Modifies the document, so pass a copy."""
        if not isinstance(document, dict | bool):
            raise Refusal(f"a schema is an object, not {quoted(document)}")
        draft: Any = Draft202012Validator
        if isinstance(document, dict) and isinstance(document.get("$schema"), str):
            draft = validators.validator_for(document, default=draft)
        _prepare(document, draft)
        self._validator = _bounded(draft)(document, registry=_NOTHING_TO_FETCH)

    def violations(self, value: Any) -> list[str]:
        try:
            errors = islice(self._validator.iter_errors(value), _MOST_VIOLATIONS)
            return [_line(best_match([error])) for error in errors]
        except RecursionError:
            return ["schema: the value is nested too deeply to check, or a $ref loops"]
        except OverflowError:
            return ["schema: the value holds a number too large to check"]
        except Unresolvable as error:
            raise GraderError(_dangling(error.ref)) from None


def _line(error: ValidationError) -> str:
    place = error.json_path.removeprefix("$").removeprefix(".")
    # The library's message begins with the whole value, in Python's spelling.
    message = error.message.replace(repr(error.instance), quoted(error.instance), 1)
    return f"schema: {one_line(place)}{': ' if place else ''}{one_line(message, 160)}"


def _dangling(reference: str) -> str:
    return (
        f"the schema's $ref {quoted(reference)} points at nothing inside it. "
        "Nothing is fetched: put the target under $defs"
    )


def _prepare(document: Any, draft: Any) -> None:
    """Checks every part of the schema now, before any call is paid for."""
    specification: Specification[Any] = specification_with(draft.META_SCHEMA["$schema"])
    _check(document, draft)
    root = specification.create_resource(document)
    pending: list[tuple[Resource[Any], Any]] = [(root, _NOTHING_TO_FETCH.resolver_with_root(root))]
    seen: set[int] = set()
    keywords: set[str] = set()
    while pending:
        resource, resolver = pending.pop()
        part = resource.contents
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        keywords.update(part)
        part.pop("$schema", None)  # on meeting it, jsonschema goes back to its stock validator
        for source in filter(None, (part.get("pattern"), *part.get("patternProperties", ()))):
            Pattern(source, exact=True)
        for reference in filter(None, (part.get("$ref"), part.get("$dynamicRef"))):
            try:
                target = resolver.lookup(str(reference))
            except (Unresolvable, ValueError):
                raise Refusal(_dangling(reference)) from None
            if id(target.contents) not in seen:
                _check(target.contents, draft)
                pending.append((specification.create_resource(target.contents), target.resolver))
        pending += [(each, resolver.in_subresource(each)) for each in resource.subresources()]
    if {"patternProperties", "unevaluatedProperties"} <= keywords:
        raise Refusal(
            "the schema has both patternProperties and unevaluatedProperties, which cannot be "
            "checked under a time limit. Use additionalProperties"
        )


def _check(document: Any, draft: Any) -> None:
    try:
        draft.check_schema(document, format_checker=None)  # which would want Python's regexes
    except SchemaError as error:
        raise Refusal(
            f"the schema is not valid at {one_line(error.json_path)}: "
            f"{one_line(error.message, 160)}"
        ) from None


@cache
def _bounded(draft: Any) -> Any:
    """The stock keywords use `re`, which has no timeout, and compare all pairs of an array."""
    keywords = {
        **draft.VALIDATORS,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "uniqueItems": _unique_items,
    }
    extend: Any = validators.extend
    return extend(draft, {name: _timed(keyword) for name, keyword in keywords.items()})


def _timed(keyword: Keyword) -> Keyword:
    def timed(validator: Any, setting: Any, value: Any, schema: Any) -> Errors:
        if seconds_left() < 0:
            raise TooSlow(
                f"checking an answer against the schema took more than {LIMIT_S:g} s. "
                "Simplify the schema, or ask for a shorter answer"
            )
        return keyword(validator, setting, value, schema)

    return timed


def _pattern(validator: Any, source: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not (pattern := Pattern(source, exact=True)).found_in(value):
        yield ValidationError(f"{quoted(value)} does not match {pattern.shown}")


def _pattern_properties(validator: Any, schemas: Any, value: Any, schema: Any) -> Errors:
    if isinstance(value, dict):
        for source, subschema in schemas.items():
            for key in filter(Pattern(source, exact=True).found_in, value):
                yield from validator.descend(value[key], subschema, path=key)


def _additional_properties(validator: Any, allowed: Any, value: Any, schema: Any) -> Errors:
    if not isinstance(value, dict):
        return
    patterns = [Pattern(source, exact=True) for source in schema.get("patternProperties", ())]
    extras = [
        key
        for key in value
        if key not in schema.get("properties", ())
        and not any(pattern.found_in(key) for pattern in patterns)
    ]
    if allowed is not False:
        for key in extras:
            yield from validator.descend(value[key], allowed, path=key)
    elif extras:
        yield ValidationError(f"expected no other keys, found {listed(extras)}")


def _unique_items(validator: Any, unique: bool, value: Any, schema: Any) -> Errors:
    if unique and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError(f"expected unique items, found {quoted(value)}")


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return ("array", *map(_hashable, value))
    return (isinstance(value, bool), value)
