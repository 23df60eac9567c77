import json
import shutil
from contextlib import closing

import pytest

from farm.diagnose import copy_artifacts
from farm.errors import InputError
from farm.jobs.steps import diagnose_runs
from farm.plan import Request
from farm.scheduler import Session, failed_run, queue_executor
from farm.store import attachment, diagnosis_line, get_run, open_database
from farm.verdict import BLAME, REDUCTION, Blame, Reduction
from tests.checks import check
from tests.diagnose.planted import ADD_ONE, THREE_READERS, write_snapshot
from tests.support import farm


@pytest.fixture(scope="module")
def database(workspace):
    with closing(open_database(workspace.home)) as opened:
        yield opened


@pytest.fixture(scope="module")
def run(workspace, tmp_path_factory):
    """A suite in which one test passes and one is miscompiled. Its files are gone afterwards."""
    suite = tmp_path_factory.mktemp("suite")
    write_snapshot(suite / "sound", ADD_ONE, 8)
    write_snapshot(suite / "wire", THREE_READERS, 21)
    done = farm("submit", suite, "--runtime", "native", "--json", home=workspace.home)
    shutil.rmtree(suite)
    return json.loads(done.stdout)["run"]


def test_a_failure_is_blamed_and_reduced_within_the_budget(database, workspace, run, tmp_path):
    with database.read() as connection:
        runs = [get_run(connection, run)]
    with Session(workspace) as session, queue_executor(session, "diagnosis") as executor:
        late = {run: "the time ran out before a cause was found"}
        assert diagnose_runs(session, executor, runs, seconds=0) == late
        assert diagnose_runs(session, executor, runs, seconds=800) == {}
    with database.read() as connection:
        assert diagnosis_line(connection, run).startswith(
            "comb-prop is to blame: with -d comb-prop, wire/case passes; reduced to "
        )
        assert attachment(connection, run, BLAME, Blame).passes == ("comb-prop",)
        reduction = attachment(connection, run, REDUCTION, Reduction)
    assert reduction.confirmed
    assert reduction.after.lines < reduction.before.lines
    assert reduction.after.elements < reduction.before.elements
    copy_artifacts(reduction.files, workspace.artifacts, tmp_path)
    for flags, verdict in (("", "mismatch"), ("-d comb-prop", "pass")):
        test = Request(model=str(tmp_path / "reduced.futil"), runtime="native", calyx_flags=flags)
        assert check(test, workspace).result.verdict == verdict


def test_a_layer_that_did_not_fail_is_refused(database, workspace, run):
    message = f"no layer 'sound/case' failed in run {run}; choose one of .*wire/case"
    with pytest.raises(InputError, match=message):
        failed_run(database, workspace.artifacts, run, "sound/case")
