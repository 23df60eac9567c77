"""A job's steps, and the commands with --queue, on a worker in another process."""

import shutil

import pytest

from farm.store import RunKind, select_runs
from tests.diagnose.planted import ADD_ONE, THREE_READERS, with_faulty_primitive, write_snapshot
from tests.execute.helpers import copied_compiler
from tests.jobs.helpers import write_job
from tests.scheduler.processes import Lab
from tests.toolchain.helpers import wait_until


@pytest.fixture
def lab(tmp_path, workspace):
    with Lab(tmp_path, workspace.artifacts.root) as lab:
        lab.start("worker")
        wait_until(lambda: lab.json("status")["workers"], seconds=120)
        yield lab


def workers_of(lab, kind):
    return {task.worker for task in lab.tasks(kind=kind, state="done")}


def the_worker(lab):
    return {worker["worker"] for worker in lab.json("status")["workers"]}


def test_a_worker_diagnoses_and_fills_the_matrix_at_the_jobs_priority(lab, tmp_path):
    write_snapshot(tmp_path / "wire", THREE_READERS, 21)
    write_snapshot(tmp_path / "sound", ADD_ONE, 8)
    text = """priority = 70
    matrix = {model = "wire/case.futil", runtime = "native", target = "icarus"}
    diagnose = {reduce = false}
    """
    report = lab.json("run", write_job(tmp_path, text), exit_code=1)
    assert report["steps"][0]["message"] == "1 of 1 new failures diagnosed"
    assert report["cells"][0]["diagnosis"].startswith("comb-prop is to blame")

    options = "--pass", "static-promotion", "--runtime", "native", "--queue"
    matrix = lab.json("passes", tmp_path / "sound/case.futil", *options)
    assert [cell["outcome"] for cell in matrix["cells"][:2]] == ["kept", "cycles-changed"]

    assert workers_of(lab, "diagnose") == workers_of(lab, "passes") == the_worker(lab)
    with lab.database.read() as connection:
        searches = [run for run in select_runs(connection) if run.kind is RunKind.SEARCH]
    assert [(run.model, run.priority) for run in searches] == [
        ("pass matrix", 10),
        ("diagnosis", 70),
    ]
    assert [run["model"] for run in lab.json("runs")] == ["case.futil"]


def test_a_queued_blame_needs_neither_the_files_nor_the_compiler(lab, compiler, tmp_path):
    program = write_snapshot(tmp_path / "gone", THREE_READERS, 21)
    calyx = with_faulty_primitive(compiler, tmp_path / "gone/calyx", "std_ssub", " - ", " + ")
    options = "--calyx", calyx, "--runtime", "native", "--target", "icarus"
    lab.json("submit", program, *options, exit_code=1)
    shutil.rmtree(tmp_path / "gone")
    assert lab.json("blame", "last", "--queue")["passes"] == ["comb-prop"]
    assert workers_of(lab, "diagnose") == the_worker(lab)


def test_exploration_ends_after_its_cases(lab, tmp_path):
    text = "explore = {programs = true, networks = false, seed = 0, cases = 3, time_limit = '1h'}"
    (step,) = lab.json("run", write_job(tmp_path, text))["steps"]
    assert " of 3 cases exact" in step["message"]


@pytest.mark.full
@pytest.mark.parametrize(
    "kind", ["", "programs = true\nnetworks = false"], ids=["networks", "programs"]
)
def test_a_finding_of_exploration_joins_the_failure_groups(lab, compiler, tmp_path, kind):
    calyx = copied_compiler(tmp_path / "c", compiler)
    library = tmp_path / "c/primitives/compile.futil"
    library.write_text(library.read_text().replace("left + right", "left +* right"))
    job = write_job(tmp_path, f"[explore]\ntime_limit = 15\nseed = 4\ncalyx = '{calyx}'\n{kind}")
    report = lab.json("run", job, exit_code=1)
    assert report["steps"][0]["verdict"] == "build-error"
    assert {(group["verdict"], group["new"]) for group in report["failures"]} == {
        ("build-error", True)
    }
    assert lab.json("show", report["failures"][0]["runs"][0])["verdict"] == "build-error"
    assert workers_of(lab, "programs" if kind else "explore") == the_worker(lab)
    assert lab.json("runs") == []
