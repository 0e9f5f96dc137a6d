"""Asks a model for a scenario, and reads its answer as data.

The scenario is built here, key by key. So it can never name a command, a function or a file.
"""

import json
import re
from collections.abc import Iterator
from itertools import cycle
from typing import Any, NamedTuple

from promptdiff.contracts.request import Message
from promptdiff.errors import Refusal
from promptdiff.graders.matching.json_extraction import TooDeep, values_in
from promptdiff.graders.matching.reasoning import answer_in

LONGEST_TEXT = 2_000
_PROMPT_SHOWN = 30_000
_OUTPUT_SHOWN = 600
_NAME_WORDS = 6
_LISTS = ("contains", "notContains", "regex", "assert", "called", "notCalled", "used", "notUsed")
_KEYS = ("name", "message", "variables", "criteria", *_LISTS)
_PLACEHOLDER = re.compile(r"\{\{|\{%|\{#|\$\{|\{[A-Za-z_]\w*\}")
# Claude Code reads the file after an @, and runs the command after a leading slash.
_EXPANDED = re.compile(r"\A\s*/|(?<!\w)@\S")

SYSTEM = """\
You write one test for a chatbot's prompt. The test has a message from a user, and a check of the \
reply. The check must pass when the chatbot follows one given rule, and fail when it was never \
told that rule. So the message must call for the rule, and must not repeat it.

Answer with one JSON object. It has "message", and at least one check:
"contains": short phrases that the reply must have, in any case
"notContains": phrases that it must not have
"regex": JavaScript patterns that it must match
"assert": for a reply in JSON, conditions such as "total == 12"
{more}
The chatbot's prompt:
<prompt>
{prompt}
</prompt>"""
# For the first attempt. Given the prompt and every kind of check, a small model loses the rule.
BRIEF_SYSTEM = (
    'Write a question that the rule answers. Reply in JSON: "message" is the question, and '
    '"contains" is the key word of its answer. For a word that is forbidden, use "notContains".'
)
# Sent as earlier turns. In the system prompt, a small model copies them or ignores their form.
_EXAMPLES = {
    "The pool is on the roof.": ("Where is the pool?", "roof"),
    "Send complaints to Dana Ruiz.": ("Who do I complain to?", "Dana"),
    "Checkout is at 11 in the morning.": ("When is checkout?", "11"),
}


class Form(NamedTuple):
    """What a scenario of this suite can hold."""

    takes_message: bool
    variables: dict[str, Any]  # those that a scenario must bind, each with a value that one has
    functions: list[str]
    has_judge: bool
    expands_message: bool = False
    skills: tuple[str, ...] = ()  # those that are installed


class Failure(NamedTuple):
    """A draft that was discarded, for the next attempt to learn from."""

    answer: str
    why: str


class Question(NamedTuple):
    rule: str
    failures: tuple[Failure, ...]
    is_brief: bool


def system_text(form: Form, prompt: str) -> str:
    more = ""
    if form.functions:
        more += f'"called", "notCalled": lists of functions, out of {", ".join(form.functions)}\n'
    if form.skills:
        more += f'"used", "notUsed": lists of skills, out of {", ".join(form.skills)}\n'
    if form.has_judge:
        more += '"criteria": what a judge should look for, only if no other check can tell\n'
    if form.variables:
        values = json.dumps(form.variables, ensure_ascii=False)[:LONGEST_TEXT]
        more += f'Also give "variables", which fill the prompt, as in {values}\n'
    return SYSTEM.format(more=more, prompt=prompt[:_PROMPT_SHOWN])


def turns(rule: str, failures: tuple[Failure, ...]) -> tuple[Message, ...]:
    texts = []
    for example, (message, phrase) in _EXAMPLES.items():
        texts += [f"Rule: {example}", json.dumps({"message": message, "contains": phrase})]
    texts.append(f"Rule: {rule}")
    for answer, why in failures:
        again = f"{why[: 2 * _OUTPUT_SHOWN]}\nWrite a different test.\nRule: {rule}"
        texts += [answer[:_OUTPUT_SHOWN].strip() or "(nothing)", again]
    roles = cycle(("user", "assistant"))
    return tuple({"role": next(roles), "content": text} for text in texts)


def as_one_turn(conversation: tuple[Message, ...]) -> tuple[Message, ...]:
    """For a runner that takes no earlier turns."""
    return ({"role": "user", "content": "\n\n".join(turn["content"] for turn in conversation)},)


def scenario_in(reply: str, form: Form) -> dict[str, Any]:
    """Raises Refusal, whose message can be shown to the model."""
    try:
        found = [each for each in values_in(answer_in(reply) or "") if isinstance(each, dict)]
    except TooDeep:
        found = []
    drafts = map(_with_known_keys, found)
    draft = next((each for each in drafts if each.keys() & {"message", "variables"}), None)
    if draft is None:
        raise Refusal('It is no JSON object with a "message".')
    title = str(draft.get("name") or draft.get("message") or "").lower()
    name = "-".join(re.findall(r"[^\W_]+", title)[:_NAME_WORDS])[:40].strip("-")
    scenario: dict[str, Any] = {"name": name or "drafted"}
    if form.takes_message:
        scenario["prompt"] = _text(draft.get("message"), "message")
    values = form.variables
    if form.variables:
        given = draft["variables"] if isinstance(draft.get("variables"), dict) else {}
        values = form.variables | {
            name: _text(given[name], name)
            for name, usual in form.variables.items()
            if isinstance(usual, str) and name in given
        }
        # A bare value could be taken for the path of a file.
        scenario["render"] = {"vars": {name: {"text": value} for name, value in values.items()}}
    sent = [scenario.get("prompt"), *(v for n, v in values.items() if v != form.variables[n])]
    if form.expands_message and any(_EXPANDED.search(text) for text in sent if text):
        raise Refusal("It names a file with @, or a command with /. Ask in plain words.")
    graders = list(_graders(draft, form))
    if not graders:
        raise Refusal("It has no check.")
    return scenario | {"grader": graders if graders[1:] else graders[0]}


def _with_known_keys(draft: dict[str, Any]) -> dict[str, Any]:
    """A model may write `Contains` or `not_contains`."""
    spelled = {re.sub(r"[\W_]", "", key).lower(): value for key, value in draft.items()}
    return {key: spelled[key.lower()] for key in _KEYS if key.lower() in spelled}


def _graders(draft: dict[str, Any], form: Form) -> Iterator[dict[str, Any]]:
    def lists(*keys: str) -> dict[str, list[str]]:
        given = {key: draft[key] for key in keys if draft.get(key)}
        return {
            key: [_text(each, key) for each in (value if isinstance(value, list) else [value])]
            for key, value in given.items()
        }

    if phrases := lists("contains", "notContains"):
        yield {"type": "text", **phrases, "ignoreCase": True}
    if patterns := lists("regex"):
        yield {"type": "text", **patterns}
    if form.functions and (calls := lists("called", "notCalled")):
        yield {"type": "tool", **calls, **lists("assert")}
    elif assertions := lists("assert"):
        yield {"type": "json", **assertions}
    if form.skills and (uses := lists("used", "notUsed")):
        yield {"type": "skill", **uses}
    if form.has_judge and draft.get("criteria") and not lists(*_LISTS):
        yield {"type": "judge", "criteria": _text(draft["criteria"], "criteria")}


def _text(value: Any, key: str) -> str:
    text = str(value) if type(value) in (str, int, float) else ""
    if not text.strip() or len(text) > LONGEST_TEXT or re.search("[\0\ud800-\udfff]", text):
        raise Refusal(f'"{key}" must be plain text, of at most {LONGEST_TEXT:,} characters.')
    if _PLACEHOLDER.search(re.sub(r"\\[pPu]\{", "", text)):
        raise Refusal(f'"{key}" holds a placeholder. Write the words out.')
    return text
