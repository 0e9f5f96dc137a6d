"""Three clones, a server that checks pushes, and the action as their CI."""

import os

import pytest

from tests.support.endpoint import Answer
from tests.support.forge import Forge
from tests.support.project import ORIGINAL, PROMPT, SCENARIOS, Project, obedient, scenario

KEY = {"TEAM_KEY": "sk-the-teams-key"}


class Clone(Project):
    """With an environment of its own."""

    def __init__(self, remote, name, **variables):
        super().__init__(remote.clone(remote, name).path, remote.endpoint)
        self.variables = variables

    def run(self, *command, **options):
        return super().run(*command, env=os.environ | self.variables, **options)


class Hosting:
    def __init__(self, forge, remote):
        self.forge, self.remote = forge, remote
        self.merger = remote.clone(remote, "merge-button", hooks=False)
        self.checked = remote.id_of("main")

    def check(self, number, branch, code=0):
        """Returns how many calls it took."""
        self.remote.calls()
        self.forge.pull_request(self.remote, number, branch, env=KEY, code=code)
        return self.remote.calls()

    def merge(self, branch, code=0):
        """Only the server's hook stands in its way."""
        self.merger.git("fetch", "-q")
        self.merger.git("reset", "-q", "--hard", "origin/main")
        self.merger.git("merge", "--no-ff", "--no-edit", f"origin/{branch}")
        self.merger.git("push", code=code)

    def assert_main_is_green(self):
        """With no key, so it passes only on receipts that were there when main moved."""
        self.forge.push(self.remote, self.checked)
        self.checked = self.remote.id_of("main")
        assert "BREAK" not in self.prompt("main")

    def prompt(self, ref):
        return self.remote.git("show", f"{ref}:{PROMPT}").stdout


@pytest.mark.slow
def test_a_team_merges_releases_and_rolls_back_with_no_waiver(project, remote, model, tmp_path):
    project.suite(apiKeyEnv="TEAM_KEY")
    project.write(".promptdiffconfig", "[promptdiff]\n\tprotect = main refs/tags/v*\n")
    project.commit()
    project.git("push")
    remote.promptdiff("install", "--server")
    maintainer, author = (
        Clone(
            remote,
            name,
            PROMPTDIFF_HOME=str(tmp_path / f"{name}-home"),
            PROMPTDIFF_NO_DAEMON="1",
            **KEY,
        )
        for name in ("maintainer", "author")
    )
    keyless = Clone(remote, "keyless")

    with Forge(tmp_path) as forge:
        hosting = Hosting(forge, remote)

        # Two pull requests touch one prompt. One comes with its receipt.
        author.git("switch", "-c", "kind")
        author.edit("Be kind.")
        assert "PASS" in author.commit().text
        author.git("push", "origin", "kind")
        assert hosting.check(1, "kind") == 0

        keyless.git("switch", "-c", "greet")
        keyless.write(PROMPT, f"Greet. BREAK refund\n{ORIGINAL}")
        assert "CI will evaluate" in keyless.commit().text
        assert "CI will evaluate" in keyless.git("push", "origin", "greet").text
        assert hosting.check(2, "greet", code=1) > 0
        hosting.merge("greet", code=1)
        keyless.write(PROMPT, f"Greet.\n{ORIGINAL}")
        keyless.commit()
        keyless.git("push", "origin", "greet")

        # A scenario is added on main, so the first one's receipt no longer fits.
        scenarios = [scenario(name) for name in (*SCENARIOS, "chargeback")]
        maintainer.suite(apiKeyEnv="TEAM_KEY", scenarios=scenarios)
        maintainer.commit()
        maintainer.git("push")
        hosting.merge("kind", code=1)
        for number, branch in enumerate(("kind", "greet"), 1):
            assert hosting.check(number, branch) > 0
            hosting.merge(branch)
            hosting.assert_main_is_green()
            (comment,) = forge.bodies(number)
            assert "PASS" in comment
        assert hosting.prompt("main") == f"Greet.\n{ORIGINAL}Be kind.\n"

        # The commit that failed is in main's history now, and still cannot be released.
        maintainer.git("pull")
        maintainer.git("tag", "v0", "origin/greet~")
        maintainer.git("push", "origin", "v0", code=1)
        maintainer.git("tag", "v1")
        maintainer.git("push", "origin", "v1")

        # In an outage a new edit cannot ship, but whoever is on call can revert.
        model.script = lambda request: Answer(status=503, headers={"x-should-retry": "false"})
        maintainer.edit("Apologise.")
        assert "INCOMPLETE" in maintainer.commit(code=1).text
        remote.calls()
        keyless.git("switch", "main")
        keyless.git("pull")
        keyless.git("revert", "--no-edit", "-m1", "HEAD")
        keyless.git("tag", "v2")
        assert "ROLLBACK" in keyless.git("push", "origin", "main", "v2").text
        hosting.assert_main_is_green()
        assert (hosting.prompt("v2"), remote.calls()) == (f"{ORIGINAL}Be kind.\n", 0)

    model.script = obedient
    author.git("switch", "main")
    author.git("pull")
    author.edit("Be quick.")
    author.commit()
    author.git("push")
    newest = author.promptdiff("log", "--json").json["entries"][:2]
    assert [bool(entry["rollback"]) for entry in newest] == [False, True]
    assert {receipt["verdict"] for receipt in remote.receipts()} == {"pass", "fail"}
    assert not any("bypass" in receipt for receipt in remote.receipts())
