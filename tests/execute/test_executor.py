"""The local driver of tasks, with work that does what a test tells it."""

import threading

import pytest

from farm.errors import InfrastructureError
from farm.execute import LocalExecutor
from farm.execute import executor as module
from farm.plan import Diagnose, RecordResult, Task
from farm.toolchain import raise_if_cancelled
from farm.verdict import Failure, Verdict

DONE = RecordResult("done")


def task(name, *needs):
    work = Diagnose(run=name)
    return Task(id=name, work=work, label=name, needs=needs, seconds=1, memory_bytes=0)


@pytest.fixture
def run(context, monkeypatch):
    def run(tasks, actions, seconds=None, **options):
        def run_task(work, needs, context):
            return actions.get(work.run, lambda needs: DONE)(needs)

        monkeypatch.setattr(module, "run_task", run_task)
        return {t.id: r for t, r in LocalExecutor(context, **options).run(tasks, seconds)}

    return run


def faulting(times):
    faults = iter(range(times))

    def action(needs):
        if next(faults, None) is not None:
            raise InfrastructureError("the disk is full")
        return DONE

    return action


def until_cancelled(needs):
    while not threading.Event().wait(0.01):
        raise_if_cancelled()


def test_a_task_gets_its_needs_and_is_left_out_if_one_failed(run):
    refused = Failure(Verdict.BUILD_ERROR, "no")
    tasks = [task("a"), task("b"), task("c", "a"), task("d", "a", "b"), task("e", "d")]
    actions = {"b": lambda _: refused, "c": lambda needs: RecordResult(",".join(needs))}
    assert run(tasks, actions) == {"a": DONE, "b": refused, "c": RecordResult("a")}


def test_a_fault_of_the_lab_is_retried_and_costs_only_its_own_task(run):
    results = run([task("a"), task("b"), task("c")], {"a": faulting(2), "b": faulting(3)})
    lost = Failure(Verdict.INFRASTRUCTURE, "the disk is full (tried 3 times)")
    assert results == {"a": DONE, "b": lost, "c": DONE}


def test_inside_a_search_a_fault_of_the_lab_is_no_result(run):
    with pytest.raises(InfrastructureError, match="the disk is full"):
        run([task("a")], {"a": faulting(1)}, tries=1)


def test_the_time_limit_stops_what_runs_and_keeps_what_has_ended(run):
    tasks = [task("a"), task("b", "a"), task("c", "b")]
    assert run(tasks, {"b": until_cancelled}, seconds=2) == {"a": DONE}
    assert run(tasks, {}, seconds=0) == {}
