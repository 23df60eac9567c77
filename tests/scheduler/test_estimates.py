"""The estimate of time left, from tasks whose times the test sets."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from farm.scheduler import progress
from farm.store import Now, get_run, open_database
from farm.store.schema import tasks
from tests.store.records import queued_run

WORKER = SimpleNamespace(alive=True, queue="q", slots=1)


@pytest.fixture
def seconds_left(tmp_path, monkeypatch):
    def seconds_left(kind, state, elapsed):
        """Of a run whose first task has taken `elapsed` of an estimated 2 s, with 60 s to come."""
        with closing(open_database(tmp_path)) as database, database.write() as connection:
            run = get_run(connection, queued_run(connection, queue="q"))
            monkeypatch.setattr(progress, "list_workers", lambda _: [WORKER])
            finished = Now() if state == "done" else None
            for row in (
                {"id": "a", "kind": kind, "state": state, "estimate": 2, "finished": finished},
                {"id": "b", "kind": "simulate", "state": "running", "estimate": 60},
            ):
                started = Now() - (elapsed if row["id"] == "a" else 0)
                connection.execute(
                    tasks.insert().values(run=run.id, label="", started=started, **row)
                )
            return progress.measure_progress(connection, [run]).seconds_left

    return seconds_left


@pytest.mark.parametrize("state", ["running", "done"])
def test_installing_tools_does_not_raise_the_estimate(seconds_left, state):
    assert seconds_left("build", state, 300) == pytest.approx(60, abs=1)


@pytest.mark.parametrize("state", ["running", "done"])
def test_a_slow_simulation_does(seconds_left, state):
    assert seconds_left("simulate", state, 30) == pytest.approx(300, abs=5)
