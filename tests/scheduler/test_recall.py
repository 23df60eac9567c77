"""A run that the caches answer needs no queue, and is judged as any other."""

import json
import re

import pytest

from farm.artifacts import LostArtifactError, Workspace
from farm.execute import recall_results
from farm.plan import make_plan
from tests.checks import check
from tests.execute.helpers import request
from tests.jobs.helpers import write_adder
from tests.support import farm


@pytest.fixture
def adder(tmp_path):
    """A test that has run once, in a store of its own."""
    write_adder(tmp_path)
    asked = request(tmp_path / "adder.futil", target="icarus")
    return check(asked, Workspace(tmp_path / "home"))


def recalled(checked, **options):
    asked = request(checked.plan.request.model, **{"target": "icarus", **options})
    plan = make_plan(asked, checked.workspace)
    known = recall_results(plan.tasks, checked.workspace)
    return [task.kind for task in plan.tasks if task.id in known]


def test_an_unchanged_network_imports_neither_the_queue_nor_tvm(tmp_path, undisturbed):
    store = str(undisturbed.workspace.artifacts.root)
    arguments = "submit", "mlp", "--runtime", "native", "--json"
    done = farm(*arguments, home=tmp_path, FARM_STORE=store, PYTHONPROFILEIMPORTTIME="1")
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert imported & {"numpy", "dbos", "tvm", "onnx", "bs4"} == {"numpy"}
    result = json.loads(done.stdout)
    assert (result["verdict"], result["cycles"]) == ("pass", undisturbed.result.cycles)
    assert all(layer["reused"] and layer["compared"] for layer in result["layers"])
    assert json.loads(farm("show", "last", "--json", home=tmp_path).stdout) == result


def test_a_recalled_execution_is_compared_with_the_new_snapshot(adder, tmp_path):
    write_adder(tmp_path, expected=43)
    assert recalled(adder) == ["build", "simulate"]
    options = "--target", "icarus", "--runtime", "native", "--json"
    done = farm("submit", tmp_path / "adder.futil", *options, home=adder.workspace.home)
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "mismatch")


def test_whatever_changed_is_left_for_the_queue(adder, tmp_path):
    assert recalled(adder, cache=False) == []
    assert recalled(adder, target="verilator") == []
    assert recalled(adder, calyx_flags="-d cell-share") == []
    assert recalled(adder, cycle_limit=77) == ["build"]
    data = tmp_path / "adder.futil.data"
    data.write_text(data.read_text().replace("41", "40"))
    assert recalled(adder) == ["build"]


def test_a_damaged_execution_is_left_for_the_queue(adder):
    log = adder.workspace.artifacts.path(adder.results["tile-0"].log)
    log.unlink()
    assert recalled(adder) == ["build"]


def test_a_large_artifact_is_checked_when_it_is_read(tmp_path):
    store = Workspace(tmp_path).artifacts
    digest = store.put_bytes(bytes(9 << 20))
    store.remember("weights", digest, [digest])
    (path := store.path(digest)).chmod(0o644)
    path.write_bytes(b"\1" * (9 << 20))
    unwritable = store.working_in(None)
    assert unwritable.recall("weights", str) == digest
    with pytest.raises(LostArtifactError, match="corrupt"):
        unwritable.path(digest)
    assert unwritable.recall("weights", str) is None
