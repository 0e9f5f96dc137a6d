"""A test's assertions as graders. Each is carried over or listed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo.assertion import Assertion, read_assertion
from promptdiff.authoring.importing.promptfoo.cases import Case
from promptdiff.authoring.importing.promptfoo.model_graders import (
    MODEL_GRADED,
    OF_THE_CONTEXT,
    model_grader,
)
from promptdiff.authoring.importing.promptfoo.nunjucks import MadeByCode, rendered
from promptdiff.authoring.importing.promptfoo.plain_graders import plain_grader
from promptdiff.authoring.importing.promptfoo.script_graders import (
    VALID_CALLS,
    Scripts,
    runs_in_node,
)
from promptdiff.authoring.importing.promptfoo.services import service_for
from promptdiff.authoring.importing.promptfoo.suite_model import Output
from promptdiff.authoring.importing.promptfoo.table_rows import TYPES
from promptdiff.authoring.importing.reading import as_list
from promptdiff.authoring.importing.secrets import Redactor
from promptdiff.suite.format.keys import Gate

_SET = "assert-set"
_TAKEN = (*Gate.__struct_fields__, "description")
_PARSED = ("JSON.parse(output)",)
# How a transform reaches the JSON in each shape of output.
_JSON_OF = {
    "text": "JSON.parse(output)",
    "json": "output",
    "calls": "JSON.parse(output[0].function.arguments)",
    "parts": "output[0].functionCall.args",
}
_LIMITS = {"cost": "costUsd", "latency": "latencyMs"}
_INSTEAD = {"max-score": "it ranks prompts. A `pairwise` judge compares the old one with the new"}
_ASKS_A_SERVICE = "Its service's calls are not priced, and do not count toward a budget"


@dataclass
class Graders:
    """Writes the graders of one suite."""

    draft: Draft
    folder: str
    scripts: Scripts
    output: Output
    in_message: set[str]  # the variables that the user's message is known to hold
    metrics: dict[str, None] = field(default_factory=dict)

    def of(self, case: Case, variables: Keys) -> list[Keys]:
        keys, options = case.keys, case.keys["options"]
        written = (self.output.transform, options.get("transform") or options.get("postprocess"))
        transforms = tuple(str(each) for each in written if each)
        if keys.get("assertScoringFunction"):
            reason = "assertScoringFunction: every assertion must now pass"
            self.draft.leave_out("check", case.place, reason)
        whole = {"type": _SET, "assert": keys["assert"], "threshold": keys.get("threshold")}
        return list(self._each([whole] if keys["assert"] else [], case, variables, transforms))

    def _each(
        self, written: list[Any], case: Case, variables: Keys, transforms: tuple[str, ...]
    ) -> Iterator[Keys]:
        for keys in written:
            try:
                assertion = self._read(keys, case, variables, transforms)
                if assertion.kind == _SET:
                    yield from self._set(assertion, case, variables)
                else:
                    grader = self._grader(assertion, case, variables)
                    yield grader | self._scoring(assertion, variables)
                    self.draft.checks += 1
            except NotCarried as reason:
                kind = keys.get("type") if isinstance(keys, dict) else None
                named = f"{kind}: " if kind and not str(reason).startswith(str(kind)) else ""
                self.draft.leave_out("check", case.place, f"{named}{reason}")

    def _read(
        self, keys: Any, case: Case, variables: Keys, transforms: tuple[str, ...]
    ) -> Assertion:
        assertion = read_assertion(keys, variables, transforms, self.folder)
        # Once redacted, a check that a key is not leaked could never fail.
        if Redactor(self.draft.secrets)(assertion.value) != assertion.value:
            raise NotCarried("its `value` holds what looks like a key, which is never written")
        if service := service_for(assertion, case.keys["options"], self.folder):
            self.draft.changed(case.place, _ASKS_A_SERVICE)
        return assertion._replace(service=service)

    def _set(self, whole: Assertion, case: Case, variables: Keys) -> Iterator[Keys]:
        """With a threshold, the weighted mean of its members' scores decides."""
        written = as_list(whole.keys.get("assert"))
        if whole.threshold:
            with suppress(NotCarried):
                members = [self._read(m, case, variables, whole.transforms) for m in written]
                if members and all(map(runs_in_node, members)):
                    grader = self.scripts.in_node(
                        whole._replace(transforms=()), self.output, members
                    )
                    self.draft.checks += len(members)
                    yield grader | self._scoring(whole, variables)
                    return
            reason = "threshold: scores of several kinds are not averaged, so each must now pass"
            self.draft.leave_out("check", case.place, reason)
        inherited = {"weight": 0} if whole.keys.get("weight") == 0 else {}
        written = [each | inherited if isinstance(each, dict) else each for each in written]
        yield from self._each(written, case, variables, whole.transforms)

    def _grader(self, assertion: Assertion, case: Case, variables: Keys) -> Keys:
        kind = assertion.kind
        self._refuse_if_not_given(assertion, variables)
        if kind in MODEL_GRADED and not assertion.service:
            grader = model_grader(
                self.draft, assertion, case.keys, variables, self.folder, case.place
            )
            return grader | self._path(assertion, case.place)
        if kind in _LIMITS:
            if assertion.negated or assertion.threshold is None:
                raise NotCarried("it needs a `threshold`, and cannot be negated")
            return {"type": "limit", _LIMITS[kind]: assertion.threshold}
        if kind == "python" or kind in VALID_CALLS:
            return self.scripts.in_python(assertion, self.output)
        if kind == "is-json" and assertion.transforms == _PARSED and not assertion.negated:
            assertion = assertion._replace(transforms=())
        sees_text = not assertion.transforms and not self.output.has_calls
        if sees_text and (plain := plain_grader(self.draft, assertion, case.place)):
            return plain
        if runs_in_node(assertion):
            return self.scripts.in_node(assertion, self.output, [])
        is_known = kind.partition(":")[0] in TYPES
        raise NotCarried(_INSTEAD.get(kind, "no grader does that" if is_known else "unknown type"))

    def _refuse_if_not_given(self, assertion: Assertion, variables: Keys) -> None:
        """For one whose grader would not get what it grades."""
        kind = assertion.kind
        reads_output = kind not in (*_LIMITS, *VALID_CALLS)
        if self.output.callbacks and reads_output and not runs_in_node(assertion):
            raise NotCarried("it grades what functionToolCallbacks return, which it is not given")
        reads_message = kind in OF_THE_CONTEXT or (
            kind == "context-faithfulness" and isinstance(variables.get("context"), MadeByCode)
        )
        if reads_message and "context" not in self.in_message:
            raise NotCarried("a judge can read `context` only in a prompt that is one message")
        if kind in VALID_CALLS and not self.output.has_calls:
            raise NotCarried("the provider has no functions of yours")

    def _path(self, assertion: Assertion, place: str) -> Keys:
        """A `transform` that only picks one value out of the answer's JSON."""
        if not assertion.transforms:
            return {}
        code = "output"
        for each in assertion.transforms:
            code = each.strip().removesuffix(";").replace("output", code, 1)
        root = _JSON_OF.get(self.output.shape)
        found = root and re.fullmatch(rf"{re.escape(root)}((?:\.\w+|\[\d+\])+)", code)
        if not found or assertion.kind == "select-best":
            raise NotCarried(
                f"{assertion.kind} after a `transform` that does more than pick a value"
            )
        self.draft.changed(place, "A `transform` is now a `path`, which also finds JSON in prose")
        return {"path": found[1].removeprefix(".")}

    def _scoring(self, assertion: Assertion, variables: Keys) -> Keys:
        """An assertion of weight 0 fails nothing, and is only reported."""
        only_reports = assertion.keys.get("weight") == 0
        written = assertion.keys.get("metric") or (assertion.title if only_reports else None)
        if written is None:
            return {}
        name = re.sub(r"[^\w-]+", "_", rendered(str(written), variables)).strip("_-")[:50]
        name = name if name[:1].isalpha() else f"metric_{name}"
        name += "_score" * (name in _TAKEN)
        self.metrics[name] = None
        return {"metric": name} | ({"minScore": 0} if only_reports else {})
