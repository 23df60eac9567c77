"""Calyx programs as people and other front ends write them."""

import json
import random
import re
from functools import partial
from math import inf, nan
from pathlib import Path

import msgspec
import pytest

from farm.calyx import fud, parse_source, read_futil
from farm.errors import InputError
from farm.verdict import RunResult
from tests import support
from tests.calyx.programs import IMPORTS, run, snapshot, write
from tests.diagnose.planted import THREE_READERS, write_snapshot
from tests.execute.helpers import editing_compiler

TARGETS = ["verilator", "cocotb"]
STORE = """component main() -> () {
  cells { @external out = comb_mem_d1(32, 1, 1); }
  wires {}
  control { invoke out(addr0 = 1'd0, write_data = 32'd7)(); }
}
"""
# With its own interface ports and a result, which Calyx's `wrap-main` would not wrap.
EXPORTED = """component main() -> () {
  cells { ref m = comb_mem_d1(32, 1, 1); }
  wires {}
  control { invoke m(addr0 = 1'd0, write_data = 32'd7)(); }
}
component forward<"toplevel"=1,>(@clk clk: 1, @reset reset: 1, @go go: 1)
    -> (out0: 32, @done done: 1) {
  cells { @external(1) out = comb_mem_d1(32, 1, 1); inner = main(); }
  wires { out0 = 32'd0; }
  control { invoke inner[m = out]()(); }
}
"""
OLD = """import "primitives/core.futil";
import "primitives/memories.futil";
component main() -> () {
  cells { @external out = std_mem_d1(32, 1, 1); kept = seq_mem_d1(32, 1, 1); }
  wires {
    group put {
      kept.addr0 = 1'd0; kept.write_data = 32'd7; kept.write_en = 1'd1; put[done] = kept.write_done;
    }
    group get { kept.addr0 = 1'd0; kept.read_en = 1'd1; get[done] = kept.read_done; }
  }
  control { seq { put; get; invoke out(addr0 = 1'd0, write_data = kept.read_data)(); } }
}
"""


def floats(width):
    return {"numeric_type": "ieee754_float", "is_signed": True, "width": width}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("text", [EXPORTED, STORE.replace("@external", "ref")], ids=["top", "ref"])
def test_any_top_component_and_its_ref_memories_are_driven(workspace, tmp_path, text, target):
    assert run(workspace, snapshot(tmp_path, IMPORTS + text), target=target).verdict == "pass"
    wrong = run(workspace, snapshot(tmp_path, IMPORTS + text, [6]), target=target)
    assert "out[0], expected 6, got 7" in wrong.message


def test_the_top_component_may_be_imported_and_errors_keep_their_lines(workspace, tmp_path):
    write(tmp_path, {"top.futil": IMPORTS + EXPORTED.replace("32'd0", "missing.out")})
    assert "top.futil:11" in run(workspace, snapshot(tmp_path, 'import "top.futil";')).message


@pytest.mark.parametrize("target", TARGETS)
def test_a_dyn_mem_is_a_clocked_memory(workspace, compiler, tmp_path, target):
    for suffix in ("futil", "sv"):
        text = Path(compiler.library, f"primitives/memories/seq.{suffix}").read_text()
        text = re.sub(r'<"promotable"=1>|@interval\(1\)', "", text)
        write(tmp_path, {f"dyn.{suffix}": re.sub(r"seq(?=_mem|\.sv)", "dyn", text)})
    text = STORE.replace("comb_mem_d1(32, 1, 1)", "dyn_mem_d2(32, 1, 2, 1, 1)")
    text = text.replace("addr0 = 1'd0", "addr0 = 1'd0, addr1 = 1'd1, write_en = 1'd1")
    program = snapshot(tmp_path, f'{IMPORTS}import "dyn.futil";\n{text}', [[3, 7]], [[3, 4]])
    result = run(workspace, program, target=target)
    assert (result.verdict, result.layers[0].compared) == ("pass", 2), result.message


def test_an_old_program_is_told_what_to_change_and_then_passes(workspace, tmp_path):
    result = run(workspace, snapshot(tmp_path, OLD))
    assert result.verdict == "unsupported"
    for part in ("older than 0.7", "to comb_mem_dN", "memories/seq.futil", "read_en to content_en"):
        assert part in result.message
    imports = '/seq.futil";\nimport "primitives/memories/comb.futil";'
    text = OLD.replace('ries.futil";', "ries" + imports)
    assert "to comb_mem_dN" in run(workspace, snapshot(tmp_path, text)).message
    text = text.replace("std_mem", "comb_mem")
    assert "read_en to content_en" in run(workspace, snapshot(tmp_path, text)).message
    text = re.sub("(read|write)_done", "done", text).replace("read_en", "content_en")
    text = text.replace("kept.write_en = 1'd1;", "kept.write_en = 1'd1; kept.content_en = 1'd1;")
    assert run(workspace, snapshot(tmp_path, text)).verdict == "pass"


def test_only_what_stopped_calyx_makes_a_program_old(workspace, tmp_path):
    text = IMPORTS.replace("comb", "seq") + STORE.replace("comb", "seq").replace("write_data", "in")
    assert "rename in to write_data" in run(workspace, snapshot(tmp_path, text)).message
    text = text.replace("cells {", "cells { b = misspelt();")
    assert run(workspace, snapshot(tmp_path, text)).verdict == "build-error"
    text = IMPORTS + STORE.replace("wires {}", "wires { static group idle<1> {} }")
    assert "`static<N> group NAME`" in run(workspace, snapshot(tmp_path, text)).message
    own = "comb primitive std_mem_d1() -> (out: 1) { assign out = 0; }\n"
    text = IMPORTS + own + STORE.replace("cells {", "cells { a = std_mem_d1(); b = misspelt();")
    assert run(workspace, snapshot(tmp_path, text)).verdict == "build-error"


@pytest.mark.parametrize("target", TARGETS)
def test_an_exported_design_is_checked_against_its_model(workspace, tmp_path, target):
    model = '#[version = "0.0.5"]\ndef @main(%x: Tensor[(1), int32]) { let %out = OP(%x); %out }'
    text = EXPORTED.replace("ref m =", "ref x = comb_mem_d1(32, 1, 1); ref m =")
    text = text.replace("32'd7)();", "x.read_data)();").replace(
        "wires {}", "wires { x.addr0 = 1'd0; x.write_en = 1'd0; }"
    )
    text = text.replace("inner =", "ref x = comb_mem_d1(32, 1, 1); inner =").replace(
        "[m", "[x = x, m"
    )
    for op, verdict in (("copy", "pass"), ("negative", "mismatch")):
        write(tmp_path, {"m.relay": model.replace("OP", op), "d.futil": IMPORTS + text})
        design = str(tmp_path / "d.futil")
        assert run(workspace, tmp_path / "m.relay", design=design, target=target).verdict == verdict


@pytest.mark.parametrize(
    ("width", "bits"),
    [
        (32, [0x3DCCCCCD, 0x80000000, 0x7F800000, 0xFF800000, 0x7FC00000, 0x7F800001, 1]),
        (
            64,
            [
                0x3FB999999999999A,
                1 << 63,
                0x7FF << 52,
                0xFFF << 52,
                0x7FF8 << 48,
                (0x7FF << 52) + 1,
                1,
            ],
        ),
    ],
)
def test_floats_are_read_to_the_bit_and_written_back(tmp_path, width, bits):
    least = {32: "1e-45", 64: "5e-324"}[width]
    values = f'[0.1, -0, Infinity, "-inf", NaN, "{bits[5]:#x}", {least}]'
    path = tmp_path / "data"
    path.write_text(f'{{"x": {{"data": {values}, "format": {json.dumps(floats(width))}}}}}')
    data = fud.read_data(path)
    assert data["x"].raw.tolist() == bits
    path.write_text(fud.dump_data(data))
    assert fud.read_data(path)["x"].raw.tolist() == bits
    path.write_text(fud.dump_snapshot(fud.Snapshot(data)))
    assert json.loads(path.read_text())["x"][:4] == [0.1, 0, inf, -inf]
    assert fud.read_snapshot(path, {"x": data["x"].format}).memories["x"].raw.tolist() == bits


@pytest.mark.parametrize("value", [1e39, 1e-50, None, "one", "0x100000000", "-0x1", True])
def test_what_no_float_holds_is_refused(tmp_path, value):
    program = snapshot(tmp_path, "", given=[value], number=floats(32))
    with pytest.raises(InputError, match="which 32-bit floats cannot hold"):
        fud.read_data(Path(f"{program}.data"))


@pytest.mark.parametrize("width", [32, 64])
def test_floats_are_compared_by_their_bits_and_shown_as_floats(workspace, tmp_path, width):
    text = STORE.replace("(32, 1, 1)", f"({width}, 3, 2)").replace("1'd0", "2'd0")
    text = IMPORTS + text.replace("32'd7", f"{width}'d{1 << width - 1}")

    def expecting(*values):
        return run(workspace, snapshot(tmp_path, text, values, [1, nan, 4.2], floats(width)))

    assert expecting(-0.0, nan, 4.2).verdict == "pass"
    assert "expected 0, got -0 (raw" in expecting(0.0, nan, 4.2).message
    assert re.search(r"expected 4.25 \(raw \d+\), got 4.2 ", expecting(-0.0, nan, 4.25).message)
    result = expecting(-0.0, inf, 4.2)
    assert re.search(r"out\[1\], expected inf \(raw \d+\), got nan ", result.message)
    assert msgspec.json.decode(msgspec.json.encode(result), type=RunResult) == result


def test_floats_need_a_memory_of_their_width(workspace, tmp_path):
    with pytest.raises(InputError, match="1 words of 64 bits; the memory has 1 words of 32"):
        run(workspace, snapshot(tmp_path, IMPORTS + STORE, [0], [0], floats(64)))


@pytest.mark.full
def test_such_a_program_is_blamed_and_reduced(workspace, tmp_path):
    farm = partial(support.farm, home=workspace.home)
    text = THREE_READERS.replace("component main", 'component kernel<"toplevel"=1>')
    text = text.replace("@external", "ref").replace("add = std_add(32)", "add = plus()")
    plus = 'extern "plus.sv" { comb primitive plus(left: 32, right: 32) -> (out: 32); }\n'
    program = write_snapshot(tmp_path, text.replace("component", plus + "component"), 21)
    ports = "input [31:0] left, input [31:0] right, output [31:0] out"
    files = {"plus.sv": f'module plus({ports});\n`include "sum.svh"\nendmodule\n'}
    write(tmp_path, files | {"sum.svh": "assign out = left + right;"})
    data = json.loads(Path(f"{program}.data").read_text())
    data["out"]["format"] = floats(32)
    Path(f"{program}.data").write_text(json.dumps(data))
    program.with_suffix(".expect").write_text('{"out": ["0x15"]}')
    assert farm("submit", program, "--runtime", "native").returncode == 1
    assert "comb-prop" in farm("blame", "last").stdout
    farm("reduce", "last", "--out", tmp_path / "small")
    assert "ieee754_float" in (tmp_path / "small/reduced.futil.data").read_text()
    again = farm("submit", tmp_path / "small/reduced.futil", "--runtime", "native", "--json")
    assert json.loads(again.stdout)["verdict"] == "mismatch"


def test_syntax_of_a_later_calyx_is_kept():
    text = """component main<"pos"={1, 2}>() -> () { cells { @pos{3} r = std_reg(1); }
      wires { fsm f { 0 : { r.in = 1'd1; } => { r.out -> 1, default -> 0, }, 1 : {} => 0, } }
      control { f; } }
      sourceinfo #{ FILES 0: a/b.py }#"""
    written = parse_source(text).write(prune=False)
    assert "".join(written.split()) == "".join(text.partition("sourceinfo")[0].split())


@pytest.mark.parametrize("junk", ["{", "/*", "#{", "}", "@a "])
def test_the_memories_of_a_broken_program_are_still_found(tmp_path, junk):
    program = snapshot(tmp_path, STORE.replace("wires {}", junk * 50_000))
    assert [memory.name for memory in read_futil(program).memories] == ["out"]


@pytest.mark.parametrize("style", ["nested", "clocked"])
def test_icarus_takes_each_style_of_the_check_for_two_drivers(workspace, compiler, tmp_path, style):
    options = {"calyx_flags": "--nested"}
    if style == "clocked":
        # As Calyx writes it since 0.7.1.
        check = r"always_comb(?= begin\s+if\(~\$onehot0)", "always_ff @(posedge clk)"
        options = {"calyx": str(editing_compiler(tmp_path, compiler, *check))}
    first = "invoke out(addr0 = 1'd0, write_data = 32'd6)();"
    text = IMPORTS + re.sub(r"(invoke.*;)", rf"seq {{ {first} \1 }}", STORE)
    assert run(workspace, snapshot(tmp_path, text), **options).verdict == "pass"
    wires = "wires { out.write_data = go ? 32'd7; out.write_data = !reset ? 32'd6; }"
    clash = IMPORTS + STORE.replace(", write_data = 32'd7", "").replace("wires {}", wires)
    assert "Multiple assignment" in run(workspace, snapshot(tmp_path, clash), **options).message


def test_any_text_is_read_and_what_is_written_reads_the_same():
    pieces = [*re.findall(r"\w+|\S", OLD + EXPORTED), *"{};" * 20, "\n", "primitive p", "extern"]
    pieces = [piece for piece in pieces if piece not in '"/']
    generator, whole = random.Random(0), 0
    for _ in range(3000):
        if source := parse_source(" ".join(generator.choices(pieces, k=12))):
            written = source.write(prune=False)
            assert parse_source(written).write(prune=False) == written
            whole += bool(written)
    assert whole > 100
