"""Notices when a model's name has come to mean another model since samples were cached."""

from dataclasses import dataclass, field

from promptdiff.engine.calls.routes import Route


@dataclass
class _Batch:
    last_drawn: float = 0.0
    models: set[str] = field(default_factory=set)


class Drift:
    """The latest batch tells which models answer now. A load balancer may have several."""

    def __init__(self) -> None:
        self._batches: dict[Route, dict[str, _Batch]] = {}
        self._outdated: set[tuple[Route, str]] = set()

    def see(self, route: Route, batch: str, drawn_at: float, model: str) -> None:
        if not model:  # a request that was rejected with an error names none
            return
        seen = self._batches.setdefault(route, {}).setdefault(batch, _Batch())
        seen.last_drawn = max(seen.last_drawn, drawn_at)
        seen.models.add(model)

    def review(self) -> list[str]:
        """The models that were found outdated just now. Each is found only once."""
        found = []
        for route, batches in self._batches.items():
            current = max(batches.values(), key=lambda batch: batch.last_drawn).models
            for model in set().union(*(batch.models for batch in batches.values())) - current:
                if (route, model) not in self._outdated:
                    self._outdated.add((route, model))
                    found.append(model)
        return sorted(found)

    def outdated(self, route: Route, batch: str, model: str) -> bool:
        if (route, model) not in self._outdated:
            return False
        batches = self._batches[route]
        return batch != max(batches, key=lambda name: batches[name].last_drawn)
