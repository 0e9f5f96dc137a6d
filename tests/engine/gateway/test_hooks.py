"""An application in a repository, through the hooks."""

import pytest

from tests.support.project import PROMPT, scenario

NO_MODEL = dict.fromkeys(["agent", "runner", "model", "baseUrl"])


def set_up(project, command, inputs=("/prompts/*.md",)):
    app = {"command": command, "inputs": list(inputs)}
    project.suite(**NO_MODEL, app=app, scenarios=[scenario("refund")], runs=1)
    project.write(PROMPT, "right\n")
    project.save()


@pytest.mark.slow
def test_an_edit_that_is_read_from_the_checkout_gets_no_receipt(hooked):
    set_up(hooked, f"cat {hooked.path / PROMPT}")
    hooked.edit("still right")
    for _ in range(2):
        assert f"reads {PROMPT} from the checkout" in hooked.commit(code=None).text
    assert hooked.receipts() == []


def test_a_workspace_package_is_each_sides_own(hooked):
    hooked.write(".gitignore", "node_modules\n")
    hooked.write("packages/rules/package.json", "{}")
    hooked.write("packages/rules/text", "right")
    hooked.write("node_modules/other/text", "installed")
    (hooked.path / "node_modules/@team").mkdir()
    (hooked.path / "node_modules/@team/rules").symlink_to("../../packages/rules")
    set_up(hooked, "cd ../node_modules && cat other/text @team/rules/text", ["/packages/**"])
    hooked.write("packages/rules/text", "wrong")
    blocked = hooked.commit(code=1).text
    assert "installedright" in blocked and "installedwrong" in blocked


@pytest.mark.slow
def test_verify_runs_nothing_and_a_strangers_inputs_need_trust(project, tmp_path):
    project.write("app/run.sh", "echo right")
    set_up(project, "sh app/run.sh")
    project.git("checkout", "-qb", "theirs")
    project.write("app/run.sh", f"touch {tmp_path / 'ran'}; echo right")
    project.save()
    project.git("checkout", "-q", "main")
    project.promptdiff("verify", "theirs", "--base", "main", code=1)
    assert "app/run.sh differs" in project.promptdiff("main", "theirs", code=2).text
    assert not (tmp_path / "ran").exists()
    page = project.promptdiff("main", "theirs", "--trust", "--format", "html").stdout
    assert (tmp_path / "ran").exists() and "made no call through the gateway" in page
