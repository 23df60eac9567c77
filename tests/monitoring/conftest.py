from contextlib import closing

import pytest

from farm.artifacts import Workspace
from farm.report import create_app
from farm.store import open_database
from tests.postgres import shared_server


@pytest.fixture
def lab(tmp_path):
    return Workspace(tmp_path / "a home")


@pytest.fixture
def database(request, lab, monkeypatch):
    """SQLite, and PostgreSQL too for a test that is marked with `on_both_databases`."""
    if getattr(request, "param", None) == "postgresql":
        monkeypatch.setenv("FARM_DATABASE", shared_server().new_database())
    with closing(open_database(lab.home)) as database:
        yield database


@pytest.fixture
def client(database, lab):
    return create_app(database, lab).test_client()
