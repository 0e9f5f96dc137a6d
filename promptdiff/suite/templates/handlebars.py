"""Dotprompt's Handlebars: which variables it names, and which of its branches are rendered."""

import re
from collections import Counter
from collections.abc import Iterator
from contextvars import ContextVar
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from promptdiff.errors import Refusal
from promptdiff.files.expansion import Allowance, TooLarge
from promptdiff.suite.templates.template import Template, Variables

if TYPE_CHECKING:
    from dotpromptz import Message

_TAG = re.compile(r"(?<!\\)\{\{(?:~?!--.*?--~?\}\}|\{.*?\}\}\}|.*?\}\})", re.DOTALL)
_STRING = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""")
_PATH = re.compile(r"(@root[./]|(?:\.\./)*)(?:this[./]|\./)?(@?[^\W\d][\w-]*)")
_NOT_VARIABLES = {"true", "false", "null", "undefined", "this", "else", "history", "@root"}
_NOT_VARIABLES |= {"@index", "@key", "@first", "@last"}
_SAME_CONTEXT = ("if", "unless", "ifEquals", "unlessEquals")
_HELPERS = {*_SAME_CONTEXT, "each", "with", "lookup", "log", "json", "role", "section", "media"}
_STEPS_PER_BRANCH = 20
_tracing: ContextVar[tuple[set[int], Allowance]] = ContextVar("tracing")


class Piece(NamedTuple):
    """A tag, or the text between two."""

    text: str
    tag: str | None  # without its braces
    part: Template
    line: int
    branch: int  # the number of the block, or the file, that holds it
    contexts: int  # how many blocks around it have a context of their own, as `each` does
    opens: int | None = None  # the branch that starts after it


class Names(NamedTuple):
    every: frozenset[str]
    printed: frozenset[str]  # outside every block, so that each rendering needs them
    helpers: frozenset[str]  # those that an application must define


def partial_names(template: Template) -> Iterator[str]:
    for tag in _TAG.findall(template.text):
        if found := re.match(r"#?>\s*[\"']?([\w./-]+)", _inside(tag)):
            yield found[1]


@lru_cache(maxsize=256)
def pieces_of(template: Template) -> tuple[Piece, ...]:
    """Of the template and its partials, without comments. Branch N is the start of the Nth file."""
    parts = (template, *template.includes.values())
    pieces: list[Piece] = []
    branches = len(parts)
    for number, part in enumerate(parts):
        blocks, line = [(number, 0)], part.lines_above + 1
        for index, text in enumerate(re.split(f"({_TAG.pattern})", part.text, flags=re.DOTALL)):
            tag = _inside(text) if index % 2 else None
            words = re.findall(r"^[#^/!]|[^\s#^/]+", tag or "") or [""]
            if words[0] in ("/", "else") or tag == "^":
                blocks = blocks[:-1] or blocks
            piece = Piece(text, tag, part, line, *blocks[-1])
            if words[0] in ("#", "^", "else"):
                is_own = words[0] == "#" and words[1:2] and words[1] not in _SAME_CONTEXT
                blocks.append((branches, piece.contexts + bool(is_own)))
                piece, branches = piece._replace(opens=branches), branches + 1
            pieces += [piece] if words[0] != "!" else []
            line += text.count("\n")
    return tuple(pieces)


@lru_cache(maxsize=256)
def handlebars_variables(template: Template) -> Names:
    every, printed, helpers = set[str](), set[str](), set[str]()
    for piece in pieces_of(template):
        if not piece.tag or piece.tag.startswith(("/", "#*")):
            continue
        call = re.sub(r"^else\b|^[#^&]|\bas \|.*\|", "", _STRING.sub('""', piece.tag))
        words = re.sub(r"[\w-]+=", "", call).replace(")", " ").replace("( ", "(").split()
        is_partial = call.startswith(">")
        if is_partial:
            words = words[2 if words[0] == ">" else 1 :]
        elif len(words) > 1:
            helpers.add(words.pop(0))
        helpers.update(word[1:] for word in words if word.startswith("("))
        for found in filter(None, map(_PATH.match, words)):
            way, name = found.groups()
            is_outermost = "@" in found[0] or way.count("..") == piece.contexts
            if is_outermost and name not in _NOT_VARIABLES:
                every.add(name)
                if piece.branch == 0 and piece.opens is None and not is_partial:
                    printed.add(name)
    unknown = frozenset(filter(_PATH.fullmatch, helpers - _HELPERS))
    return Names(frozenset(every), frozenset(printed), unknown)


def reached_branches(template: Template, variables: Variables) -> set[int]:
    """Also refuses a template that asks for too much work."""
    reached: set[int] = set()
    token = _tracing.set((reached, Allowance()))
    try:
        _render(_compiled(template, traced=True), template, variables, [])
    finally:
        _tracing.reset(token)
    return reached


def fill_dotprompt(
    template: Template, variables: Variables, history: list["Message"]
) -> list["Message"]:
    if any(piece.opens for piece in pieces_of(template)) or template.includes:
        reached_branches(template, variables)
    return _render(_compiled(template, traced=False), template, variables, history)


def require_library() -> None:
    if find_spec("dotpromptz") is None:
        raise Refusal(
            "a Dotprompt file is read with Dotprompt's own library. Install promptdiff again with "
            'its `dotprompt` extra: uv tool install ".[dotprompt]"'
        )


def _inside(tag: str) -> str:
    return tag.strip("{}~").strip()


def _render(
    compiled: Any, template: Template, variables: Variables, history: list["Message"]
) -> list["Message"]:
    import asyncio

    from dotpromptz import DataArgument

    bound = {n: variables[n] for n in handlebars_variables(template).every if n in variables}
    context = {name[1:]: bound.pop(name) for name in list(bound) if name.startswith("@")}
    data = DataArgument[Any](input=bound, context=context, messages=history or None)
    try:
        messages: list[Message] = asyncio.run(compiled(data)).messages
    except TooLarge as limit:
        raise Refusal(f"{template.origin} expands past {limit}. Check its loops.") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise Refusal(f"{template.origin} cannot be rendered: {error}.") from None
    return messages


@lru_cache(maxsize=256)
def _compiled(template: Template, *, traced: bool) -> Any:
    require_library()
    import asyncio

    from dotpromptz import Dotprompt, DotpromptError, ParsedPrompt

    sizes = Counter[int]()
    for piece in pieces_of(template):
        sizes[piece.branch] += len(piece.text)

    def reach(arguments: list[Any], options: Any) -> str:
        reached, allowance = _tracing.get()
        reached.add(arguments[0])
        allowance.spend(characters=sizes[arguments[0]], steps=_STEPS_PER_BRANCH)
        return ""

    parts = (template, *template.includes.values())
    body, *partials = (
        _with_probes(template, part, number) if traced else part.text
        for number, part in enumerate(parts)
    )
    library = Dotprompt(
        partials=dict(zip(template.includes, partials, strict=True)),
        helpers={"promptdiffReach": reach, "log": lambda arguments, options: ""},
    )
    parsed: Any = ParsedPrompt[Any](template=body)
    try:
        return asyncio.run(library.compile(parsed))
    except (ValueError, LookupError, DotpromptError) as error:
        raise Refusal(f"{template.origin} is not valid Handlebars: {error}.") from None


def _with_probes(template: Template, part: Template, number: int) -> str:
    def probe(branch: int | None) -> str:
        return "" if branch is None else f"{{{{promptdiffReach {branch}}}}}"

    own = (piece for piece in pieces_of(template) if piece.part is part)
    return probe(number) + "".join(piece.text + probe(piece.opens) for piece in own)
