"""Runs the engine on one arm, which draws exactly `runs` samples of each scenario."""

import os

from promptdiff import locations
from promptdiff.contracts.order import Order
from promptdiff.engine.in_process import evaluate_in_process
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import literal_kinds
from tests.support.evaluations import parts_of
from tests.support.project import SUITE, scenario


def measuring_job(folder, **keys):
    """One run of one scenario, unless the keys say otherwise. Its samples are cached."""
    folder.suite(**{"scenarios": [scenario("a")], "runs": 1} | keys)
    source, suite, bench, _, arm = parts_of(folder.path / SUITE)
    return assemble(
        *(source, suite, bench, None, arm),
        rules="measure",
        kinds=literal_kinds(bench, first="target"),
        environment=os.environ,
        cached_arms=("proposed",),
    )


def run_jobs(*jobs):
    order = Order(jobs=list(jobs), environment=dict(os.environ))
    return evaluate_in_process(order, locations.cache_folder(), lambda progress: True)


def measure(folder, **keys):
    return run_jobs(measuring_job(folder, **keys))[0]


def only_arm(result):
    assert result.errors == []
    return result.scenarios[0].proposed
