"""Assertions that run code: kept in `assertions.json`, and graded by the scripts beside it."""

import json
import os
import re
import shlex
from collections import Counter

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo import files
from promptdiff.authoring.importing.promptfoo.assertion import PHRASES, Assertion
from promptdiff.authoring.importing.promptfoo.code_files import Code, add_loader, read_code
from promptdiff.authoring.importing.promptfoo.nunjucks import as_printed
from promptdiff.authoring.importing.promptfoo.suite_model import Output
from promptdiff.authoring.importing.secrets import keys_in

Inputs = dict[str, str]  # the path of each file, by its place where the grader runs
VALID_CALLS = (
    "is-valid-openai-tools-call",
    "is-valid-openai-function-call",
    "is-valid-function-call",
)
_IN_NODE = ("javascript", "equals", "regex", "starts-with", "is-json", "levenshtein", "word-count")
_FILE = "assertions.json"
_NOT_GIVEN = re.compile(
    r"""context\??(?:\.get\(|\[|\.)\s*['"]?"""
    r"""(providerResponse|logProbs|trace|metadata|provider(?=\W+(?:call|config)))"""
    r"""|context\??\.(test)\??\.(?!vars)|\b(providerResponse|logProbs)\b"""
)


def runs_in_node(assertion: Assertion) -> bool:
    kind = assertion.kind
    return kind in _IN_NODE or bool(PHRASES.fullmatch(kind) or assertion.service)


class Scripts:
    def __init__(self, draft: Draft, folder: str, provider: Keys) -> None:
        self._draft = draft
        self._folder = folder
        self.provider = provider  # as the user's code is told of it
        self.unknown: set[str] = set()  # the variables that are made by code
        self._names: dict[str, str] = {}  # by the JSON of each entry
        self._codes: dict[str, Code] = {}
        self._counts: Counter[str] = Counter()
        self.words: set[str] = set()  # in the user's code so far

    def in_node(self, assertion: Assertion, output: Output, members: list[Assertion]) -> Keys:
        """`members` are an assert-set's."""
        draft, inputs = self._draft, Inputs()
        entry = self._entry(assertion, inputs) | {"output": output.shape}
        if members:
            entry["assert"] = [self._entry(member, inputs) for member in members]
        if callbacks := output.callbacks:
            entry["callbacks"] = {k: self._code(_called(v), inputs) for k, v in callbacks.items()}
        has_service = any(each.service for each in (assertion, *members))
        services = [draft.add_script("services.mjs")] if has_service else []
        script, name = draft.add_script("assertions.mjs"), self._added(entry)
        draft.note("Some checks run in Node.js, which must be on the PATH.")
        ours = [script, *add_loader(draft, list(inputs)), draft.path_for(_FILE), *services]
        return {
            "type": "command",
            "command": shlex.join(["node", script, name]),
            "inputs": _listed(ours, inputs),
        }

    def in_python(self, assertion: Assertion, output: Output) -> Keys:
        if assertion.transforms or assertion.negated:
            how = "after a JavaScript `transform`" if assertion.transforms else "cannot be negated"
            raise NotCarried(f"{assertion.kind} {how}")
        inputs: Inputs = {}
        entry = self._entry(assertion, inputs) | {"output": output.shape}
        if assertion.kind in VALID_CALLS:
            plain = [each.get("function", each) for each in output.functions]
            schemas = {f.get("name"): f.get("parameters", f.get("input_schema", {})) for f in plain}
            entry["schemas"] = schemas
            if schemas:
                self._draft.note("Some checks need the jsonschema package in the project's Python.")
        script, name = self._draft.add_script("assertions.py"), self._added(entry)
        listed = _listed([self._draft.path_for(_FILE)], inputs)
        return {"type": "python", "function": f"{script}#{name}", "inputs": listed}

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

    def _entry(self, assertion: Assertion, inputs: Inputs) -> Keys:
        kind, value = assertion.kind, assertion.value
        if kind == "is-json" and value:
            raise NotCarried("is-json with a schema, when negated or not given the plain output")
        if kind in ("javascript", "python"):
            if files.is_file(value) and (kind == "python") != bool(re.search(r"\.py(:|$)", value)):
                raise NotCarried(f"{value} is not {kind.capitalize()}")
            value = self._code(str(value), inputs)
        elif kind in ("equals", "starts-with") and not isinstance(value, dict | list):
            value = as_printed(value)
        service = assertion.service
        if service and "file" in service:
            service = service | {"file": self._code(service["file"], inputs)}
        elif service:
            self._draft.note(f"Some checks ask {service['model']}, with {service['keyVariable']}.")
        self._draft.secrets.update(keys_in([assertion.keys.get("config"), service]))
        entry = {
            "type": assertion.title,
            "value": value,
            "threshold": assertion.threshold,
            "weight": assertion.keys.get("weight"),
            "config": assertion.keys.get("config"),
            "transforms": [self._code(each, inputs) for each in assertion.transforms],
            "service": service,
            "provider": self.provider if "provider" in self.words else None,
        }
        return {key: each for key, each in entry.items() if each not in (None, [])}

    def _code(self, written: str, inputs: Inputs) -> str:
        """Inline code as it is, or a file by the path that it has where the grader runs."""
        if not files.is_file(written):
            self._read(written)
            return written
        code = self._codes[written] = self._codes.get(written) or read_code(self._folder, written)
        for name in code.packages:
            raise NotCarried(f"its code imports {name}, and a grader runs away from node_modules")
        for text in code.texts.values():
            self._read(text)
        # A folder may hold the prompt, whose edits would then count as edits to the tests.
        paths = list(filter(os.path.isfile, code.paths))
        # Files above the suite keep their places among those below it.
        top = os.path.commonpath([os.path.abspath(p) for p in (self._draft.folder, *paths)])
        inputs |= {os.path.relpath(path, top): self._draft.relative(path) for path in paths}
        return f"{files.FILE}{os.path.relpath(paths[0], top)}{code.function}"

    def _read(self, code: str) -> None:
        if found := _NOT_GIVEN.search(code):
            lacking = found[found.lastindex or 0]
            raise NotCarried(f"its code reads context.{lacking}, which a grader lacks")
        for name in sorted(self.unknown) if "vars" in code else ():
            if re.search(rf"\b{re.escape(name)}\b(?!\W+vars)", code):
                raise NotCarried(f"its code reads {name}, which only the prompt is given")
        self.words.update(re.findall(r"\w+", code))


def _listed(ours: list[str], theirs: Inputs) -> list[str] | Inputs:
    inputs = dict(zip(ours, ours, strict=True)) | theirs
    return list(inputs) if all(place == path for place, path in inputs.items()) else inputs


def _called(callback: str) -> str:
    """An inline callback is a whole function, where other inline code is a function's body."""
    inline = callback.rstrip().removesuffix(";")
    return callback if files.is_file(callback) else f"return ({inline}\n)(output)"
