"""What the sequential rule is given, and what it asks for."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from typing import Literal, NamedTuple

from promptdiff.gating.policy import GatePolicy

Kind = Literal["target", "regression", "compare"]

TASK_SUCCESS = "task_success"
LATENCY = "p95_latency_ms"
COST = "cost_per_run"
TOKENS = "tokens"  # stands in for the cost of a free model

FADE = 0.9  # what is left of a history after each edit


class Observation(NamedTuple):
    """The numbers of one graded sample."""

    passed: bool
    latency_ms: float | None  # None, as is the cost, if the provider rejected the request
    cost_usd: float | None
    scores: Mapping[str, float] = {}  # from 0 to 1, by the name of a metric
    tokens: int = 0
    batch: str = ""  # samples of one batch were drawn in one evaluation, so under the same load
    reply_id: str = ""
    # A preference is judged on a pair, so the new sample holds the old one's score as well.
    rival_scores: Mapping[str, float] = {}
    crashed: bool = False  # an application gave no answer

    def value(self, metric: str) -> float | None:
        if metric == TASK_SUCCESS:
            return self.passed
        if metric == LATENCY:
            return self.latency_ms
        if metric == TOKENS:
            return None if self.cost_usd is None else self.tokens
        return self.cost_usd if metric == COST else self.scores.get(metric)


class History(NamedTuple):
    """What receipts say of a scenario under the baseline. A row has its dataset's, in rows."""

    passes: float = 0  # these two include earlier arms, which count less with each edit
    runs: float = 0
    own_passes: int = 0  # these two are of the baseline alone
    own_runs: int = 0


class Count(NamedTuple):
    """What a receipt holds of one arm, on one named scenario or dataset."""

    passes: int
    runs: int
    rows: int = 0  # for a dataset: the runs are of this many of its first rows
    history: tuple[float, float] | None = None  # passes and runs, with the arms before it
    metric: str = ""  # if it is only scored, its metric and its mean score
    score: float = 0.0

    @property
    def rate(self) -> float:
        return self.passes / self.runs

    @property
    def size(self) -> int:
        """How many independent results it rests on."""
        return self.rows or self.runs

    @property
    def pooled(self) -> "Count":
        passes, runs = self.history or (self.passes, self.runs)
        return Count(round(passes), round(runs))


class Case(NamedTuple):
    """A named scenario, or a row of a dataset."""

    name: str
    runs: int
    kind: Kind = "regression"
    min_pass_rate: float | None = None
    same_request: bool = False  # the edit does not reach it, so both arms share their samples
    history: History = History()
    dataset: str | None = None  # a row is judged under this name, with the dataset's other rows
    group: str | None = None  # and under this one too
    content: str = ""  # a hash of it. Rows are drawn in this order
    only_scores: bool = False  # its graders fail no answer, so its scores are what can fall
    named_scores: frozenset[str] = frozenset()  # its graders' metrics, apart from preferences


class Design(NamedTuple):
    cases: Sequence[Case]
    policy: GatePolicy
    has_baseline: bool = True
    strict: bool = False
    full: bool = False  # datasets do not stop early
    suites: int = 1  # in the commit; they share its chance of a false block
    bypass: frozenset[str] = frozenset()
    failed_before: frozenset[str] = frozenset()  # under another edit of the same baseline
    best_of: int = 0  # if the baseline is an earlier arm, picked as the best of this many


class Series(IntEnum):
    """Each case has these lists of samples."""

    # Cached under the arm, so other comparisons reuse them.
    BASELINE = 0
    PROPOSED = 1
    # Drawn for this comparison alone.
    FRESH_BASELINE = 2
    PAIRED_BASELINE = 3
    PAIRED_PROPOSED = 4

    @property
    def is_proposed(self) -> bool:
        return self in (Series.PROPOSED, Series.PAIRED_PROPOSED)


class Draw(NamedTuple):
    """Bring one series of a case up to `total` samples."""

    case: int
    series: Series
    total: int


# Gives the sample at a position in one series of a case. It is only asked for what was drawn.
Observe = Callable[[int, Series, int], Observation]
