"""A config's prompts. The suite reads each from where it is kept, so an edit there is gated."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo import files, nunjucks
from promptdiff.authoring.importing.promptfoo.code_files import code_path, read_code
from promptdiff.authoring.importing.reading import as_list, read_document
from promptdiff.errors import Refusal
from promptdiff.files.documents import parse_document, settled
from promptdiff.files.text import split_frontmatter

_FILE_NAME = re.compile(r"[^\s{]+\.(txt|md|j2|json|jsonl|ya?ml|csv|[cm]?[jt]s|py)(:[\w.]+)?")
_DUMPED = re.compile(r"\{\{\s*(\w+)\s*\|\s*dump\s*\}\}")
_STATEMENT = re.compile(r"\{([%#])(?:(?!\{\1).)*?\1\}", re.DOTALL)
_WORD = re.compile(r"\w+")
_THREAD = "_conversation"
_REPLAY = re.compile(
    rf"\{{%-?\s*for (\w+) in {_THREAD}\s*-?%\}}"
    r"\W+role\W+user\W+content\W+"
    r"\1\.(?:input|prompt\[\1\.prompt\.length ?- ?1\]\.content)(?:\W+dump)?"
    r"\W+role\W+assistant\W+content\W+\1\.output(?:\W+dump)?"
    r"[^\w%]+%-?\s*endfor\s*-?%\}"
)
_COPIED = "The prompt is a copy, so an edit to the original is not gated"


class Prompt(NamedTuple):
    place: str
    labels: tuple[str, ...]  # what a test's `prompts` may call it
    keys: Keys  # `template`, `chat` or `function`, or `turns` for a template that writes them
    texts: list[str]
    config: Keys
    filters: Keys  # the user's own

    @property
    def needs_build(self) -> bool:
        try:
            names = set().union(*map(nunjucks.names_in, self.texts))
        except NotCarried:
            return True
        words = set().union(*map(nunjucks.words_in_tags, self.texts))
        is_code = self.keys.keys() & {"function", "turns"} or self.filters.keys() & words
        return bool(is_code) or _THREAD in names

    @property
    def names(self) -> set[str]:
        """For a prompt that needs `build`, every word that may be a variable."""
        if "function" in self.keys:
            return set(_WORD.findall(" ".join(self.texts)))
        find = nunjucks.words_in_tags if self.needs_build else nunjucks.names_in
        return set().union(*map(find, self.texts))

    @property
    def repeated_message(self) -> str | None:
        """The template of its user turn, if it sends the earlier tests and their answers too."""
        if not any(_THREAD in text for text in self.texts):
            return None
        with suppress(Refusal):
            rest = _DUMPED.sub(r'"{{\1}}"', _REPLAY.sub("", self.texts[0], count=1))
            match _THREAD not in rest and "turns" in self.keys and _turns(rest):
                case [*_, {"role": "user", "content": str(text)}]:
                    return text
        raise NotCarried(f"it uses {_THREAD} for more than replaying the turns. Write `followUps`")

    @property
    def names_on_own_lines(self) -> set[str]:
        lines = self.texts[0].splitlines() if "template" in self.keys else []
        return {found[1] for line in lines if (found := nunjucks.NAME.fullmatch(line.strip()))}

    @property
    def needs_jinja(self) -> bool:
        return any(map(nunjucks.needs_jinja, self.texts))


def read_prompts(draft: Draft, config: Keys, folder: str) -> list[Prompt]:
    prompts: list[Prompt] = []
    filters = dict(_filters(draft, config.get("nunjucksFilters"), folder))
    for place, keys in _entries(config.get("prompts", "{{prompt}}")):
        labels = tuple(str(keys[key]) for key in ("label", "id") if key in keys)
        settings = keys["config"] if isinstance(keys.get("config"), dict) else {}
        try:
            for arm, texts in list(_arms(draft, keys, place, folder, len(prompts))):
                for text in () if "function" in arm else texts:
                    nunjucks.refuse_environment(text)
                prompt = Prompt(place, labels, arm, texts, settings, filters)
                prompt.repeated_message  # noqa: B018  (raises for a loop that cannot be followed)
                prompts.append(prompt)
        except NotCarried as reason:
            draft.leave_out("prompt", place, reason)
    return prompts


def system_prompt(draft: Draft, written: Any, folder: str, place: str) -> str:
    """The file for `agent`, from Gemini's `systemInstruction`."""
    value = files.loaded(written, folder)
    if isinstance(value, str) and files.is_file(written):
        return draft.relative(files.path_of(folder, written))
    parts = as_list(value.get("parts") if isinstance(value, dict) else value)
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise NotCarried("it is not text")
    draft.changed(place, _COPIED)
    return draft.add_text("system.md", "\n".join(map(str, texts)) + "\n")


def is_turns(text: str) -> bool:
    """promptfoo sends a prompt that is a JSON or YAML list of turns as those turns."""
    return bool(re.match(r"\s*\[\s*\{|(?:\s*(?:#.*|---)\n)*\s*- +(?:role|content):", text))


def _filters(draft: Draft, written: Any, folder: str) -> Iterator[tuple[str, str]]:
    for name, file in written.items() if isinstance(written, dict) else ():
        try:
            code_path(folder, str(file))
            yield name, str(file)
        except NotCarried as reason:
            draft.leave_out("prompt", f"nunjucksFilters.{name}", reason)


def _entries(written: Any) -> Iterator[tuple[str, Keys]]:
    """Each with the selector of its text."""
    if isinstance(written, dict) and not written.keys() & {"raw", "id"}:
        for source, label in written.items():
            yield "prompts", {"id": source, "label": label}
        return
    for number, item in enumerate(as_list(written)):
        place = f"prompts[{number}]" if isinstance(written, list) else "prompts"
        if isinstance(item, dict):
            yield f"{place}.{'raw' if 'raw' in item else 'id'}", item
        else:
            yield place, {"raw": item}


def _arms(
    draft: Draft, keys: Keys, place: str, folder: str, before: int
) -> Iterator[tuple[Keys, list[str]]]:
    written = keys.get("raw", keys.get("id"))
    if not isinstance(written, str):
        raise NotCarried("it is not text")
    if re.match(r"(?!file:|https?:)\w+://\S+$", written):
        raise NotCarried("it is fetched from a service. Save it in a file")
    is_path = files.is_file(written) or _FILE_NAME.fullmatch(written)
    if written.startswith("exec:"):
        raise NotCarried("it is made by a program. Gate that with `build` or `app`")
    if is_path and files.is_code(written):
        pattern, colon, function = written.removeprefix(files.FILE).partition(":")
        for path in files.matches(folder, pattern):
            code = f"{files.FILE}{os.path.relpath(path, folder)}{colon}{function}"
            yield {"function": code}, list(read_code(folder, code).texts.values())
        return
    found = [(written, _selector(draft, place, written))]
    if is_path:
        found = [each for path in files.matches(folder, written) for each in _in_file(draft, path)]
    for number, (text, origin) in enumerate(found, before + 1):
        try:
            turns, kind = _turns(text), "template"
        except Refusal as refusal:
            if not re.search(r"\{[{%]", text):
                raise NotCarried(str(refusal).removesuffix(".")) from None
            turns, kind = None, "turns"
        if turns is None:
            if origin is None:
                draft.changed(place, _COPIED)
            file = origin or draft.add_text(f"prompt-{number}.txt", f"{text}\n")
            if kind == "template" and "#" not in file and split_frontmatter(text)[0]:
                draft.changed(place, "The prompt's frontmatter is no longer sent")
            yield {kind: file}, [text]
            continue
        is_whole = origin and origin.endswith(files.DOCUMENTS)
        if (whole := files.all_loaded(turns, folder)) != turns or not is_whole:
            draft.changed(place, _COPIED)
            origin = draft.add_json(f"prompt-{number}.json", whole)
        yield {"chat": origin}, list(_strings(whole))


def _selector(draft: Draft, place: str, text: str) -> str | None:
    """None if the config does not hold the text at that place, as when `$ref` brings it."""
    value = read_document(draft.source)
    with suppress(LookupError, TypeError):
        for step in re.findall(r"\w+", place):
            value = value[int(step) if step.isdigit() else step]
    return f"{draft.relative(draft.source)}#{place}" if value == text else None


def _in_file(draft: Draft, path: str) -> list[tuple[str, str | None]]:
    """Each prompt's text, and the file if it holds no other."""
    text, suffix = files.text_in(path), os.path.splitext(path)[1]
    if suffix == ".csv":
        raise NotCarried("it is a table of prompts. Save each in a file of its own")
    separator = {".txt": r"^[ \t]*---[ \t]*$", ".jsonl": r"\n"}.get(suffix)
    parts = re.split(separator, text, flags=re.MULTILINE) if separator else [text]
    if len(parts) == 1:
        return [(text, draft.relative(path))]
    return [(part.strip(), None) for part in parts if part.strip()]


def _turns(text: str) -> list[Any] | None:
    """Raises Refusal for a list that does not parse, as when a loop writes it."""
    if not is_turns(bare := _STATEMENT.sub("", text)):
        return None
    turns = settled(parse_document(text, "it", "json" if bare.lstrip()[0] == "[" else "yaml"))
    if not all(isinstance(turn, dict) and {"role", "content"} <= turn.keys() for turn in turns):
        raise NotCarried("its turns do not each have a `role` and `content`")
    return list(turns)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
