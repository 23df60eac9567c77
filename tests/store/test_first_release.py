"""A database that the first release wrote must open whole, whatever migrations follow.

It holds a pass of `mlp`, a drained board, and a run of the job `checks`, whose cells are a pass
with its area, a mismatch with its diagnosis, and one whose compiler did not build.

Its baselines of `mlp` belong to a lowering from before the release, so no run has their keys.
tests/golden pins the released keys, and has a home with its store and its queue.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
import sqlalchemy as sa

from farm.artifacts import Workspace
from farm.jobs import Job
from farm.plan import Request
from farm.scheduler import run_columns
from farm.store import list_runs, open_database
from farm.store.database import postgresql_url
from farm.store.migrations import upgrade
from farm.store.schema import job_runs
from tests.golden.released import within
from tests.jobs.helpers import command, document
from tests.postgres import shared_server

DUMP = Path(__file__).with_name("first_release.sql").read_text()
MLP, PASSED, MISMATCHED, UNBUILT = "b777550959fa", "59a8bf93d272", "7da93df1f83d", "64ea62eb25f5"
CYCLES = {"fc1": 6737, "fc2": 665, "fc3": 305, "softmax": 348}


def dumped(query):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(DUMP)
        connection.row_factory = sqlite3.Row
        return list(map(dict, connection.execute(query)))


def restore_to_postgresql(address):
    engine, tables = sa.create_engine(postgresql_url(address)), sa.MetaData()
    with engine.begin() as connection:
        upgrade(connection, "0001")
        tables.reflect(connection, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            if rows := dumped(f"SELECT * FROM {table.name}"):
                connection.execute(table.insert(), rows)
    engine.dispose()


@pytest.fixture(autouse=True, scope="module", params=["sqlite", "postgresql"])
def home(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("old home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FARM_HOME", str(home))
        if request.param == "postgresql":
            patch.setenv("FARM_DATABASE", address := shared_server().new_database())
            restore_to_postgresql(address)
        else:
            with closing(sqlite3.connect(home / "farm.sqlite")) as connection:
                connection.executescript(DUMP)
        yield Workspace().home


def test_every_run_is_listed_and_shown_as_it_was_stored():
    assert [(run["run"], run["verdict"]) for run in document("runs")] == [
        (UNBUILT, "build-error"),
        (MISMATCHED, "mismatch"),
        (PASSED, "pass"),
        (MLP, "pass"),
    ]
    for row in dumped("SELECT * FROM results"):
        stored = json.loads(row["document"])
        assert within(stored, document("show", row["run"])) == stored
    assert "mismatch: 1 of 1 elements of y" in command("logs", MISMATCHED).stdout
    assert "== fc1 (done" in command("logs", MLP, "--all").stdout
    assert "== compiler main" in command("logs", UNBUILT).stdout
    assert document("compare", PASSED, MISMATCHED)["settings"]["calyx"]["before"] == "0.7.1"


def test_old_runs_are_checks_and_only_those_that_asked_for_a_release_had_one(home):
    with closing(open_database(home)) as database, database.read() as connection:
        found = {run.id: (run.kind, run.compiler_release) for run in list_runs(connection)}
    assert found == {
        MLP: ("check", "0.7.1"),
        PASSED: ("check", "0.7.1"),
        MISMATCHED: ("check", ""),
        UNBUILT: ("check", ""),
    }


def test_baselines_and_histories_go_on():
    assert {row["layer"]: row["cycles"] for row in document("baseline", "list", "mlp")} == CYCLES
    (series,) = document("history", "mlp", "--layer", "fc2")["series"]
    assert [point["cycles"] for point in series["points"]] == [CYCLES["fc2"]]
    assert run_columns(Request(model="mlp"), None)["series"] == series["series"]
    (series,) = document("history", "adder.futil")["series"]
    assert series["points"][0]["area"]["luts"] == 33


def test_an_old_area_has_no_fmax_and_can_be_accepted():
    (series,) = document("history", "adder.futil")["series"]
    assert series["points"][0]["fmax_mhz"] is None
    for accepted in (None, 33):
        figures = document("baseline", "accept", PASSED)["figures"]
        assert [f["accepted"] for f in figures if f["resource"] == "luts"] == [accepted]


def test_a_job_run_keeps_its_cells_steps_and_diagnosis(home):
    report = document("history", "--job", "checks")
    assert report["counts"] == {"mismatch": 1, "build-error": 1, "pass": 1}
    (row,) = dumped("SELECT * FROM job_runs")
    steps = json.loads(row["progress"])["steps"]
    assert within(steps, report["steps"]) == steps
    assert report["cells"][1]["diagnosis"].startswith("the primitive std_add is to blame")
    assert "Reduced case" in command("report", MISMATCHED, "-o", "-").stdout
    with closing(open_database(home)) as database, database.read() as connection:
        definition = connection.scalar(sa.select(job_runs.c.definition))
    assert msgspec.json.decode(definition, type=Job).steps == ("diagnose", "area")


def test_the_metrics_have_the_runs_and_the_boards():
    lines = command("metrics", "--no-jobs").stdout.splitlines()
    assert {'farm_runs{verdict="pass"} 2.0', 'farm_board_drained{board="z2"} 1.0'} <= set(lines)
