"""Calyx programs that the farm did not write: against a snapshot, and against a model."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from farm.calyx import read_futil
from farm.cli.models import inspect
from farm.errors import InputError
from farm.plan import make_plan
from tests.checks import check, check_plan
from tests.execute.helpers import by_name, conv_and_pool, request
from tests.jobs.helpers import ADDER, write_adder

# out[row][column] = x[row][column] * scale[column], through a component in another file.
DESIGN = """
import "primitives/core.futil";
import "primitives/memories/comb.futil";
import "primitives/memories/seq.futil";
import "lib/scale.futil";
component main() -> () {
  cells {
    // @external ghost = comb_mem_d1(32, 1, 1);
    @external x = seq_mem_d2(32, 8, 4, 4, 3);
    @external(1) factors = comb_mem_d1(32, 4, 3);
    @external out = comb_mem_d2(32, 8, 4, 4, 3);
    unit = scale();
  }
  wires {}
  control { invoke unit[x = x, factors = factors, out = out]()(); }
}
"""
LIBRARY = """
import "primitives/core.futil";
import "primitives/memories/comb.futil";
import "primitives/memories/seq.futil";
import "primitives/binary_operators.futil";
component scale() -> () {
  cells {
    ref x = seq_mem_d2(32, 8, 4, 4, 3);
    ref factors = comb_mem_d1(32, 4, 3);
    ref out = comb_mem_d2(32, 8, 4, 4, 3);
    row = std_reg(4); next_row = std_add(4);
    column = std_reg(3); next_column = std_add(3);
    product = MULTIPLIER;
  }
  wires {
    group fetch {
      x.addr0 = row.out; x.addr1 = column.out; x.content_en = 1'd1; fetch[done] = x.done;
    }
    comb group factor { factors.addr0 = column.out; }
    group store {
      out.addr0 = row.out; out.addr1 = column.out;
      out.write_data = product.out; out.write_en = 1'd1; store[done] = out.done;
    }
    comb group across { next_column.left = column.out; next_column.right = 3'd1; }
    comb group down { next_row.left = row.out; next_row.right = 4'd1; }
  }
  control {
    repeat 8 { seq {
      invoke column(in = 3'd0)();
      repeat 4 { seq {
        fetch;
        invoke product(left = x.read_data, right = factors.read_data)() with factor;
        store;
        invoke column(in = next_column.out)() with across;
      } }
      invoke row(in = next_row.out)() with down;
    } }
  }
}
"""
MODEL = """#[version = "0.0.5"]
def @main(%x: Tensor[(8, 4), TYPE], %scale: Tensor[(4), TYPE]) {
  let %out = OP(%x, %scale);
  %out
}
"""
X = [[4 * row + column - 9 for column in range(4)] for row in range(8)]
FACTORS = [1, -2, 3, 70000]
OUT = [[value * factor for value, factor in zip(row, FACTORS, strict=True)] for row in X]


def write_design(folder, multiplier="std_smult_pipe(32)", name="test"):
    (folder / "lib").mkdir(parents=True, exist_ok=True)
    (folder / "lib/scale.futil").write_text(LIBRARY.replace("MULTIPLIER", multiplier))
    (folder / f"{name}.futil").write_text(DESIGN)
    return folder / f"{name}.futil"


def write_test(folder, expect, name="test"):
    number = {"numeric_type": "bitnum", "is_signed": True, "width": 32}
    data = {"x": X, "factors": FACTORS, "out": [[0] * 4] * 8}
    entries = {key: {"data": values, "format": number} for key, values in data.items()}
    program = write_design(folder, name=name)
    (folder / f"{name}.futil.data").write_text(json.dumps(entries))
    (folder / f"{name}.expect").write_text(json.dumps(expect))
    return program


def against(folder, workspace, dtype, op="multiply", multiplier="std_smult_pipe(32)", **options):
    model = folder / "model.relay"
    model.write_text(MODEL.replace("TYPE", dtype).replace("OP", op))
    options = {
        "design": str(write_design(folder, multiplier)),
        "bind": ("factors=scale",),
        **options,
    }
    return check(request(model, **options), workspace)


def test_a_snapshot_passes_and_its_cycles_count(workspace, tmp_path):
    plain = check(request(write_test(tmp_path, {"out": OUT, "x": X})), workspace).result
    assert (plain.verdict, plain.layers[0].compared) == ("pass", 64)

    def verdict(cycles):
        program = write_test(tmp_path, {"cycles": cycles, "memories": {"out": OUT}})
        return check(request(program), workspace).result.verdict

    assert [verdict(plain.cycles + change) for change in (0, -1, 1)] == [
        "pass",
        "slower",
        "mismatch",
    ]


def test_a_snapshot_that_differs_names_the_element(workspace, tmp_path):
    wrong = [row.copy() for row in OUT]
    wrong[1][2] = 5
    result = check(request(write_test(tmp_path, {"out": wrong})), workspace).result
    assert (
        result.message
        == "test: 1 of 32 elements differ; the first is out[1, 2], expected 5, got -9"
    )


def test_files_as_windows_saves_them_read_the_same(workspace, tmp_path):
    write_test(tmp_path, {"out": OUT})
    for file in [*tmp_path.glob("test.*"), tmp_path / "lib/scale.futil"]:
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    for file in list(tmp_path.glob("test.*")):
        file.rename(file.with_name(file.name.upper()))
    assert check(request(tmp_path / "TEST.FUTIL"), workspace).result.verdict == "pass"


def test_a_folder_is_one_suite_and_one_bad_test_hides_nothing(workspace, tmp_path):
    write_test(tmp_path, {"out": OUT}, "good")
    write_test(tmp_path, {"out": X}, "wrong")
    write_test(tmp_path / "more", {"typo": OUT}, "bad")
    result = check(request(tmp_path), workspace).result
    rows = by_name(result)
    assert {name: row.verdict for name, row in rows.items()} == {
        "good": "pass",
        "wrong": "mismatch",
        "more/bad": "unsupported",
    }
    assert str(tmp_path / "wrong.futil") in rows["wrong"].reproduce
    assert result.notices == (
        "not run, for lack of .futil.data and .expect: 'lib/scale', 'more/lib/scale'",
    )


def test_tests_whose_names_differ_in_case_keep_their_own_files(workspace, tmp_path):
    for name in ("add", "ADD"):
        write_test(tmp_path, {"out": OUT}, name)
    layers = make_plan(request(tmp_path), workspace).layers
    assert {layer.name: layer.request.expect for layer in layers} == {
        name: str(tmp_path / f"{name}.expect") for name in ("add", "ADD")
    }


def test_the_positions_that_newer_front_ends_write_hide_no_memory(tmp_path):
    program = write_design(tmp_path)
    program.write_text(DESIGN.replace("@external(1)", "@external @pos{1, 2}"))
    assert [memory.name for memory in read_futil(program).memories] == ["x", "factors", "out"]


def test_a_changed_import_is_built_again(workspace, tmp_path):
    program = write_test(tmp_path, {"out": OUT})
    assert check(request(program), workspace).result.verdict == "pass"
    write_design(tmp_path, "std_fp_smult_pipe(32, 16, 16)")
    assert check(request(program), workspace).result.verdict == "mismatch"


def test_the_cycle_limit_makes_a_hang(workspace, tmp_path):
    result = check(request(write_test(tmp_path, {"out": OUT}), cycle_limit=20), workspace).result
    assert (result.verdict, result.cycles) == ("hang", 20)


def test_a_program_that_calyx_refuses_is_a_build_error_with_its_line(workspace, tmp_path):
    program = write_test(tmp_path, {"out": OUT})
    program.write_text(DESIGN.replace("unit = scale();", "unit = scales();"))
    result = check(request(program), workspace).result
    assert result.verdict == "build-error"
    assert "test.futil:12" in result.message


def test_an_integer_design_is_compared_exactly(workspace, tmp_path):
    checked = against(tmp_path, workspace, "int32")
    assert [(row.name, row.verdict) for row in checked.result.layers] == [
        ("out", "pass"),
        ("test.futil", "pass"),
    ]
    assert checked.outputs()["out"].shape == (8, 4)
    assert against(tmp_path, workspace, "int32", op="add").result.verdict == "mismatch"


def test_inspect_lets_a_design_hold_the_models_constants(tmp_path):
    model = tmp_path / "model.relay"
    model.write_text(MODEL.replace("TYPE", "int32").replace("OP(%x", "multiply(%x + 1"))
    options = ["--design", str(write_design(tmp_path)), "--bind", "factors=scale", "--json"]
    done = CliRunner().invoke(inspect, [str(model), *options], catch_exceptions=False)
    assert [layer["name"] for layer in json.loads(done.stdout)["layers"]] == ["out", "test.futil"]


def test_a_design_that_skips_a_row_is_told_so(workspace, tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "LIBRARY", LIBRARY.replace("repeat 8", "repeat 7"))
    assert against(tmp_path, workspace, "int32").result.message == (
        "test.futil: the design left 4 of the 32 words of out unwritten, the first at address 28"
    )


def test_a_design_that_truncates_passes_within_the_tolerance_only(workspace, tmp_path):
    def verdict(**options):
        fixed = "std_fp_smult_pipe(32, 16, 16)"
        return against(tmp_path, workspace, "float32", multiplier=fixed, **options).result.verdict

    assert [verdict(), verdict(tolerance=0), verdict(op="add")] == ["pass", "mismatch", "mismatch"]


@pytest.mark.parametrize(
    ("dtype", "options", "message"),
    [
        (
            "int32",
            {"bind": ()},
            "no memory is named after 'scale'; pair each with --bind MEMORY=TENSOR "
            "(free memories: 'factors')",
        ),
        ("int32", {"bind": ("gains=scale",)}, "--bind gains=scale names no @external memory"),
        ("int32", {"bind": ("factors=scale", "factors=x")}, "--bind gives factors two tensors"),
        ("int32", {"bind": ("factors=gain",)}, "--bind factors=gain names no tensor"),
        (
            "int32",
            {"bind": ("factors=scale", "x=scale", "out=x")},
            "no memory is named after 'out'",
        ),
        (
            "int32",
            {"bind": ("factors=x", "x=scale")},
            "memory x has shape [8, 4], but 'scale' has [4]",
        ),
        ("int16", {}, "memory x is 32 bits wide, but 'x' is int16; change one of them"),
        ("float32", {"format": "q8.8"}, "but 'x' is q8.8; give the design's --format"),
    ],
)
def test_a_design_that_does_not_fit_its_model_is_refused(
    workspace, tmp_path, dtype, options, message
):
    with pytest.raises(InputError) as refusal:
        against(tmp_path, workspace, dtype, **options)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("component main", "component top", "has no top component named `main`"),
        ("seq_mem_d2(32, 8, 4, 4, 3)", "dyn_mem(32)", "test.futil:9: x is a dyn_mem; use seq_mem"),
        ("(32, 4, 3)", "(32, 4)", "test.futil:10: factors has 2 parameters; a comb_mem_d1 takes 3"),
        ("(32, 4, 3)", "(32, 4000000000, 32)", "factors is empty or too large"),
        ("lib/scale", "/opt/scale", "import '/opt/scale.futil' is an absolute path"),
    ],
)
def test_a_program_that_the_farm_cannot_drive_is_refused(tmp_path, old, new, message):
    program = write_design(tmp_path)
    program.write_text(DESIGN.replace(old, new))
    with pytest.raises(InputError) as refusal:
        read_futil(program)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ({}, "test.expect expects nothing"),
        ({"out": [1, 2]}, "'out' has 2 words of 32 bits; the memory has 32"),
    ],
)
def test_a_snapshot_that_proves_nothing_is_refused(workspace, tmp_path, expect, message):
    with pytest.raises(InputError, match=message):
        make_plan(request(write_test(tmp_path, expect)), workspace)


def test_cocotb_tests_run_as_they_were_submitted(workspace, tmp_path):
    mine = tmp_path / "test_mine.py"
    mine.write_text("import cocotb\n\n@cocotb.test()\nasync def fails(dut):\n    assert False\n")
    asked = request(layer="pool", target="cocotb", cocotb_tests=(str(mine),))
    plan = make_plan(asked, workspace, model=conv_and_pool())
    mine.unlink()
    result = check_plan(plan, workspace).result
    assert result.verdict == "mismatch"
    assert "fails" in result.message


@pytest.mark.parametrize("snapshot", [{"x": X}, {"cycles": 10**6, "memories": {}}])
def test_a_snapshot_without_any_result_does_not_pass(workspace, tmp_path, snapshot):
    program = write_test(tmp_path, {"out": OUT})
    if "cycles" in snapshot:
        snapshot = snapshot | {"cycles": check(request(program), workspace).result.cycles}
    result = check(request(write_test(tmp_path, snapshot)), workspace).result
    assert (result.verdict, result.notices) == (
        "vacuous",
        ("test: written, but not compared: 'out'",),
    )


@pytest.mark.parametrize("target", ["verilator", "cocotb", "icarus"])
def test_a_write_that_changes_nothing_is_still_a_write(workspace, tmp_path, target):
    write_adder(tmp_path)
    program, data = tmp_path / "adder.futil", tmp_path / "adder.futil.data"
    driven = "x.addr0 = 1'd0; x.write_en = 1'd0; x.write_data = 32'd0;"
    program.write_text(ADDER.replace("x.addr0 = 1'd0;", driven))
    data.write_text(data.read_text().replace("[0]", "[42]"))

    def verdict(snapshot):
        (tmp_path / "adder.expect").write_text(json.dumps(snapshot))
        return check(request(program, target=target), workspace).result.verdict

    assert [verdict({"x": [41]}), verdict({"y": [42]})] == ["vacuous", "pass"]


@pytest.mark.parametrize("largest", [50, 5000])
def test_one_wrong_element_cannot_hide_in_the_norm(workspace, tmp_path, monkeypatch, largest):
    """Its design zeroes out[0, 0], which is under 2% of the norm."""
    spoiled = LIBRARY.replace(
        "out.write_data = product.out;",
        "out.write_data = row.out != 4'd0 | column.out != 3'd0 ? product.out;",
    )
    monkeypatch.setitem(globals(), "LIBRARY", spoiled)
    x = np.full((8, 4), 0.7, np.float32)
    x[7, 3] = largest
    np.savez(tmp_path / "data.npz", x=x, scale=np.full(4, 0.9, np.float32))
    options = {"multiplier": "std_fp_smult_pipe(32, 16, 16)", "input": str(tmp_path / "data.npz")}
    result = against(tmp_path, workspace, "float32", **options).result
    assert result.verdict == "mismatch"
    assert "1 of 32 elements differ; the first is out[0, 0]" in result.message


def test_tolerated_differences_are_counted(workspace, tmp_path):
    def out(**options):
        fixed = "std_fp_smult_pipe(32, 16, 16)"
        return against(tmp_path, workspace, "float32", multiplier=fixed, **options).result

    tolerant, differing = out(), out(tolerance=0).layers[0].mismatches
    assert (tolerant.verdict, tolerant.layers[0].mismatches) == ("pass", differing)
    assert f"out: {differing} of 32 elements differ, within the tolerance" in tolerant.notices
