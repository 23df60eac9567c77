"""Each test holds while the pinned Calyx has the fault. When one fails, retire its entry."""

import json
import re
from pathlib import Path

import pytest

from farm.errors import BuildError
from farm.execute import open_context
from farm.explore.known_faults import KNOWN_FAULTS, explain_run
from farm.plan import Request
from farm.toolchain import run_calyx
from farm.verdict import Verdict
from tests.checks import check
from tests.support import ROOT
from tests.toolchain.helpers import script

HERE = Path(__file__).parent


@pytest.fixture
def simulate(workspace, tmp_path):
    """Every case has one memory, `out`, of one word."""

    def run(name, flags, out, **options):
        number = {"numeric_type": "bitnum", "is_signed": False, "width": 32}
        (tmp_path / "data.json").write_text(json.dumps({"out": {"data": [0], "format": number}}))
        (tmp_path / "expect.json").write_text(json.dumps({"out": [out]}))
        files = {"input": str(tmp_path / "data.json"), "expect": str(tmp_path / "expect.json")}
        model = str(HERE / f"{name}.futil")
        request = Request(model=model, runtime="native", calyx_flags=flags, **files, **options)
        return check(request, workspace)

    return run


@pytest.fixture
def calyx(native, compiler, tmp_path):
    def run(source, *flags):
        (tmp_path / "case.futil").write_text(source)
        return run_calyx(native, compiler, ["case.futil", *flags], tmp_path)

    return run


def known(failed, *settings):
    with open_context(failed.workspace) as context:
        return explain_run(failed, settings, context)


def source_of(name):
    return (HERE / f"{name}.futil").read_text()


@pytest.mark.parametrize(
    ("name", "cure", "out"),
    [
        ("comb-prop-odd-readers", "-d comb-prop", 21),
        ("cell-share-conditional-write", "-d cell-share", 5),
    ],
)
def test_a_default_pass_changes_the_result(simulate, name, cure, out):
    assert simulate(name, "", out).result.verdict is Verdict.MISMATCH
    assert simulate(name, cure, out).result.verdict is Verdict.PASS


def test_only_the_real_release_is_excused(simulate, compiler, tmp_path):
    name, setting = "early-transitions-static-twice", "-x tdcc:early-transitions"
    wrapper = script(tmp_path / "wrapper", f'exec "{compiler.path}" "$@"')
    failed = simulate(name, setting, 3, calyx=str(wrapper))
    assert failed.result.verdict is Verdict.MISMATCH
    assert known(failed, setting) is None


def test_early_transitions_static_twice(simulate):
    name, setting = "early-transitions-static-twice", "-x tdcc:early-transitions"
    assert simulate(name, "", 3).result.verdict is Verdict.PASS
    failed = simulate(name, setting, 3)
    assert failed.result.layers[0].difference.actual == 4
    assert known(failed, setting) == name
    assert known(failed) is None


def test_early_transitions_static_skipped(simulate):
    name, setting = "early-transitions-static-skipped", "-x tdcc:early-transitions"
    assert simulate(name, "", 1).result.verdict is Verdict.PASS
    failed = simulate(name, setting, 1)
    assert failed.result.layers[0].difference.actual == 0
    assert known(failed, setting) == "early-transitions-static-twice"


def test_a_second_fault_does_not_hide_behind_early_transitions(simulate):
    name, setting = "early-transitions-static-twice", "-x tdcc:early-transitions"
    # With the known fault taken out, the loop counts to 3, which is still not what is expected.
    failed = simulate(name, setting, 2)
    assert failed.result.verdict is Verdict.MISMATCH
    assert known(failed, setting) is None


def test_inline_ref_conflict(simulate):
    name, setting = "inline-ref-conflict", "-x inline:always"
    assert simulate(name, "", 7).result.verdict is Verdict.PASS
    assert known(simulate(name, setting, 7), setting) == name


@pytest.mark.parametrize(
    ("name", "setting", "flags"),
    [
        ("inline-repeated-invoke", "-x inline:always", "-x inline:always"),
        (
            "unsharing-static-group",
            "-p register-unsharing",
            "-p validate -p register-unsharing -p all",
        ),
    ],
)
def test_a_setting_stops_calyx_on_a_valid_program(simulate, calyx, name, setting, flags):
    assert "module main" in calyx(source_of(name), "-b", "verilog")
    assert known(simulate(name, flags, 7), setting) == name


def test_ref_port_undriven(calyx):
    verilog = calyx(source_of("ref-port-undriven"), "-b", "verilog")
    assert "output logic source_write_en" in verilog
    assert "assign source_addr0" in verilog
    assert "assign source_write_en" not in verilog


def test_output_file_loses_primitives(calyx, tmp_path):
    source = source_of("unsharing-static-group")
    assert "module comb_mem_d1" in calyx(source, "-b", "verilog")
    calyx(source, "-b", "verilog", "-o", "out.sv")
    written = (tmp_path / "out.sv").read_text()
    assert "module main" in written
    assert "module comb_mem_d1" not in written


def test_wide_literal(calyx):
    source = source_of("unsharing-static-group")
    with pytest.raises(BuildError, match="panicked"):
        calyx(source.replace("(32", "(65").replace("32'd", "65'd"))


def test_keyword_names(calyx):
    source = re.sub(r"\bkept\b", "weak", source_of("unsharing-static-group"))
    assert ") weak (" in calyx(source, "-b", "verilog", "-p", "no-opt")


def test_every_excused_fault_is_documented():
    page = (ROOT / "docs/upstream-faults.md").read_text()
    names = {fault.name for fault in KNOWN_FAULTS} | {path.stem for path in HERE.glob("*.futil")}
    assert [name for name in names if f"| `{name}` |" not in page] == []
