"""Whatever happens to a job run, each cell and step ends with a stored verdict."""

import threading
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from farm.errors import InputError
from farm.jobs import read_job, run_job
from farm.jobs.claims import ClaimLostError, start_job, take_over
from farm.jobs.driver import Driver
from farm.jobs.steps import STEPS
from farm.scheduler import session as sessions
from farm.store import StepResult, select_runs
from farm.store.job_runs import job_times
from farm.store.schema import job_runs
from farm.verdict import Verdict
from tests.jobs.helpers import (
    command,
    on_both_databases,
    report_of,
    stored_job_runs,
    verdicts,
    write_job,
)
from tests.scheduler.synthetic import simulated

THREE = '[matrix]\nmodel = ["mlp", "lenet", "vgg16"]\n'


@pytest.fixture
def run(session, tmp_path, monkeypatch):
    def run(text, steps=None, on_progress=None):
        for name, step in (steps or {}).items():
            monkeypatch.setitem(STEPS, name, (name, step))
        job = read_job(write_job(tmp_path, text))
        return report_of(session.database, run_job(session, job, on_progress))

    return run


def window_from_now(opens, closes):
    times = (datetime.now(UTC) + timedelta(hours=hours) for hours in (opens, closes))
    return 'window = "{:%H:%M}-{:%H:%M}"\n'.format(*times)


def lapse(database):
    with database.write() as connection:
        connection.execute(job_runs.update().values(expires=0))


def times(session):
    with session.database.read() as connection:
        return job_times(connection)["job"]


@on_both_databases
def test_only_a_job_run_that_passed_throughout_is_a_success(run, session, pipeline):
    first = run(f"priority = 77\ncell_time_limit = '2h'\n{THREE}")
    assert (first.verdict, first.state, first.counts) == ("pass", "finished", {"pass": 3})
    with session.database.read() as connection:
        assert {(r.priority, r.time_limit) for r in select_runs(connection)} == {(77, 7200)}
    pipeline.script["lenet:a"].append(simulated(status="hang"))
    second = run(THREE)
    assert verdicts(second) == {"mlp": "pass", "lenet": "hang", "vgg16": "pass"}
    assert second.verdict == "hang"
    assert (times(session).finished, times(session).succeeded) == (second.finished, first.finished)


def test_a_refused_cell_and_a_crash_are_stored_and_spare_the_rest(run, pipeline, monkeypatch):
    faults = {"mlp": InputError("too big; shrink it"), "lenet": KeyError("oops")}

    def make_plan(request, *others):
        if request.model in faults:
            raise faults[request.model]
        return pipeline.make_plan(request, *others)

    monkeypatch.setattr(sessions, "make_plan", make_plan)
    assert [(cell.verdict, cell.result.message) for cell in run(THREE).cells] == [
        ("unsupported", "too big; shrink it"),
        ("infrastructure", "the farm has a bug (KeyError: 'oops'); please report it"),
        ("pass", ""),
    ]


def test_a_step_that_crashes_fails_the_job_and_spares_the_next(run, session):
    def explore(given, executor):
        message = f"{len(given.runs)} runs"
        return StepResult(name="explore", verdict=Verdict.PASS, message=message)

    report = run(f"area = true\n{THREE}[explore]", {"area": lambda *_: 1 / 0, "explore": explore})
    assert [(step.name, step.verdict) for step in report.steps] == [
        ("area", "infrastructure"),
        ("explore", "pass"),
    ]
    assert report.steps[1].message == "3 runs"
    assert (report.verdict, report.counts) == ("infrastructure", {"pass": 3})
    assert times(session).succeeded is None


def test_what_a_deadline_cuts_off_is_reported_and_goes_first_next_time(
    run, session, pipeline, monkeypatch
):
    pipeline.block("lenet:a")

    def clock_that_jumps():
        return datetime.now().timestamp() + 3 * 3600 * ("lenet:a" in pipeline.started)

    window = window_from_now(-1, 2)
    with monkeypatch.context() as patch:
        patch.setattr("farm.jobs.cells.time", type("time", (), {"time": clock_that_jumps}))
        report = run(f"parallel = 1\n{window}{THREE}")
    assert (report.verdict, report.not_reached) == ("cancelled", ("lenet", "vgg16"))
    closed = f"the job's window, {window[10:21]} UTC, had closed"
    assert [cell.result.message for cell in report.cells] == [
        "",
        f"not finished: {closed}; go on with `farm retry {report.cells[1].run}`",
        f"not reached: {closed}; it goes first next time",
    ]
    assert report.failures == ()
    assert "vgg16:build" not in pipeline.started
    assert list(verdicts(run(f"parallel = 1\n{window}{THREE}"))) == ["vgg16", "lenet", "mlp"]


def test_the_time_limit_stops_a_cell(run, pipeline):
    pipeline.block("mlp:a")
    (cell,) = run("time_limit = '0.5s'\n[matrix]\nmodel = 'mlp'").cells
    assert cell.verdict == "cancelled"
    assert "the job passed its time limit of 0.5 s" in cell.result.message


def test_outside_its_window_a_job_starts_nothing(run, pipeline, tmp_path):
    report = run(window_from_now(2, 3) + THREE)
    assert (report.not_reached, pipeline.started) == (("mlp", "lenet", "vgg16"), [])
    with pytest.raises(
        InputError, match=r"only in its window, .* UTC; wait for it, or add --ignore"
    ):
        command("run", tmp_path / "job.toml")


def test_ctrl_c_leaves_a_finished_job_run(run, pipeline):
    pipeline.block("mlp:a")

    def interrupt(progress):
        raise KeyboardInterrupt

    report = run(f"parallel = 1\n{THREE}[explore]", on_progress=interrupt)
    assert (report.state, report.counts) == ("finished", {"cancelled": 3})
    assert [(step.name, step.verdict) for step in report.steps] == [("explore", "cancelled")]


def test_a_dead_job_run_shows_as_abandoned_until_the_next_closes_it(run, session, tmp_path):
    start_job(session.database, read_job(write_job(tmp_path, THREE)))
    lapse(session.database)
    (dead,) = stored_job_runs(session.database)
    assert (dead.state, dead.verdict, dead.counts) == ("abandoned", "incomplete", {"incomplete": 3})
    assert run(THREE).verdict == "pass"
    closed = report_of(session.database, dead.id)
    assert (closed.state, closed.counts) == ("finished", {"infrastructure": 3})
    assert closed.cells[0].result.message == (
        "the process that ran the job died; see its log, and run `farm run job`"
    )


@on_both_databases
def test_one_of_several_takes_over_and_the_old_driver_adds_nothing(session, tmp_path):
    database = session.database
    old = start_job(database, replace(read_job(write_job(tmp_path, THREE)), parallel=2))
    assert take_over(database, old.id) is None
    lapse(database)
    claims = []
    rivals = [
        threading.Thread(target=lambda: claims.append(take_over(database, old.id)))
        for _ in range(4)
    ]
    for rival in rivals:
        rival.start()
    for rival in rivals:
        rival.join()
    (new,) = filter(None, claims)
    with pytest.raises(ClaimLostError):
        Driver(session, old).drive()
    Driver(session, new).drive()
    assert report_of(database, old.id).counts == {"pass": 3}
