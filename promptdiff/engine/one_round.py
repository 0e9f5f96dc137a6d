"""What the rules share that know all of their samples from the start."""

from promptdiff.gating.evidence import Draw


class OneRound:
    def __init__(self, draws: list[Draw]) -> None:
        self._draws = draws
        self._rounds = iter([draws])

    def next_round(self) -> list[Draw]:
        return next(self._rounds, [])

    def certain_draws(self) -> list[Draw]:
        return []

    def most_samples(self) -> int:
        return sum(draw.total for draw in self._draws)
