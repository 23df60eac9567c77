"""However the command ends, the exit code is true and the terminal gets only text."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.jobs.helpers import write_adder, write_job
from tests.support import FARM, farm


def ending_in(error, tmp_path, *arguments):
    """Runs the command with a database that raises `error` when it is opened."""
    script = (
        "import farm.store, farm.cli.main\n"
        f"def fail(home): raise {error}\n"
        "farm.store.open_database = fail\n"
        "farm.cli.main.main()"
    )
    return subprocess.run(
        [sys.executable, "-c", script, *arguments],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("error", ["ValueError('a\\nb')", "EOFError()", "BrokenPipeError(32, 'x')"])
def test_a_crash_exits_3_with_one_line_a_traceback_and_a_document(tmp_path, error):
    done = ending_in(error, tmp_path, "show", "last", "--json")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (3, "infrastructure")
    assert (
        "in fail" in Path(re.fullmatch("farm: .*; the traceback is in (.*)", line)[1]).read_text()
    )


def test_ctrl_c_is_a_cancellation(tmp_path):
    done = ending_in("KeyboardInterrupt", tmp_path, "runs", "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (3, "cancelled")


@pytest.mark.parametrize("arguments", [["inspect", "nothing"], ["run", "nothing"], ["runs", "-x"]])
def test_a_refusal_of_any_command_is_a_document(workspace, arguments):
    done = farm(*arguments, "--json", home=workspace.home)
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (2, "unsupported")


@pytest.mark.parametrize(("expected", "code"), [(42, 0), (7, 1)])
def test_a_closed_pipe_leaves_the_exit_code_to_the_verdict(tmp_path, expected, code):
    write_adder(tmp_path, expected=expected)
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        argv = [FARM, "submit", tmp_path / "adder.futil", "--runtime", "native"]
        assert subprocess.run(argv, stdout=pipe, stderr=pipe, check=False).returncode == code


def test_a_full_disk_under_the_output_exits_3(tmp_path):
    with Path("/dev/full").open("w") as full:
        environment = {**os.environ, "TMPDIR": str(tmp_path)}
        done = subprocess.run([FARM, "runs", "--json"], stdout=full, env=environment, check=False)
    assert done.returncode == 3


def test_outputs_may_go_to_the_null_device(workspace):
    options = ("--runtime", "native", "--outputs", os.devnull)
    done = farm("submit", "mlp", *options, home=workspace.home)
    assert done.returncode in (0, 2), done.stderr


@pytest.mark.parametrize("kind", ["refusal", "usage", "log"])
def test_standard_error_gets_no_escapes_from_names(tmp_path, kind):
    name = "x\x1b]0;MARK\x07"
    write_adder(tmp_path, name)
    job = write_job(tmp_path, '[[matrix]]\nmodel = "missing.futil"\n', name)
    arguments = {
        "refusal": ["submit", tmp_path / f"{name}.futil", "--layer", "other"],
        "usage": ["runs", name],
        "log": ["run", job],
    }[kind]
    screen, terminal = pty.openpty()
    subprocess.run([FARM, *arguments], stdout=subprocess.DEVNULL, stderr=terminal, check=False)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert r"x\x1b]0;MARK\x07" in shown
    assert "\x1b]" not in shown
