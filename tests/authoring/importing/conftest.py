import pytest


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch, home):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


@pytest.fixture
def echo(model, monkeypatch):
    """The `openai` runner's endpoint, which answers with the user's message."""
    model.script = lambda request: request.user
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    return model
