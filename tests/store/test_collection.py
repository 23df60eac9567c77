import os
import time

import pytest

from farm.artifacts import Artifacts
from farm.store import StepResult, attach, collect_garbage, load_result
from farm.store.job_runs import JobProgress, add_job_run, finish_job_run
from farm.store.schema import tasks
from farm.verdict import Verdict
from tests.store.records import finished_run, layer, queued_run


@pytest.fixture
def artifacts(tmp_path):
    return Artifacts(tmp_path / "store")


def aged(artifacts, digest, days):
    then = time.time() - days * 86400
    os.utime(artifacts.path(digest), (then, then))
    return digest


def stored(artifacts):
    return {path.name for path in artifacts.root.glob("objects/*/*")}


def test_the_least_recently_used_go_first_with_their_memos(database, artifacts):
    used, old, new = (artifacts.put_bytes(bytes([n]) * 10_000) for n in range(3))
    artifacts.remember("old", "record", [old])
    for digest, days in ((used, 3), (old, 2), (new, 1)):
        aged(artifacts, digest, days)
    artifacts.path(used)

    planned = collect_garbage(database, artifacts, 25_000, dry_run=True)
    assert old in stored(artifacts)
    assert collect_garbage(database, artifacts, 25_000) == planned
    assert stored(artifacts) & {used, old, new} == {used, new}
    assert not list(artifacts.root.glob("memos/*/*"))
    left = sum(path.stat().st_size for path in artifacts.root.glob("*/*/*"))
    assert (planned.removed_files, planned.kept_bytes) == (2, left)


def test_results_logs_and_all_that_a_live_run_reaches_are_kept(database, artifacts):
    weights, tensor, log, reduced, spare = (artifacts.put_bytes(bytes([n])) for n in range(5))
    plan = artifacts.put_record({"sources": [weights]})
    reference = artifacts.put_record({"tensors": {"x": tensor}})
    with database.write() as connection:
        live = queued_run(connection, plan=plan)
        done = {"kind": "reference", "label": "", "estimate": 1, "state": "done"}
        result = f'{{"reference":"{reference}"}}'
        connection.execute(tasks.insert().values(run=live, id="a", result=result, **done))
        failed = finished_run(connection, layer("a", 1, Verdict.HANG, log=log), plan=spare)
        attach(connection, failed.run, "reduce", {"program": reduced})

    collect_garbage(database, artifacts, 0)
    assert stored(artifacts) == {weights, tensor, log, reduced, plan, reference}
    with database.read() as connection:
        assert load_result(connection, failed.run) == failed


def test_the_log_of_a_compiler_that_did_not_build_is_kept(database, artifacts):
    log = artifacts.put_bytes(b"error")
    step = StepResult(name="compiler main", verdict=Verdict.BUILD_ERROR, log=log)
    with database.write() as connection:
        job_run = add_job_run(connection, "nightly", cells=0)
        finish_job_run(connection, job_run, JobProgress(steps=(step,)))
    collect_garbage(database, artifacts, 0)
    assert stored(artifacts) == {log}


def test_what_is_used_before_a_run_is_queued_is_kept(database, artifacts):
    cached, idle = (aged(artifacts, artifacts.put_bytes(bytes([n])), 1) for n in range(2))
    with artifacts.in_use():
        artifacts.path(cached)
        fresh = artifacts.put_bytes(b"fresh")
        collect_garbage(database, artifacts, 0)
        assert stored(artifacts) == {cached, fresh} != {idle}
    assert collect_garbage(database, artifacts, 0).kept_bytes == 0


def test_only_old_scratch_folders_are_removed(database, artifacts):
    with artifacts.scratch() as busy:
        left = busy.with_name("left")
        left.mkdir()
        (half_written := busy.with_name("left.npy")).touch()
        for path in (left, half_written):
            os.utime(path, (0, 0))
        collect_garbage(database, artifacts, 0)
        assert list(busy.parent.iterdir()) == [busy]
