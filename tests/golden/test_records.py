"""Records that the release stored or printed still say what they said."""

import pytest

from tests.golden import internals
from tests.golden.lab import RUNS
from tests.golden.released import released, within

EXPECTED = released("records")


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind, samples in EXPECTED["samples"].items() for name in samples],
)
def test_a_record_is_read_whole(kind, name):
    stored = EXPECTED["samples"][kind][name]
    assert within(stored, internals.read_record(kind, stored)) == stored


@pytest.mark.parametrize("name", RUNS)
def test_a_plan_is_read_whole(lab, name):
    stored = lab.stored_plan(name)
    assert within(stored, internals.read_plan(stored)) == stored


@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_a_run_joins_its_old_series_and_repeats_by_its_old_command(name):
    old = EXPECTED["runs"][name]
    series, request, command = internals.run_identity(old["options"])
    assert (series, command) == (old["series"], old["command"])
    assert within(old["options"], request) == old["options"]
