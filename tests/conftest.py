import os
import signal
import sys

import pytest
from hypothesis import settings

from promptdiff.daemon import client
from tests.support.endpoint import Endpoint
from tests.support.project import ORIGINAL, PROMPT, Folder, Project, obedient

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("quick")

FOREIGN_PREFIXES = (
    *("ANTHROPIC_", "CLAUDE", "OPENAI_", "AWS_", "BOTO_"),
    *("GIT_", "XDG_", "PROMPTDIFF_", "PRE_COMMIT"),
)
GIT_CONFIG = """\
[user]
name = Test User
email = test@example.invalid
[init]
defaultBranch = main
"""

# Downloads are shared with the real home, so that a test never fetches one twice.
os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
os.environ.setdefault("UV_CACHE_DIR", os.path.expanduser("~/.cache/uv"))

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as failed")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Gives each test its own HOME, git config and PROMPTDIFF_HOME, and no one's keys."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(FOREIGN_PREFIXES) or name in ("NO_COLOR", "FORCE_COLOR", "COLUMNS"):
            monkeypatch.delenv(name)
    (folder / ".gitconfig").write_text(GIT_CONFIG)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PROMPTDIFF_HOME", str(folder / "promptdiff"))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("GIT_EDITOR", "true")
    yield folder
    client.stop()


@pytest.fixture
def model():
    with Endpoint(obedient) as endpoint:
        yield endpoint


@pytest.fixture
def folder(tmp_path, model):
    """A prompt and its suite, outside git."""
    folder = Folder(tmp_path / "files", model)
    folder.write(PROMPT, ORIGINAL)
    folder.suite()
    return folder


@pytest.fixture
def project(folder):
    """The same, committed."""
    project = Project.create(folder.path, folder.endpoint)
    project.save()
    return project


@pytest.fixture
def hooked(project):
    project.promptdiff("install")
    return project


@pytest.fixture
def remote(project):
    """A bare `origin` that has the project's first commit. The hooks are installed."""
    remote = Project(project.path.parent / "remote.git", project.endpoint)
    remote.git("init", "-q", "--bare")
    project.git("remote", "add", "origin", str(remote.path))
    project.git("push", "-qu", "origin", "main")
    project.promptdiff("install")
    return remote
