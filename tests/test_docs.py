"""The manual's commands run, its suites load, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from promptdiff.cli.registry import COMMANDS, parser_for
from promptdiff.suite.format.decoding import SuiteDecoder, to_suite
from promptdiff.suite.format.keys import ScenarioKeys, Suite
from tests.support.claude_stand_in import install_claude
from tests.support.project import Folder

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
EXAMPLES = sorted(ROOT.glob("examples/*/*.promptdiff.yaml"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    script = "".join(blocks(page, "sh"))
    return [found[0] for found in re.finditer(r".*<<'END'\n(?s:.*?)\nEND|.+", script)]


def test_the_tutorial_goes_as_it_says(project, remote, model, monkeypatch):
    def route(request):
        billing = "charged" in request.user and "billing" in request.system
        return '{"queue": "billing"}' if billing else '{"queue": "general"}'

    model.script = route
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    project.promptdiff("uninstall")
    project.git("rm", "-rq", "prompts")
    project.save()
    for command in commands(ROOT / "docs/tutorial.md"):
        project.shell(command, code=1 if command.endswith("# blocked") else 0)
    assert remote.id_of("main") == project.id_of("HEAD")
    assert [receipt["verdict"] for receipt in remote.receipts()] == ["pass", "fail", "pass", "pass"]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["receipts.md", "daemon.md", "harness.md"])
def test_a_reference_pages_commands_run(hooked, tmp_path, monkeypatch, page):
    monkeypatch.setenv("PATH", install_claude(tmp_path / "bin").path)
    hooked.write("triage.md", "Route.")
    hooked.edit("Be kind.")
    hooked.commit()
    printed = [hooked.shell(command).text for command in commands(ROOT / "docs" / page)]
    assert printed and all(printed)


def test_every_command_in_the_manual_has_flags_that_exist():
    lines = [line for page in PAGES for line in commands(page)]
    calls = [found[1] for line in lines if (found := re.match(r"(?:git )?promptdiff\b(.*)", line))]
    assert len(calls) > 15
    for call in calls:
        words = shlex.split(call, comments=True)
        name = words.pop(0) if words and words[0] in COMMANDS else ""
        assert parser_for(name).read(words).run


def test_every_suite_in_the_manual_fits_the_format():
    documents = [yaml.safe_load(block) for page in PAGES for block in blocks(page, "(?:yaml|json)")]
    suites = [each for each in documents if not {"repos", "verdict"} & set(each)]
    assert len(suites) > 20
    for suite in suites:
        assert to_suite(SuiteDecoder("the manual", str, bool).suite(suite), "the manual") != Suite()


def test_the_suite_reference_names_every_key():
    reference = (ROOT / "docs/suites.md").read_text()
    keys = {*Suite.__struct_encode_fields__, *ScenarioKeys.__struct_encode_fields__}
    assert [key for key in keys if not re.search(rf"`{key}[`.]", reference)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.parent.name)
def test_each_example_runs(example, model, tmp_path, monkeypatch):
    def script(request):
        fails = re.search("should have checked|satisfaction", request.user)
        return '{"verdict": "fail"}' if fails else '{"verdict": "pass"}'

    model.script = script
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_BASE_URL", model.url)
    monkeypatch.setenv("PATH", install_claude(tmp_path / "bin").path)
    folder = Folder(shutil.copytree(example.parent, tmp_path / "example"))
    measure = ("measure", "--scenario", example.name, "--runs", "1", "--json")
    if example.parent.name == "judge":
        folder.shell(folder.promptdiff(*measure, code=2).step("run"))
    assert folder.promptdiff(*measure).json["suites"][0]["verdict"] == "measured"
