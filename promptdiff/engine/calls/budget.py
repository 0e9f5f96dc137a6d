"""The cap on what an evaluation may spend."""

from dataclasses import dataclass


@dataclass
class Budget:
    limit_usd: float | None
    setting: str  # the key or flag that raises it
    keeps_samples: bool  # whether another run would find them in the cache
    spent_usd: float = 0.0

    @property
    def exhausted(self) -> bool:
        return self.limit_usd is not None and self.spent_usd >= self.limit_usd

    def complaint(self) -> str:
        again = ", or run it again: the samples drawn so far are kept" * self.keeps_samples
        return f"The budget of ${self.limit_usd:g} is spent. Raise {self.setting}{again}."
