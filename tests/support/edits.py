"""The job that a gate makes of a repository's uncommitted edit, built in the test's own process."""

import os
from contextlib import chdir

from promptdiff.changes.sides import pick_sides
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import literal_kinds
from tests.support.project import SUITE


def job_of_edit(project):
    with chdir(project.path):
        sides = pick_sides(Objects(Repository()), [], staged=False)
        old, new = sides.baseline.suites.at(SUITE), sides.proposed.suites.at(SUITE)
        parts = new.source, new.file, new.bench, old.arm, new.arm
        kinds = literal_kinds(new.bench, first="regression")
        return assemble(*parts, rules="gate", kinds=kinds, environment=os.environ)
