"""A loaded model, drawing several samples of one task at once. Everything here blocks."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ctranslate2

from promptdiff.contracts.reply import Reply, Usage
from promptdiff.runners.local.chat import Chat
from promptdiff.runners.local.model import SOURCE_CONFIG
from promptdiff.runners.local.task import Sampling, Task
from promptdiff.runners.protocol import RunnerError

# Every row holds its own copy of the prompt's state. Past these, memory traffic eats the gain.
BATCH_ROWS = 8
BATCH_PROMPT_TOKENS = 1024
UNSEEDED = 2**32 - 1  # CTranslate2 then seeds itself from the system


@dataclass
class Row:
    """One sample of a batch."""

    model_name: str
    timeout_ms: int
    abandoned: Callable[[], bool]
    ids: list[int] = field(default_factory=list)
    timed_out: bool = False


class LoadedModel:
    def __init__(self, folder: Path) -> None:
        self._chat = Chat(folder)
        config = json.loads((folder / SOURCE_CONFIG).read_bytes())
        self._context: int = config.get("max_position_embeddings", 2048)
        self._generator = ctranslate2.Generator(str(folder), compute_type="int8")

    def sample(self, task: Task, rows: Sequence[Row]) -> list[Reply | RunnerError]:
        """Outcomes for as many of the first rows as fit one batch."""
        prompt = self._chat.prompt(task.turns)
        if len(prompt) >= self._context:
            raise RunnerError(
                f"the prompt has {len(prompt)} tokens, and the model's context holds "
                f"{self._context} with the reply; shorten it",
                "rejected",
            )
        sampling = task.sampling
        room = min(sampling.max_tokens, self._context - len(prompt))
        cap = f"max_tokens ({room})"
        if room < sampling.max_tokens:
            cap = f"the model's context ({self._context} tokens)"
        # A batch draws from one random stream, so a seed only repeats when it is alone.
        fitting = BATCH_PROMPT_TOKENS // len(prompt) if sampling.seed is None else 1
        rows = rows[: max(1, min(BATCH_ROWS, fitting))]

        reading_ms, writing_ms = self._generate(prompt, sampling, room, rows)
        written = sum(len(row.ids) for row in rows)
        outcomes: list[Reply | RunnerError] = []
        for row in rows:
            text, finished = _text(self._chat, row, sampling)
            if row.timed_out:
                late = f"the local model did not finish within timeoutMs ({row.timeout_ms} ms)"
                outcomes.append(RunnerError(late, "transient"))
                continue
            outcomes.append(
                Reply(
                    output=text,
                    latency_ms=reading_ms + writing_ms * len(row.ids) / written,
                    usage=Usage(input=len(prompt), output=len(row.ids)),
                    cost_usd=0.0,
                    models=(row.model_name,),
                    truncated=None if finished else cap,
                )
            )
        return outcomes

    def _generate(
        self, prompt: list[str], sampling: Sampling, room: int, rows: Sequence[Row]
    ) -> tuple[float, float]:
        """Fills the rows. Returns the milliseconds until the first token, and those after it."""
        chat, started = self._chat, time.perf_counter()
        moments_ms: list[float] = []

        # This must not hold `self`. The generator's thread may be the last to let go of it, and
        # would abort the process by unloading the model and so joining itself.
        def should_stop(step: Any) -> bool:
            row = rows[step.batch_id]
            row.ids.append(step.token_id)
            moments_ms.append((time.perf_counter() - started) * 1000)
            row.timed_out = moments_ms[-1] > row.timeout_ms
            stopped = bool(sampling.stops) and _text(chat, row, sampling)[1]
            return stopped or row.timed_out or row.abandoned()

        ctranslate2.set_random_seed(UNSEEDED if sampling.seed is None else sampling.seed % UNSEEDED)
        self._generator.generate_batch(
            [prompt[-1:]] * len(rows),
            # Read once for all rows, and not kept: CTranslate2 never evicts what it caches.
            static_prompt=prompt[:-1],
            cache_static_prompt=False,
            include_prompt_in_result=False,
            max_length=room,
            end_token=sorted(self._chat.end_ids),
            sampling_topk=0 if sampling.temperature else 1,
            sampling_topp=sampling.top_p,
            sampling_temperature=sampling.temperature or 1,
            callback=should_stop,
        )
        return moments_ms[0], moments_ms[-1] - moments_ms[0]


def _text(chat: Chat, row: Row, sampling: Sampling) -> tuple[str, bool]:
    """The text before any stop string, and whether the reply came to its end."""
    text = chat.text(row.ids)
    if found := [text.index(stop) for stop in sampling.stops if stop in text]:
        return text[: min(found)], True
    return text, row.ids[-1] in chat.end_ids
