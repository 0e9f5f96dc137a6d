import os

from promptdiff.changes.matching import SuiteChanges
from promptdiff.changes.sides import side_at
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from tests.support.project import SUITE


def suites_at(project, commit):
    return side_at(Objects(Repository(str(project.path))), commit).suites


def test_a_copy_of_promptdiff_brings_no_suites_but_another_action_does(project):
    for name in ("promptdiff", "ours"):
        project.write(f".github/actions/{name}/action.yml", "")
        project.write(f".github/actions/{name}/examples/a.promptdiff.yaml", "")
    project.write(".github/actions/promptdiff/promptdiff/__main__.py", "")
    found = suites_at(project, project.save()).paths
    assert found == [".github/actions/ours/examples/a.promptdiff.yaml", SUITE]


def test_a_suite_hidden_in_such_a_folder_still_judges_the_edit_that_hides_it(project):
    before = project.id_of("HEAD")
    project.write("prompts/action.yml", "")
    project.write("prompts/promptdiff/__main__.py", "")
    project.edit("BREAK refund")
    found = SuiteChanges(suites_at(project, before), suites_at(project, project.save()))
    assert found.removed == [SUITE]
    assert [change.on_earlier_tests for change in found.changes] == [True]


def test_a_path_is_found_whatever_its_name(project):
    names = ["é.md", os.fsdecode(b"\xff.md"), "prompts.md", "prompts/..."]
    for name in names:
        project.write(name, "")
    project.git("add", "-A")
    project.git("commit", "-qm", "Add")
    source = suites_at(project, project.id_of("HEAD")).source
    assert [source.kind(name) for name in names] == ["file"] * len(names)
    assert [source.kind(name) for name in ("prompt", "é.md\0", "prompts/.", "é.md/a")] == [None] * 4
