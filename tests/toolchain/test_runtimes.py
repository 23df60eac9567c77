"""What both runtimes promise."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from farm.errors import CancelledError, InfrastructureError, InputError
from farm.toolchain import Command, cancel_scope, open_runtime, run_calyx
from farm.toolchain.command import LOG_BYTES
from tests.toolchain.helpers import COUNTER, processes_in, wait_until

FAMILY = ["sh", "-c", "sleep 600 & touch started; sleep 600"]

BENCH = """
import cocotb, cocotbext.axi, numpy
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge

@cocotb.test(timeout_time=1000, timeout_unit="step")
async def counts(dut):
    Clock(dut.clk, 2).start()
    dut.reset.value, dut.go.value = 1, 0
    await ClockCycles(dut.clk, 2)
    dut.reset.value, dut.go.value = 0, 1
    await RisingEdge(dut.done)
    await RisingEdge(dut.clk)
    print("counted", int(dut.out.value))

if __name__ == "__main__":
    from cocotb_tools.runner import get_runner
    runner = get_runner("icarus")
    runner.build(sources=["counter.sv"], hdl_toplevel="main")
    runner.test("bench", "main")
"""


@pytest.fixture
def folder(tmp_path):
    made = tmp_path / "a folder, with: 'marks'"
    made.mkdir(mode=0o700)
    return made


def succeed(runtime, folder, *argv):
    outcome = runtime.run(Command(argv, folder))
    assert outcome.exit_code == 0, outcome.log
    return outcome.log


def test_calyx_verilator_and_cocotb_agree_on_a_design(runtime, compiler, tmp_path):
    (tmp_path / "counter.futil").write_text(COUNTER)
    arguments = ["counter.futil", "-b", "verilog", "--disable-verify"]
    verilog = run_calyx(runtime, compiler, arguments, tmp_path)
    (tmp_path / "counter.sv").write_text(verilog)
    succeed(runtime, tmp_path, "verilator", "--cc", "--top-module", "main", "counter.sv")
    assert "VL_OUT8(&out,7,0)" in (tmp_path / "obj_dir/Vmain.h").read_text()
    (tmp_path / "bench.py").write_text(BENCH)
    assert "counted 42" in succeed(runtime, tmp_path, "python", "bench.py")


def test_a_built_program_runs_from_another_folder(runtime, folder, tmp_path):
    (folder / "main.cpp").write_text(
        "#include <cstdio>\n#include <lz4.h>\n#include <zlib.h>\n#include <verilated_config.h>\n"
        "int main() { puts(VERILATOR_VERSION); return !zlibVersion() || !LZ4_versionNumber(); }"
    )
    include = runtime.verilator_root / "include"
    succeed(runtime, folder, "c++", f"-I{include}", "main.cpp", "-lz", "-llz4", "-o", "main")
    (tmp_path / "elsewhere").mkdir()
    outcome = runtime.run(Command([str(folder / "main")], tmp_path / "elsewhere", [folder]))
    assert (outcome.exit_code, outcome.log.split()[0]) == (0, runtime.versions["verilator"])


def test_output_and_log_are_kept_apart(runtime, folder):
    argv = ["sh", "-c", 'printf "%s" "$1 $WORD"; echo trouble >&2; exit 139', "sh", "$(a) 'b'"]
    outcome = runtime.run(Command(argv, folder, stdout="out.txt", environment={"WORD": "é"}))
    assert (outcome.exit_code, outcome.log) == (139, "trouble\n")
    assert (folder / "out.txt").read_text() == "$(a) 'b' é"


def test_a_signal_is_a_negative_exit_code(runtime, folder):
    assert runtime.run(Command(["sh", "-c", "kill -TERM $$"], folder)).exit_code == -signal.SIGTERM


def test_the_users_environment_stays_out(runtime, folder, monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-ffast-math")
    assert "fast-math" not in succeed(runtime, folder, "env")


def test_a_long_log_keeps_its_start_and_its_end(runtime, folder):
    log = succeed(runtime, folder, "seq", "1000000")
    assert log.startswith("1\n2\n")
    assert log.endswith("\n1000000\n")
    assert "bytes left out]" in log
    assert len(log) < LOG_BYTES + 100


def test_a_missing_program_is_named(runtime, folder):
    with pytest.raises(InfrastructureError) as raised:
        runtime.run(Command(["no-such-tool"], folder))
    assert str(raised.value) == (
        f"cannot start no-such-tool in {folder}: No such file or directory; "
        "check the path, and run `farm doctor`"
    )


def test_threads_share_a_runtime(runtime, folder):
    with ThreadPoolExecutor(4) as pool:
        logs = pool.map(lambda word: succeed(runtime, folder, "echo", word), "abcd")
    assert list(logs) == ["a\n", "b\n", "c\n", "d\n"]


def test_a_stray_child_ends_with_its_command(runtime, folder):
    assert succeed(runtime, folder, "sh", "-c", "sleep 600 & echo done") == "done\n"
    wait_until(lambda: not processes_in(folder))


def test_the_time_limit_stops_a_command_that_ignores_term(runtime, folder):
    with pytest.raises(InfrastructureError, match=r"^sh passed its time limit of 0\.5 s; "):
        runtime.run(Command(["sh", "-c", "trap '' TERM; sleep 600 & wait"], folder, seconds=0.5))
    wait_until(lambda: not processes_in(folder))


def test_the_memory_limit_covers_children(runtime, folder):
    hog = "python -c 'import time; held = b\"x\" * (128 << 20); time.sleep(600)'; exit 1"
    with pytest.raises(InfrastructureError, match=r"^sh passed its memory limit of 64 MiB; "):
        runtime.run(Command(["sh", "-c", hog], folder, memory_bytes=64 << 20, seconds=60))


def test_cancelling_stops_one_command_and_refuses_the_next(runtime, folder):
    event = threading.Event()

    def cancel():
        wait_until((folder / "started").exists)
        event.set()

    threading.Thread(target=cancel).start()
    with cancel_scope(event, "outer"), cancel_scope(threading.Event(), "inner"):
        with pytest.raises(CancelledError):
            runtime.run(Command(FAMILY, folder))
        with pytest.raises(CancelledError):
            runtime.run(Command(["touch", "next"], folder))
    wait_until(lambda: not processes_in(folder))
    assert not (folder / "next").exists()


@pytest.mark.parametrize("death", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_nothing_outlives_the_farm(runtime, folder, death):
    program = (
        "import pathlib, signal, sys\n"
        "from farm.toolchain import Command\n"
        "from farm.toolchain import open_runtime\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "open_runtime(sys.argv[1]).run(Command(sys.argv[3:], pathlib.Path(sys.argv[2])))"
    )
    argv = [sys.executable, "-c", program, runtime.name, folder, *FAMILY]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as farm:
        try:
            wait_until((folder / "started").exists)
            assert processes_in(folder)
        finally:
            farm.send_signal(death)
    wait_until(lambda: not processes_in(folder))


def test_without_an_engine_auto_is_native(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    assert open_runtime("auto").name == "native"
    with pytest.raises(InfrastructureError, match=r"^no Docker engine answers; start one"):
        open_runtime("docker")


def test_an_unknown_runtime_lists_the_known():
    with pytest.raises(InputError, match=r"^there is no runtime 'vm'; use auto, docker, native$"):
        open_runtime("vm")
