import time

import pytest

from farm.plan import Request
from farm.report import metrics as export
from farm.report import read_schedules
from farm.store import SHARED_QUEUE, StepResult, record_heartbeat, schema
from farm.store import dashboard as overview
from farm.store.baselines import accept_baselines
from farm.verdict import Verdict
from tests.monitoring.servers import promtool
from tests.monitoring.stored import (
    Scrape,
    on_both_databases,
    quarantine,
    store_area,
    store_job,
    store_run,
)
from tests.store.records import layer, queued_run

HOUR, DAY = 3600, 86400


@pytest.fixture
def jobs(tmp_path):
    folder = tmp_path / "jobs"
    folder.mkdir()
    (folder / "nightly.toml").write_text(NIGHTLY)
    return folder


NIGHTLY = """cron = "0 2 * * *"
timezone = "UTC"
time_limit = "2h"
[[matrix]]
model = ["mlp"]
"""


@on_both_databases
def test_a_slower_layer_counts_though_the_total_fell_until_it_is_accepted(database):
    store_run(database, layer("a", 100), layer("b", 100))
    slower = store_run(database, layer("a", 101), layer("b", 50))
    scrape = Scrape(database)
    assert scrape.values("check_slower_layers") == [1]
    assert scrape.values("check_cycles") == [151]
    assert scrape.values("check_baseline_cycles") == [200]
    with database.write() as connection:
        accept_baselines(connection, slower)
    scrape = Scrape(database)
    assert scrape.values("check_slower_layers") == [0]
    assert scrape.values("check_baseline_cycles") == [151]


def test_accepting_a_gain_elsewhere_does_not_make_an_old_pass_slower(database):
    store_run(database, layer("a", 100))
    faster = store_run(database, layer("a", 90), request=Request(model="other"))
    with database.write() as connection:
        accept_baselines(connection, faster)
    assert Scrape(database).values("check_slower_layers") == [0, 0]


def test_missing_the_cycles_that_a_test_expects_is_slower_without_a_baseline(database):
    store_run(database, layer("main", 100, Verdict.SLOWER, baseline_key=None))
    scrape = Scrape(database)
    assert scrape.values("check_slower_layers") == [1]
    assert scrape.values("check_baseline_cycles") == []


@on_both_databases
def test_a_fault_or_a_cancellation_does_not_clear_a_mismatch(database):
    store_job(database, {"mlp": "mismatch", "lenet": "hang"})
    store_job(database, {"mlp": "infrastructure", "lenet": "cancelled"})
    scrape = Scrape(database)
    assert scrape.verdicts() == {"mlp": "mismatch", "lenet": "hang"}
    assert scrape.values("check_cycles") == []
    assert scrape.values("job_unchecked_cells") == [2]
    assert scrape.values("job_last_success_timestamp_seconds") == []
    store_job(database, {"mlp": "pass", "lenet": "pass"})
    scrape = Scrape(database)
    assert scrape.verdicts() == {"mlp": "pass", "lenet": "pass"}
    assert scrape.values("job_last_success_timestamp_seconds") == [
        pytest.approx(time.time(), abs=60)
    ]
    assert scrape.values("runs", verdict="pass") == [2]


@on_both_databases
def test_hardware_is_wrong_until_it_is_exact_again(database):
    nights = "unsupported mismatch unsupported build-error slower reference-error hang pass"
    seen = []
    for verdict in nights.split():
        store_job(database, {"mlp": verdict, "lenet": "pass"})
        store_run(database, layer("a", 1, Verdict(verdict)))
        scrape = Scrape(database)
        assert scrape.values("check_wrong", cell="lenet") == [0]
        by_hand = scrape.values("check_wrong", farm_job="(submit)")
        assert scrape.values("check_wrong", cell="mlp") == by_hand
        seen += by_hand
    assert seen == [0, 1, 1, 1, 0, 0, 1, 0]


def test_a_refused_run_does_not_change_the_labels_of_wrong_hardware(database):
    request = Request(model="mlp", target="board:bench")
    wrong = layer("a", 1), layer("b", 1, Verdict.MISMATCH)
    store_run(database, *wrong, request=request, target="board:emulated")
    store_run(database, layer("a", 0, Verdict.UNSUPPORTED), request=request)
    scrape = Scrape(database)
    assert scrape.values("check_wrong", target="board:emulated") == [1]
    assert scrape.values("finding_info", target="board:emulated", layer="b") == [1]


def test_a_cell_stays_until_a_whole_job_run_is_made_without_it(database):
    now = time.time()
    store_job(database, {"mlp": "pass", "lenet": "mismatch"}, created=now - 30)
    store_job(database, {"mlp": "pass"}, cells=2, created=now - 20)
    assert Scrape(database).verdicts() == {"mlp": "pass", "lenet": "mismatch"}
    store_job(database, {"mlp": "pass"}, created=now - 10)
    assert Scrape(database).verdicts() == {"mlp": "pass"}


def test_old_submits_and_retired_jobs_are_left_out(database, lab, jobs):
    store_run(database, layer("a", 1, Verdict.MISMATCH))
    store_job(database, {"mlp": "mismatch"}, created=time.time() - 9 * DAY)
    with database.write() as connection:
        connection.execute(schema.runs.update().values(finished=time.time() - 9 * DAY))
    assert Scrape(database).verdicts() == {}
    assert Scrape(database).values("runs", verdict="mismatch") == [2]
    assert Scrape(database, read_schedules(lab.home, jobs)).verdicts() == {"mlp": "mismatch"}


def test_series_are_bounded_and_failures_are_kept_first(database, monkeypatch):
    monkeypatch.setattr(overview, "MOST_SUBMITS", 3)
    monkeypatch.setattr(export, "MOST_CHECKS", 2)
    store_job(database, {"lenet": "mismatch"})
    for lanes in range(1, 7):
        store_run(database, layer("a", 1), request=Request(model="mlp", lanes=lanes))
    scrape = Scrape(database)
    assert sorted(scrape.verdicts().values()) == ["mismatch", "pass"]
    assert scrape.values("checks_omitted") == [2]


def test_seeds_and_compilers_make_no_new_series(database):
    for seed in range(3):
        request = Request(model="mlp", seed=seed, calyx=f"/build/{seed}", calyx_flags="-d x" * seed)
        store_run(database, layer("a", 1), request=request)
    assert len(Scrape(database).verdicts()) == 1


def test_any_name_makes_a_valid_short_label_of_its_own(database):
    for name in ('a"b\\c', "line\nbreak", "line\rbreak", "x" * 5000, "x" * 5001):
        store_run(database, layer("a", 1), request=Request(model=name))
    for folder in "ab":
        request = Request(model=f"/{folder}/net.onnx")
        store_run(database, layer("a", 1), request=request, columns={"model": "net.onnx"})
    scrape = Scrape(database)
    assert len(scrape.verdicts()) == 7
    assert max(map(len, scrape.verdicts())) <= 160
    promtool("check", "metrics", text=scrape.text)


def test_a_missed_nightly_stays_due_across_a_restart(database, lab, jobs):
    now = time.time()
    (first,) = Scrape(database, read_schedules(lab.home, jobs, now)).values(
        "job_due_timestamp_seconds"
    )
    assert now < first <= now + DAY
    assert first % DAY == 2 * HOUR
    store_job(database, {"mlp": "pass"}, created=first - 3 * DAY + 1)
    restarted = Scrape(database, read_schedules(lab.home, jobs, now))
    assert restarted.values("job_due_timestamp_seconds") == [first - 2 * DAY]


def test_overruns_failed_steps_and_broken_files_are_counted(database, lab, jobs):
    (jobs / "broken.toml").write_text("cron = ")
    step = StepResult(name="explore", verdict=Verdict.MISMATCH, message="found one")
    store_job(database, {"mlp": "pass"}, steps=(step,), created=time.time() - DAY)
    store_job(database, {}, cells=1, created=time.time() - 5 * HOUR)
    scrape = Scrape(database, read_schedules(lab.home, jobs))
    assert scrape.values("job_overrun_seconds") == [pytest.approx(3 * HOUR, abs=60)]
    assert scrape.values("job_failed_steps") == [1]
    assert scrape.values("job_files_broken") == [1]


@on_both_databases
def test_a_queue_is_stalled_only_since_a_task_last_ended(database):
    now = time.time()
    with database.write() as connection:
        task = {"run": queued_run(connection, queue=SHARED_QUEUE), "kind": "", "label": ""}
        insert = schema.tasks.insert().values(estimate=1, **task)
        connection.execute(insert.values(id="a", state="queued", queued=now - 5 * HOUR))
        connection.execute(insert.values(id="b", state="done", finished=now - HOUR))
    scrape = Scrape(database)
    assert scrape.values("tasks", state="queued") == [1]
    assert scrape.values("queue_oldest_seconds") == [pytest.approx(5 * HOUR, abs=60)]
    assert scrape.values("queue_stalled_seconds") == [pytest.approx(HOUR, abs=60)]
    assert scrape.values("runs_without_worker") == [1]
    with database.write() as connection:
        worker = {"queue": SHARED_QUEUE, "pid": 1, "slots": 4, "memory_bytes": 1}
        record_heartbeat(connection, "alive", timeout=60, **worker)
        record_heartbeat(connection, "dead", timeout=-1, **worker)
    scrape = Scrape(database)
    assert scrape.values("runs_without_worker") == [0]
    assert scrape.values("workers", kind="shared") == [1]
    assert scrape.values("worker_slots", kind="shared") == [4]


def test_boards_area_and_times_are_exported(database):
    quarantine(database, "z1")
    request = Request(model="mlp", target="board:bench-1")
    run = store_run(
        database,
        layer("fc", 100),
        request=request,
        target="board:emulated",
        build_seconds=7,
        error=0.25,
    )
    store_area(database, run.run)
    scrape = Scrape(database)
    assert scrape.values("board_state", board="z1", state="quarantined") == [1]
    assert scrape.values("board_faults_total") == [1]
    assert scrape.values("check_area", resource="luts", target="board:emulated") == [1234]
    assert scrape.values("check_duration_seconds", stage="build") == [7]
    assert scrape.values("work_seconds", stage="build") == [7]
    assert scrape.values("check_error_ratio") == [0.25]
    promtool("check", "metrics", text=scrape.text)
