"""The files that a CLAUDE.md brings in with `@path`, found as Claude Code finds them."""

import posixpath
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from promptdiff.errors import Refusal
from promptdiff.files.source import Input
from promptdiff.files.text import decode, split_frontmatter

_MOST_HOPS = 4
_RULES = ".claude/rules"
_LOADED = re.compile(r"(.*/)?(CLAUDE\.md|AGENTS\.md|\.claude/rules/.+\.md)")
_IMPORT = re.compile(r"(?<!\S)@([A-Za-z0-9._-][^\s\\#]*)")
_ESCAPED_SPACE = "\ue000"  # stands for one while the Markdown is parsed
_CLOSING_MARKS = ".,;:!?)]}'\"/"


def imported_files(files: dict[str, Input]) -> dict[str, Input]:
    """What `files` import and do not hold themselves. Both are by their paths in the sandbox."""
    known = dict(each for place, content in files.items() for each in _files_in(place, content))
    pending = deque((place, 0) for place in known if _LOADED.fullmatch(place))
    seen, added = {place for place, _ in pending}, {}
    while pending:
        importer, hops = pending.popleft()
        for place, file in _imports_of(importer, known):
            if place not in known:
                known[place] = added[place] = file
            if place not in seen and hops + 1 < _MOST_HOPS:
                seen.add(place)
                pending.append((place, hops + 1))
    return added


def _files_in(place: str, content: Input) -> Iterator[tuple[str, Input]]:
    source, path = content
    if source.kind(path) == "file":
        yield place, content
        return
    for file in source.files_under(path):
        yield f"{place}/{posixpath.relpath(file, path or '.')}", Input(source, file)


def _imports_of(importer: str, known: dict[str, Input]) -> Iterator[tuple[str, Input]]:
    source, path = known[importer]
    folder = posixpath.dirname(source.real_path(path))
    for mention in _mentions(_text(known[importer]) or ""):
        for written in (mention, mention.rstrip(_CLOSING_MARKS)):
            place = posixpath.normpath(posixpath.join(posixpath.dirname(importer), written))
            file = known.get(place) or Input(source, source.locate(folder, written))
            if _text(file) is None:
                continue
            if not place.startswith("../"):
                yield place, file
            elif file not in known.values():
                # Nothing above the sandbox is loaded, but each rule inside it is.
                name = place.replace("../", "up-").replace("/", "-").removesuffix(".md")
                yield f"{_RULES}/{name}.md", file
            break


def _text(file: Input) -> str | None:
    """None for a name that is no text file of the repository, such as @someone."""
    with suppress(Refusal):
        if file.source.kind(file.path) == "file":
            return decode(file.source.read(file.path), file.path)
    return None


def _mentions(text: str) -> list[str]:
    parts = _prose(text.replace("\\ ", _ESCAPED_SPACE)) if "@" in text else ()
    found = (each for prose in parts for each in _IMPORT.findall(prose))
    return list(dict.fromkeys(each.replace(_ESCAPED_SPACE, " ") for each in found))


def _prose(text: str) -> Iterator[str]:
    """Leaves out frontmatter, code and HTML."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt().enable("table").disable("text_join")
    in_tight_list = False
    for block in parser.parse(split_frontmatter(text)[1]):
        if block.type == "html_block" and block.content.lstrip().startswith("<!--"):
            yield re.sub(r"<!--.*?(-->|\Z)", "", block.content, flags=re.DOTALL)
        elif block.type == "inline":
            if in_tight_list:  # there, Claude Code looks inside code spans too
                yield block.content
            yield from (token.content for token in block.children or () if token.type == "text")
        in_tight_list = block.type == "paragraph_open" and block.hidden
