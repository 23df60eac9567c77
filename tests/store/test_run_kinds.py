import pytest

from farm.report import Schedules, job_page, junit_xml, markdown_summary
from farm.report.web.job_pages import front_page
from farm.store import RunKind, find_run, job_report, list_runs, live_runs
from farm.store.baselines import list_baselines
from farm.store.dashboard import load_overview, total_work
from farm.store.failures import recent_failures
from farm.store.job_runs import add_job_run, cell_turns, finish_job_run, job_times
from farm.store.trends import filter_choices, known_models
from farm.verdict import Verdict
from tests.store.records import finished_run, layer, queued_run

RIGHT = layer("a", 1, ops=("add",))
WRONG = layer("a", 1, Verdict.MISMATCH, ops=("add",), mismatches=1)


def night(connection, job="nightly", cell=RIGHT):
    """The columns that put a run into a new job run, which has one cell."""
    place = {"job": job, "job_run": add_job_run(connection, job, cells=1)}
    finished_run(connection, cell, cell="mlp", **place)
    finish_job_run(connection, place["job_run"])
    return place


def finding(connection, place, result=WRONG):
    return finished_run(connection, result, model="random", kind=RunKind.FINDING, **place).run


@pytest.mark.parametrize("kind", [RunKind.SEARCH, RunKind.FINDING])
def test_only_the_queue_and_a_lookup_by_id_see_other_kinds(database, kind):
    with database.write() as connection:
        place = night(connection)
        for where in (place, {}):
            for result in (WRONG, layer("b", 5)):
                finished_run(connection, result, model="other", kind=kind, started=1, **where)
        live = queued_run(connection, "other", kind=kind, **place)

        (cell,) = list_runs(connection)
        assert find_run(connection, "last") == cell
        assert known_models(connection) == filter_choices(connection, "model") == ["mlp"]
        assert [baseline.layer for baseline in list_baselines(connection)] == ["a"]
        assert total_work(connection)[0] == {"pass": 1}
        assert [check.run for check in load_overview(connection).checks] == [cell]
        report = job_report(connection, place["job_run"])
        assert (report.verdict, report.counts, len(report.cells)) == ("pass", {"pass": 1}, 1)
        assert job_times(connection)["nightly"].succeeded
        assert cell_turns(connection, "nightly") == {}
        assert len(report.failures) == len(recent_failures(connection)) == (kind == "finding")

        assert find_run(connection, live[:8]).kind is kind
        assert [run.id for run in live_runs(connection, place["job_run"])] == [live]
        assert live_runs(connection, "another") == []


def test_a_finding_is_new_then_known_in_its_job_and_cured_by_its_command(database):
    with database.write() as connection:

        def status(place):
            finding(connection, place)
            (group,) = job_report(connection, place["job_run"]).failures
            return group.status

        assert [status(night(connection)) for _ in range(2)] == ["new", "known"]
        assert status(night(connection, "weekly")) == "new"
        finished_run(connection, RIGHT, model="random", kind=RunKind.SEARCH)
        finished_run(connection, RIGHT, model="random", seed="1")
        assert not recent_failures(connection)[0].fixed
        finished_run(connection, RIGHT, model="random")
        assert recent_failures(connection)[0].fixed
        assert status(night(connection)) == "new"
        assert job_report(connection, night(connection, cell=WRONG)["job_run"]).failures[0].new


def test_the_reports_and_pages_name_a_finding(database):
    with database.write() as connection:
        place = night(connection)
        run = finding(connection, place)
        report = job_report(connection, place["job_run"])
    assert "In `random`" in markdown_summary(report)
    assert "random" not in junit_xml(report)
    assert f"/runs/{run}" in front_page(database, Schedules())
    assert f"/runs/{run}" in job_page(database, "nightly", None)
