"""A suite as `init` leaves it."""

from tests.support.project import SUITE


def test_a_suite_with_no_scenarios_is_free_to_add_but_passes_no_edit(project):
    project.git("rm", "-q", SUITE)
    project.save()
    project.promptdiff("install")
    project.suite(scenarios=None)
    assert "has no scenarios, so an edit" in project.commit().text
    project.suite(scenarios=None, model="corrected")
    project.commit()
    project.edit("BREAK refund")
    refused = project.commit(code=None)
    assert refused.returncode
    for way_on in ("promptdiff import FILE", "promptdiff suggest", "--waive"):
        assert way_on in refused.text
    assert "promptdiff suggest" in project.promptdiff("measure", "--scenario", SUITE, code=2).text
    assert project.calls() == 0
    project.suite()
    assert project.report(code=1)["suites"][0]["verdict"] == "fail"
