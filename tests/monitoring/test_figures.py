"""Area and Fmax against their accepted figures, in the metrics and on the command line."""

import pytest

from farm.plan import Request
from farm.scheduler import JobCell
from farm.store import accept_figures
from farm.store.job_runs import add_job_run, finish_job_run
from farm.toolchain import PINNED_VERSION
from farm.verdict import NOISE
from tests.monitoring.servers import promtool
from tests.monitoring.stored import Scrape, on_both_databases, store_area, store_job, store_run
from tests.store.records import layer

PINNED = {"compiler_release": PINNED_VERSION}


def measure(database, columns=PINNED, request=None, **figures):
    run = store_run(database, layer("fc", 100), columns=columns, request=request).run
    store_area(database, run, **{"luts": 1000, "fmax_mhz": 50} | figures)
    return run


def worse(database):
    scrape = Scrape(database)
    return scrape.values("check_larger_kernels", resource="luts") + scrape.values(
        "check_slower_kernels"
    )


@on_both_databases
def test_a_loss_counts_once_it_passes_the_noise_and_until_it_is_accepted(database):
    most_luts, least_mhz = 1000 * (1 + NOISE["luts"]), 50 * (1 - NOISE["fmax_mhz"])
    measure(database)
    assert worse(database) == [0, 0]
    measure(database, luts=int(most_luts) - 1, fmax_mhz=least_mhz + 0.5)
    assert worse(database) == [0, 0]
    # Each of these is within the noise of the run before it.
    measure(database, luts=int(most_luts) + 1, fmax_mhz=least_mhz + 0.5)
    assert worse(database) == [1, 0]
    last = measure(database, luts=500, fmax_mhz=least_mhz - 0.5)
    assert worse(database) == [0, 1]
    scrape = Scrape(database)
    assert scrape.values("check_baseline_fmax_hertz") == [50e6]
    assert scrape.values("check_fmax_hertz") == [pytest.approx((least_mhz - 0.5) * 1e6, rel=0.01)]
    promtool("check", "metrics", text=scrape.text)

    with database.write() as connection:
        assert accept_figures(connection, last, ["another"]) == []
        moved = [f.summary for f in accept_figures(connection, last) if f.resource == "luts"]
    assert moved == ["the kernel of fc: 1,000 -> 500 LUTs"]
    assert worse(database) == [0, 0]
    measure(database)
    assert worse(database) == [1, 0]


def test_a_slow_kernel_does_not_hide_the_loss_of_a_fast_one(database):
    for mhz in (80, 40):
        run = store_run(database, layer("fc", 100), columns=PINNED).run
        store_area(database, run, fmax_mhz=30, beside={"pool": mhz})
    assert Scrape(database).values("check_fmax_hertz") == [30e6]
    assert worse(database) == [0, 1]


@pytest.mark.parametrize(
    "experiment", [{"columns": {}}, {"request": Request(model="mlp", calyx_flags="-d x")}]
)
def test_an_experiment_is_held_to_the_accepted_figures_and_sets_none(database, experiment):
    measure(database, luts=9000, fmax_mhz=5, **experiment)
    assert Scrape(database).values("check_baseline_fmax_hertz") == []
    measure(database)
    measure(database, luts=9000, fmax_mhz=5, **experiment)
    assert worse(database) == [1, 1]


def test_another_version_of_a_tool_starts_afresh(database):
    measure(database)
    measure(database, luts=2000, fmax_mhz=25, timing_tool="nextpnr 99")
    assert worse(database) == [1, 0]


def test_a_loss_lasts_through_a_night_that_has_not_measured_yet(database):
    for mhz in (50, 25):
        (cell,) = store_job(database, {"mlp": "pass"})
        store_area(database, cell.run, fmax_mhz=mhz)
    store_job(database, {"mlp": "pass"})
    assert worse(database) == [0, 1]


def test_two_compilers_of_a_job_have_figures_of_their_own(database):
    cells = {"mlp --calyx 0.7.1": (PINNED, 50), "mlp --calyx main": ({}, 25)}
    definition = '{"cells": [{"label": "mlp --calyx main", "branch": "main"}]}'
    with database.write() as connection:
        job_run = add_job_run(connection, "timing", cells=2, definition=definition)
    for label, (columns, mhz) in cells.items():
        place = JobCell("timing", job_run, label)
        run = store_run(database, layer("fc", 100), job=place, columns=columns).run
        store_area(database, run, fmax_mhz=mhz)
    with database.write() as connection:
        finish_job_run(connection, job_run)
    assert sorted(Scrape(database).values("check_baseline_fmax_hertz")) == [25e6, 50e6]
    assert Scrape(database).values("check_slower_kernels") == [0, 0]
