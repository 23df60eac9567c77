from contextlib import closing

import pytest
from dbos import _queue

from farm.artifacts import LostArtifactError, Workspace
from farm.errors import InfrastructureError, InputError
from farm.execute import WorkerLimits
from farm.plan import Request
from farm.scheduler import BACKGROUND, JobCell, Session, attempts, dispatch, upkeep
from farm.scheduler import session as sessions
from farm.scheduler.coordinator import Coordinator
from farm.scheduler.queues import Attempt, Finished
from farm.scheduler.worker import Worker
from farm.store import Now, get_run, select_tasks
from farm.store.schema import job_runs, tasks
from farm.verdict import Failure, Verdict
from tests.postgres import shared_server
from tests.scheduler.synthetic import Pipeline, simulated
from tests.toolchain.helpers import wait_until

M = Request(model="m")
on_both_databases = pytest.mark.parametrize("home", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def pipeline(monkeypatch):
    pipeline = Pipeline()
    monkeypatch.setattr(sessions, "make_plan", pipeline.make_plan)
    monkeypatch.setattr(sessions, "pack_compiler", lambda compiler, artifacts: compiler)
    monkeypatch.setattr(attempts, "run_task", pipeline.run_task)
    monkeypatch.setattr(dispatch, "_SECONDS_PER_FAULT", 0)
    monkeypatch.setattr(upkeep, "sweep_containers", lambda owner: 0)
    monkeypatch.setenv("FARM_SLOTS", "1")
    return pipeline


@pytest.fixture
def home(request, tmp_path, monkeypatch):
    if getattr(request, "param", None) == "postgresql":
        monkeypatch.setenv("FARM_DATABASE", shared_server().new_database())
    return Workspace(tmp_path / "a home? 100%")


@pytest.fixture
def session(pipeline, home):
    with Session(home) as session:
        yield session


def stored_tasks(session, run):
    with session.database.read() as connection:
        return {task.id: task for task in select_tasks(connection, tasks.c.run == run)}


def standing_worker(session, slots=1):
    settings = WorkerLimits(slots=slots, memory_bytes=1 << 30)
    return closing(Worker(Coordinator(session.workspace, session.database), settings, "shared"))


@on_both_databases
def test_needs_come_first_and_then_the_longest_task(pipeline, session):
    result = session.wait(session.submit(M))
    assert pipeline.started == ["m:build", "m:b", "m:c", "m:a"]
    assert (result.verdict, result.cycles) == ("pass", 30)
    assert session.result(result.run) == result


def test_an_interactive_run_overtakes_a_nightly(pipeline, session):
    gate = pipeline.block("nightly:b")
    nightly = session.submit(Request(model="nightly"), priority=BACKGROUND)
    wait_until(lambda: "nightly:b" in pipeline.started)
    mine = session.submit(M)
    gate.set()
    session.wait_all([nightly, mine])
    assert pipeline.started[2:] == ["m:build", "m:b", "m:c", "m:a", "nightly:c", "nightly:a"]


def test_all_slots_work_at_once_unless_memory_is_short(pipeline, home, monkeypatch):
    monkeypatch.setenv("FARM_SLOTS", "3")
    monkeypatch.setenv("FARM_MEMORY", "2G")
    for pipeline.memory_bytes, expected in ((0, 3), (1 << 30, 2)):
        pipeline.started.clear()
        gates = [pipeline.block(f"m:{name}") for name in "abc"]
        with Session(home) as session:
            run = session.submit(M)
            wait_until(lambda: len(list(home.home.glob("admission/*/[rw]*"))) == 3)
            wait_until(lambda count=expected: len(pipeline.started) > count)
            assert len(list(home.home.glob("admission/*/running-*"))) == expected
            for gate in gates:
                gate.set()
            assert session.wait(run).verdict == "pass"


def test_board_tasks_take_no_slot(pipeline, session):
    gates = [pipeline.block(f"m:{name}") for name in "abc"]
    run = session.submit(Request(model="m", target="board:any"))
    wait_until(lambda: len(pipeline.started) == 4)
    assert session.wait(session.submit(Request(model="other"))).verdict == "pass"
    for gate in gates:
        gate.set()
    assert session.wait(run).verdict == "pass"


def test_a_finding_is_never_retried_and_what_needs_it_is_skipped(pipeline, session):
    pipeline.script["m:build"] = [Failure(Verdict.BUILD_ERROR, "refused")]
    result = session.wait(session.submit(M))
    assert (result.verdict, pipeline.started) == ("build-error", ["m:build"])
    with pytest.raises(InputError, match="ended as build-error with no fault to retry; to check"):
        session.retry(result.run)


@on_both_databases
def test_a_fault_is_tried_three_times_and_retry_repeats_only_that_task(pipeline, session):
    pipeline.script["m:a"] = [InfrastructureError("no disk")] * 3
    pipeline.script["m:b"] = [OSError(5, "Input/output error")] * 2
    result = session.wait(session.submit(M))
    assert (result.verdict, result.message) == ("infrastructure", "a: no disk (tried 3 times)")
    assert [layer.verdict for layer in result.layers] == ["infrastructure", "pass", "pass"]
    pipeline.started.clear()
    session.retry(result.run)
    assert session.wait(result.run).verdict == "pass"
    assert pipeline.started == ["m:a"]


def test_a_lost_artifact_is_made_again(pipeline, session):
    pipeline.script["m:b"] = [LostArtifactError("gone")]
    assert session.wait(session.submit(M)).verdict == "pass"
    assert pipeline.started == ["m:build", "m:b", "m:build", "m:b", "m:c", "m:a"]


def test_a_bug_fails_its_task_once_and_leaves_its_traceback(pipeline, session):
    pipeline.script["m:a"] = [KeyError("oops")]
    result = session.wait(session.submit(M))
    assert result.verdict == "infrastructure"
    assert result.message == "a: the farm has a bug (KeyError: 'oops'); please report it"
    assert "Traceback" in session.workspace.artifacts.text(result.layers[0].log)
    assert pipeline.started.count("m:a") == 1


@on_both_databases
def test_cancel_stops_a_task_and_keeps_what_was_found(pipeline, session):
    pipeline.block("m:c")
    run = session.submit(M)
    wait_until(lambda: "m:c" in pipeline.started)
    assert session.result(run).verdict == "incomplete"
    assert session.cancel(run)
    assert not session.cancel(run)
    result = session.wait(run)
    assert result.verdict == "cancelled"
    assert [layer.verdict for layer in result.layers] == ["incomplete", "pass", "incomplete"]
    # The only slot is free again only if the blocked task was stopped.
    session.retry(run)
    assert session.wait(run).verdict == "pass"
    assert pipeline.started == ["m:build", "m:b", "m:c", "m:c", "m:a"]


def test_a_hang_outranks_the_cancellation_that_follows(pipeline, home):
    pipeline.script["m:b"] = [simulated(status="hang")]
    pipeline.block("m:c")
    with Session(home) as session:
        run = session.submit(M)
        wait_until(lambda: "m:c" in pipeline.started)
    with Session(home) as session:
        assert session.wait(run).verdict == "hang"


def test_a_run_ends_at_its_time_limit(pipeline, session):
    pipeline.block("m:b")
    result = session.wait(session.submit(M, time_limit=0.1))
    assert result.verdict == "infrastructure"
    assert result.message.startswith("the run passed its time limit of 0.1 s; raise the limit")


def test_more_cycles_than_the_first_pass_are_slower(pipeline, session):
    session.wait(session.submit(M))
    pipeline.script["m:a"] = [simulated(cycles=11)]
    result = session.wait(session.submit(M))
    assert (result.verdict, result.layers[0].baseline_cycles) == ("slower", 10)


def test_a_late_or_repeated_outcome_changes_nothing(pipeline, session):
    gate = pipeline.block("m:c")
    run = session.submit(M)
    wait_until(lambda: "m:c" in pipeline.started)
    coordinator = Coordinator(session.workspace, session.database)
    for attempt in (Attempt(run, "b", 1), Attempt(run, "c", 0)):
        coordinator.settle(attempt, Finished(simulated(cycles=999)))
    gate.set()
    assert session.wait(run).cycles == 30


@on_both_databases
def test_a_stopped_worker_hands_its_task_to_the_next(pipeline, session):
    pipeline.block("m:c")
    with standing_worker(session):
        run = session.submit(M)
        wait_until(lambda: "m:c" in pipeline.started)
    with standing_worker(session) as second:
        assert session.wait(run).verdict == "pass"
    handed = stored_tasks(session, run)["c"]
    assert (handed.worker, handed.faults) == (second.id, 0)


def test_a_worker_that_cannot_store_an_outcome_fails_and_another_repairs_it(
    pipeline, session, monkeypatch
):
    with monkeypatch.context() as broken, standing_worker(session) as first:
        broken.setattr(Coordinator, "settle", lambda *arguments: 1 / 0)
        run = session.submit(M)
        wait_until(lambda: first.failure)
    assert "ZeroDivisionError" in str(first.failure)
    with standing_worker(session):
        assert session.wait(run).verdict == "pass"


def test_a_run_whose_plan_is_lost_ends(pipeline, session):
    pipeline.block("m:b")
    with standing_worker(session):
        run = session.submit(M)
        wait_until(lambda: "m:b" in pipeline.started)
    with session.database.read() as connection:
        session.workspace.artifacts.path(get_run(connection, run).plan).unlink()
    with Session(Workspace(session.workspace.home)) as other:
        result = other.wait(run)
        assert result.verdict == "infrastructure"
        with pytest.raises(InputError, match="have left the store; submit it again: farm submit m"):
            other.retry(run)


def test_a_refusal_is_raised_but_stored_for_a_job(session):
    def refuse(plan):
        raise InputError("no")

    with pytest.raises(InputError, match=r"^no$"):
        session.submit(M, check=refuse)
    with session.database.write() as connection:
        connection.execute(job_runs.insert().values(id="1", job="smoke", created=Now()))
    result = session.wait(session.submit(M, check=refuse, job=JobCell("smoke", "1", "m")))
    assert (result.verdict, result.message) == ("unsupported", "no")


def test_progress_counts_tasks_and_estimates_the_rest(pipeline, session):
    gate, seen = pipeline.block("m:c"), []
    run = session.submit(M)
    wait_until(lambda: "m:c" in pipeline.started)
    session.wait(run, lambda progress: (seen.append(progress), gate.set()))
    assert (seen[0].tasks, seen[0].settled, seen[0].running, seen[0].slots) == (4, 2, ("c",), 1)
    assert 4 / 7 <= seen[0].fraction <= 6 / 7
    assert seen[0].seconds_left > 0


def test_a_task_that_dbos_claims_and_then_drops_is_queued_again(pipeline, session, monkeypatch):
    start, dropped = _queue.execute_dequeued_workflow, []

    def drop_the_first(*arguments):
        if dropped:
            return start(*arguments)
        dropped.append(arguments)
        raise ConnectionError

    monkeypatch.setattr(_queue, "execute_dequeued_workflow", drop_the_first)
    monkeypatch.setattr(upkeep, "_ROUND_SECONDS", 0)
    assert session.wait(session.submit(M)).verdict == "pass"
    assert dropped
