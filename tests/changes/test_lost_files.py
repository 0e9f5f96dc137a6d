import pytest

from tests.support.project import scenario


def with_policy(project, value, *, in_scenario=False):
    render = {"render": {"vars": {"policy": value}}}
    if in_scenario:
        project.suite(scenarios=[scenario("refund", **render)])
    else:
        project.suite(**render)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "written", "in_scenario", "mended"),
    [
        ("policy.md", "policy.md", False, "rules.md"),
        ("POLICY", "POLICY", True, "rules.md"),
        ("policy.md", "rule.md", False, {"text": "rule.md"}),
    ],
    ids=["renamed", "in-a-scenario", "mistyped"],
)
def test_a_variable_whose_file_is_gone_is_refused_until_it_is_mended(
    hooked, name, written, in_scenario, mended
):
    hooked.edit("{{policy}}")
    hooked.write(f"prompts/{name}", "Be fair.")
    with_policy(hooked, name, in_scenario=in_scenario)
    hooked.save()
    hooked.git("mv", f"prompts/{name}", "prompts/rules.md")
    with_policy(hooked, written, in_scenario=in_scenario)
    assert f'no file is named "{written}" now' in hooked.commit(code=1).text
    assert hooked.receipts() == []
    with_policy(hooked, mended, in_scenario=in_scenario)
    hooked.commit()


def test_a_value_that_was_always_text_blocks_no_edit(hooked):
    with_policy(hooked, "report.md")
    hooked.save()
    hooked.edit("Write to {{policy}}.")
    assert "PASS" in hooked.commit().text
