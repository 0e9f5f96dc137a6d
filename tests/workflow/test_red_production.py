"""Which earlier prompt CI compares production with, after a push that should not have landed."""

import pytest

from promptdiff.changes.sides import side_at
from promptdiff.receipts.ledger import Ledger
from promptdiff.workflow.production import tracked_remote
from promptdiff.workflow.releases import unproven_in_production
from tests.support.project import PROMPT, SCENARIOS, scenario
from tests.support.shipments import Shipments


def compared_with(history):
    objects = history.objects
    remote, tip = tracked_remote(objects.repository), side_at(objects, history.production)
    found = unproven_in_production(objects, Ledger(objects), remote, tip)
    return [sides.baseline.suites.source.read(PROMPT).decode() for sides in found]


def test_a_failure_counts_until_a_prompt_passes_against_the_one_before_it(project):
    history = Shipments(project)
    history.ship("fit")
    fit = history.production
    assert compared_with(history) == []
    history.ship("failed", "fail")
    assert compared_with(history) == ["fit"]
    history.ship("no worse")
    assert compared_with(history) == ["fit"]
    history.evaluate(fit, "pass")
    history.ship("later")
    assert compared_with(history) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("later", "baselines"),
    [
        ([("failed", "fail"), ("fit", None)], []),
        ([("excused", "bypass")], []),
        ([("untested", None), ("also untested", None)], ["fit"]),
        ([("untested", None), ("tested", "pass")], []),
        ([("failed", "fail"), ("no worse", "pass"), ("worse still", "fail")], ["fit"]),
    ],
)
def test_what_makes_up_for_a_prompt_that_did_not_pass(project, later, baselines):
    history = Shipments(project)
    for text, verdict in (("fit", "pass"), *later):
        history.ship(text, verdict)
    assert compared_with(history) == baselines


@pytest.mark.parametrize(
    ("failed", "verdict", "baselines"),
    [
        (["refund"], "bypass", []),
        pytest.param(["refund"], "waived", [], marks=pytest.mark.slow),
        pytest.param(["refund", "login"], "bypass", ["fit"], marks=pytest.mark.slow),
    ],
)
def test_a_failure_can_be_excused_after_the_tests_have_grown(project, failed, verdict, baselines):
    history = Shipments(project)
    history.ship("fit")
    fit = history.production
    history.commit("failed", None)
    history.evaluate(fit, "fail", failed)
    history.push(None)
    project.suite(scenarios=[scenario(name) for name in (*SCENARIOS, "more")])
    project.save()
    history.push(None)
    history.evaluate(fit, verdict)
    history.ship("later")
    assert compared_with(history) == baselines
