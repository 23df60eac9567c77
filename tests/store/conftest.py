from contextlib import closing

import pytest

from farm.store import open_database
from tests.postgres import shared_server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("FARM_DATABASE", shared_server().new_database())
    with closing(open_database(tmp_path / "a home?")) as database:
        yield database
