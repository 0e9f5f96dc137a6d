import pytest

from tests.support.hooks import adopt_husky, adopt_lefthook, use_hook_tools, without_fallback

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def tools(project, monkeypatch):
    use_hook_tools(monkeypatch)
    without_fallback(project)


def adopt_lfs(project):
    project.git("lfs", "install", code=None)  # it complains of a hook that is not its own
    project.git("lfs", "track", "*.bin")


def assert_uploaded(project, remote, content):
    project.write("model.bin", content)
    project.commit()
    project.git("push")
    assert content in [file.read_text() for file in remote.path.glob("*/objects/*/*/*")]


@pytest.mark.parametrize("adopt_manager", [lambda project: None, adopt_husky, adopt_lefthook])
def test_lfs_adopted_after_install_uploads_its_objects(project, remote, adopt_manager):
    adopt_manager(project)
    project.promptdiff("install")
    adopt_lfs(project)
    assert_uploaded(project, remote, "weights")
    project.edit("Be kind.")
    project.save()
    assert "No receipt" in project.git("push", code=1).text


@pytest.mark.parametrize("adopt_manager", [lambda project: None, adopt_lefthook])
def test_lfs_adopted_first_uploads_until_and_after_uninstall(project, remote, adopt_manager):
    project.promptdiff("uninstall")
    adopt_lfs(project)
    adopt_manager(project)
    project.promptdiff("install")
    assert_uploaded(project, remote, "weights")
    project.promptdiff("uninstall")
    assert_uploaded(project, remote, "new weights")


def test_lfs_uploads_from_a_linked_worktree_and_a_storage_of_its_own(project, remote):
    project.git("config", "lfs.storage", "big files")
    adopt_lfs(project)
    project.save()
    project.git("config", "push.default", "current")
    project.git("worktree", "add", "../linked")
    assert_uploaded(type(project)(project.path.parent / "linked"), remote, "weights")


def test_a_failed_upload_stops_the_push(project, remote):
    adopt_lfs(project)
    project.write("model.bin", "weights")
    project.commit()
    remote.write("lfs", "a file, where the folder should go")
    project.git("push", code=1)
    assert remote.id_of("main") != project.id_of("HEAD")
