"""Labelled examples that a judge must agree with before it may grade."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from promptdiff.contracts.checks import JudgeCheck
from promptdiff.contracts.reply import ToolCall
from promptdiff.contracts.request import Message, user_turn
from promptdiff.errors import Refusal
from promptdiff.graders.judging.questions import Answer, question, refuse_unusable
from promptdiff.graders.judging.rulings import TIE, Ruling, in_both_orders
from promptdiff.graders.scores import USUAL_MIN_SCORE

Label = Literal["pass", "fail", "old", "new", "tie"]


class Fixture(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    expected: Label
    name: str = ""
    input: str = ""
    messages: tuple[Message, ...] = ()  # the turns before `input`
    criteria: str | None = None
    reference: str | None = None
    context: str | None = None
    vars: dict[str, Any] = {}
    output: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    old: str | None = None
    new: str | None = None


def built_in_fixtures(check: JudgeCheck) -> list[Fixture]:
    """A language model wrote and labelled them."""
    name = "pairwise" if check.compares else "judge"
    data = Path(__file__).with_name(f"{name}.fixtures.jsonl").read_bytes()
    return msgspec.json.Decoder(Fixture).decode_lines(data)


def questions_about(fixture: Fixture, check: JudgeCheck) -> list[str]:
    """The check's criteria, reference and context hold where the fixture has none of its own."""
    row, standards = dict(check.row), {}
    for name in ("criteria", "reference", "context"):
        if (text := getattr(fixture, name)) is not None:
            row[f"fixture {name}"] = row[name] = text  # as a cell, so that its braces stay text
            standards[name] = f"{{{{fixture {name}}}}}"
    check = replace(check, row=row, **standards)
    refuse_unusable(check)
    if not all(isinstance(turn.get("role"), str) for turn in fixture.messages):
        raise Refusal("each turn under `messages` needs a `role`")
    last = [user_turn(fixture.input)] if fixture.input else []
    messages = [*fixture.messages, *last]
    if not check.compares:
        if fixture.output is None or fixture.expected not in ("pass", "fail"):
            raise Refusal('a judge\'s fixture needs an `output`, and `expected` "pass" or "fail"')
        return [question(check, messages, Answer(fixture.output, fixture.tool_calls))]
    if fixture.old is None or fixture.new is None or fixture.expected in ("pass", "fail"):
        raise Refusal('a pair needs `old`, `new`, and `expected` "old", "new" or "tie"')
    old, new = Answer(fixture.old), Answer(fixture.new)
    return [question(check, messages, new, old), question(check, messages, old, new)]


def label_given(rulings: Sequence[Ruling]) -> tuple[Label, str]:
    """From the rulings on a fixture's questions: the judge's label, and its reason."""
    if len(rulings) == 1:
        return "pass" if rulings[0].score >= USUAL_MIN_SCORE else "fail", rulings[0].reason
    score, reason = in_both_orders(*rulings)
    return "tie" if score == TIE else "new" if score > TIE else "old", reason
