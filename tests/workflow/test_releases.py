import pytest

from tests.support.project import ORIGINAL, PROMPT, SUITE, scenario


def tag_then_mend(project):
    project.git("tag", "v1")
    project.write(PROMPT, f"{ORIGINAL}Be kind.\n")
    project.suite()
    project.commit()
    project.git("push")


@pytest.mark.slow
def test_a_tag_on_a_prompt_that_failed_is_refused_after_its_fix_has_shipped(project, remote):
    project.edit("BREAK refund")
    project.commit(code=1)
    project.save()
    tag_then_mend(project)
    project.promptdiff("verify", "v1", code=1)
    refused = project.git("push", "origin", "v1", code=1)
    remote.promptdiff("install", "--server")
    project.git("push", "--no-verify", "origin", "v1", code=1)
    project.shell(refused.step("Ship it anyway"))
    project.git("push", "origin", "v1")


def test_a_tag_on_an_earlier_prompt_that_passed_is_free(project, remote):
    project.edit("Be quick.")
    project.commit()
    tag_then_mend(project)
    project.calls()
    project.git("tag", "v0", "HEAD~2")
    project.git("push", "origin", "v0", "v1")
    assert project.calls() == 0


@pytest.mark.slow
@pytest.mark.parametrize("lapse", ["unjudged", "moved aside"])
def test_tests_that_lapsed_and_came_back_count_for_a_tag_in_between(project, remote, lapse):
    if lapse == "unjudged":
        project.suite(gate={"p95_latency_ms": False, "task_success": False})
    else:
        project.git("mv", SUITE, f"{SUITE}.off")
    project.commit()
    project.edit("BREAK refund")
    project.commit()
    tag_then_mend(project)
    assert "v1" in project.git("push", "origin", "v1", code=1).text


@pytest.mark.slow
@pytest.mark.parametrize(("edit", "code"), [("BREAK refund", 1), ("Be quick.", 0)])
def test_a_pass_during_a_lapse_does_not_vouch_for_a_tag_after_it(project, remote, edit, code):
    project.suite(gate={"p95_latency_ms": False, "task_success": False})
    project.commit()
    project.edit(edit)
    project.commit()
    project.suite()
    project.commit()
    tag_then_mend(project)
    project.git("push", "origin", "v1", code=code)


@pytest.mark.slow
def test_tests_that_lapsed_in_two_steps_all_count(project, remote):
    project.suite(gate={"p95_latency_ms": False, "task_success": False})
    project.commit()
    project.suite(scenarios=[scenario("login")])
    project.commit()
    project.edit("BREAK refund")
    project.commit()
    tag_then_mend(project)
    project.git("push", "origin", "v1", code=1)
