"""Jobs through the real command, Calyx and the simulators."""

import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

from farm.errors import InputError
from tests.gate.checkouts import SUMS, write_checkout
from tests.jobs.helpers import (
    GitRepository,
    command,
    document,
    stored_job_runs,
    write_adder,
    write_job,
)
from tests.scheduler.processes import HeldCompiler, Lab
from tests.toolchain.helpers import wait_until

ADDER = '[[matrix]]\nmodel = "adder.futil"\nruntime = "native"\n'


@pytest.fixture
def folder(tmp_path, home, workspace, monkeypatch):
    monkeypatch.setenv("FARM_STORE", str(workspace.artifacts.root))
    (folder := tmp_path / "my jobs").mkdir()
    write_adder(folder)
    return folder


@pytest.fixture
def calyx(tmp_path, compiler):
    """A repository whose build wraps the real compiler, and whose primitives can be changed."""
    repository = GitRepository(tmp_path / "calyx")
    library = Path(compiler.library)
    files = {
        str(path.relative_to(library)): path.read_text()
        for path in (library / "primitives").rglob("*.*")
    }
    script = f'#!/bin/sh\nexec {shlex.quote(compiler.path)} "$@"\n'
    build = f"echo x >> {shlex.quote(str(tmp_path / 'builds'))}; install -D script bin/calyx"
    repository.commit(files | {"script": script, "build.sh": build}, "Start")
    return repository


def following(extra=""):
    branch = '[compilers.main]\nrepository = "../calyx"\nbranch = "main"\nbuild = "sh build.sh"\n'
    return f'{ADDER}calyx = "main"\n{extra}\n{branch}'


def test_a_job_follows_a_branch_through_a_broken_build(folder, calyx, tmp_path):
    job = write_job(folder, following('seed = [0, "daily"]') + ADDER)
    good = calyx.git("rev-parse", "HEAD")
    report = document("run", job)
    assert [cell["compiler_commit"] for cell in report["cells"]] == ["", good, good]
    assert report["steps"][0]["message"] == f"main at {good[:12]}: Start"
    assert (tmp_path / "builds").read_text() == "x\n"
    assert document("baseline", "accept", "--job", "job")["accepted"][0]["layer"] == "adder"

    bad = calyx.commit({"build.sh": "echo 'error: no semicolon'; exit 1"})
    junit, markdown = tmp_path / "out/junit.xml", tmp_path / "out/summary.md"
    report = document("run", job, "--junit", junit, "--markdown", markdown, exit_code=1)
    assert [(cell["verdict"], cell["compiler_commit"]) for cell in report["cells"]] == [
        *(("pass", ""), ("build-error", bad), ("build-error", bad))
    ]
    assert {cell["result"]["model"] for cell in report["cells"]} == {"adder.futil"}
    (failure,) = report["failures"]
    assert (failure["new"], len(failure["runs"])) == (True, 2)
    assert f"did not build at {bad[:12]}: error: no semicolon" in failure["message"]
    log = report["steps"][0]["details"][-1].removeprefix("the whole log is in ")
    assert Path(log).read_text() == "error: no semicolon\n"
    assert command("logs", failure["runs"][0]).stdout.endswith(
        "\n== compiler main\nerror: no semicolon\n"
    )
    assert ElementTree.parse(junit).getroot().get("failures") == "3"
    assert markdown.read_text().startswith("## `job`: build-error\n")

    calyx.commit({"README": "still broken"})
    assert "known failure: build-error: the compiler did not build" in command("run", job).stdout


def test_a_job_names_the_commit_that_broke_a_cell_and_keeps_naming_it(folder, calyx, tmp_path):
    job = write_job(folder, following().replace("calyx =", 'target = "icarus"\ncalyx ='))
    document("run", job)
    primitives = (calyx.path / "primitives/compile.futil").read_text()
    first = calyx.commit({"README": "a"}, "docs: a typo")
    broken = primitives.replace("left + right", "left | right")
    bad = calyx.commit({"primitives/compile.futil": broken}, "Add without carries")
    tip = calyx.commit({"README": "b"}, "docs: another typo")

    hurried = write_job(folder, job.read_text() + '[diagnose]\ntime_limit = "0.001s"')
    found = document("run", hurried, exit_code=1)["cells"][0]["bisection"]
    assert (found["commit"], found["complete"]) == (None, False)
    assert found["candidates"] == [first, bad, tip]
    assert found["summary"].endswith(f"3 commit(s) left, from {first[:12]} to {tip[:12]}")

    write_job(folder, hurried.read_text().partition("[diagnose]")[0])
    markdown, named = tmp_path / "night.md", f"first bad commit is {bad[:12]}: Add without carries"
    (cell,) = document("run", job, "--markdown", markdown, exit_code=1)["cells"]
    assert (cell["bisection"]["commit"], cell["bisection"]["subject"]) == (
        bad,
        "Add without carries",
    )
    assert named in markdown.read_text()
    assert named in command("report", "job", "-o", "-").stdout

    calyx.commit({"README": "c"})
    (later,) = document("run", job, exit_code=1)["cells"]
    assert later["bisection"] == cell["bisection"] | {"run": later["run"]}
    assert document("bisect", later["run"])["commit"] == bad


def test_a_cell_that_never_passed_has_no_commit_to_blame(folder, calyx):
    write_adder(folder, expected=43)
    job = write_job(folder, following().replace("calyx =", 'target = "icarus"\ncalyx ='))
    report = document("run", job, exit_code=1)
    assert report["steps"][-1]["message"] == "nothing to bisect"
    with pytest.raises(InputError, match="give such a revision with --good"):
        command("bisect", report["cells"][0]["run"])


def test_a_branch_runs_its_own_suites_and_keeps_its_own_baselines(folder, calyx):
    write_checkout(calyx.path, SUMS)
    calyx.commit({})
    own = '[[matrix]]\nmodel = "checkout:runt.toml"\nruntime = "native"\ncalyx = "main"\n'
    job = write_job(folder, following('target = "icarus"') + own)
    adder, suites = (cell["result"] for cell in document("run", job)["cells"])
    assert adder["layers"][0]["baseline_owner"] == "job --calyx main"
    assert [test["name"] for test in suites["layers"]] == ["sums:tests/sums/adder.futil"]

    calyx.commit({"tests/sums/adder.expect": '{"y": [43]}'})
    later = document("run", job, exit_code=1)["cells"][1]["result"]
    assert "expected 43, got 42" in later["message"]
    assert later["command"].split(" --")[0] == suites["command"].split(" --")[0]


@pytest.mark.full
def test_a_branch_with_no_build_command_is_built_by_the_farms_rust(folder, calyx, compiler):
    manifest = '[package]\nname = "calyx"\nversion = "0.0.0"\nedition = "2021"\n'
    source = (
        "use std::os::unix::process::CommandExt;\n"
        f"fn main() {{ let _ = std::process::Command::new({json.dumps(compiler.path)})"
        ".args(std::env::args().skip(1)).exec(); }\n"
    )
    calyx.commit({"Cargo.toml": manifest, "src/main.rs": source})
    text = following('target = "icarus"').replace('build = "sh build.sh"', "")
    assert document("run", write_job(folder, text))["verdict"] == "pass"


def test_a_missing_branch_and_a_missing_model_are_stored(folder, calyx):
    text = following().replace('branch = "main"', 'branch = "mian"')
    job = write_job(folder, text + ADDER.replace("adder.futil", "gone.onnx"))
    gone, unbuilt = (cell["result"] for cell in document("run", job, exit_code=2)["cells"])
    assert (gone["verdict"], unbuilt["verdict"]) == ("unsupported", "unsupported")
    assert "gone.onnx" in gone["message"]
    assert "has no revision 'mian'" in document("show", unbuilt["run"])["message"]


def test_a_step_does_not_fall_back_from_a_branch_that_does_not_build(folder, calyx):
    branch = '[compilers.main]\nrepository = "../calyx"\nbuild = "exit 7"\n'
    job = write_job(folder, f'{branch}[explore]\ncalyx = "main"')
    steps = document("run", job, exit_code=1)["steps"]
    assert [(step["name"], step["verdict"]) for step in steps] == [
        ("compiler main", "build-error"),
        ("explore", "build-error"),
    ]


def test_a_jobs_own_cocotb_test_can_fail_it(folder):
    (folder / "test_mine.py").write_text(
        "import cocotb\nfrom farm_bench import Bench\n\n@cocotb.test()\n"
        "async def takes_no_time(dut):\n    assert await (await Bench.start(dut)).run() == 0\n"
    )
    cocotb = f'{ADDER}target = "cocotb"\n'
    job = write_job(folder, f'{cocotb}{cocotb}cocotb_tests = "test_mine.py"')
    plain, mine = document("run", job, exit_code=1)["cells"]
    assert (plain["verdict"], mine["verdict"]) == ("pass", "mismatch")
    assert "takes_no_time" in mine["result"]["message"]


def test_a_bad_report_path_is_refused_before_any_work(folder, database):
    job = write_job(folder, ADDER)
    with pytest.raises(InputError, match="is the job file, or named like one; write"):
        command("run", job, "--junit", job)
    with pytest.raises(InputError, match="Is a directory; choose another path"):
        command("run", job, "--markdown", folder)
    with pytest.raises(InputError, match="give a file in place of -"):
        command("run", job, "--junit", "-")
    assert (job.read_text(), stored_job_runs(database)) == (ADDER, [])


def test_a_server_finishes_the_job_of_a_killed_process(folder, tmp_path, workspace, compiler):
    held = HeldCompiler(tmp_path, compiler)
    job = write_job(
        folder, f"parallel = 1\n{ADDER}seed = [1, 2]\ncalyx = {json.dumps(str(held.path))}"
    )
    with Lab(tmp_path, workspace.artifacts.root) as lab:
        lab.callback(held.release)
        running = lab.start("run", job, FARM_WORKER_TIMEOUT="1s")
        held.wait_for_calls(1)
        running.kill()
        running.wait()
        held.release()
        lab.start("serve", "--port", 0, "--jobs", folder)
        wait_until(lambda: stored_job_runs(lab.database)[0].state == "finished", seconds=300)
        (job_run,) = stored_job_runs(lab.database)
    assert (job_run.verdict, job_run.counts) == ("pass", {"pass": 2})


@pytest.mark.full
def test_only_a_new_failure_is_diagnosed(folder, calyx):
    primitives = calyx.path / "primitives/compile.futil"
    calyx.commit({primitives: primitives.read_text().replace("left + right", "left - right")})
    job = write_job(folder, following() + "[diagnose]\ntime_limit = '10m'")
    first, second = (document("run", job, exit_code=1) for _ in range(2))
    assert first["steps"][-1]["message"] == "1 of 1 new failures diagnosed"
    assert "std_add" in first["cells"][0]["diagnosis"]
    assert second["steps"][-1]["message"] == "no new failures"
    assert (second["cells"][0]["verdict"], second["cells"][0]["diagnosis"]) == ("mismatch", "")


@pytest.mark.full
def test_a_job_records_area_and_fmax_in_the_history(folder):
    (step,) = document("run", write_job(folder, f"timing = true\n{ADDER}"))["steps"]
    (point,) = document("history", "adder.futil")["series"][0]["points"]
    assert point["area"]["luts"] > 0
    assert 30 < point["fmax_mhz"] < 300
    assert step["details"][0].endswith(f"block RAMs, {point['fmax_mhz']:g} MHz")

    by_hand = document("area", folder / "adder.futil", "--timing", "--runtime", "native")
    (kernel,) = by_hand["kernels"]
    assert (kernel["fmax_mhz"], kernel["reused"], by_hand["worse"]) == (point["fmax_mhz"], True, [])
    assert any(name.startswith("memory") for name in kernel["critical_path"]["through"])


@pytest.mark.full
def test_a_job_runs_the_pass_matrix_and_explores_within_their_time(folder):
    job = write_job(folder, "[passes]\nmodel = 'mlp'\ntime_limit = 5\n[explore]\ntime_limit = 5")
    passes, explore = document("run", job, exit_code=3)["steps"]
    assert (passes["name"], passes["verdict"]) == ("passes", "incomplete")
    assert "not run" in passes["message"]
    assert "cases exact" in explore["message"]


@pytest.mark.full
def test_smoke_passes(folder):
    report = document("run", "smoke")
    assert report["counts"] == {"pass": 3}
    assert all(cell["result"]["cycles"] > 0 for cell in report["cells"])
