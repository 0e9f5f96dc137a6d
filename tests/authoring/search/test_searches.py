import random
from statistics import fmean

import pytest

from benchmarks.probing import Model, blame, coverage
from promptdiff.authoring.search.asking import run
from promptdiff.authoring.search.causes import Causes, Symptom, find_causes
from promptdiff.authoring.search.guards import Case, Guards, find_guards


@pytest.mark.parametrize(
    ("sizes", "least"), [((1,), 0.95), ((2,), 0.9), ((1, 1), 0.9), ((3,), 0.9)]
)
def test_blame_finds_exactly_the_guilty_hunks_through_noise(sizes, least):
    right, calls = zip(*(blame(random.Random(seed), sizes) for seed in range(40)), strict=True)
    assert fmean(right) >= least
    assert fmean(calls) <= 100


def test_coverage_labels_lines_through_noise_and_costs_less_after_an_edit():
    trials = [coverage(random.Random(seed), edit=True) for seed in range(5)]
    assert fmean(right for right, _, _ in trials) >= 0.95
    assert fmean(first for _, _, first in trials) <= 600
    assert all(again < first for _, again, first in trials)


def test_each_symptom_gets_its_own_cause_and_one_that_does_not_recur_gets_none():
    model = Model(
        random.Random(0), lambda applied, case: {0: 1, 1: 4, 2: 1}.get(case) not in applied
    )
    causes = Causes(6)
    symptoms = [Symptom(name, (case,)) for case, name in enumerate("abcd")]
    run(find_causes(causes, symptoms), lambda asks: model.draw(asks, frozenset))
    assert causes.found == {frozenset([1]): ["a", "c"], frozenset([4]): ["b"]}
    assert (causes.cured, causes.not_reproduced) == (["a", "b", "c"], ["d"])


@pytest.mark.parametrize(
    ("passes", "guarded"),
    [
        (lambda removed: not {2, 6} <= removed, set()),  # either of two will do
        (lambda removed: 3 in removed or 4 not in removed, {4}),  # a rule, and its exception
        (lambda removed: len(removed) < 3 and 7 not in removed, {7}),  # no big cut survives
        (lambda removed: False, set()),
    ],
)
def test_an_instruction_is_guarded_only_if_removing_it_alone_is_noticed(passes, guarded):
    model, guards = Model(random.Random(0), lambda removed, _: passes(removed)), Guards()
    run(find_guards(guards, range(10), [Case(0)], {}), lambda asks: model.draw(asks, frozenset))
    assert set(guards.guarded) == guarded
    assert all(guards.is_cleared(n, [Case(0)]) for n in set(range(10)) - guarded)


@pytest.mark.parametrize("guilty", [{0}, {2}, {4}, {7}, {1, 6}, {3, 5}])
def test_hunks_that_cannot_be_built_apart_are_blamed_only_if_they_are_guilty(guilty):
    model, causes = Model(random.Random(0), lambda applied, _: not guilty <= applied), Causes(8)

    def draw(ask):
        is_torn = any(len(ask.variant & pair) == 1 for pair in ({1, 6}, {3, 5}))
        return None if is_torn else model.draw([ask], frozenset)[0]

    run(find_causes(causes, [Symptom("a", (0,))]), lambda asks: list(map(draw, asks)))
    assert (causes.guilty, causes.cured) == (guilty, ["a"])
