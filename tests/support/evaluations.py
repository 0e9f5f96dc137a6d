"""Runs the engine in the test's own process, on a suite file and two prompts."""

import os

from promptdiff import locations
from promptdiff.contracts.order import Order
from promptdiff.engine.in_process import evaluate_in_process
from promptdiff.files.disk import DiskSource
from promptdiff.suite.arm.arm import keys_of_arm, read_arm
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import literal_kinds, read_bench
from promptdiff.suite.format.loading import read_suite
from tests.support.project import SUITE


def parts_of(path):
    source = DiskSource(keyed_by_content=True)
    suite = read_suite(source, str(path))
    arms = [
        read_arm(source, suite, keys_of_arm(suite.keys, name)) for name in ("baseline", "proposed")
    ]
    return source, suite, read_bench(source, suite), *arms


def job_of(path):
    parts = parts_of(path)
    kinds = literal_kinds(parts[2], first="regression")
    both = ("baseline", "proposed")
    return assemble(*parts, rules="gate", kinds=kinds, environment=os.environ, cached_arms=both)


def evaluate(folder, edit="Be kind.", **keys):
    folder.write("prompts/edit.md", edit)
    folder.suite(**{"proposedSkills": ["edit.md"]} | keys)
    order = Order(jobs=[job_of(folder.path / SUITE)], environment=dict(os.environ))
    return evaluate_in_process(order, locations.cache_folder(), lambda progress: True)[0]
