"""Runs blame, coverage and suggest in this process, on the real engine and cache."""

import os
from contextlib import chdir

from promptdiff import locations
from promptdiff.authoring.blame import blame
from promptdiff.authoring.coverage import coverage, selected_suites
from promptdiff.authoring.spending import Session
from promptdiff.authoring.suggest import suggest
from promptdiff.changes.sides import pick_sides
from promptdiff.contracts.order import Order
from promptdiff.engine.in_process import evaluate_in_process
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository


def engine(jobs, usd, dry_run, show):
    order = Order(jobs=jobs, environment=dict(os.environ), max_total_usd=usd, dry_run=dry_run)
    return evaluate_in_process(order, locations.cache_folder(), lambda now: show(now) or True)


def sides_of(project):
    with chdir(project.path):
        return pick_sides(Objects(Repository()), [], staged=False)


def blamed(project, **bounds):
    """The suite's report, and the files with the guilty hunks undone."""
    report, files = blame(sides_of(project), [], Session(engine, **bounds), trust=False)
    return report.suites[0], files


def covered(project, **bounds):
    suites = selected_suites(sides_of(project).proposed.suites, [])
    return coverage(suites, Session(engine, **bounds), full=False).suites[0]


def suggested(project, *, write=False, **bounds):
    sides = sides_of(project)
    suites = selected_suites(sides.proposed.suites, [])
    return suggest(sides, suites, Session(engine, **bounds), write=write).suites[0]
