"""A config as suites: one for each prompt, on one of its providers."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried, Part
from promptdiff.authoring.importing.promptfoo import files
from promptdiff.authoring.importing.promptfoo.cases import Case, read_cases
from promptdiff.authoring.importing.promptfoo.prompts import Prompt, read_prompts
from promptdiff.authoring.importing.promptfoo.providers import (
    Provider,
    chat_model,
    read_providers,
)
from promptdiff.authoring.importing.promptfoo.script_graders import Scripts
from promptdiff.authoring.importing.promptfoo.writer import SuiteWriter
from promptdiff.authoring.importing.reading import as_list
from promptdiff.authoring.importing.secrets import keys_in
from promptdiff.errors import Refusal

_READ = (
    *("prompts", "providers", "targets", "tests", "scenarios", "defaultTest"),
    *("extensions", "nunjucksFilters"),
)
# These say where promptfoo shows its results, or hold what `$ref` names.
_CHANGE_NOTHING = (
    *("description", "$schema", "tags", "metadata", "sharing", "outputPath", "outputs"),
    *("assertionTemplates", "definitions", "writeLatestResults"),
)
_NOT_READ: dict[str, tuple[Part, str]] = {
    "redteam": ("test", "promptfoo makes these tests as it runs"),
    "derivedMetrics": ("setting", "a metric is not computed from others"),
    "env": ("setting", "set these variables in your shell. No value of theirs is written"),
}


def import_config(draft: Draft, config: Keys) -> None:
    folder = os.path.dirname(draft.source) or "."
    config = files.dereferenced(config, folder)
    for key in config:
        if key not in (*_READ, *_CHANGE_NOTHING):
            part, reason = _NOT_READ.get(key, ("setting", "it has no equivalent"))
            draft.leave_out(part, key, reason)
    if "redteam" in config and not config.get("tests"):
        return
    default, cases = read_cases(draft, config, folder)
    provider = _provider(draft, config, folder)
    graded_by = [[each.keys["options"], _providers_of(each.keys["assert"])] for each in cases]
    settings = [config.get("env"), config.get("providers"), vars(provider), graded_by]
    draft.secrets.update(keys_in(settings))
    scripts = Scripts(draft, folder, {"id": provider.id, "label": provider.label})
    has_own_arm = not draft.suite and config.keys() & {"prompts", "providers", "targets"}
    prompts: list[Prompt | None] = [*read_prompts(draft, config, folder)] if has_own_arm else [None]
    if has_own_arm:
        cases = list(_that_run(draft, cases, provider, [each for each in prompts if each]))
    elif "prompts" in config:
        draft.leave_out("prompt", "prompts", "the tests now run on the suite's own")
    for number, prompt in enumerate(prompts, 1):
        name = draft.name + f"-{number}" * (len(prompts) > 1)
        writer = SuiteWriter(draft, folder, provider, prompt, scripts, default)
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
