import json
from itertools import permutations

import pytest

from farm.store.baselines import accept_baselines, list_baselines
from farm.store.dashboard import Drift, measure_drift
from farm.store.job_runs import add_job_run
from farm.toolchain import PINNED_VERSION
from farm.verdict import Verdict
from tests.store.records import finished_run, layer


@pytest.fixture
def connection(database):
    with database.write() as connection:
        yield connection


def test_the_first_pass_is_the_baseline_and_drift_is_judged_against_it(connection):
    assert finished_run(connection, layer("a", 100), layer("b", 50)).verdict == "pass"
    for cycles in (101, 102, 101):
        result = finished_run(connection, layer("a", cycles), layer("b", 10))
        assert [(x.verdict, x.baseline_cycles) for x in result.layers] == [
            ("slower", 100),
            ("pass", 50),
        ]
    assert result.verdict == "slower"
    assert result.message == (
        "more cycles than the baseline: a 100 -> 101; "
        f"if that is intended, run `farm baseline accept {result.run}`"
    )
    accept_baselines(connection, result)
    assert finished_run(connection, layer("a", 101), layer("b", 10)).verdict == "pass"


def test_an_improvement_is_offered_and_not_taken(connection):
    finished_run(connection, layer("a", 100))
    faster = finished_run(connection, layer("a", 90))
    assert faster.verdict == "pass"
    assert faster.notices[0].startswith("fewer cycles than the baseline: a 100 -> 90; run `farm ")
    assert finished_run(connection, layer("a", 95)).verdict == "pass"
    accept_baselines(connection, faster)
    assert finished_run(connection, layer("a", 95)).verdict == "slower"


def test_only_a_pass_with_default_flags_sets_one(connection):
    finished_run(connection, layer("a", 1), compiler_flags="-d cell-share")
    finished_run(connection, layer("a", 3), layer("b", 3, Verdict.MISMATCH))
    assert finished_run(connection, layer("a", 100)).layers[0].baseline_cycles is None
    assert finished_run(connection, layer("a", 101), compiler_flags="-d x").verdict == "slower"


def test_a_changed_lowering_shows_the_old_figure(connection):
    finished_run(connection, layer("a", 100))
    changed = finished_run(connection, layer("a", 2000, baseline_key="other"))
    assert (changed.verdict, changed.layers[0].baseline_cycles) == ("pass", None)
    assert changed.notices[0].endswith("beside the old figure: a 100 -> 2,000")
    assert finished_run(connection, layer("a", 5, baseline_key="x"), model="lenet").notices == ()


def test_slower_never_hides_a_worse_verdict_and_a_hang_is_never_accepted(connection):
    finished_run(connection, layer("a", 100), layer("b", 100))
    result = finished_run(connection, layer("a", 101), layer("b", 9999, Verdict.HANG))
    assert result.verdict == "hang"
    assert [x.verdict for x in result.layers] == ["slower", "hang"]
    accept_baselines(connection, result)
    assert finished_run(connection, layer("b", 101)).verdict == "slower"


def other(connection, cycles, compiler="other", **columns):
    """A run of a compiler that is no release."""
    columns = {"compiler_release": "", "compiler": compiler, **columns}
    return finished_run(connection, layer("a", cycles), **columns)


def night(connection, **cycles):
    """One run of a job with a cell for each compiler, in the order given. Returns the results."""
    labels = {name: "mlp" if name == "pinned" else f"mlp --calyx {name}" for name in cycles}
    job = json.dumps({"cells": [{"label": label} for label in labels.values()]})
    job_run = add_job_run(connection, "nightly", cells=len(cycles), definition=job)
    return {
        name: other(
            connection,
            cycles[name],
            name,
            compiler_release=PINNED_VERSION if name == "pinned" else "",
            **{"job": "nightly", "job_run": job_run, "cell": label},
        )
        for name, label in labels.items()
    }


def slower(results):
    return [name for name, result in results.items() if result.verdict != "pass"]


@pytest.mark.parametrize("release", ["", "0.6.1"])
def test_an_experiment_sets_no_baseline_for_the_release_or_a_job(connection, release):
    (notice,) = other(connection, 52, compiler_release=release).notices
    assert "no baseline for its cycles, and it sets none, since its compiler is not" in notice
    assert list_baselines(connection) == []
    first = night(connection, main=46)["main"]
    assert (first.layers[0].baseline_cycles, first.notices) == (None, ())
    assert finished_run(connection, layer("a", 46)).layers[0].baseline_cycles == 46
    assert other(connection, 52, compiler_release=release).verdict == "slower"


def test_a_change_is_held_to_its_base_where_there_is_no_baseline(connection):
    assert other(connection, 50, "base").verdict == "pass"
    change = other(connection, 51, "change")
    assert (change.verdict, change.layers[0].baseline_cycles) == ("slower", 50)
    assert "held instead to the first pass of another compiler" in change.notices[0]
    assert measure_drift(connection, [change.run])[change.run].slower_layers == 1
    accept_baselines(connection, change)
    assert measure_drift(connection, [change.run])[change.run] == Drift(0, 51)
    assert [baseline.cycles for baseline in list_baselines(connection)] == [51]
    assert finished_run(connection, layer("a", 46)).layers[0].baseline_cycles == 51


def test_a_run_that_has_no_baseline_and_sets_none_says_why(connection):
    flagged = finished_run(connection, layer("a", 1), compiler_flags="-d cell-share")
    assert "a run with --calyx-flags sets none" in flagged.notices[0]
    failed = finished_run(connection, layer("a", 1, Verdict.IMPRECISE))
    assert "sets none, since it did not pass" in failed.notices[0]


@pytest.mark.parametrize("order", list(permutations(["pinned", "fast", "slow"])))
def test_the_compilers_of_one_job_are_each_held_to_their_own_cycles(connection, order):
    cycles = {name: {"pinned": 46, "fast": 40, "slow": 52}[name] for name in order}
    for _ in range(2):
        results = night(connection, **cycles)
        assert slower(results) == []
        for result in results.values():
            accept_baselines(connection, result)
    assert {b.owner: b.cycles for b in list_baselines(connection)} == {
        "": 46,
        "nightly --calyx fast": 40,
        "nightly --calyx slow": 52,
    }
    assert slower(night(connection, **cycles | {"fast": 41})) == ["fast"]
    assert [other(connection, 41, name).verdict for name in ("fast", "new")] == ["slower", "pass"]
    assert slower(night(connection, fast=41)) == ["fast"]


def test_a_job_with_one_compiler_is_held_to_the_shared_baseline(connection):
    finished_run(connection, layer("a", 46))
    assert slower(night(connection, main=47)) == ["main"]


@pytest.mark.parametrize("order", list(permutations(["pinned", "main"])))
@pytest.mark.parametrize("setter", ["pinned", "main"])
def test_a_compiler_keeps_its_baseline_when_another_joins_its_job(connection, order, setter):
    if setter == "pinned":
        finished_run(connection, layer("a", 40))
    night(connection, main=40)
    cycles = {"pinned": 40 if setter == "pinned" else 46, "main": 41}
    assert slower(night(connection, **{name: cycles[name] for name in order})) == ["main"]
