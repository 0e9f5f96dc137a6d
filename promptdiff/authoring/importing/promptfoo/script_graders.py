"""Assertions that run code: kept in `assertions.json`, and graded by the scripts beside it."""

import json
import os
import re
import shlex
from collections import Counter

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo import files
from promptdiff.authoring.importing.promptfoo.assertion import PHRASES, Assertion
from promptdiff.authoring.importing.promptfoo.nunjucks import as_printed
from promptdiff.authoring.importing.secrets import keys_in
from promptdiff.contracts.folders import place_of

VALID_CALLS = (
    "is-valid-openai-tools-call",
    "is-valid-openai-function-call",
    "is-valid-function-call",
)
_IN_NODE = ("javascript", "equals", "regex", "starts-with", "is-json", "levenshtein", "word-count")
_FILE = "assertions.json"
_NOT_GIVEN = re.compile(
    r"""context\??(?:\.get\(|\[|\.)\s*['"]?(providerResponse|provider|logProbs|trace|metadata)\b"""
    r"""|context\??\.(test)\??\.(?!vars)"""
)
_JS_IMPORT = re.compile(
    r"""(?:\brequire\(|\bimport\(|^\s*(?:import|export|\})[^'"\n]*?(?:from)?)\s*['"]([^'"\n]+)['"]\s*(?:\)|;?\s*$)""",
    re.MULTILINE,
)
_PYTHON_IMPORT = re.compile(r"^\s*(?:from|import) +\.?(\w+)", re.MULTILINE)
_NODE_MODULES = re.compile(
    r"node:.*|(assert|buffer|child_process|crypto|events|fs|http|https|os|path|process|stream|url"
    r"|util|vm|zlib)(/.*)?"
)


def runs_in_node(assertion: Assertion) -> bool:
    return assertion.kind in _IN_NODE or bool(PHRASES.fullmatch(assertion.kind))


class Scripts:
    def __init__(self, draft: Draft, folder: str) -> None:
        self._draft = draft
        self._folder = folder
        self._names: dict[str, str] = {}  # by the JSON of each entry
        self._counts: Counter[str] = Counter()
        self.words: set[str] = set()  # in the user's code so far

    def in_node(self, assertion: Assertion, output: str, members: list[Assertion]) -> Keys:
        """`output` is the shape that the provider's output has. `members` are an assert-set's."""
        inputs: list[str] = []
        entry = self._entry(assertion, inputs) | {"output": output}
        if members:
            entry["assert"] = [self._entry(member, inputs) for member in members]
        script, name = self._draft.add_script("assertions.mjs"), self._added(entry)
        self._draft.note("Some checks run in Node.js, which must be on the PATH.")
        return {
            "type": "command",
            "command": shlex.join(["node", script, name]),
            "inputs": [script, self._draft.path_for(_FILE), *dict.fromkeys(inputs)],
        }

    def in_python(self, assertion: Assertion, output: str, functions: list[Keys]) -> Keys:
        if assertion.transforms or assertion.negated:
            how = "after a JavaScript `transform`" if assertion.transforms else "cannot be negated"
            raise NotCarried(f"{assertion.kind} {how}")
        inputs: list[str] = []
        entry = self._entry(assertion, inputs) | {"output": output}
        if assertion.kind in VALID_CALLS:
            if not functions:
                raise NotCarried(f"{assertion.kind}: the provider has no functions of yours")
            plain = [each.get("function", each) for each in functions]
            schemas = {f.get("name"): f.get("parameters", f.get("input_schema", {})) for f in plain}
            entry["schemas"] = schemas
            self._draft.note("Some checks need the jsonschema package in the project's Python.")
        script, name = self._draft.add_script("assertions.py"), self._added(entry)
        inputs = [self._draft.path_for(_FILE), *inputs]
        return {"type": "python", "function": f"{script}#{name}", "inputs": inputs}

    def finish(self) -> None:
        if self._names:
            entries = {name: json.loads(entry) for entry, name in self._names.items()}
            self._draft.add_json(_FILE, entries)

    def _added(self, entry: Keys) -> str:
        written = json.dumps({k: v for k, v in entry.items() if (k, v) != ("output", "text")})
        if written not in self._names:
            kind = entry["type"].replace("-", "_")
            self._counts[kind] += 1
            self._names[written] = f"{kind}_{self._counts[kind]}"
        return self._names[written]

    def _entry(self, assertion: Assertion, inputs: list[str]) -> Keys:
        kind, value = assertion.kind, assertion.value
        if kind == "is-json" and value:
            raise NotCarried("is-json with a schema, when negated or not given the plain output")
        if kind in ("javascript", "python"):
            value = self._code(str(value), kind, inputs)
        elif kind in ("equals", "starts-with") and not isinstance(value, dict | list):
            value = as_printed(value)
        self._draft.secrets.update(keys_in(assertion.keys.get("config")))
        entry = {
            "type": assertion.title,
            "value": value,
            "threshold": assertion.threshold,
            "weight": assertion.keys.get("weight"),
            "config": assertion.keys.get("config"),
            "transforms": [self._code(each, "javascript", inputs) for each in assertion.transforms],
        }
        return {key: each for key, each in entry.items() if each not in (None, [])}

    def _code(self, written: str, language: str, inputs: list[str]) -> str:
        """Inline code as it is, or a file by the path that it has where the grader runs."""
        if not files.is_file(written):
            self._read(written)
            return written
        file, colon, function = written.removeprefix(files.FILE).partition(":")
        if not file.endswith(files.JAVASCRIPT if language == "javascript" else ".py"):
            raise NotCarried(f"{file} is not {language.capitalize()}")
        needed = [files.path_of(self._folder, file)]
        for path in needed:
            self._read(code := files.text_in(path))
            needed += [each for each in _imported_by(path, code) if each not in needed]
        inputs += map(self._draft.relative, needed)
        return f"{files.FILE}{place_of(self._draft.relative(needed[0]))}{colon}{function}"

    def _read(self, code: str) -> None:
        if found := _NOT_GIVEN.search(code):
            raise NotCarried(f"its code reads context.{found[1] or found[2]}, which a grader lacks")
        self.words.update(re.findall(r"\w+", code))


def _imported_by(path: str, code: str) -> list[str]:
    """The user's own files that it imports."""
    folder = os.path.dirname(path)
    if path.endswith(".py"):
        paths = (files.path_of(folder, f"{name}.py") for name in _PYTHON_IMPORT.findall(code))
        return list(dict.fromkeys(filter(os.path.isfile, paths)))
    found = []
    for name in _JS_IMPORT.findall(code):
        if name.startswith("."):
            endings = ("", ".js", ".json", "/index.js")
            paths = (files.path_of(folder, name + ending) for ending in endings)
            found += list(filter(os.path.isfile, paths))[:1]
        elif not _NODE_MODULES.fullmatch(name):
            raise NotCarried(f"its code imports {name}, and a grader runs away from node_modules")
    return list(dict.fromkeys(found))
