from contextlib import closing

import pytest

from farm.artifacts import Workspace
from farm.scheduler import Session, attempts, dispatch, upkeep
from farm.scheduler import session as sessions
from farm.store import open_database
from tests.postgres import shared_server
from tests.scheduler.synthetic import Pipeline


@pytest.fixture(autouse=True)
def no_lab_jobs(monkeypatch):
    monkeypatch.delenv("FARM_JOBS", raising=False)


@pytest.fixture
def home(request, tmp_path, monkeypatch):
    if getattr(request, "param", None) == "postgresql":
        monkeypatch.setenv("FARM_DATABASE", shared_server().new_database())
    monkeypatch.setenv("FARM_HOME", str(tmp_path / "a home"))
    return Workspace()


@pytest.fixture
def database(home):
    with closing(open_database(home.home)) as database:
        yield database


@pytest.fixture
def pipeline(monkeypatch):
    """Tasks that do what the test says, under the real scheduler."""
    pipeline = Pipeline()
    pipeline.seconds = {"a": 1}
    monkeypatch.setattr(sessions, "make_plan", pipeline.make_plan)
    monkeypatch.setattr(sessions, "pack_compiler", lambda compiler, artifacts: compiler)
    monkeypatch.setattr(attempts, "run_task", pipeline.run_task)
    monkeypatch.setattr(dispatch, "_SECONDS_PER_FAULT", 0)
    monkeypatch.setattr(upkeep, "sweep_containers", lambda owner: 0)
    monkeypatch.setenv("FARM_SLOTS", "2")
    return pipeline


@pytest.fixture
def session(pipeline, home):
    with Session(home) as session:
        yield session
