"""How often `blame` and `coverage` are right: prints the table in docs/authoring.md.

python -m benchmarks.probing [--trials 1000] [--seed 1]

The commands' own searches run on a simulated model, whose chance to pass a scenario depends on the
lines of its prompt. As in the cache, a prompt's samples are drawn once.
"""

import argparse
import random
from collections.abc import Callable
from statistics import fmean
from typing import Any

from promptdiff.authoring.search.asking import Answers, Ask, run
from promptdiff.authoring.search.causes import Causes, Symptom, find_causes
from promptdiff.authoring.search.guards import Case, Guards, find_guards
from promptdiff.gating.evidence import Observation

Prompt = frozenset[int]  # its lines
HUNKS, INSTRUCTIONS, SCENARIOS, GUARDED = 8, 60, 12, 15


class Model:
    def __init__(self, dice: random.Random, rate: Callable[[Prompt, int], float]) -> None:
        self.calls = 0
        self._dice, self._rate = dice, rate
        self._cache: dict[tuple[Prompt, int], list[Observation]] = {}

    def draw(self, asks: list[Ask], prompt_of: Callable[[Any], Prompt]) -> Answers:
        return [self._samples(prompt_of(variant), case, total) for variant, case, total in asks]

    def _samples(self, prompt: Prompt, case: int, total: int) -> list[Observation]:
        samples = self._cache.setdefault((prompt, case), [])
        while len(samples) < total:
            samples.append(Observation(self._dice.random() < self._rate(prompt, case), None, None))
            self.calls += 1
        return samples[:total]


def blame(
    dice: random.Random, sizes: tuple[int, ...], good: float = 0.95, broken: float = 0.1
) -> tuple[bool, int]:
    """Whether exactly the guilty hunks were found, and the calls. `sizes` are of each cause."""
    hunks = dice.sample(range(HUNKS), sum(sizes))
    truth = {frozenset(hunks.pop() for _ in range(size)) for size in sizes}
    model = Model(dice, lambda prompt, _: broken if any(c <= prompt for c in truth) else good)
    causes = Causes(HUNKS)
    run(find_causes(causes, [Symptom("", (0,))]), lambda asks: model.draw(asks, frozenset))
    return set(causes.found) == truth, model.calls


def coverage(
    dice: random.Random, good: float = 0.95, broken: float = 0.1, *, edit: bool = False
) -> tuple[float, int, int]:
    """The share of lines labelled rightly, the calls of the last run, and those of the first."""
    guarded = dice.sample(range(INSTRUCTIONS), GUARDED)
    needs = [set(guarded[case::SCENARIOS]) for case in range(SCENARIOS)]

    def rate(prompt: Prompt, case: int) -> float:
        return good if needs[case] <= {line % INSTRUCTIONS for line in prompt} else broken

    model, lines = Model(dice, rate), list(range(INSTRUCTIONS))

    def measure(hints: dict[int, list[int]]) -> Guards:
        def prompt_of(removed: Prompt) -> Prompt:
            return frozenset(line for at, line in enumerate(lines) if at not in removed)

        guards, cases = Guards(), [Case(number) for number in range(SCENARIOS)]
        search = find_guards(guards, range(INSTRUCTIONS), cases, hints)
        run(search, lambda asks: model.draw(asks, prompt_of))
        return guards

    guards = measure({})
    first = model.calls
    if edit:
        edited, model.calls = dice.randrange(INSTRUCTIONS), 0
        lines[edited] += INSTRUCTIONS  # other words, with the same effect
        kept = [(line, cases) for line, cases in guards.guarded.items() if line != edited]
        guards = measure({n: [at for at, cases in kept if n in cases] for n in range(SCENARIOS)})
    right = fmean((line in guards.guarded) == (line in guarded) for line in range(INSTRUCTIONS))
    return right, model.calls, first


WORK: dict[str, Callable[[random.Random], tuple[float, ...]]] = {
    "`blame`, one guilty hunk, .95 to .10": lambda dice: blame(dice, (1,)),
    "`blame`, a pair that only fails together": lambda dice: blame(dice, (2,)),
    "`blame`, two that each fail alone": lambda dice: blame(dice, (1, 1)),
    "`blame`, one guilty hunk, .90 to .40": lambda dice: blame(dice, (1,), 0.9, 0.4),
    "`coverage`, .95 to .10": coverage,
    "`coverage` again, after a one-line edit": lambda dice: coverage(dice, edit=True),
    "`coverage`, .85 to .25": lambda dice: coverage(dice, 0.85, 0.25),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="How often blame and coverage are right.")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| Work | Right | Calls, mean | Calls, most |\n|---|--:|--:|--:|")
    dearer = 0
    for name, work in WORK.items():
        done = [work(random.Random(f"{options.seed} {name} {n}")) for n in range(options.trials)]
        right, calls = [each[0] for each in done], [each[1] for each in done]
        dearer += sum(each[1] > each[-1] for each in done)
        print(f"| {name} | {fmean(right):.1%} | {fmean(calls):,.0f} | {max(calls):,} |", flush=True)
    print(f"\nThe run after an edit cost more than the first in {dearer} of {options.trials:,}.")


if __name__ == "__main__":
    main()
