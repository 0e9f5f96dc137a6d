import pytest
import yaml

from promptdiff.git.hooks.hook_files import CLIENT_HOOKS
from promptdiff.git.hooks.installation import install
from promptdiff.git.hooks.pre_commit import PUBLISHED
from promptdiff.git.repository import Repository
from tests.support.hooks import add_hook, assert_gated, diagnosis, use_hook_tools, without_fallback

CONFIG = ".pre-commit-config.yaml"
BOTH = [{"id": "promptdiff"}, {"id": "promptdiff-verify"}]
LOCAL = [{"id": id, "name": id, "language": "system"} | keys for id, keys in PUBLISHED.items()]
ALL_TYPES = [f"--hook-type={name}" for name in CLIENT_HOOKS]


def config(hooks, repo="../promptdiff"):
    revision = {} if repo == "local" else {"rev": "v1"}
    return yaml.safe_dump({"repos": [{"repo": repo, "hooks": hooks} | revision]})


def not_running(project):
    said = diagnosis(project.path)
    return [] if said.startswith("ok") else [name for name in CLIENT_HOOKS if name in said]


def test_a_shim_counts_only_where_git_would_run_it(project):
    hooks = project.path / ".git/hooks"
    list(install(Repository(str(project.path))))
    assert not_running(project) == []
    (hooks / "pre-push").chmod(0o644)
    (hooks / "pre-commit").rename(hooks / "pre-commit.legacy")
    add_hook(project, ".git/hooks/pre-commit", "true")
    assert not_running(project) == ["pre-commit", "pre-push"]
    list(install(Repository(str(project.path))))
    assert not_running(project) == []
    for elsewhere in (".githooks", "/dev/null"):
        project.git("config", "core.hooksPath", elsewhere)
        assert not_running(project) == list(CLIENT_HOOKS)


def test_the_framework_counts_only_for_the_hooks_that_it_would_run(project, monkeypatch):
    every = list(CLIENT_HOOKS)
    project.write(CONFIG, config(BOTH))
    add_hook(project, ".git/hooks/pre-commit", "true")
    assert not_running(project) == every
    project.run("pre-commit", "install")
    assert not_running(project) == ["pre-merge-commit", "pre-push"]
    project.run("pre-commit", "install", *ALL_TYPES)
    for text, missing in [
        ("repos: []\n# - id: promptdiff\n", every),
        ("repos: [", every),
        (config([{"id": "promptdiff-lint"}]), every),
        (config(BOTH[:1]), ["pre-push"]),
        (config([BOTH[0] | {"stages": ["manual"]}, BOTH[1]]), every[:2]),
        (config([BOTH[0] | {"stages": ["commit"]}, BOTH[1]]), ["pre-merge-commit"]),
        (config([BOTH[0], BOTH[1] | {"always_run": False}]), ["pre-push"]),
        (config([hook | {"entry": "true"} for hook in LOCAL], "local"), every),
        (config(LOCAL, "local"), []),
        (config(BOTH), []),
    ]:
        project.write(CONFIG, text)
        assert not_running(project) == missing, text
    monkeypatch.setenv("SKIP", "flake8, promptdiff-verify")
    assert not_running(project) == ["pre-push"]


def test_what_is_assumed_of_the_published_hooks_is_true(pytestconfig):
    published = yaml.safe_load((pytestconfig.rootpath / ".pre-commit-hooks.yaml").read_text())
    assert {
        it["id"]: {key: it[key] for key in PUBLISHED[it["id"]]} for it in published
    } == PUBLISHED


@pytest.mark.slow
def test_prek_runs_the_gate_when_doctor_says_so(project, remote, monkeypatch):
    use_hook_tools(monkeypatch)
    project.promptdiff("uninstall")
    project.write(CONFIG, config([hook | {"verbose": True} for hook in LOCAL], "local"))
    assert not_running(project) == list(CLIENT_HOOKS)
    project.run("prek", "install", *ALL_TYPES)
    assert not_running(project) == []
    assert_gated(project)


@pytest.mark.slow
def test_the_hooks_survive_prek_being_installed_before_and_after(project, monkeypatch):
    use_hook_tools(monkeypatch)
    without_fallback(project)
    hello = {"id": "hello", "name": "hello", "entry": "true", "language": "system"}
    project.write(CONFIG, config([hello], "local"))
    project.save()
    for number, installer in enumerate(["prek", "promptdiff", "prek", "promptdiff"]):
        project.run(installer, "install")
        project.edit(f"Rule {number}.")
        printed = project.commit().text
        assert (printed.count("hello.."), printed.count("PASS")) == (1, min(number, 1))
