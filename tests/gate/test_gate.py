"""`farm gate` counts what the change broke, and nothing else."""

import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

from farm.errors import InputError
from farm.gate import contrast
from farm.toolchain import resolve_compiler
from tests.diagnose.planted import (
    ADD_ONE,
    THREE_READERS,
    with_faulty_primitive,
    wrapper,
    write_snapshot,
)
from tests.gate.checkouts import GENERATED, ICARUS, SUMS, suite, with_compiler, write_checkout
from tests.jobs.helpers import command, document

WIRES = suite("wires", ["tests/wires/*.futil"], f"{ICARUS} -s sim.data={{}}.data {{}}")
TEXT = suite("text", ["tests/sums/*.futil"], "./target/debug/calyx {}")
ADDER, SHARED = "sums:tests/sums/adder.futil", "wires:tests/wires/case.futil"
SUITES = ("--only", "suites", "--runtime", "native")
# The comment makes all of the Verilog differ, and leaves the hardware as it is.
COMMENTED = '"$calyx" "$@" && case " $* " in *" verilog "*) echo "// other" ;; esac'
ADDS_THREE_UNLESS_OFF = """case " $* " in
  *" -d dead-cell-removal "*) exec "$calyx" "$@" ;;
  *" verilog "*) "$calyx" "$@" | sed "s/32'd1/32'd3/" ;;
  *) exec "$calyx" "$@" ;;
esac"""


@pytest.fixture
def checkout(tmp_path, compiler):
    """Makes a built checkout, with one test that Calyx gets wrong. A script wraps its compiler."""

    def make(name, script=None, suites=(SUMS, WIRES, TEXT)):
        folder = with_compiler(write_checkout(tmp_path / name, *suites).parent, compiler)
        write_snapshot(folder / "tests/wires", THREE_READERS, 21)
        if script:
            wrapper(compiler, folder / "target/release", script)
        return folder

    return make


def stage(report, name="the checkout's suites"):
    (found,) = (each for each in report["stages"] if each["name"] == name)
    return found["identical"], found["passed"], found["broken"], found["shared"]


def test_the_same_verilog_is_not_simulated(checkout):
    report = document("gate", checkout("change"), "--base", "0.7.1", *SUITES)
    assert (report["verdict"], report["findings"], stage(report)) == ("pass", [], (2, 0, 0, 0))
    assert report["notices"] == ["the two compilers are the same; was the change built?"]
    assert {"text", "VGG-16"} <= report["not_run"].keys()


def test_a_fault_that_the_base_shares_is_listed_apart(checkout):
    report = document("gate", checkout("change", COMMENTED), "--base", checkout("base"), *SUITES)
    assert (report["verdict"], report["findings"], stage(report)) == ("pass", [], (0, 1, 0, 1))
    assert list(report["shared"]) == [SHARED]


def test_a_fix_is_named(checkout):
    change = checkout("change", 'exec "$calyx" "$@" -d comb-prop')
    report = document("gate", change, "--base", "0.7.1", *SUITES)
    assert (report["verdict"], list(report["fixed"])) == ("pass", [SHARED])


def test_a_regression_has_its_pass_and_its_test_in_every_report(checkout, tmp_path):
    change = checkout("the change", ADDS_THREE_UNLESS_OFF)
    files = {kind: tmp_path / "reports" / kind for kind in ("markdown", "junit", "out")}
    options = [word for kind, path in files.items() for word in (f"--{kind}", path)]
    report = document("gate", change, "--base", checkout("base"), *SUITES, *options, exit_code=1)
    (finding,) = report["findings"]
    assert (report["verdict"], finding["passes"]) == ("mismatch", ["dead-cell-removal"])
    assert list(report["broken"]) == [ADDER]
    assert report["not_reached"]["wires"] == contrast.STOPPED
    folder = Path(finding["folder"])
    assert folder.parent == files["out"]
    assert {"reduced.futil", "reduced.futil.data", "reduced.expect"} <= {
        path.name for path in folder.iterdir()
    }
    again = shlex.split(finding["command"])[1:]
    assert document(*again, exit_code=1)["verdict"] == "mismatch"
    assert document(*again, "--calyx", "0.7.1")["verdict"] == "pass"

    printed = command("gate", change, "--base", "0.7.1", *SUITES).stdout
    root = ElementTree.parse(files["junit"]).getroot()
    for text in (printed, files["markdown"].read_text(), "".join(root.itertext())):
        assert all(part in text for part in ("to blame: dead-cell-removal", "cells {", "got 44"))
    assert (root.get("failures"), root.get("errors")) == ("2", "0")
    assert root.find(".//testcase[@name='wires']/skipped") is not None


def test_cycles_are_reported_and_fail_only_when_asked(checkout, tmp_path):
    slow = checkout("slow", 'exec "$calyx" "$@" -d static-promotion', [WIRES])
    write_snapshot(slow / "tests/wires", ADD_ONE, 8)
    (lost,) = document("gate", slow, "--base", "0.7.1", *SUITES)["cycles"]
    assert lost["change"] > lost["base"]
    strict = (*SUITES, "--fail-slower")
    assert document("gate", slow, "--base", "0.7.1", *strict, exit_code=1)["verdict"] == "slower"
    gained = command("gate", "0.7.1", "--base", slow, *strict)
    assert (gained.exit_code, "Cycles gained" in gained.stdout) == (0, True)

    write_snapshot(slow / "tests/wires", ADD_ONE, 8, cycles=lost["base"])
    report = document("gate", slow, "--base", "0.7.1", *SUITES, "--no-reduce", exit_code=1)
    assert [(each["verdict"], each["reduced"]) for each in report["findings"]] == [
        ("slower", False)
    ]


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("raise ValueError('broken')", "build-error"),
        ("ADDER = ADDER.replace('add(', 'sub(')", "mismatch"),
    ],
)
def test_a_front_end_that_the_change_broke_counts(script, verdict, checkout):
    change, base = (checkout(name, suites=[GENERATED]) for name in ("change", "base"))
    with (change / "calyx-py/calyx/__init__.py").open("a") as file:
        file.write(script)
    report = document("gate", change, "--base", base, *SUITES, "--no-reduce", exit_code=1)
    assert (report["verdict"], list(report["broken"])) == (
        verdict,
        ["generated:calyx-py/test/step.py"],
    )


@pytest.mark.parametrize(
    ("script", "verdict"), [("exit 1", "build-error"), ("exec sleep 600", "hang")]
)
def test_a_compiler_that_crashes_or_never_ends(script, verdict, checkout, monkeypatch):
    monkeypatch.setattr(contrast, "_SPARE_SECONDS", 1 if verdict == "hang" else 600)
    monkeypatch.setattr(contrast, "_COMPILER_PATIENCE", 1)
    change = checkout("change", f'[ "$1" = --version ] && exec "$calyx" "$@"\n{script}', [SUMS])
    report = document("gate", change, "--base", "0.7.1", *SUITES, "--no-reduce", exit_code=1)
    assert (report["verdict"], list(report["broken"])) == (verdict, [ADDER])


def test_a_gate_that_checked_nothing_is_no_pass(checkout, tmp_path):
    broken, junit = checkout("broken", "exit 1"), tmp_path / "junit.xml"
    report = document("gate", broken, "--base", broken, *SUITES, "--junit", junit, exit_code=3)
    assert (report["verdict"], stage(report)) == ("incomplete", (0, 0, 0, 2))
    assert ElementTree.parse(junit).getroot().get("errors") == "1"


def test_the_time_stops_a_base_that_never_ends_and_names_the_rest(checkout):
    stuck = checkout("stuck", '[ "$1" = --version ] && exec "$calyx" "$@"\nexec sleep 3000')
    report = document("gate", "0.7.1", "--base", stuck, "--time", "3s", *SUITES[2:], exit_code=3)
    assert report["verdict"] == "incomplete"
    assert report["not_reached"]["VGG-16"] == contrast.OUT_OF_TIME


def test_the_workers_can_do_it(checkout):
    change = checkout("change", ADDS_THREE_UNLESS_OFF, [SUMS])
    report = document("gate", change, "--base", "0.7.1", *SUITES, "--queue", exit_code=1)
    assert [each["passes"] for each in report["findings"]] == [["dead-cell-removal"]]


def test_bad_input_leaves_no_old_report(tmp_path):
    (summary := tmp_path / "summary.md").write_text("## Gate: pass")
    with pytest.raises(InputError, match="holds no built compiler"):
        command("gate", tmp_path, "--base", "0.7.1", "--markdown", summary)
    assert summary.read_text() == ""


@pytest.mark.full
def test_a_test_that_only_two_states_pass_runs_in_its_own_simulator(checkout):
    verilator = WIRES.replace("icarus", "verilator")
    change = checkout("change", COMMENTED, [verilator])
    undriven = ADD_ONE.replace("add.right = 32'd1;", "add.right = idle.out;").replace(
        "add = std_add(32);", "add = std_add(32); idle = floating();"
    )
    primitive = "comb primitive floating() -> (out: 32) { assign out = 'z; };\ncomponent main"
    write_snapshot(change / "tests/wires", undriven.replace("component main", primitive), 7)
    report = document("gate", change, "--base", "0.7.1", *SUITES)
    assert (stage(report), report["shared"]) == ((0, 1, 0, 0), {})


@pytest.mark.full
def test_a_network_finds_a_faulty_primitive(compiler, tmp_path):
    change = with_faulty_primitive(compiler, tmp_path, "std_sgt", "left > right", "left < right")
    options = "--only", "networks", "--runtime", "native", "--out", tmp_path / "out"
    report = document("gate", change, "--base", "0.7.1", *options, exit_code=1)
    finding = report["findings"][0]
    assert ("std_sgt" in finding["message"], finding["reduced"]) == (True, True)
    assert json.loads(Path(finding["folder"], "reduced.expect").read_text())
    assert report["not_reached"]["small networks"] == contrast.STOPPED


@pytest.mark.full
def test_generated_programs_find_what_no_suite_has(compiler, tmp_path):
    change = with_faulty_primitive(
        compiler, tmp_path, "comb_mem_d1", "<= write_data", "<= ~write_data"
    )
    assert resolve_compiler(str(change)).digest != compiler.digest
    options = (
        "--only",
        "programs",
        "--runtime",
        "native",
        "--seed",
        1,
        "--no-reduce",
        "--out",
        tmp_path / "out",
    )
    report = document("gate", change, "--base", "0.7.1", *options, exit_code=1)
    assert stage(report, "generated programs")[2] > 0
    assert all(Path(each["folder"], "reduced.futil").exists() for each in report["findings"])
