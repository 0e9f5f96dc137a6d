"""Refuses a dataset row that is a log of production's conversation, not a case to answer."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from promptdiff.contracts.request import Message, Request, text_of
from promptdiff.errors import Refusal

_SYSTEM_ROLES = ("system", "developer")
_LONG_TURN = 20  # pairs of words. A shorter turn may be a task that the prompt also states
_SHARED_WORDING = 8  # pairs of words. Fewer may be the frame of each row's own task


def system_text(request: Request, blobs: Mapping[str, bytes], own: Sequence[Message]) -> str:
    """The arm's part of the system prompt. A build command may print it among the turns."""
    turns = [turn for turn in request.messages if turn["role"] in _SYSTEM_ROLES and turn not in own]
    return blobs[request.system].decode() or "\n".join(map(text_of, turns))


def refuse_logged(turns: Sequence[Message], prompts: list[str], *, prompt_follows: bool) -> None:
    """A system turn that sets the row's own task, and examples before the last turn, are fine."""
    for number, turn in enumerate(turns, 1):
        is_system = turn["role"] in _SYSTEM_ROLES
        if is_system and any(_is_version_of(prompt, text_of(turn)) for prompt in prompts):
            raise Refusal(
                f"turn {number} of the row, a {turn['role']} turn, is a copy of the prompt under "
                "test. Both the old and the new prompt would be sent with it, so no edit could "
                "fail. Delete that turn from each row, and a logged answer at the end."
            )
    if turns and turns[-1]["role"] == "assistant" and not prompt_follows:
        raise Refusal(
            f"turn {len(turns)} of the row, its last, is the assistant's, so the model would be "
            "shown a logged answer. Move it to a column for the grader, and delete any logged "
            "system prompt."
        )


def refuse_shared_opening(rows: Mapping[str, Sequence[Message]]) -> None:
    """A system turn that opens most rows is a logged prompt, whatever its words.

    `rows` has each row's turns by its name. A log's copies may differ in a date or a name.
    """
    openings = {
        name: text_of(turns[0]).strip()
        for name, turns in rows.items()
        if turns and turns[0]["role"] in _SYSTEM_ROLES
    }
    most = max(len(rows) // 2 + 1, 2)
    copies = Counter(filter(None, openings.values()))
    uses: Counter[tuple[str, str]] = Counter()
    for text, count in copies.items():
        uses.update(dict.fromkeys(_word_pairs(text), count))
    usual = {pair for pair, count in uses.items() if count >= most}
    for name, text in openings.items():
        shared = len(usual & _word_pairs(text))
        if copies[text] >= most or shared >= max(_SHARED_WORDING, len(_word_pairs(text)) / 2):
            raise Refusal(
                f'turn 1 of row "{name}" is a system turn that most rows open with, as a logged '
                "prompt does. Both the old and the new prompt would be sent with it, and it could "
                "hide a bad edit. Delete that turn from each row. If it is part of the task, move "
                "it to the scenario's `messages`, or into the user's turn."
            )


@lru_cache(maxsize=64)
def _is_version_of(system: str, text: str) -> bool:
    """The prompt may have been edited or have grown since it was logged."""
    prompt, turn = _word_pairs(system), _word_pairs(text)
    shared = len(prompt & turn)
    return shared > 0 and (2 * shared >= len(prompt) or 2 * shared >= len(turn) >= _LONG_TURN)


@lru_cache(maxsize=64)
def _word_pairs(text: str) -> frozenset[tuple[str, str]]:
    words = re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text.casefold())
    return frozenset(zip(words, words[1:] or [""], strict=False))
