import os

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("quick")

FOREIGN_PREFIXES = ("ANTHROPIC_", "CLAUDE", "OPENAI_", "GIT_", "XDG_", "PROMPTDIFF_", "PRE_COMMIT")
GIT_CONFIG = """\
[user]
name = Test User
email = test@example.invalid
[init]
defaultBranch = main
"""

# Downloaded models are shared with the real home, so that a test never fetches one twice.
os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))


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
    return folder
