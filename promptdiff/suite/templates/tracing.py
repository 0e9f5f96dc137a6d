"""Splits a template into words, and renders it to see which of them are reached."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jinja2 import nodes, pass_context

from promptdiff.errors import Refusal
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates import handlebars
from promptdiff.suite.templates.jinja import compile_parts, new_sandbox, parse, run
from promptdiff.suite.templates.sandbox import filtered
from promptdiff.suite.templates.template import Template, Variables

# The expressions that are evaluated only under a condition.
_CONDITIONAL = {
    nodes.CondExpr: ("expr1", "expr2"),
    nodes.And: ("right",),
    nodes.Or: ("right",),
    nodes.If: ("test",),
    nodes.For: ("test",),
}


class Word(NamedTuple):
    text: str  # a word of text, or one piece of a tag or an expression
    path: str
    line: int
    reached: bool  # or no variables could ever reach it
    switched_off: bool = False  # by {% if false %}


@dataclass(eq=False)
class _Unit:
    """A file, macro or block: what is rendered only if something names it."""

    name: str | None
    mentions: set[str] = field(default_factory=set)


class _Place(NamedTuple):
    part: Template
    unit: _Unit
    probe: int  # the number that is recorded when the code here runs
    switched_off: bool = False


def traced_words(template: Template, render: Render, variables: Iterable[Variables]) -> list[Word]:
    if template.format == "dotprompt":
        return _handlebars_words(template, variables)
    if template.format is None and render.syntax != "jinja":
        return [Word(word, template.origin, line, True) for word, line in _words(template.text, 1)]
    reached: set[int] = set()

    @pass_context  # so that Jinja never calls it while it compiles
    def record(context: Any, value: Any, probe: int) -> Any:
        reached.add(probe)
        return value

    sandbox, tracer = new_sandbox(template, render), _Tracer()
    sandbox.filters["<probe>"] = record
    compiled = compile_parts(
        sandbox, template, lambda name, part: tracer.trace(parse(part, sandbox), part, name)
    )
    wanted = {place.probe for _, _, place in tracer.words}
    for each in variables:
        # The old side may lack a variable. What it rendered until then was reached.
        with suppress(Refusal):
            run(compiled, template, each)
        if wanted <= reached:
            break
    live = tracer.live_units(reached)
    return [
        Word(text, part.origin, line + part.lines_above, probe in reached or unit not in live, off)
        for text, line, (part, unit, probe, off) in tracer.words
    ]


def _handlebars_words(template: Template, variables: Iterable[Variables]) -> list[Word]:
    pieces, reached = handlebars.pieces_of(template), set[int]()
    for each in variables:
        with suppress(Refusal):
            reached |= handlebars.reached_branches(template, each)
    return [
        Word(word, piece.part.origin, line, piece.branch in reached)
        for piece in pieces
        for word, line in _words(piece.text, piece.line)
    ]


def _words(text: str, first_line: int) -> Iterator[tuple[str, int]]:
    for number, line in enumerate(text.split("\n"), first_line):
        for word in line.split():
            yield word, number


class _Tracer:
    """Puts a probe before each statement and around each conditional expression."""

    def __init__(self) -> None:
        self.words: list[tuple[str, int, _Place]] = []
        self._units: list[_Unit] = []
        self._blocks: list[tuple[_Unit, range]] = []  # and the probes inside
        self._probes = 0

    def trace(self, tree: nodes.Template, part: Template, name: str | None) -> nodes.Template:
        self._visit(tree, _Place(part, self._unit(name), 0), 1)
        return tree

    def live_units(self, reached: set[int]) -> set[_Unit]:
        """Leaves out macros that nothing calls, and blocks that another of their name replaces."""
        entered = [unit for unit, probes in self._blocks if not reached.isdisjoint(probes)]
        final = {unit.name for unit in entered if "super" not in unit.mentions}
        replaced = {unit for unit, _ in self._blocks if unit.name in final} - {*entered}
        live: set[_Unit] = set()
        named: set[str | None] = {None}
        while found := {u for u in self._units if u.name in named} - replaced - live:
            live |= found
            named = named.union(*(unit.mentions for unit in found))
        return live

    def _unit(self, name: str | None) -> _Unit:
        self._units.append(_Unit(name))
        return self._units[-1]

    def _visit(self, node: nodes.Node, place: _Place, line: int) -> None:
        line = node.lineno or line
        if isinstance(node, nodes.TemplateData):
            self.words += [(word, number, place) for word, number in _words(node.data, line)]
            return
        if not isinstance(node, nodes.Output | nodes.Template):
            self.words.append((f"<{type(node).__name__}>", line, place))
        outer, first_probe = place, self._probes + 1
        if isinstance(node, nodes.Macro | nodes.Block):
            place = place._replace(unit=self._unit(node.name))
        if isinstance(node, nodes.Block):
            outer.unit.mentions.add(node.name)
            node.body.append(nodes.Output([], lineno=line))  # an empty block replaces one too
        test = node.test if isinstance(node, nodes.If) else None
        never_runs = ("else_" if test.value else "body") if isinstance(test, nodes.Const) else None
        for name, value in node.iter_fields():
            if name in ("body", "else_"):
                inside = place._replace(switched_off=True) if name == never_runs else place
                setattr(node, name, self._body(value, name, inside, line))
            elif value and name in _CONDITIONAL.get(type(node), ()):
                setattr(node, name, self._probed(value, place, line))
            else:
                self._field(value, place, line)
        if isinstance(node, nodes.Block):
            self._blocks.append((place.unit, range(first_probe, self._probes + 1)))

    def _field(self, value: Any, place: _Place, line: int) -> None:
        if isinstance(value, nodes.Node):
            self._visit(value, place, line)
        elif isinstance(value, list | tuple):
            for item in value:
                self._field(item, place, line)
        else:
            place.unit.mentions.add(str(value))
            self.words += [(word, line, place) for word in str(value).split()]

    def _body(
        self, statements: list[nodes.Node], name: str, place: _Place, line: int
    ) -> list[nodes.Node]:
        probed: list[nodes.Node] = []
        start = len(self.words)
        for statement in statements:
            probed += [
                nodes.ExprStmt(self._probe(nodes.Const(None, lineno=line)), lineno=line),
                statement,
            ]
            self._visit(statement, place._replace(probe=self._probes), line)
        if name == "else_" and len(self.words) > start:
            self.words.insert(start, ("<else>", *self.words[start][1:]))
        return probed

    def _probed(self, node: nodes.Expr, place: _Place, line: int) -> nodes.Expr:
        probed = self._probe(node)
        self._visit(node, place._replace(probe=self._probes), line)
        return probed

    def _probe(self, node: nodes.Expr) -> nodes.Filter:
        self._probes += 1
        return filtered(node, "<probe>", nodes.Const(self._probes))
