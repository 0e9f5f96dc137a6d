"""A config as suites: one for each prompt, on one of its providers."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried, Part, Tests
from promptdiff.authoring.importing.promptfoo import clouds, files, nunjucks
from promptdiff.authoring.importing.promptfoo.cases import Case, default_test, read_cases
from promptdiff.authoring.importing.promptfoo.folding import folded
from promptdiff.authoring.importing.promptfoo.graders import Graders
from promptdiff.authoring.importing.promptfoo.prompts import Prompt, read_prompts, system_prompt
from promptdiff.authoring.importing.promptfoo.providers import (
    Model,
    Provider,
    chat_model,
    read_providers,
    settings_alone,
)
from promptdiff.authoring.importing.promptfoo.script_graders import Scripts
from promptdiff.authoring.importing.promptfoo.variables import as_bindings, read_variables
from promptdiff.authoring.importing.reading import as_list
from promptdiff.authoring.importing.secrets import keys_in
from promptdiff.errors import Refusal

_READ = ("prompts", "providers", "targets", "tests", "scenarios", "defaultTest")
# These say where promptfoo shows its results, or hold what `$ref` names.
_CHANGE_NOTHING = (
    *("description", "$schema", "tags", "metadata", "sharing", "outputPath", "outputs"),
    *("assertionTemplates", "definitions", "writeLatestResults"),
)
_NOT_READ: dict[str, tuple[Part, str]] = {
    "redteam": ("test", "promptfoo makes these tests as it runs"),
    "extensions": ("check", "hooks are not run, and one may add or change tests"),
    "derivedMetrics": ("setting", "a metric is not computed from others"),
    "env": ("setting", "set these variables in your shell. No value of theirs is written"),
}
_TEST_KEYS = (
    *("description", "vars", "assert", "options", "metadata", "threshold", "prompts", "providers"),
    *("assertScoringFunction", "provider", "providerOutput"),
)
_OPTIONS = (
    *("transform", "postprocess", "provider", "rubricPrompt", "factuality"),
    *("disableVarExpansion", "disableDefaultAsserts", "disableConversationVar", "runSerially"),
)
_CHANGE_THE_INPUT = ("prefix", "suffix", "transformVars", "storeOutputAs")
_API_KEY = re.compile(r"(api[-_]?key|(access|auth|api)[-_]?token)$", re.IGNORECASE)
_NAME_LENGTH = 60


def import_config(draft: Draft, config: Keys) -> None:
    folder = os.path.dirname(draft.source) or "."
    config = files.dereferenced(config, folder)
    for key in config:
        if key not in (*_READ, *_CHANGE_NOTHING):
            part, reason = _NOT_READ.get(key, ("setting", "it has no equivalent"))
            if key == "extensions" and all(
                str(e).endswith(":afterAll") for e in as_list(config[key])
            ):
                part, reason = (
                    "setting",
                    "an afterAll hook, which only reads the results, is not run",
                )
            draft.leave_out(part, key, reason)
    if "redteam" in config and not config.get("tests"):
        return
    default = default_test(config, folder)
    cases = read_cases(draft, config, folder, default)
    provider = _provider(draft, config, folder)
    graded_by = [[each.keys["options"], _providers_of(each.keys["assert"])] for each in cases]
    settings = [config.get("env"), config.get("providers"), vars(provider), graded_by]
    draft.secrets.update(keys_in(settings))
    scripts = Scripts(draft, folder)
    has_own_arm = not draft.suite and config.keys() & {"prompts", "providers", "targets"}
    prompts: list[Prompt | None] = [*read_prompts(draft, config, folder)] if has_own_arm else [None]
    if has_own_arm:
        cases = list(_that_run(draft, cases, provider, [each for each in prompts if each]))
    elif "prompts" in config:
        draft.leave_out("prompt", "prompts", "the tests now run on the suite's own")
    for number, prompt in enumerate(prompts, 1):
        name = draft.name + f"-{number}" * (len(prompts) > 1)
        writer = _SuiteWriter(draft, folder, provider, prompt, scripts, default)
        own = [each for each in cases if not prompt or _is_for(each, "prompts", prompt.labels)]
        draft.suites.append(writer.tests(name, own))
    scripts.finish()


def _that_run(
    draft: Draft, cases: list[Case], provider: Provider, prompts: list[Prompt]
) -> Iterator[Case]:
    for case in cases:
        if not _is_for(case, "providers", (provider.id, provider.label)):
            draft.leave_out("test", case.place, "it is for another provider")
        elif prompts and not any(_is_for(case, "prompts", each.labels) for each in prompts):
            draft.leave_out("test", case.place, "it is for none of the imported prompts")
        else:
            yield case


def _is_for(case: Case, key: str, labels: tuple[str, ...]) -> bool:
    """A test may name its prompts or providers, each in full, by a wildcard or by a prefix."""
    wanted = [str(each) for each in as_list(case.keys.get(key))]
    patterns = [*wanted, *(f"{each}:*" for each in wanted)]
    return not wanted or any(fnmatchcase(label, each) for label in labels for each in patterns)


def _providers_of(assertions: list[Any]) -> list[Any]:
    listed = [each for each in assertions if isinstance(each, dict)]
    return [[each.get("provider"), _providers_of(as_list(each.get("assert")))] for each in listed]


def _provider(draft: Draft, config: Keys, folder: str) -> Provider:
    try:
        listed = read_providers(config.get("providers") or config.get("targets"), folder)
    except NotCarried as reason:
        raise Refusal(f"{draft.source}: providers: {reason}.") from None
    wanted = draft.options.provider
    chosen = [each for each in listed if wanted in (None, each.id, each.label)]
    if wanted and not chosen:
        names = ", ".join(each.label or each.id for each in listed if not any(keys_in(each.id)))
        raise Refusal(f"--provider: {draft.source} has no provider {wanted}. It has: {names}.")
    chosen.sort(key=lambda each: not _is_callable(each, folder))
    for other in listed:
        if other is not chosen[0] and not draft.suite:
            why = "a suite has one model. --provider chooses it"
            draft.leave_out("model", other.label or other.id, why)
    return chosen[0] if chosen else Provider("")


def _is_callable(provider: Provider, folder: str) -> bool:
    try:
        return bool(chat_model(provider, folder))
    except NotCarried:
        return False


class _SuiteWriter:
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
        self._model = self._read_model()
        self._graders = Graders(
            draft, folder, scripts, self._output_shape(), self._model.functions, provider.transform
        )
        self._names = prompt.names if prompt else set()
        self._shared: Keys = {}

    def tests(self, name: str, cases: list[Case]) -> Tests:
        scenarios: dict[str, Keys] = {}
        # The user's suite may hold the tests of another file.
        unnamed = "test" if self._prompt else name
        for number, case in enumerate(cases, 1):
            try:
                scenario = self._scenario(case)
            except NotCarried as reason:
                self._draft.leave_out("test", case.place, reason)
                continue
            words = re.findall(r"\w+", str(case.keys.get("description") or "").lower())
            title = "-".join(words)[:_NAME_LENGTH].strip("-") or f"{unnamed}-{number}"
            while title in scenarios or title in self._graders.metrics:
                title += f"-{number}"
            scenarios[title] = {"name": title, **scenario}
        self._draft.tests += len(scenarios)
        return Tests(name, folded(self._draft, list(scenarios.values()), name), self._arm(name))

    def _read_model(self) -> Model:
        place = self._provider.label or self._provider.id or "providers"
        try:
            if not self._provider.id:
                raise NotCarried("the config names no provider")
            model = chat_model(self._provider, self._folder)
        except NotCarried as reason:
            try:
                model = settings_alone(self._provider, self._folder)
            except NotCarried as unreadable:
                self._draft.leave_out("check", place, f"the provider's settings: {unreadable}")
                model = Model({"runner": "openai"})
            if self._prompt and not self._draft.options.model:
                fix = "Give the suite a `model`, and the `baseUrl` of a gateway to it"
                self._draft.leave_out("model", place, f"{reason}. {fix}")
        for key in model.unread if self._prompt else ():
            changes_output = key in ("functionToolCallbacks", "mcp")
            not_run = f"{key}: functions are not run. Give their results under `toolResults`"
            self._draft.leave_out(
                "check" if changes_output else "setting",
                place,
                not_run if changes_output else f"the provider's {key} is not sent",
            )
        if self._prompt and model.keys.get("requestParams", {}).keys() & {"tools", "mcp_servers"}:
            self._draft.changed(
                place, "Checks read the answer alone, with no account of the provider's own tools"
            )
        if self._prompt and (key := model.keys.get("apiKeyEnv", "")) in clouds.KEYS:
            self._draft.note(f"Set {key} to {clouds.KEYS[key]}. No cloud login is used.")
        if self._prompt and any(keys_in({"apiKey": self._provider.config.get("apiKey")})):
            variable = model.keys.get("apiKeyEnv") or f"{model.keys['runner'].upper()}_API_KEY"
            self._draft.note(f"The config's apiKey was not written. Set {variable} in your shell.")
        return model

    def _output_shape(self) -> str:
        keys = self._model.keys
        if self._provider.is_gemini:
            return "parts" if self._model.functions else "text"
        if self._model.functions:
            is_chat = keys["runner"] == "openai" and "api" not in keys
            return "calls" if is_chat else "blocks" if keys["runner"] == "anthropic" else "items"
        wanted = keys.get("requestParams", {}).get("response_format")
        return (
            "json" if isinstance(wanted, dict) and wanted.get("type") == "json_schema" else "text"
        )

    def _scenario(self, case: Case) -> Keys:
        draft, keys = self._draft, case.keys
        for key in ("provider", "providerOutput"):
            if keys.get(key):
                raise NotCarried(f"it has a `{key}` of its own")
        # promptfoo attaches an image for Gemini if its variable has a line to itself.
        prompt = self._prompt if self._provider.is_gemini else None
        attachable = prompt.names_on_own_lines if prompt else set()
        variables = read_variables(draft, keys["vars"], self._folder, case.place, attachable)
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

    def _arm(self, name: str) -> Keys | None:
        if self._prompt is None:
            if self._graders.metrics:
                self._draft.changed(
                    "metric", "A named metric is now gated. `gate` can turn that off"
                )
            return None
        arm = self._system(self._prompt) | self._prompt.keys | self._model.keys
        if self._model.functions:
            arm["functions"] = self._draft.add_json(f"{name}.functions.json", self._model.functions)
        arm["render"] = {"syntax": "jinja"} if self._prompt.needs_jinja else {}
        arm["render"] |= {"vars": self._shared} if self._shared else {}
        if self._graders.metrics:
            # promptfoo only reports a named metric, and for some of them lower is better.
            arm["gate"] = dict.fromkeys(self._graders.metrics, False)
        return arm

    def _system(self, prompt: Prompt) -> Keys:
        if not self._model.system:
            return {}
        place = "systemInstruction"
        try:
            if "chat" in prompt.keys:
                raise NotCarried("the prompt is a list of turns. Add it there as a system turn")
            return {"agent": system_prompt(self._draft, self._model.system, self._folder, place)}
        except NotCarried as reason:
            self._draft.leave_out("prompt", place, reason)
            return {}
