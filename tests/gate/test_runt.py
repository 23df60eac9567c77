"""A checkout's `runt.toml` runs as it is, and whatever is left out is named."""

import json
import shutil
from pathlib import PurePath
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.calyx import RuntCommand, RuntSuite, read_command
from farm.errors import InputError, UnsupportedError
from farm.plan import Request, make_plan
from tests.checks import check
from tests.diagnose.planted import THREE_READERS, write_snapshot
from tests.gate.checkouts import (
    GENERATED,
    ICARUS,
    REFUSAL,
    SUMS,
    suite,
    write_checkout,
    write_files,
)
from tests.jobs.helpers import ADDER, command, document

DATA = "-s sim.data={}.data"
LOGGED = "{} --from calyx --to dat 2>&1 | \\\n grep '%Error' | sed 's/%Error: [^:]*:/%Error:/'"


def run(path, workspace, **options):
    result = check(Request(model=str(path), runtime="native", **options), workspace).result
    return result, {test.name: test.verdict for test in result.layers}


def understood(text, tmp_path, path="tests/a b.futil"):
    return read_command(RuntSuite("suite", [], text), PurePath(path), tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "fud exec --from calyx --to jq \\\n --through verilog --through dat -s verilog.data "
        "{}.data -s calyx.exec './calyx' -s calyx.flags ' -d inline' -s verilog.cycle_limit 90 "
        '-s jq.expr ".memories" {} -q\n',
        "RUST_LIB_BACKTRACE=0 fud2 {} --to dat --through verilator --set sim.data={}.data "
        '-s calyx.args="-d inline" -s sim.cycle_limit=90 -s verilog.cycle_limit=5',
    ],
)
def test_fud_and_fud2_say_the_same_in_two_ways(text, tmp_path):
    wanted = RuntCommand(
        "tests/a b.futil", (), "tests/a b.futil.data", "-d inline", "verilator", 90
    )
    assert understood(text, tmp_path) == wanted


def test_a_language_of_the_checkout_has_its_script(tmp_path):
    found = understood("fud2 --to jq -s sim.data={} {}_static.systolic", tmp_path, "in/a.data")
    script = ("frontends/systolic-lang/gen-systolic.py", "in/a.data_static.systolic")
    assert (found.script, found.data) == (script, "in/a.data")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("fud2 {} --to dat --through firrtl", "goes through firrtl"),
        ("fud2 {} --from relay --to dat", "no relay front end"),
        ("fud2 {} --to jq -s jq.expr=.cycles", "compares only .cycles"),
        ("fud2 {} --to jq -s jq.file={}.jq", "sets 'jq.file'"),
        ("fud2 {} --to dat -o out.json", "the option -o"),
        ("fud2 {} --to dat | tail -n 3", "goes through tail"),
        ("fud2 {} {} --to dat", "not name one program"),
        ("fud2 {} --to dat -s sim.cycle_limit=many", "cycle limit is 'many'"),
        ("fud2 {} --to dat -s 'calyx.args=-d x", "not closed"),
        ("cd tests && fud2 {} --to dat", "needs a shell"),
        ("make\nfud2 {} --to dat", "needs a shell"),
        ('fud2 {} --to dat -s calyx.args="$(head -n 1 {})"', "needs a shell"),
        ("fud2 {} --to dat -s calyx.args=$FLAGS", "needs a shell"),
        ('if [ ! -d "lib" ]; then\n  sh get.sh\nfi &&\nfud2 {} --to dat', "for lack of lib"),
    ],
)
def test_a_command_that_is_not_understood_has_a_reason(text, reason, tmp_path):
    with pytest.raises(UnsupportedError, match=reason):
        understood(text, tmp_path)


PIECES = ["fud", "fud2", "python3", "{}", "--to", "--from", "-s", "a=b", "&&", "$x", *"e|\n'\"\\#"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=9))
def test_any_command_is_understood_or_has_a_reason(words):
    try:
        found = understood(" ".join(words), PurePath("none"))
    except UnsupportedError as error:
        reason = str(error)
    else:
        reason = "since it is whole" if found.program or found.script else ""
    assert reason.startswith("since ")


def test_each_test_runs_under_the_flags_of_its_suite(tmp_path, workspace):
    paths, call = ["tests/wires/*.futil"], f"{ICARUS} {DATA} {{}}"
    cured = suite("cured", paths, f"{call} -s calyx.flags='-d comb-prop'")
    path = write_checkout(tmp_path, suite("plain", paths, call), cured)
    write_snapshot(tmp_path / "tests/wires", THREE_READERS, 21)
    result, verdicts = run(path, workspace)
    assert verdicts == {
        "plain:tests/wires/case.futil": "mismatch",
        "cured:tests/wires/case.futil": "pass",
    }
    assert result.layers[0].reproduce.endswith("--layer plain:tests/wires/case.futil")
    assert run(path, workspace, layer="cured")[0].verdict == "pass"
    assert run(path, workspace, calyx_flags="-d comb-prop")[0].verdict == "pass"


def test_a_script_runs_with_the_checkouts_packages(tmp_path, workspace):
    path = write_checkout(tmp_path / "a checkout", GENERATED)
    scripts = path.parent / "calyx-py/test"
    for name, text in {"crashing": "raise ValueError('no')", "needy": "import absent"}.items():
        (scripts / f"{name}.py").write_text(text)
        for ending in ("data", "expect"):
            shutil.copy(scripts / f"step.{ending}", scripts / f"{name}.{ending}")
    result, verdicts = run(path, workspace)
    assert verdicts == {
        "generated:calyx-py/test/crashing.py": "unsupported",
        "generated:calyx-py/test/step.py": "pass",
    }
    assert "printed no program: ValueError: no" in result.message
    assert "for lack of absent" in result.not_run["generated:calyx-py/test/needy.py"]
    assert not list(path.parent.rglob("__pycache__"))


def test_an_expected_error_must_come_and_must_be_the_same(tmp_path, workspace):
    refused = suite("refused", ["tests/refused/*.futil"], f"{ICARUS} {{}}")
    stopped = suite("stopped", ["tests/stopped/*.futil"], f"fud2 --through icarus {LOGGED}")
    path = write_checkout(tmp_path, refused, stopped)
    files = {
        "tests/refused/accepted.futil": ADDER,
        "tests/refused/other.futil": ADDER.replace("add.left", "add.lift"),
        "tests/stopped/quiet.futil": ADDER,
        "tests/stopped/quiet.expect": (tmp_path / "tests/stopped/drivers.expect").read_text(),
    }
    write_files(
        tmp_path, files | {f"tests/refused/{n}.expect": REFUSAL for n in ("accepted", "other")}
    )
    result, verdicts = run(path, workspace)
    assert {name.rpartition("/")[2]: verdict for name, verdict in verdicts.items()} == {
        "accepted.futil": "mismatch",
        "other.futil": "mismatch",
        "typo.futil": "pass",
        "drivers.futil": "pass",
        "quiet.futil": "mismatch",
    }
    assert "failed with 'Undefined group name: decrement', but it was done" in result.message


def test_verilator_stops_at_an_expected_assertion(tmp_path, workspace):
    stopped = suite("stopped", ["tests/stopped/*.futil"], f"fud e --through verilog {LOGGED}")
    result, _ = run(write_checkout(tmp_path, stopped), workspace)
    assert (result.verdict, result.notices) == ("pass", ())


def test_every_report_names_what_is_not_run_and_no_shell_runs(tmp_path):
    paths = ["./tests/sums/*.futil", "tests/**/adder.futil"]
    path = write_checkout(
        tmp_path,
        suite("text", paths, f"touch {tmp_path}/ran; ./target/debug/calyx {{}}"),
        suite("shell", paths[1:], f"touch {tmp_path}/ran && {ICARUS} {{}}"),
        suite("empty", ["none/*"], f"{ICARUS} {{}}"),
        suite("sums", paths, f"{ICARUS} {DATA} {{}}", "expect_dir = 'golden'\ntimeout = 9"),
    )
    sums = tmp_path / "tests/sums"
    files = {"golden/adder.expect": json.dumps({"y": [42]}), "golden/off.skip": ""}
    write_files(tmp_path, files | {f"tests/sums/{n}.futil": ADDER for n in ("off", "bare", "._x")})
    (sums / "adder.expect").write_text(json.dumps({"y": [0]}))
    result = document("submit", path, "--runtime", "native")
    assert [test["name"] for test in result["layers"]] == ["sums:tests/sums/adder.futil"]
    assert result["not_run"] == {
        "text": "since it does not compare the results of a simulation",
        "shell:tests/sums/adder.futil": "since its command needs a shell",
        "empty": "since its paths match no file",
        "sums:tests/sums/bare.futil": "for lack of its data and its snapshot",
        "sums:tests/sums/off.futil": "since a .skip file says so",
    }
    assert not (tmp_path / "ran").exists()
    formats = ("--junit", "--markdown", "--html")
    texts = [command("report", result["run"], option, "-").stdout for option in formats]
    for text in (*texts, command("show", result["run"]).stdout):
        assert all(name in text and why in text for name, why in result["not_run"].items())
    assert ElementTree.fromstring(texts[0]).get("skipped") == "5"


@pytest.mark.parametrize(
    ("suites", "options", "message"),
    [
        ([suite("text", ["*"], "cat {}")], {}, "has no test to run; not run: .text, since"),
        ([SUMS], {"layer": "products"}, "has no suite or test 'products'"),
        ([SUMS], {"input": "x.data"}, "each test has its own data"),
        (["[[tests]]\nname = 'half'\n"], {}, r"runt.toml:2: tests\[0\] has no 'paths'"),
    ],
)
def test_nothing_to_run_is_refused(suites, options, message, tmp_path, workspace):
    path = write_checkout(tmp_path, *suites)
    with pytest.raises(InputError, match=message):
        make_plan(Request(model=str(path), **options), workspace)
