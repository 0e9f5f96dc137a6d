"""A config's `file://` and `$ref` references."""

import glob
import os
import re
from typing import Any

from promptdiff import limits
from promptdiff.authoring.importing.draft import NotCarried
from promptdiff.authoring.importing.reading import read_document, read_text
from promptdiff.errors import Refusal

FILE = "file://"
JAVASCRIPT = (".js", ".cjs", ".mjs", ".ts", ".cts", ".mts")
DOCUMENTS = (".json", ".yaml", ".yml")
_CODE = re.compile(r"\.(?:[cm]?[jt]s|py|rb|sh)(?::[\w.]+)?$")


def is_file(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def is_code(written: str) -> bool:
    return bool(_CODE.search(written))


def path_of(folder: str, written: str) -> str:
    return os.path.normpath(os.path.join(folder, written.removeprefix(FILE)))


def matches(folder: str, written: str) -> list[str]:
    """The files that a path or a glob names."""
    pattern = written.removeprefix(FILE)
    names = [pattern] if os.path.isfile(path_of(folder, pattern)) else []
    for each in [] if names else _without_braces(pattern):
        names += glob.glob(each, root_dir=folder, recursive=True)
    paths = sorted(filter(os.path.isfile, {path_of(folder, name) for name in names}))
    if not paths:
        raise NotCarried(f"no file is named {pattern}")
    return paths


def _without_braces(pattern: str) -> list[str]:
    if not (found := re.search(r"\{([^{}]*,[^{}]*)\}", pattern)):
        return [pattern]
    choices = (pattern.replace(found[0], each, 1) for each in found[1].split(","))
    return [plain for choice in choices for plain in _without_braces(choice)]


def text_in(path: str) -> str:
    try:
        return read_text(path)
    except Refusal as refusal:
        raise NotCarried(str(refusal).removesuffix(".")) from None


def document_in(path: str) -> Any:
    try:
        return dereferenced(read_document(path), os.path.dirname(path))
    except Refusal as refusal:
        raise NotCarried(str(refusal).removesuffix(".")) from None


def loaded(value: Any, folder: str) -> Any:
    """The data or text that a `file://` value stands for. Any other value is itself."""
    if not is_file(value):
        return value
    if is_code(value):
        raise NotCarried(f"{value} is code. Save its value as YAML or JSON")
    path = path_of(folder, value)
    return document_in(path) if path.endswith(DOCUMENTS) else text_in(path).strip()


def all_loaded(value: Any, folder: str) -> Any:
    if isinstance(value, dict):
        return {key: all_loaded(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [all_loaded(item, folder) for item in value]
    return loaded(value, folder)


def dereferenced(document: Any, folder: str) -> Any:
    """With each `$ref` replaced by what it names. One that names nothing is a JSON Schema's own."""
    size = 0

    def resolved(value: Any, root: Any, base: str) -> Any:
        nonlocal size
        if (size := size + 1) > limits.SUITE_VALUES:
            raise Refusal(f"`$ref` expands to more than {limits.SUITE_VALUES:,} values.")
        if isinstance(value, list):
            return [resolved(item, root, base) for item in value]
        if not isinstance(value, dict):
            return value
        own = {key: resolved(item, root, base) for key, item in value.items()}
        if not isinstance(own.get("$ref"), str):
            return own
        file, _, pointer = own["$ref"].partition("#")
        if file and os.path.isfile(path := path_of(base, file)):
            root, base = read_document(path), os.path.dirname(path)
        elif file or not pointer:
            return own
        target = root
        try:
            for step in pointer.split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, TypeError, ValueError):
            return own
        del own["$ref"]
        target = resolved(target, root, base)
        return target | own if isinstance(target, dict) else target

    try:
        return resolved(document, document, folder)
    except RecursionError:
        raise Refusal("a `$ref` refers to itself. Break the circle.") from None
