import pytest

from tests.support.forge import Forge


@pytest.fixture
def forge(tmp_path):
    with Forge(tmp_path) as forge:
        yield forge
