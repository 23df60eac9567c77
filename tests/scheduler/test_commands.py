import json
import shutil
import signal
from pathlib import Path

import msgspec
import numpy as np
import psutil
import pytest
from click.testing import CliRunner

from farm.artifacts import Artifacts
from farm.cli.main import farm
from farm.errors import InputError
from farm.plan import BuildResult
from farm.store import list_workers
from farm.store.schema import tasks
from farm.verdict import Failure, Verdict
from tests.postgres import shared_server
from tests.scheduler.processes import Lab, findings
from tests.store.records import finished_run, layer, queued_run
from tests.toolchain.helpers import wait_until

MLP = ("submit", "mlp", "--runtime", "native")


def invoke(lab, *arguments):
    """In this process, which is quicker, for commands that do no work."""
    environment = {"FARM_HOME": str(lab.home), **lab.environment}
    return CliRunner().invoke(farm, list(map(str, arguments)), env=environment)


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def empty_lab(tmp_path):
    with Lab(tmp_path, tmp_path / "store") as lab:
        yield lab


def test_a_submit_is_printed_stored_and_shown(lab, undisturbed, tmp_path):
    done = lab.run(*MLP, "--json", "--outputs", "out.npz", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    document = json.loads(done.stdout)
    assert findings(lab.result()) == findings(undisturbed.result)
    np.testing.assert_equal(dict(np.load(tmp_path / "out.npz")), undisturbed.outputs())

    run = document["run"]
    for name in (run, run[:5], "last"):
        assert json.loads(invoke(lab, "show", name, "--json").stdout) == document
    assert f"run {run}" in invoke(lab, "show", run).stdout
    (listed,) = json.loads(invoke(lab, "runs", "--json").stdout)
    assert (listed["run"], listed["state"], listed["verdict"]) == (run, "finished", "pass")
    assert invoke(lab, "runs").stdout.splitlines()[1].endswith("mlp --runtime native")
    assert invoke(lab, "status").stdout == "0 tasks running, 0 queued\n\nno workers\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["no-such-model"], "no-such-model"),
        (["mlp", "--lanes", "many"], "'many' is not a valid integer"),
        (["mlp", "--outputs", "/no/such/folder/x.npz"], "cannot write --outputs"),
        (["mlp", "--detach", "--outputs", "x.npz"], "--detach cannot write --outputs; use"),
        (["mlp", "--waves", "x.fst"], "--waves records one layer; choose it with --layer"),
        (["mlp", "--time-limit", "soon"], "--time-limit is 'soon'; give a time such as"),
        (["caf\udce9.onnx"], "caf"),
    ],
)
def test_a_refusal_is_one_json_document_and_no_run(empty_lab, arguments, message):
    done = invoke(empty_lab, "submit", *arguments, "--json")
    assert done.exit_code == 2 or isinstance(done.exception, InputError)
    document = json.loads(done.stdout)
    assert (document["run"], document["verdict"], document["layers"]) == ("", "unsupported", [])
    assert message in document["message"]
    assert invoke(empty_lab, "runs", "--json").stdout == "[]\n"


def test_ctrl_c_cancels_and_leaves_no_process_and_retry_goes_on(lab, held_compiler, undisturbed):
    submit = lab.start(*MLP, "--json", "--calyx", held_compiler.path)
    held_compiler.wait_for_calls(1)
    submit.send_signal(signal.SIGINT)
    output, progress = submit.communicate()
    assert (submit.returncode, json.loads(output)["verdict"]) == (3, "cancelled")
    assert "Traceback" not in progress
    assert all(map(is_gone, held_compiler.lines("pids")))
    assert lab.result().verdict == "cancelled"

    held_compiler.release()
    assert lab.json("retry", "last")["run"] == json.loads(output)["run"]
    assert findings(lab.result()) == findings(undisturbed.result)


def test_submits_at_once_keep_their_own_environments(lab, held_compiler):
    arguments = (*MLP, "--layer", "fc3", "--calyx", held_compiler.path)
    foreground = lab.start(*arguments, MARK="foreground", FARM_SLOTS="2")
    detached = lab.run(*arguments, "--detach", MARK="detached", FARM_SLOTS="2")
    assert detached.returncode == 0, detached.stderr
    held_compiler.wait_for_calls(2)
    assert sorted(held_compiler.lines("marks")) == ["detached", "foreground"]
    status = json.loads(invoke(lab, "status", "--json").stdout)
    assert [run["state"] for run in status["runs"]] == ["running", "running"]
    assert detached.stdout.strip() in invoke(lab, "status").stdout

    held_compiler.release()
    assert foreground.wait() == 0
    assert invoke(lab, "watch", detached.stdout.strip()).exit_code == 0
    wait_until(lambda: all(is_gone(worker["pid"]) for worker in status["workers"]))
    with lab.database.read() as connection:
        assert list_workers(connection) == []


def test_cancel_reaches_a_submit_in_another_process(lab, held_compiler):
    submit = lab.start(*MLP, "--calyx", held_compiler.path)
    held_compiler.wait_for_calls(1)
    assert invoke(lab, "cancel", "last").stdout.endswith("stopped: cancelled\n")
    assert submit.wait() == 3
    assert invoke(lab, "cancel", "last").stdout.endswith("was already over: cancelled\n")


def test_a_compiler_reaches_a_worker_through_the_store(tmp_path, workspace, undisturbed, compiler):
    checkout = tmp_path / "checkout"
    shutil.copytree(Path(compiler.library, "primitives"), checkout / "primitives")
    with Path(shutil.copy(compiler.path, checkout)).open("ab") as binary:
        binary.write(bytes(tmp_path))
    with Lab(tmp_path, workspace.artifacts.root, shared_server().new_database()) as lab:
        queued = invoke(lab, *MLP, "--calyx", checkout / "calyx", "--detach")
        assert queued.exit_code == 0, queued.output
        shutil.rmtree(checkout)
        assert "a stalled run has no worker" in invoke(lab, "status").stdout
        assert lab.run("worker", "--until-idle").returncode == 0
        assert findings(lab.result()) == findings(undisturbed.result)
        assert lab.result().compiler != compiler.digest


def test_logs_show_failures_as_plain_text(empty_lab):
    log = Artifacts(Path(empty_lab.environment["FARM_STORE"])).put_bytes(b"\x1b[2Jerror: [bold]x")
    results = {
        "bad": Failure(Verdict.BUILD_ERROR, "refused", log),
        "good": BuildResult(verilog="", binary="", seconds=0, reused=False),
    }
    with empty_lab.database.write() as connection:
        run = finished_run(connection, layer("a", 0, Verdict.BUILD_ERROR)).run
        for name, result in results.items():
            row = {"id": name, "label": name, "result": msgspec.json.encode(result).decode()}
            connection.execute(
                tasks.insert().values(run=run, kind="build", estimate=1, state="done", **row)
            )
    assert invoke(empty_lab, "logs", run).stdout == (
        f"run {run}: build-error\n\n== bad (done)\nbuild-error: refused\n\\x1b[2Jerror: [bold]x\n"
    )
    assert "== good" in invoke(empty_lab, "logs", run, "--all").stdout


def test_runs_are_filtered_and_one_without_a_worker_is_stalled(empty_lab):
    with empty_lab.database.write() as connection:
        finished_run(connection, layer("a", 1234), model="lenet")
        queued_run(connection, "mlp\x1b", queue="gone")
    stalled, passed = invoke(empty_lab, "runs").stdout.splitlines()[1:]
    assert stalled.split()[3:] == ["stalled", r"mlp\x1b"]
    assert passed.split()[3:] == ["pass", "1,234", "lenet"]
    for option in (("--model", "lenet"), ("--verdict", "pass")):
        (found,) = json.loads(invoke(empty_lab, "runs", *option, "--json").stdout)
        assert found["cycles"] == 1234


def test_gc_reports_what_it_removes(empty_lab):
    Artifacts(Path(empty_lab.environment["FARM_STORE"])).put_bytes(bytes(1 << 20))
    assert invoke(empty_lab, "gc").stdout.startswith("removed 0 files, 0.0 MiB, leaving 1.0 MiB")
    done = json.loads(invoke(empty_lab, "gc", "--max-size", "10k", "--json").stdout)
    assert done == {"removed_files": 1, "removed_bytes": 1 << 20, "kept_bytes": 0}
