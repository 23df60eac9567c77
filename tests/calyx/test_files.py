"""All that Calyx and a simulator read for a program is in its keys, and goes with it."""

import shutil

import pytest

from farm.calyx import read_futil, write_files
from farm.errors import UnsupportedError
from farm.plan import make_plan
from farm.verilog import reads_unknown
from tests.calyx.programs import EXTERN, IMPORTS, STORE, module, run, snapshot, write
from tests.checks import check_plan
from tests.execute.helpers import copied_compiler
from tests.execute.helpers import request as asking

PROGRAM = IMPORTS + EXTERN + STORE
ROM = "logic [31:0] rom[1];\ninitial $readmemh(NAME, rom);\nassign out = rom[0];"
INCLUDING = module('`include "value.svh"\nassign out = VALUE;')
GUARDED = '`ifndef {0}\n`define {0}\n`include "{1}"\n{2}\n`endif // no line end'

# The files of each, in which ^ stands for the word to store, and whether a second run is reused.
DESIGNS = {
    "include": ({"seven.sv": INCLUDING, "value.svh": "localparam VALUE = ^;"}, True),
    "nested includes": (
        {
            "seven.sv": INCLUDING.replace("value.svh", "inc/a.svh"),
            "inc/a.svh": GUARDED.format("A", "b.svh", ""),
            "inc/b.svh": GUARDED.format("B", "../inc/c.svh", ""),
            "inc/c.svh": "localparam VALUE = ^;",
            "b.svh": "not the one beside the includer",
        },
        True,
    ),
    "headers that include each other": (
        {
            "seven.sv": INCLUDING,
            "value.svh": GUARDED.format("A", "other.svh", ""),
            "other.svh": GUARDED.format("B", "value.svh", "localparam VALUE = ^;"),
        },
        False,
    ),
    "include by a macro": (
        {
            "seven.sv": '`define HEADER "value.svh"\n'
            + INCLUDING.replace('"value.svh"', "`HEADER"),
            "value.svh": "localparam VALUE = ^;",
        },
        False,
    ),
    "data": ({"seven.sv": module(ROM.replace("NAME", '"rom/a.hex"')), "rom/a.hex": "^\n"}, True),
    "data by a parameter": (
        {"seven.sv": module(f'parameter NAME = "a.hex";\n{ROM}'), "a.hex": "^\n"},
        False,
    ),
    "data by a computed name": (
        {"seven.sv": module(ROM.replace("NAME", '{"FOLDER/", "a.hex"}')), "a.hex": "^\n"},
        False,
    ),
    "inline primitive": (
        {
            "t.futil": IMPORTS
            + 'comb primitive seven() -> (out: 32) {\n  // Its value.\n  `include "value.svh"\n}\n'
            + STORE,
            "value.svh": "assign out = {28'd0, 4'd^};",
        },
        True,
    ),
}


def with_word(files, word, folder):
    return {n: t.replace("^", str(word)).replace("FOLDER", str(folder)) for n, t in files.items()}


@pytest.mark.parametrize(
    ("name", "target"),
    [
        *((name, "cocotb") for name in DESIGNS),
        ("data", "verilator"),
        ("data", "icarus"),
        ("include by a macro", "verilator"),
    ],
)
def test_a_change_to_what_verilog_reads_is_seen(workspace, tmp_path, name, target):
    program, (files, reusable) = snapshot(tmp_path, PROGRAM), DESIGNS[name]
    write(tmp_path, with_word(files, 7, tmp_path))
    first, again = (run(workspace, program, target=target) for _ in "12")
    assert (first.verdict, again.verdict) == ("pass", "pass"), first.message
    assert again.layers[0].reused == reusable
    write(tmp_path, with_word(files, 8, tmp_path))
    assert "expected 7, got 8" in run(workspace, program, target=target).message


@pytest.mark.parametrize("place", ["mine", "../outside"])
def test_a_change_to_the_library_outside_its_primitives_is_seen(
    workspace, compiler, tmp_path, place
):
    copied_compiler(calyx := tmp_path / "calyx", compiler)
    library = {
        "first.futil": f'import "primitives/core.futil";\nimport "{place}/second.futil";\n',
        f"{place}/second.futil": EXTERN,
        f"{place}/seven.sv": INCLUDING,
        f"{place}/value.svh": "localparam VALUE = 7;",
    }
    write(calyx, library)
    program = snapshot(tmp_path / "far/test", f'{IMPORTS}import "first.futil";\n{STORE}')
    assert run(workspace, program, calyx=str(calyx)).verdict == "pass"
    write(calyx / place, {"value.svh": "localparam VALUE = 8;"})
    assert "got 8" in run(workspace, program, calyx=str(calyx)).message
    write(calyx / place, {"seven.sv": module("assign out = 9;")})
    assert "got 9" in run(workspace, program, calyx=str(calyx)).message


def test_a_primitive_that_reaches_outside_its_folder_is_followed(workspace, compiler, tmp_path):
    copied_compiler(calyx := tmp_path / "calyx", compiler)
    program = snapshot(tmp_path, f'{IMPORTS}import "primitives/seven.futil";\n{STORE}')
    write(calyx, {"primitives/seven.futil": EXTERN.replace("seven.sv", f"{tmp_path}/rtl/seven.sv")})
    for word, verdict in ((7, "pass"), (8, "mismatch")):
        write(tmp_path, {"rtl/seven.sv": module(f"assign out = {word};")})
        assert run(workspace, program, calyx=str(calyx)).verdict == verdict


@pytest.mark.parametrize("runtime", ["native", "docker_runtime"])
def test_a_plan_runs_without_the_files_that_it_came_from(workspace, tmp_path, request, runtime):
    runtime = request.getfixturevalue(runtime).name
    program = snapshot(tmp_path / "test", PROGRAM)
    rom = ROM.replace("NAME", f'"{tmp_path}/test/{runtime}.hex"')
    files = {"seven.sv": module('`include "rom.svh"'), "rom.svh": rom, f"{runtime}.hex": "7"}
    write(program.parent, files)
    plan = make_plan(asking(program, target="cocotb", runtime=runtime, cache=False), workspace)
    shutil.rmtree(program.parent)
    assert check_plan(plan, workspace).result.verdict == "pass"


def test_dots_after_a_symbolic_link_lead_where_they_lead_calyx(workspace, tmp_path):
    program = snapshot(tmp_path / "test", f'{IMPORTS}import "link/../seven.futil";\n{STORE}')
    for folder, word in (("test", 8), ("real", 7)):
        write(
            tmp_path / folder, {"seven.futil": EXTERN, "seven.sv": module(f"assign out = {word};")}
        )
    (tmp_path / "real/inner").mkdir()
    (tmp_path / "test/link").symlink_to(tmp_path / "real/inner")
    assert run(workspace, program).verdict == "pass"
    program.write_text('import "seven.futil";\n' + program.read_text())
    with pytest.raises(UnsupportedError, match="because of a symbolic link"):
        read_futil(program)


def test_an_exported_copy_needs_nothing_else(workspace, tmp_path):
    program = snapshot(tmp_path / "test", PROGRAM)
    files = {"seven.sv": module('`include "../rom/rom.svh"'), "../rom/a.hex": "7"}
    write(program.parent, files | {"../rom/rom.svh": f'parameter NAME = "a.hex";\n{ROM}'})
    stored = read_futil(program).store(workspace.artifacts, ())
    write_files(stored.exported(workspace.artifacts), workspace.artifacts, tmp_path / "a/copy")
    assert run(workspace, snapshot(tmp_path / "a/copy", PROGRAM)).verdict == "pass"


def test_includes_without_end_are_refused(tmp_path):
    files = {f"{n}.svh": f'`include "{n + 1}.svh"\n' * 2 for n in range(40)}
    write(tmp_path, files | {"seven.sv": '`include "0.svh"'})
    with pytest.raises(UnsupportedError, match=r"seven\.sv includes too much"):
        read_futil(snapshot(tmp_path, PROGRAM))


@pytest.mark.parametrize(
    ("verilog", "unknown"),
    [
        ('initial $system("true");', True),
        ('import "DPI-C" function int getpid();', True),
        ('assign out = $c32("time(0)");', True),
        ('file = $fopen("/dev/urandom", "r");', True),
        ('$readmemb(NAME, rom); // "', True),
        ('// `include "a.svh"\n/* $system("true"); */ $display("$fopen");', False),
        ('$readmemh({DATA, "/out.dat"}, out.mem); localparam N = $clog2(4);', False),
    ],
)
def test_what_no_key_can_hold_is_recognized(verilog, unknown):
    assert reads_unknown(verilog) == unknown
