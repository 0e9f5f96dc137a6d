"""The instructions of an arm: where each stands in its file, and the arm without some of them."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from promptdiff.authoring import descriptions
from promptdiff.changes.edits import PROSE_SUFFIXES, files_of, saved_like
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.errors import Refusal
from promptdiff.files.documents import DOCUMENT_SUFFIXES, Step
from promptdiff.files.sentences import Span, instructions
from promptdiff.files.text import decode, split_frontmatter
from promptdiff.git.patched_source import PatchedSource
from promptdiff.suite.arm.arm import Arm, keys_that_ship, read_arm
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.template import Template

CHARACTERS_PER_TOKEN = 4
# What holds a template together, and stays when the words around it go.
_MARKUP = r"\{%.*?%\}|\{#.*?#\}|\{\{~?\s*(?:[#/^>!]|(else|role|history|media|section)\b)[^{}]*\}\}"
_PLACEHOLDER = re.compile(r"\{\{[^{}]*\}\}|\$?\{\w+\}")
# Between two words of a string in code or data: spaces, escapes, and the joins between literals.
_GAP = r"""(?:\s|\\[nrt\n]|["']\s*\+?\s*[fr]?["'])+"""
_HOLD_FUNCTIONS = (*DOCUMENT_SUFFIXES, ".py", ".prompt", ".prompty")
_NOT_PROMPTS = re.compile(r"(.*/)?(requirements[\w.-]*|constraints|LICEN[CS]E)\.(txt|md)")


class Located(NamedTuple):
    path: str
    span: Span  # in the file's text
    text: str  # as the model reads it
    subject: str = ""  # what it describes, if it is part of a description

    @property
    def tokens(self) -> int:
        return math.ceil(len(self.text) / CHARACTERS_PER_TOKEN)


class Prompt:
    def __init__(self, suite: TrackedSuite) -> None:
        self._suite, self._source = suite, suite.source
        self.texts: dict[str, str] = {}  # of each file
        self.whole_files: set[str] = set()  # those that are prompt from top to bottom
        self.not_located = 0
        self._strings: list[list[Located]] = []  # the instructions of each string in code or data
        self._reached: dict[str, int] = {}  # by file, where the last one was found
        message = re.escape((suite.arm.keys.render or Render()).input)
        self._markup = re.compile(rf"{_MARKUP}|\{{\{{?\s*{message}\s*\}}\}}?", re.DOTALL)
        found: dict[tuple[str, Span], Located] = {}
        for each in self._find():
            found.setdefault((each.path, each.span), each)
        files = list(self.texts)
        self.instructions = sorted(found.values(), key=lambda i: (files.index(i.path), i.span))

    def line_of(self, path: str, position: int) -> int:
        return self.texts[path].count("\n", 0, position) + 1

    def arm_without(self, removed: Iterable[Located]) -> Arm:
        places = {(each.path, each.span) for each in removed}
        emptied = {
            (string[0].path, string[0].span)
            for string in self._strings
            if string and all((each.path, each.span) in places for each in string)
        }
        texts: dict[str, str] = {}
        for path, span in sorted(places, reverse=True):
            text = texts.get(path, self.texts[path])
            # With no quotes around it, a YAML value that is emptied would be null.
            if (path, span) in emptied and text[: span.start].rstrip().endswith(":"):
                texts[path] = f'{text[: span.start]}""{text[span.end :]}'
                continue
            start, end = _with_its_space(text, span) if path in self.whole_files else span
            texts[path] = text[:start] + text[end:]
        if not texts:
            return self._suite.arm
        files = {path: saved_like(self._source.read(path), text) for path, text in texts.items()}
        file = self._suite.file
        return read_arm(PatchedSource(self._source, files), file, keys_that_ship(file.keys))

    def _find(self) -> Iterator[Located]:
        arm = self._suite.arm
        templates = [part for each in arm.templates for part in (each, *each.includes.values())]
        for template in templates:
            if template.path:
                yield from self._in_template(template, self._source.real_path(template.path))
        named = {self._source.real_path(path) for path in arm.paths}
        mounted = {self._source.real_path(file.path) for file in arm.files.values()}
        unread = [folder.path + "/" for folder in arm.add_dirs]
        unread += [f"{skill.evals}/" for skill in arm.installed_skills if skill.evals]
        for path in files_of(arm, self._source):
            is_input = path in mounted or path in (arm.program.files if arm.program else ())
            # A file that the suite names for another purpose is a variable's value, or a setting.
            is_prompt = (is_input or path not in named) and not path.startswith(tuple(unread))
            is_prose = path.lower().endswith(PROSE_SUFFIXES) and not _NOT_PROMPTS.fullmatch(path)
            is_skill = arm.installed_skills and path.endswith("SKILL.md")
            if (is_prompt or is_skill) and is_prose and path not in self.texts:
                with suppress(Refusal):
                    frontmatter, body = split_frontmatter(self._text(path))
                    yield from self._in_frontmatter(path, frontmatter)
                    yield from self._in_whole(path, body)
        yield from self._in_functions()

    def _text(self, path: str) -> str:
        if path not in self.texts:
            self.texts[path] = decode(self._source.read(path), path)
        return self.texts[path]

    def _in_template(self, template: Template, path: str) -> list[Located]:
        text = self._text(path)
        if template.origin == template.path and template.text in text:
            return self._in_whole(path, template.text)

        def is_changed(arm: Arm) -> bool:
            same = (template.origin, template.text)
            return not any((each.origin, each.text) == same for each in arm.templates)

        return self._in_string(template.text, [path], is_changed)

    def _in_functions(self) -> Iterator[Located]:
        arm, source = self._suite.arm, self._source
        if not (described := descriptions.of_functions(arm)):
            return
        holders = [
            source.real_path(path)
            for path in arm.paths
            if path.lower().endswith(_HOLD_FUNCTIONS) and source.kind(path) == "file"
        ]
        for place, text in described.items():

            def is_changed(arm: Arm, place: tuple[Step, ...] = place) -> bool:
                return descriptions.of_functions(arm).get(place) not in (None, described[place])

            subject = f"the function {place[0]}"
            subject = f"{place[-1]}, in the parameters of {subject}" if place[1:] else subject
            yield from self._in_string(text, holders, is_changed, subject)

    def _in_string(
        self, string: str, paths: list[str], is_changed: Callable[[Arm], bool], subject: str = ""
    ) -> list[Located]:
        """The same words may also stand in a comment, or in another string of the file."""

        def is_its_place(place: Located) -> bool:
            with suppress(Refusal):
                return is_changed(self.arm_without([place]))
            return False

        found: list[Located] = []
        for span in _spans(string, self._markup):
            words = string[slice(*span)]
            pattern = re.compile(_GAP.join(map(_as_written, words.split())))
            places = [
                Located(path, Span(*each.span()), words, subject)
                for path in paths
                for each in pattern.finditer(self._text(path))
            ]
            # Strings are mostly read in the order that they are written.
            places.sort(key=lambda each: each.span.start < self._reached.get(each.path, 0))
            if place := next(filter(is_its_place, places) if places[1:] else iter(places), None):
                self._reached[place.path] = place.span.end
                found.append(place)
            else:
                self.not_located += 1
        if found and string.lstrip().startswith(found[0].text):
            self._strings.append(found)
        return found

    def _in_whole(self, path: str, body: str) -> list[Located]:
        self.whole_files.add(path)
        offset = self.texts[path].rindex(body)
        return [
            Located(path, Span(offset + start, offset + end), body[start:end])
            for start, end in _spans(body, self._markup)
        ]

    def _in_frontmatter(self, path: str, frontmatter: str) -> Iterator[Located]:
        offset = self.texts[path].index(frontmatter)
        for left, right in descriptions.in_frontmatter(frontmatter):
            text, left = frontmatter[left:right].replace("\n", " "), offset + left
            found = [
                Located(path, Span(left + start, left + end), words, f"the skill or agent {path}")
                for start, end in _spans(text, self._markup)
                if (words := " ".join(text[start:end].split()))
            ]
            self._strings.append(found)
            yield from found


def _spans(text: str, markup: re.Pattern[str]) -> Iterator[Span]:
    position = 0
    for start, end in [*(each.span() for each in markup.finditer(text)), (len(text), 0)]:
        for span in instructions(part := text[position:start]):
            if re.search(r"\w", _PLACEHOLDER.sub("", part[slice(*span)])):
                yield Span(position + span.start, position + span.end)
        position = end


def _as_written(word: str) -> str:
    """A pattern for a word inside a string of Python, YAML, JSON or TOML."""

    def spellings(character: str) -> str:
        if character.isascii() and character.isalnum():
            return character
        ways = {character, character * 2, f"\\{character}", json.dumps(character)[1:-1]}
        ways -= set() if character in "'{}\\" else {character * 2}
        return f"(?:{'|'.join(map(re.escape, sorted(ways, key=lambda way: (-len(way), way))))})"

    return "".join(map(spellings, word))


def _with_its_space(text: str, span: Span) -> Span:
    """As a person would delete it: a whole line with its break, a paragraph with its gap."""
    start, end = span
    end += len(text[end : end + 80]) - len(text[end : end + 80].lstrip(" \t"))
    line_start = text.rfind("\n", 0, start) + 1
    if text[end : end + 1] not in ("", "\n"):
        return Span(start, end)
    if text[line_start:start].strip():
        return Span(len(text[:start].rstrip(" \t")), end)
    is_paragraph = text.endswith("\n\n", 0, line_start) and text.startswith("\n\n", end)
    return Span(line_start, end + 1 + is_paragraph)
