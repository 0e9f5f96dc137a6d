"""Named scenarios: each is screened against history, and can fail only on fresh pairs."""

import math
from collections.abc import Iterator

from promptdiff.gating.evidence import TASK_SUCCESS, Design, Draw, Series
from promptdiff.gating.findings import Ground, ScenarioFinding, ScenarioStatus, Tally
from promptdiff.gating.policy import Tolerance, exceeds
from promptdiff.gating.sequential import claims
from promptdiff.gating.sequential.effort import SMALLEST_ROUND, Standing, grown, most_pairs
from promptdiff.gating.sequential.samples import Samples, pairs_up_to
from promptdiff.gating.sequential.screen import USUALLY_PASSES, WELL_KNOWN_RUNS, Screen
from promptdiff.gating.statistics.betting import proves, wins_to_prove
from promptdiff.gating.statistics.fisher import fisher_p
from promptdiff.gating.statistics.intervals import newcombe

OPEN_ABOVE = math.log(0.25)  # the evidence for a drop that keeps a scenario open
PAIRS_ABOVE = math.log(20)  # below this, more samples of the proposed arm alone may close it
FAILED_BEFORE = math.log(100)  # the evidence that a scenario starts with after an earlier failure
SCREEN_MULTIPLE = 4  # of `runs`: the most that the proposed arm is sampled alone
COLD_BASELINE_SAMPLES = 20  # over the scenarios that have no receipt
SAMPLES_TO_CHECK_HISTORY = 6
USUALLY_FAILS = 0.3
SMALLEST_MARGIN = 0.02
MARGIN_FOR_DECAY = 0.1  # every rewording shifts a rate a little, and one arm had the best shift
MOST_PAIRS = 120
CONFIRMED_AT_ONCE = 16
COLLAPSES_AT_ONCE = 5
EVEN_SHARE = 0.05  # of alpha, for scenarios that the screen does not open


class Scenarios:
    def __init__(
        self, design: Design, samples: Samples, rule: Tolerance | None, alpha: float
    ) -> None:
        """Without a `rule` for task_success, drops are only reported."""
        self._design, self.samples, self._rule, self._alpha = design, samples, rule, alpha
        self.cases = [number for number, case in enumerate(design.cases) if case.dataset is None]
        self.guards = [number for number in self.cases if self._is_compared(number, "regression")]
        self.screen = Screen(design, samples, self.guards)
        self.standings = dict.fromkeys(self.cases, Standing.CLOSED)
        self._regressed: dict[int, Ground] = {}
        self._alphas: dict[int, float] = {}
        # Against an earlier arm, either one scenario is tested or only the mean of several.
        self._tests_each = rule is not None and not (design.best_of and self.guards[1:])

    def first_round(self, fresh: dict[int, int]) -> Iterator[Draw]:
        """`fresh` counts the baseline samples that each scenario gets in any case."""
        cold = math.ceil(COLD_BASELINE_SAMPLES / max(len(self.guards), 1))
        for number in self.cases:
            case = self._design.cases[number]
            if self._is_compared(number, "target"):
                yield from pairs_up_to(number, case.runs)
                continue
            if self._is_compared(number, "compare"):
                yield Draw(number, Series.BASELINE, case.runs)
            elif self._is_compared(number, "regression") and not case.history.own_runs:
                yield Draw(number, Series.BASELINE, min(cold, case.runs) - fresh.get(number, 0))
            elif self._is_compared(number, "regression") and case.named_scores:
                # Scores have no history.
                yield Draw(number, Series.BASELINE, 1 - fresh.get(number, 0))
            yield Draw(number, Series.PROPOSED, case.runs)

    def next_round(self) -> list[Draw]:
        self.screen.update()
        if self._tests_each and not self._alphas:
            self._share_alpha()
        draws, doubted = [], []
        for number in self.cases:
            asked = [] if number in self._regressed else self._claim_draws(number)
            drop = self._drop_standing(number) if number in self._alphas else Standing.CLOSED
            claim = self._claim(number)
            if drop is Standing.FAILED:
                self._regressed.setdefault(number, "pairs" if self._is_proven(number) else "strict")
            if drop is Standing.FAILED or (claim and claim.failed and not asked):
                self.standings[number] = Standing.FAILED
                continue
            if drop is Standing.OPEN:
                doubted.append(number)
            self.standings[number] = Standing.OPEN if asked or doubted[-1:] == [number] else drop
            draws += asked
        draws += self._follow_up(doubted)
        return draws + [draw for number in self.guards for draw in self._history_check(number)]

    def only_guards(self, number: int) -> bool:
        """Whether it has no unmet claim, so that bypassing task_success excuses it."""
        claim = self._claim(number)
        return not (claim and (claim.failed or claim.in_doubt))

    def finding(self, number: int) -> ScenarioFinding:
        case, claim = self._design.cases[number], self._claim(number)
        after, regressed = self.samples.tallies(number)[1], number in self._regressed
        failed = regressed or bool(claim and claim.failed)
        found = ScenarioFinding(
            name=case.name,
            status=claim.status if claim else "measured",
            verdict="none" if case.kind == "compare" else "fail" if failed else "pass",
            before=None,
            after=after,
            history=self.screen.history_after(number, failed=regressed or case.kind == "target"),
        )
        if not self._design.has_baseline:
            return found
        before = self.before(number)
        p = fisher_p(*before, *after)
        cleared = number in self._alphas and self.standings[number] is Standing.CLOSED
        status: ScenarioStatus = claims.status_of(before, after, p, cleared=cleared)
        return found._replace(
            status=claim.status if claim else "regressed" if regressed else status,
            before=before,
            p=p,
            interval=newcombe(before, after),
            recorded_runs=before.runs - len(self.samples.old(number)),
            decided_by=None if claim else self._regressed.get(number),
        )

    def before(self, number: int) -> Tally:
        """The baseline's samples, and the runs in its receipt unless fresh ones contradict them."""
        drawn, history = self.samples.tallies(number)[0], self.screen.history(number)
        if not self._is_compared(number, "regression"):
            return drawn
        history = history if drawn.runs else self._design.cases[number].history
        return Tally(drawn.passes + history.own_passes, drawn.runs + history.own_runs)

    def most_samples(self) -> int:
        total = 0
        for number in self.cases:
            case = self._design.cases[number]
            claimed = claims.most_runs(case.runs, self._design.policy.repeats) - case.runs
            total += claimed * (case.min_pass_rate is not None)
            total += claimed * 2 * self._is_compared(number, "target")
            if not self._is_compared(number, "regression"):
                continue
            total += 3 * SAMPLES_TO_CHECK_HISTORY
            if self._tests_each:
                least_alpha = self._alpha * EVEN_SHARE / len(self.guards)
                total += SCREEN_MULTIPLE * case.runs + 2 * self._most_pairs(number, least_alpha)
        return total

    def _is_compared(self, number: int, kind: str) -> bool:
        case = self._design.cases[number]
        return self._design.has_baseline and not case.same_request and case.kind == kind

    def _claim(self, number: int) -> claims.Claim | None:
        case = self._design.cases[number]
        if case.kind == "compare" or (case.kind != "target" and case.min_pass_rate is None):
            return None
        after = self.samples.tallies(number)[1]
        unmet = claims.below_minimum(after, case.min_pass_rate)
        if unmet or case.kind != "target" or not self._design.has_baseline:
            return unmet
        before = self.samples.tallies(number)[0]
        return claims.target(before, after, fisher_p(*before, *after))

    def _claim_draws(self, number: int) -> list[Draw]:
        case, claim = self._design.cases[number], self._claim(number)
        if not (claim and claim.in_doubt) or self.samples.is_replayed(number):
            return []
        if case.same_request and claim.status != "below_minimum":
            return []
        paired = self._is_compared(number, "target")
        held = len(self.samples.of(number, Series.PAIRED_PROPOSED if paired else Series.PROPOSED))
        total = min(
            claims.next_runs(held), claims.most_runs(case.runs, self._design.policy.repeats)
        )
        if total <= held:
            return []
        return pairs_up_to(number, total) if paired else [Draw(number, Series.PROPOSED, total)]

    def _evidence(self, number: int) -> float:
        again = self._design.cases[number].name in self._design.failed_before
        return self.screen.own_drop[number] + FAILED_BEFORE * again

    def _is_suspect(self, number: int) -> bool:
        new, case = self.samples.tallies(number)[1], self._design.cases[number]
        if new.rate == 1 and case.name not in self._design.failed_before:
            return False
        return self._evidence(number) > OPEN_ABOVE or self._has_collapsed(number)

    def _has_collapsed(self, number: int) -> bool:
        old, new = self.samples.tallies(number)
        return old.rate == 1 and new.rate == 0

    def _share_alpha(self) -> None:
        """Before any pair is read. The more a scenario looks like a drop, the more it gets."""
        weights = {
            number: math.exp(min(self._evidence(number), FAILED_BEFORE) / 2)
            for number in self.guards
            if self._is_suspect(number)
        }
        total = sum(weights.values()) or 1
        for number in self.guards:
            own = (1 - EVEN_SHARE) * weights.get(number, 0) / total
            self._alphas[number] = self._alpha * (own + EVEN_SHARE / len(self.guards))

    def _margin(self, number: int) -> float:
        assert self._rule
        allowed = self._rule.allowance(1.0) + self._rule.noise
        allowed = max(allowed, MARGIN_FOR_DECAY) if self._design.best_of else allowed
        return max(allowed, SMALLEST_MARGIN / max(self._design.cases[number].runs / 10, 1))

    def _most_pairs(self, number: int, alpha: float) -> int:
        """Whatever `repeats` is, enough to prove that a scenario has stopped passing."""
        if self._margin(number) >= 1:
            return 0
        scaled = most_pairs(MOST_PAIRS, self._design, self._design.cases[number].runs)
        return max(scaled, wins_to_prove(alpha, self._margin(number)))

    def _is_proven(self, number: int) -> bool:
        losses = [pair.loss(TASK_SUCCESS) for pair in self.samples.pairs(number)]
        return bool(losses) and proves(losses, self._alphas[number], self._margin(number))

    def _drop_standing(self, number: int) -> Standing:
        samples = self.samples
        if number in self._regressed or self._is_proven(number):
            return Standing.FAILED
        past = self._design.strict and self._is_past_tolerance(number)
        if not (past or self._is_suspect(number)):
            return Standing.CLOSED
        most = self._most_pairs(number, self._alphas[number])
        if len(samples.pairs(number)) < most and not samples.is_replayed(number):
            return Standing.OPEN
        return Standing.FAILED if past and samples.old(number) else Standing.CLOSED

    def _is_past_tolerance(self, number: int) -> bool:
        assert self._rule
        old, new = self.samples.tallies(number)
        before = old.rate if old.runs else 1.0
        return exceeds(before - new.rate, self._rule.allowance(before))

    def _alone_up_to(self, number: int) -> int | None:
        """Where history says what to expect, the proposed arm alone can end a doubt."""
        held = len(self.samples.of(number, Series.PROPOSED))
        most = SCREEN_MULTIPLE * self._design.cases[number].runs * bool(self._design.policy.repeats)
        old, new = self.samples.tallies(number)
        unclear = new.rate == 1 or OPEN_ABOVE < self._evidence(number) < PAIRS_ABOVE
        known = self.screen.history(number).runs >= WELL_KNOWN_RUNS
        known = known or (old.rate == 1 and new.runs - new.passes == 1 and new.passes > 1)
        if known and unclear and held < most and not self.samples.pairs_drawn(number):
            return min(grown(held, 3), most)
        return None

    def _follow_up(self, doubted: list[int]) -> list[Draw]:
        draws, confirming = [], []
        for number in doubted:
            if total := self._alone_up_to(number):
                draws.append(Draw(number, Series.PROPOSED, total))
            else:
                confirming.append(number)
        # One failure ends the evaluation, so the likeliest go first. The rest may never be needed.
        confirming = sorted(confirming, key=self._evidence, reverse=True)[:CONFIRMED_AT_ONCE]
        for place, number in enumerate(confirming):
            held, alpha = self.samples.pairs_drawn(number), self._alphas[number]
            total = grown(held, max(SMALLEST_ROUND // 2 // len(confirming), 2))
            sure = self._has_collapsed(number) and self._evidence(number) > PAIRS_ABOVE
            if sure and place < COLLAPSES_AT_ONCE:
                total = max(held + 1, wins_to_prove(alpha, self._margin(number)))
            draws += pairs_up_to(number, min(total, self._most_pairs(number, alpha)))
        return draws

    def _history_check(self, number: int) -> list[Draw]:
        """More samples where all of them say the opposite of history, which may be out of date."""
        samples, history = self.samples, self.screen.history(number)
        old, new = samples.tallies(number)
        if samples.is_replayed(number):
            return []
        if self.screen.may_be_fixed(number):
            held = len(samples.of(number, Series.PROPOSED))
            return [Draw(number, Series.PROPOSED, held + SAMPLES_TO_CHECK_HISTORY)]
        rate = history.passes / history.runs if history.runs else None
        if not (old.passes or new.passes):
            surprising = rate is not None and rate > USUALLY_PASSES
        elif rate is not None and rate < USUALLY_FAILS and old.passes == old.runs and new.rate == 1:
            surprising = True  # or a provider's recovery would be credited to the edit
        else:
            return []
        wanted = SAMPLES_TO_CHECK_HISTORY if old.runs and surprising else 1
        if old.runs >= wanted:
            return []
        held = len(samples.of(number, Series.FRESH_BASELINE))
        return [Draw(number, Series.FRESH_BASELINE, held + wanted - old.runs)]
