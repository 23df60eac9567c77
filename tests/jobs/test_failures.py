import pytest

from farm.store import failure_groups, select_runs
from farm.store.job_runs import add_job_run
from farm.store.schema import runs
from farm.verdict import RunResult, Verdict, signature_of
from tests.jobs.helpers import on_both_databases
from tests.store.records import finished_run, layer


def wrong(name, *ops, **fields):
    return layer(name, 1, Verdict.MISMATCH, ops=ops, **{"mismatches": 1} | fields)


def signature(*layers, verdict=Verdict.MISMATCH, model="net", message=""):
    return signature_of(RunResult(model=model, verdict=verdict, layers=layers, message=message))


def test_one_cause_has_one_signature_across_models():
    one = signature(wrong("c1", "nn.conv2d", "nn.relu", message="3 differ"), layer("x", 1))
    other = signature(wrong("a", "nn.conv2d"), wrong("b", "nn.conv2d", "add"), model="other")
    assert one == other == "mismatch: nn.conv2d"
    assert signature(verdict=Verdict.PASS) is None


def test_other_causes_have_other_signatures():
    conv = wrong("c1", "nn.conv2d")
    found = [
        signature(conv),
        signature(conv, wrong("s", "nn.softmax")),
        signature(wrong("c1", "nn.conv2d", mismatches=0, message="the design wrote an input")),
        signature(wrong("adder"), model="adder.futil"),
        signature(wrong("sorter"), model="sorter.futil"),
        signature(*(wrong(f"test-{number}") for number in range(900))),
        signature(*(wrong(f"test-{number}") for number in range(901))),
    ]
    assert len(set(found)) == len(found)
    assert max(map(len, found)) < 300


def test_a_reason_loses_its_particulars():
    def refusal(path, line, commit):
        message = f"at {commit}: {path}:{line}: no port in_{line}; see run {commit}"
        return signature(verdict=Verdict.BUILD_ERROR, message=message)

    first, second = refusal("/a/b.futil", 7, "0f" * 6), refusal("/c.futil", 1234, "e1" * 6)
    assert first == second == "build-error: at #: #:#: no port in_#"


@pytest.fixture
def night(database):
    def night(job="nightly", schedule="pipelined", **cells):
        """A cell is given the op that fails in it, or a verdict."""
        with database.write() as connection:
            job_run = add_job_run(connection, job, cells=len(cells)) if job else None
            for cell, how in cells.items():
                part = layer("x", 1, how) if isinstance(how, Verdict) else wrong("x", how)
                place = {"job": job, "job_run": job_run, "cell": cell} if job else {}
                finished_run(connection, part, model=cell, schedule=schedule, **place)
            groups = failure_groups(connection, select_runs(connection, limit=len(cells)))
        return [(group.status, group.signature.split()[-1], len(group.runs)) for group in groups]

    return night


@on_both_databases
def test_a_failure_is_new_then_known_and_new_again_after_a_cure(night, database):
    assert night(a="add", b="add", c=Verdict.PASS) == [("new", "add", 2)]
    assert night(a="add", b=Verdict.PASS, c="exp") == [("new", "exp", 1), ("known", "add", 1)]
    assert night(a=Verdict.INCOMPLETE, b=Verdict.PASS, c=Verdict.PASS) == []
    assert night(a="add") == [("known", "add", 1)]
    assert night(a=Verdict.PASS) == []
    with database.read() as connection:
        groups = failure_groups(connection, select_runs(connection, runs.c.job == "nightly"))
    assert [(group.status, len(group.runs)) for group in groups] == [("fixed", 4), ("fixed", 1)]
    assert night(b="add") == [("new", "add", 1)]


def test_a_failure_is_forgotten_once_its_hardware_is_exact_or_after_weeks(night, database):
    night(a="add")
    night(a=Verdict.IMPRECISE)
    assert night(a="add") == [("new", "add", 1)]
    with database.write() as connection:
        connection.execute(runs.update().values(created=runs.c.created - 40 * 86400))
    assert night(b="add") == [("new", "add", 1)]


def test_a_failure_elsewhere_does_not_make_it_known(night):
    assert night(job=None, a="add") == [("new", "add", 1)]
    assert night(job=None, b="add") == [("known", "add", 1)]
    assert night(a="add") == [("new", "add", 1)]
    assert night(schedule="sequential", b="add") == [("new", "add", 1)]
    night(job=None, a=Verdict.PASS, b=Verdict.PASS)
    assert night(job=None, a="add") == [("new", "add", 1)]
    assert night(a="add") == [("known", "add", 1)]


REFUSED = layer("floats", 0, Verdict.UNSUPPORTED, message="no floats; convert them")


def test_no_failure_of_a_suite_hides_behind_another(database):
    def status(*tests):
        with database.write() as connection:
            finished_run(connection, layer("good", 1), *tests, model="suite")
            (group,) = failure_groups(connection, select_runs(connection, limit=1))
        return group.status

    hung, slow = layer("b", 1, Verdict.HANG), layer("c", 1, Verdict.SLOWER)
    assert [status(REFUSED), status(REFUSED)] == ["new", "known"]
    assert status(REFUSED, slow) == "new"
    assert [status(REFUSED, wrong("a")), status(REFUSED, wrong("a"))] == ["new", "known"]
    assert status(REFUSED, wrong("a"), hung) == "new"
    status(REFUSED)
    assert status(REFUSED, wrong("a")) == "new"


def test_a_fourth_reason_changes_a_suites_signature():
    tests = [layer(name, 0, Verdict.UNSUPPORTED, message=f"no {name}") for name in "abcd"]
    three, four = (signature(*tests[:n], verdict=Verdict.UNSUPPORTED) for n in (3, 4))
    assert three != four


def test_tests_of_one_name_in_two_folders_fail_apart():
    first = signature(wrong("old/add"), layer("new/add", 1))
    assert first != signature(wrong("old/add"), wrong("new/add"))
