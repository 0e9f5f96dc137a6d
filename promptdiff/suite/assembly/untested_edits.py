"""Refuses an edit to a part of an arm that no request holds, whatever else changed beside it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from promptdiff.contracts.request import Request, as_text
from promptdiff.errors import Refusal
from promptdiff.files.selectors import parse_selector, selector_of
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.assembly.checkout_reads import edits_opened
from promptdiff.suite.assembly.requests import BlobStore, RequestWriter, uses_template
from promptdiff.suite.bench.bench import BenchScenario
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.coverage import Side, Unreached, unreached_edits, unreached_in_parts
from promptdiff.suite.templates.filling import placeholders
from promptdiff.suite.templates.template import Template

_SHOWN = 5


class UntestedEdit(Refusal):
    """Both arms can run, but the scenarios would not tell them apart."""


@dataclass(frozen=True)
class Edit:
    """Two arms, and the requests that the new one makes of the scenarios."""

    old: Arm
    new: Arm
    scenarios: Sequence[BenchScenario]
    after: Sequence[Request]
    opened: Set[str]  # edited inputs of `build` that were opened in the checkout while it ran
    environment: Mapping[str, str]

    def writer(self, arm: Arm) -> RequestWriter:
        return RequestWriter(arm, self.new, BlobStore())

    def is_same_with(self, **parts: Any) -> bool:
        """Whether the new arm's requests stay as they are when these parts are put in."""
        requests = self.writer(replace(self.new, **parts)).each(self.scenarios, self.environment)
        try:
            return all(made == sent for made, sent in zip(requests, self.after, strict=True))
        except Refusal:
            return False


def refuse_untested(edit: Edit) -> None:
    found = [*_texts(edit), *_chat(edit), *_bindings(edit), *_settings(edit), *_build_inputs(edit)]
    if found:
        raise UntestedEdit(
            "\n".join(["No request holds this edit, so it is untested.", *found[:_SHOWN]])
        )


def _texts(edit: Edit) -> Iterator[str]:
    def side(arm: Arm, template: Template, *, is_message: bool) -> Side:
        variables = edit.writer(arm).variables(edit.scenarios, of_message=is_message)
        return Side(template, arm.keys.render or Render(), variables)

    old, new = edit.old.template, edit.new.template
    pairs = [(*pair, False) for pair in _paired(edit.old.system_parts, edit.new.system_parts)]
    pairs += [(old, new, True)] if new else []
    for was, now, is_message in pairs:
        found = unreached_edits(
            side(edit.old, was, is_message=is_message) if was else None,
            side(edit.new, now, is_message=is_message),
        )
        if is_message and not any(map(uses_template, edit.scenarios)):
            is_jinja = edit.new.keys.render and edit.new.keys.render.syntax == "jinja"
            if found or not (is_jinja or (was and was.text.split() == now.text.split())):
                yield f"No scenario uses the template {now.origin}. Add one with a `prompt`."
        else:
            yield from map(_unreached, found)


def _chat(edit: Edit) -> Iterator[str]:
    def sides(arm: Arm) -> list[Side]:
        variables = list(edit.writer(arm).variables(edit.scenarios, of_message=False))
        return [Side(each, arm.keys.render or Render(), variables) for each in arm.templates]

    old, new = edit.old, edit.new
    if not new.chat:
        return
    yield from map(_unreached, unreached_in_parts(sides(old), sides(new)))
    if not old.chat:
        return
    origin, was, now = new.chat.origin, old.chat.settings, new.chat.settings
    # The suite's own value may have been edited in step.
    if (old.model, old.access) == (new.model, new.access):
        if old.chat.model != new.chat.model:
            yield f"{origin} names another model, but the suite's `model` replaces it. Delete that."
        elif old.chat.provider != new.chat.provider:
            yield f"{origin} names another provider. Set the suite's `runner` or `baseUrl` to it."
    for name in now if old.params == new.params else ():
        undone = {key: was.get(key) if key == name else now[key] for key in now}
        undone = {key: value for key, value in undone.items() if value is not None}
        if was.get(name) != now[name] and edit.is_same_with(
            chat=replace(new.chat, settings=undone)
        ):
            yield (
                f"`{name}` changed in {origin}, but is not sent: the suite's `requestParams` "
                "replace it, or the format leaves it out for this model."
            )
    yield from _unread_keys(old, new)


def _unread_keys(old: Arm, new: Arm) -> Iterator[str]:
    """The team's own program may send such a key, until the suite says what becomes of it."""
    assert old.chat and new.chat
    path, _, selected = new.chat.origin.partition("#")
    was, now = old.chat.unread, new.chat.unread
    left_out = {name for name, value in new.params.items() if value is None}
    top = parse_selector(selected) if selected else []
    for place in was | now:
        name, selector = str(place[-1]), selector_of((*top, *place))
        arm, value = (new, now[place]) if place in now else (old, was[place])
        if was.get(place) != now.get(place) and not (name in left_out or _has(arm, name, value)):
            source = f"{(new.keys.chat or '').partition('#')[0]}#{selector}"
            source = json.dumps(source, ensure_ascii=False) if "[" in source else source
            yield (
                f"`{selector}` changed in {path}, but promptdiff does not send it. If "
                f"your program sends it, set `requestParams.{name}` to {{from: {source}}}"
                ", or use `build` or `app`. If it never reaches the model, set "
                f"`requestParams: {{{name}: null}}`."
            )


def _has(arm: Arm, name: str, value: Any) -> bool:
    """Whether the suite has this value too, as a setting, a variable or a mapping of variables."""
    given = [*arm.params.values(), *arm.bindings.values()]
    named = [held[name] for held in (arm.params, arm.bindings) if name in held]
    if value and isinstance(value, dict) and value.items() <= (arm.params | arm.bindings).items():
        return True
    # Under another name, a number or a switch could be equal by chance.
    others = [*given, arm.keys.runner, arm.base_url] if isinstance(value, str | list | dict) else []
    return value in (*named, *others)


def _paired(
    old: Sequence[Template], new: Sequence[Template]
) -> Iterator[tuple[Template | None, Template]]:
    """By file, and those that were renamed in their order."""
    by_origin, kept = {part.origin: part for part in old}, {part.origin for part in new}
    renamed = (part for part in old if part.origin not in kept)
    for part in new:
        yield by_origin.get(part.origin) or next(renamed, None), part


def _unreached(found: Unreached) -> str:
    runs = groupby(enumerate(found.lines), lambda each: each[1] - each[0])
    spans = [[line for _, line in run] for _, run in runs]
    lines = ", ".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)
    place = f"line{'s' * (len(found.lines) > 1)} {lines}"
    if found.removed:
        return (
            f"The edit removes text that no scenario renders, at {place} of the old {found.path}. "
            "Add a scenario whose `render.vars` led there in the old prompt, and have its grader "
            "check the answer that such a case should get now."
        )
    return f"No scenario renders {place} of {found.path}. Add one whose `render.vars` lead there."


def _bindings(edit: Edit) -> Iterator[str]:
    """A variable that no template names is unused in production too."""
    old, new = edit.old.bindings, edit.new.bindings
    render, templates = edit.new.keys.render or Render(), edit.new.templates
    for name in sorted(old.keys() & new.keys()):
        if as_text(old[name]).split() == as_text(new[name]).split():
            continue
        if not (edit.new.program or any(name in placeholders(each, render) for each in templates)):
            continue
        if all(_overrides(scenario, name) for scenario in edit.scenarios):
            yield (
                f"Every scenario has its own value for `render.vars.{name}`. Add one that has "
                "none, or delete the suite's value."
            )
        elif not edit.new.program:
            text = "\n".join(t.text for each in templates for t in (each, *each.includes.values()))
            for path, undone in _edited_values(old[name], new[name], (name,), text):
                if edit.is_same_with(bindings=new | {name: undone}):
                    yield f"No scenario renders `render.vars.{'.'.join(path)}`. Add one that does."


def _overrides(scenario: BenchScenario, name: str) -> bool:
    return name in scenario.bindings or (name.lower() != "name" and name.lower() in scenario.row)


def _edited_values(
    old: Any, new: Any, path: tuple[str, ...], text: str
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each edit within a mapping that the text could read, and `new` with that edit undone."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if as_text(old).split() != as_text(new).split():
            yield path, old
        return
    any_key = re.search(rf"\b{re.escape(path[-1])}(\[[^'\"]|\.(get|items|values)\()", text)
    for key in new:
        if any_key or re.search(rf"[.\['\"]{re.escape(str(key))}\b", text):
            if key not in old:
                yield (*path, str(key)), {k: value for k, value in new.items() if k != key}
                continue
            for inner, undone in _edited_values(old[key], new[key], (*path, str(key)), text):
                yield inner, new | {key: undone}


def _settings(edit: Edit) -> Iterator[str]:
    """Deleting a setting that has no effect is harmless, so only a new value counts."""
    old, new = edit.old, edit.new
    kind = RUNNERS[new.keys.runner]
    params = [name for name, value in new.params.items() if old.params.get(name) != value]
    folders = [[each.content_id for each in arm.add_dirs] for arm in (old, new)]
    if params and not kind.request_params:
        yield f"{new.keys.runner} ignores `requestParams`. Delete them, or use another runner."
    if folders[1] and folders[0] != folders[1] and not kind.sandbox_tools:
        yield f"{new.keys.runner} ignores `addDirs`. Delete them, or use another runner."
    for key in ("tools", "mode"):
        edited = getattr(new.keys, key) not in (None, getattr(old.keys, key))
        if edited and all(getattr(each.keys, key) is not None for each in edit.scenarios):
            yield f"Every scenario has its own `{key}`. Add one without, or delete the suite's."
    overridden = [
        f"requestParams.{name}"
        for name in params
        if all(each.params.get(name) != new.params[name] for each in edit.after)
    ]
    for key in ("model", "functions"):
        value = getattr(new, key)
        edited = value and value != getattr(old, key)
        if edited and all(getattr(each, key) != value for each in edit.after):
            overridden.append(key)
    for key in overridden:
        yield f"`build` prints its own value for `{key}`. Edit that one, and delete the suite's."


def _build_inputs(edit: Edit) -> Iterator[str]:
    """An editor or an indexer may have opened a file by chance, so each side is built again."""

    def opened_by(arm: Arm) -> list[str]:
        with edits_opened(edit.old.build, edit.new.build, edit.environment) as opened:
            edit.writer(arm).requests(edit.scenarios, edit.environment)
        return sorted(opened & edit.opened)

    if edit.opened and (files := opened_by(edit.new)):
        yield (
            f"`build` reads {', '.join(files[:_SHOWN])} from the checkout, so both sides get the "
            "same copy. Have it open or import its inputs by a relative path, or through "
            "$PROMPTDIFF_CHECKOUT, and ship that change before this edit."
        )
    elif edit.opened and (files := opened_by(edit.old)):
        yield (
            f"The old `build` reads {', '.join(files[:_SHOWN])} from the checkout, so it does not "
            "get the old copy. Commit and push the change to how it finds its inputs first, and "
            "this edit after it."
        )
