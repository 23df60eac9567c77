import pytest

from farm.store import accept_baselines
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
