"""One prompt on one provider, with its tests, as a suite."""

import re
from dataclasses import replace

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried, Tests
from promptdiff.authoring.importing.promptfoo import aws, nunjucks
from promptdiff.authoring.importing.promptfoo.builds import build_keys
from promptdiff.authoring.importing.promptfoo.cases import Case
from promptdiff.authoring.importing.promptfoo.folding import folded
from promptdiff.authoring.importing.promptfoo.graders import Graders
from promptdiff.authoring.importing.promptfoo.prompts import Prompt, is_turns, system_prompt
from promptdiff.authoring.importing.promptfoo.providers import Provider
from promptdiff.authoring.importing.promptfoo.script_graders import Scripts
from promptdiff.authoring.importing.promptfoo.suite_model import read_model
from promptdiff.authoring.importing.promptfoo.threads import Threads
from promptdiff.authoring.importing.promptfoo.variables import Values, as_bindings, read_variables
from promptdiff.authoring.importing.secrets import Redactor, keys_in

_TEST_KEYS = (
    *("description", "vars", "assert", "options", "metadata", "threshold", "prompts", "providers"),
    *("assertScoringFunction", "provider", "providerOutput"),
)
_OPTIONS = (
    *("transform", "postprocess", "provider", "rubricPrompt", "factuality"),
    *("disableVarExpansion", "disableDefaultAsserts", "disableConversationVar", "runSerially"),
)
_CHANGE_THE_INPUT = ("prefix", "suffix", "storeOutputAs")
_API_KEY = re.compile(r"(api[-_]?key|(access|auth|api)[-_]?token)$", re.IGNORECASE)
_NAME_LENGTH = 60


class SuiteWriter:
    """With no prompt, it writes scenarios for a suite that the user has."""

    def __init__(
        self,
        draft: Draft,
        folder: str,
        provider: Provider,
        prompt: Prompt | None,
        scripts: Scripts,
        default: Keys,
    ) -> None:
        self._draft, self._folder, self._prompt, self._default = draft, folder, prompt, default
        self._provider = replace(
            provider, config=provider.config | (prompt.config if prompt else {})
        )
        self._model, output = read_model(draft, self._provider, folder, is_written=bool(prompt))
        draft.secrets.update(keys_in(self._provider.config))
        self._names = prompt.names if prompt else set()
        in_message = self._names if prompt and "template" in prompt.keys else set()
        self._graders = Graders(draft, folder, scripts, output, in_message)
        message = prompt and prompt.repeated_message
        self._threads = Threads(draft, message) if message else None
        self._shared: Keys = {}

    def tests(self, name: str, cases: list[Case]) -> Tests:
        variables = list(map(self._variables, cases))
        known = [each for each in variables if each]
        unknown = {name for each in known for name in each.unknown}
        is_built = bool(unknown) or self._is_beyond_jinja(known)
        self._graders.scripts.unknown.update(unknown)
        scenarios: dict[str, Keys] = {}
        # The user's suite may hold the tests of another file.
        unnamed = "test" if self._prompt else name
        for number, (case, given) in enumerate(zip(cases, variables, strict=True), 1):
            thread = self._threads.add(case, given and given.values) if self._threads else []
            if not given:
                continue
            try:
                scenario = self._scenario(case, given, thread, is_built)
            except NotCarried as reason:
                self._draft.leave_out("test", case.place, reason)
                continue
            described = Redactor(self._draft.secrets)(str(case.keys.get("description") or ""))
            words = re.findall(r"\w+", described.lower())
            title = "-".join(words)[:_NAME_LENGTH].strip("-") or f"{unnamed}-{number}"
            while title in scenarios or title in self._graders.metrics:
                title += f"-{number}"
            scenarios[title] = {"name": title, **scenario}
        self._draft.tests += len(scenarios)
        listed = folded(self._draft, list(scenarios.values()), name, is_built=is_built)
        source = self._built(name, known, listed) if is_built else None
        return Tests(name, listed, self._arm(name, source))

    def _variables(self, case: Case) -> Values | None:
        """None for a test that is left out."""
        # promptfoo attaches an image for Gemini if its variable has a line to itself.
        prompt = self._prompt if self._provider.is_gemini else None
        attachable = prompt.names_on_own_lines if prompt else set()
        try:
            for key in ("provider", "providerOutput"):
                if case.keys.get(key):
                    raise NotCarried(f"it has a `{key}` of its own")
            written = case.keys["vars"]
            variables = read_variables(self._draft, written, self._folder, case.place, attachable)
            if variables.unknown and not self._prompt:
                raise NotCarried(f"code makes its {variables.unknown[0]}, which needs a new suite")
        except NotCarried as reason:
            self._draft.leave_out("test", case.place, reason)
            return None
        return variables

    def _is_beyond_jinja(self, variables: list[Values]) -> bool:
        """Nunjucks has more than Jinja, such as `list.length`, and a value may be the turns."""
        if not self._prompt or self._prompt.needs_build:
            return bool(self._prompt)
        is_text = "template" in self._prompt.keys
        try:
            filled = (nunjucks.rendered(t, v.values) for t in self._prompt.texts for v in variables)
            return any(is_text and is_turns(each) and "role" in each for each in filled)
        except NotCarried:
            return True

    def _built(self, name: str, variables: list[Values], scenarios: list[Keys]) -> Keys:
        assert self._prompt
        rows = [self._draft.datasets[each["dataset"]][0] for each in scenarios if "dataset" in each]
        added = set().union(*rows).difference(*(each.values for each in variables))
        settings = {"provider": self._graders.scripts.provider, "hiddenColumns": sorted(added)}
        return build_keys(self._draft, name, self._prompt, variables, settings)

    def _scenario(
        self, case: Case, variables: Values, thread: list[Keys | None], is_built: bool
    ) -> Keys:
        draft, keys = self._draft, case.keys
        for name in variables.values:
            if name.startswith("_expected"):
                draft.leave_out("check", case.place, f"{name} is a variable. Write _{name}")
        unread = [key for key in keys if key not in _TEST_KEYS]
        for key in [*unread, *(key for key in keys["options"] if key not in _OPTIONS)]:
            if key in _CHANGE_THE_INPUT:
                draft.leave_out(
                    "check", case.place, f"{key} is not applied, so the input may differ"
                )
            else:
                draft.leave_out("setting", case.place, f"a test's `{key}` is not read")
        bindings = as_bindings(draft, variables)
        follow_ups: list[str] = []
        if self._threads and thread[1:]:
            bindings["_opening"], follow_ups = self._threads.turns(case, thread)
        if not is_built:
            self._as_nunjucks_prints(bindings, variables.values, case.place)
        for name in variables.files:
            # A file that every test reads is part of the prompt, so an edit to it is gated.
            if keys["vars"][name] == self._default["vars"].get(name) and name in self._names:
                self._shared[name] = bindings[name]
        graders = self._graders.of(case, variables.values)
        # Settings may come from other files than the config.
        models = [each.get("requestParams") for each in (self._model.keys, *graders)]
        named = {name: each for name, each in variables.values.items() if _API_KEY.search(name)}
        draft.secrets.update(keys_in([models, named]))
        # A script is given the scenario's own variables, and not the suite's.
        in_code = self._graders.scripts.words
        own = {k: v for k, v in bindings.items() if k in in_code or self._shared.get(k) != v}
        scenario: Keys = {} if self._prompt else self._message(bindings)
        scenario |= {"render": {"vars": own}} if own else {}
        scenario |= {"followUps": follow_ups} if follow_ups else {}
        if variables.images:
            scenario["images"] = variables.images
            draft.changed(case.place, "An image now comes before all of the message's text")
        scenario |= {"mode": "text"} if any(each["type"] == "command" for each in graders) else {}
        return scenario | ({"grader": graders} if graders else {})

    def _as_nunjucks_prints(self, bindings: Keys, values: Keys, place: str) -> None:
        for name in sorted(self._names - values.keys()):
            bindings[name] = ""
            self._draft.changed(place, f"No value is given for {name}. It is empty, as it was")
        texts = self._prompt.texts if self._prompt else []
        printed = {name for text in texts for name in nunjucks.NAME.findall(text)}
        if any(isinstance(values.get(name), dict | list | bool) for name in printed):
            self._draft.changed(
                place, "A list, mapping or boolean may be spelt otherwise in the prompt"
            )

    def _message(self, bindings: Keys) -> Keys:
        suite = self._draft.suite
        if suite and (suite.template or suite.build or suite.chat or suite.app):
            return {}
        names = [name for name in bindings if name in ("prompt", "input")] or list(bindings)
        return {"prompt": f"{{{{{names[0]}}}}}"} if len(names) == 1 else {}

    def _arm(self, name: str, built: Keys | None) -> Keys | None:
        if self._prompt is None:
            if self._graders.metrics:
                self._draft.changed(
                    "metric", "A named metric is now gated. `gate` can turn that off"
                )
            return None
        source = built or self._prompt.keys
        arm = self._system(source) | source | self._model.keys
        arm |= aws.cost_keys(self._draft, self._model.keys)
        if self._model.functions:
            arm["functions"] = self._draft.add_json(f"{name}.functions.json", self._model.functions)
        shared = arm.pop("render", {}).get("vars", {}) | self._shared
        arm["render"] = {"syntax": "jinja"} if self._prompt.needs_jinja and not built else {}
        arm["render"] |= {"vars": shared} if shared else {}
        if self._graders.metrics:
            # promptfoo only reports a named metric, and for some of them lower is better.
            arm["gate"] = arm.get("gate", {}) | dict.fromkeys(self._graders.metrics, False)
        return arm

    def _system(self, source: Keys) -> Keys:
        if not self._model.system:
            return {}
        place = "systemInstruction"
        try:
            if "template" not in source:
                raise NotCarried("the prompt is not one text. Add it there as a system turn")
            return {"agent": system_prompt(self._draft, self._model.system, self._folder, place)}
        except NotCarried as reason:
            self._draft.leave_out("prompt", place, reason)
            return {}
