import pytest

from tests.targets.shell.stand_in import StandIn


@pytest.fixture
def stand_in(tmp_path):
    return StandIn(tmp_path / "the tools")
