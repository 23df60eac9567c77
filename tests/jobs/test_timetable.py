import threading
import time

import pytest

from farm.jobs import Timetable, read_job
from farm.jobs.claims import start_job
from farm.scheduler import Session
from farm.store.schema import job_runs
from tests.jobs.helpers import document, on_both_databases, report_of, stored_job_runs, write_job
from tests.toolchain.helpers import wait_until

HOUR, DAY = 3600, 86400
MIDNIGHT = (time.time() // DAY + 1) * DAY
NIGHTLY = 'cron = "0 2 * * *"\n[matrix]\nmodel = "mlp"\nseed = "daily"\n'


@pytest.fixture
def folder(tmp_path):
    return write_job(tmp_path / "jobs", NIGHTLY).parent


def tick(timetable, *hours):
    for hour in hours:
        timetable.tick(MIDNIGHT + hour * HOUR)
        timetable.join()


def fired(session):
    return [(run.scheduled - MIDNIGHT) / HOUR for run in stored_job_runs(session.database)]


def test_a_first_start_fires_nothing_from_the_past(session, folder):
    timetable = Timetable(session, folder)
    tick(timetable, 3, 4, 25.9)
    assert fired(session) == []
    tick(timetable, 26, 26.1)
    assert fired(session) == [26]
    (job_run,) = stored_job_runs(session.database)
    (cell,) = report_of(session.database, job_run.id).cells
    seed = time.strftime("%Y%m%d", time.gmtime(MIDNIGHT + 26 * HOUR))
    assert (cell.verdict, cell.result.command) == ("pass", f"farm submit mlp --seed {seed}")


@on_both_databases
def test_several_servers_fire_a_time_once(session, folder, pipeline):
    servers = [Timetable(session, folder) for _ in range(4)]
    for hour in (1, 2, 26):
        threads = [threading.Thread(target=tick, args=[server, hour]) for server in servers]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert fired(session) == [2, 26]
    assert pipeline.started.count("mlp:a") == 2
    assert start_job(session.database, read_job(folder / "job.toml"), MIDNIGHT + 2 * HOUR) is None


def test_a_restart_repeats_nothing_and_makes_up_the_last_missed_time(session, folder):
    tick(Timetable(session, folder), 1, 2)
    tick(Timetable(session, folder), 2, 3)
    assert fired(session) == [2]
    tick(Timetable(session, folder), 80, 81)
    assert fired(session) == [2, 74]


def test_a_job_waits_for_its_own_last_run(session, folder, pipeline):
    release = pipeline.block("mlp:a")
    timetable = Timetable(session, folder)
    for hour in (1, 2, 26):
        timetable.tick(MIDNIGHT + hour * HOUR)
    assert fired(session) == [2]
    release.set()
    timetable.join()
    tick(timetable, 27)
    assert fired(session) == [2, 26]


def test_an_edited_schedule_counts_from_the_edit(session, folder):
    timetable = Timetable(session, folder)
    tick(timetable, 1, 2)
    write_job(folder, NIGHTLY.replace("0 2", "0 5"))
    tick(timetable, 6, 26, 29)
    assert fired(session) == [2, 29]


def test_a_broken_file_is_stored_once_and_stops_no_other_job(session, folder):
    path = write_job(folder, "priorty = 1", "typo")
    tick(Timetable(session, folder), 1, 2, 3)
    broken, good = stored_job_runs(session.database)
    assert (good.job, good.verdict, broken.job, broken.verdict) == (
        *("job", "pass"),
        *("typo", "unsupported"),
    )
    assert broken.message == f"job file: {path}:1: unknown key 'priorty'; did you mean 'priority'?"


def test_a_stopped_server_hands_its_job_run_to_the_next(home, tmp_path, pipeline):
    text = 'cron = "* * * * * *"\nparallel = 1\n[matrix]\nmodel = ["mlp", "lenet", "vgg16"]'
    folder = write_job(tmp_path / "jobs", text).parent
    pipeline.block("lenet:a")
    with Session(home) as session, Timetable(session, folder):
        wait_until(lambda: "lenet:a" in pipeline.started)
    (folder / "job.toml").unlink()
    with Session(home) as session, Timetable(session, folder):
        wait_until(lambda: stored_job_runs(session.database)[0].state == "finished")
        (job_run,) = stored_job_runs(session.database)
    assert (job_run.verdict, job_run.counts) == ("pass", {"pass": 3})
    assert pipeline.started == [
        *("mlp:build", "mlp:a", "lenet:build", "lenet:a"),
        *("lenet:a", "vgg16:build", "vgg16:a"),
    ]


def test_a_job_run_that_keeps_killing_its_server_is_given_up(session, folder):
    start_job(session.database, read_job(folder / "job.toml")).update(deaths=2)
    with session.database.write() as connection:
        connection.execute(job_runs.update().values(expires=0))
    Timetable(session, folder).tick(time.time())
    (job_run,) = stored_job_runs(session.database)
    assert (job_run.state, job_run.verdict) == ("finished", "infrastructure")


def test_a_file_name_that_is_not_utf8_stops_no_other_job(session, folder):
    write_job(folder, NIGHTLY, "caf\udce9")
    tick(Timetable(session, folder), 1, 2)
    broken, good = stored_job_runs(session.database)
    assert (broken.job, broken.verdict, good.verdict) == ("caf?", "unsupported", "pass")
    assert broken.message.endswith("caf?.toml is not valid UTF-8; rename it")
    assert document("run", "--jobs", folder)[-2]["job"] == "caf?"
