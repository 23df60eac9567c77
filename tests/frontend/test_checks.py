"""Networks through a front end, and each way in which one can fail."""

import json
import sys

import numpy as np
import pytest

from farm import api
from farm.errors import InputError
from farm.graph import GraphBuilder
from farm.models import Model, save_graph
from farm.plan import front_ends, make_plan
from tests.checks import check
from tests.execute.helpers import by_name
from tests.frontend.helpers import EXAMPLE, dense, editing, one_op, request, script
from tests.support import farm

# Copies in0 to out0 word by word, through CHANGE. Its memories are named and sized by MEMORIES.
COPY = """
import "primitives/core.futil";
import "primitives/memories/comb.futil";
component main() -> () {
  cells { MEMORIES change = std_xor(32); }
  wires { GROUPS }
  control { seq { STEPS } }
}
"""


def copier(memories, moves, mask=0):
    """`moves` are a source and a destination, each a memory with an address."""
    groups = [
        f"group g{n} {{ {a}.addr0 = 8'd{i}; {b}.addr0 = 8'd{j}; change.left = {a}.read_data; "
        f"change.right = 32'd{mask}; {b}.write_data = change.out; {b}.write_en = 1'd1; "
        f"g{n}[done] = {b}.done; }}"
        for n, ((a, i), (b, j)) in enumerate(moves)
    ]
    cells = (f"@external {name} = comb_mem_d1(32, {size}, 8);" for name, size in memories.items())
    text = COPY.replace("MEMORIES", " ".join(cells)).replace("GROUPS", "\n".join(groups))
    return text.replace("STEPS", " ".join(f"g{n};" for n in range(len(groups))))


def writing(folder, futil, binds=None):
    body = f"futil.write_text({futil!r})\n"
    return script(folder, body + f"(folder / 'layer.bind').write_bytes({binds!r})" * bool(binds))


@pytest.mark.parametrize(("dtype", "stressed"), [("int8", True), ("float32", False)])
def test_each_op_is_a_layer_and_a_second_run_reuses_the_hardware(workspace, dtype, stressed):
    first, second = (check(request(), workspace, dense(dtype)) for _ in range(2))
    assert first.result.verdict == "pass", first.result.message
    rows = [(x.name, x.ops, x.compared, x.stressed) for x in first.result.layers if not x.view]
    assert rows == [
        ("fc", ("linear",), 8, stressed),
        ("biased", ("add",), 8, stressed),
        ("last", ("nn.relu",), 8, stressed),
    ]
    assert all(layer.reused for layer in second.result.layers if not layer.view)
    assert first.outputs()["last"].shape == (8,)
    assert first.result.versions["front end"] == "example"


def test_the_folder_holds_no_values_and_equal_layers_are_asked_for_once(workspace, tmp_path):
    body = f"import shutil; shutil.copytree(folder, {str(tmp_path)!r} + f'/seen{{os.getpid()}}')"
    builder = GraphBuilder()
    x, w = builder.input("x", (2, 3), "int32"), builder.parameter("w", (4, 3), "int32")
    x = builder.emit("negative", builder.emit("negative", builder.emit("linear", x, w)))
    model = Model("m", builder.finish(x), {"w": np.full((4, 3), 77, np.int32)})
    make_plan(request(script(tmp_path, body)), workspace, model=model)
    folders = list(tmp_path.glob("seen*"))
    assert len(folders) == 2
    names = {"job.json", "layer.json", "layer.relay", "layer.onnx", "layer.mlir"}
    assert all({file.name for file in folder.iterdir()} == names for folder in folders)
    (folder,) = (f for f in folders if "linear" in (f / "layer.json").read_text())
    assert "values" not in json.loads((folder / "layer.json").read_text())
    common = {"width": 32, "type": "int32", "signed": True, "fraction": 0}
    assert json.loads((folder / "job.json").read_text()) == {
        "format": 1,
        "memories": [
            {"name": "in0", "shape": [2, 3], "role": "input", **common},
            {"name": "in1", "shape": [4, 3], "role": "input", **common},
            {"name": "out0", "shape": [2, 4], "role": "output", **common},
        ],
        "left_out": {},
    }


def test_an_edited_front_end_is_asked_again_and_its_wrong_layer_is_named(workspace, tmp_path):
    assert check(request(editing(tmp_path, "", "")), workspace, dense()).result.verdict == "pass"
    result = check(request(editing(tmp_path, "std_sgt", "std_gt")), workspace, dense()).result
    assert [layer.verdict for layer in result.layers] == ["pass", "pass", "pass", "mismatch"]
    assert "--layer last --front-end " in by_name(result)["last"].reproduce


def test_a_declined_layer_is_no_pass_unless_the_farm_may_fill_in(workspace):
    model = dense("float32", last="nn.softmax")
    result = check(request(), workspace, model).result
    assert [layer.verdict for layer in result.layers] == ["pass", "pass", "pass", "unsupported"]
    assert result.message == (
        "last: the front end `example` declined it: it has no nn.softmax of this kind"
    )
    filled = check(request(fill_in=True, schedule="sequential"), workspace, model).result
    assert (filled.verdict, by_name(filled)["last"].compared >= 8) == ("pass", True)
    assert filled.notices[0].startswith("lowered by the farm, since the front end `example` ")
    with pytest.raises(InputError, match="declined every layer"):
        make_plan(request(fill_in=True), workspace, model=one_op("abs", (3,)))


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("1 / 0", "exited with status 1: ZeroDivisionError: division by zero"),
        ("os.kill(os.getpid(), 9)", "was killed (Killed)"),
        ("import time; time.sleep(60)", "did not finish in 3 s"),
        ("", "wrote no layer.futil"),
        ("futil.write_bytes(bytes(9))", "cannot read: layer.futil is not a text file"),
        ("futil.write_text('// none')", "cannot read: layer.futil has no top component"),
        (f"futil.write_text({copier({'in0': 2, 'y': 2}, [])!r})", "no @external memory for 'out0'"),
        (f"futil.write_text({copier({'in0': 2, 'out0': 1}, [])!r})", "out0 has shape [1], but"),
    ],
    ids=range(8),
)
def test_a_failing_front_end_is_named_with_its_log(workspace, tmp_path, body, problem):
    command = script(tmp_path, f"print('so far, so good', flush=True)\n{body}")
    seconds = 3 if "sleep" in body else 60
    given = request(command, front_end_timeout=seconds, fill_in=True)
    result = check(given, workspace, one_op("abs", (2,))).result
    assert result.verdict == "build-error"
    assert "gen.py` " in result.message
    assert problem in result.message
    assert "so far, so good" in workspace.artifacts.text(result.layers[0].log)


def test_a_crash_on_one_layer_leaves_the_others_checked(workspace, tmp_path):
    command = script(tmp_path, "assert op != 'add'\nexample['main'](folder)")
    result = check(request(command), workspace, dense()).result
    assert [layer.verdict for layer in result.layers] == ["pass", "build-error", "pass", "pass"]


def test_a_result_that_is_not_written_in_full_is_a_mismatch(workspace, tmp_path):
    futil = copier({"in0": 2, "out0": 2}, [(("in0", 0), ("out0", 0))])
    result = check(request(writing(tmp_path, futil)), workspace, one_op("astype", (2,))).result
    assert result.verdict == "mismatch"


@pytest.mark.parametrize(
    ("mask", "verdict"), [(0, "pass"), (3, "pass"), (1 << 14, "mismatch"), (1 << 30, "mismatch")]
)
def test_floats_are_compared_element_by_element(workspace, tmp_path, mask, verdict):
    moves = [(("in0", at), ("out0", at)) for at in range(3)]
    command = writing(tmp_path, copier({"in0": 3, "out0": 3}, moves, mask ^ 1 << 31))
    model = one_op("negative", (3,), dtype="float32")
    model.values["x0"] = np.array([1.5, -1e20, 3e19], np.float32)
    checked = check(request(command, format="float32"), workspace, model)
    assert (checked.result.verdict, checked.result.format) == (verdict, "float32")
    assert checked.result.layers[0].mismatches == (3 if mask else 0)
    if not mask:
        assert checked.outputs()["y"].tolist() == (-model.values["x0"]).tolist()
    if mask == 1 << 30:
        assert "y[0], expected -1.5 " in checked.result.message


ROWS = {"left": 2, "right": 2, "top": 2, "bottom": 2}
TRANSPOSER = copier(
    ROWS, [((a, i), (b, i)) for a, b in (("left", "top"), ("right", "bottom")) for i in (0, 1)]
)


@pytest.mark.parametrize(
    ("last", "outcome"),
    [
        ("bottom=OUT[-1]", "pass"),
        ("bottom=OUT[1:, 0:2]", "pass"),
        ("bottom=OUT[0]", "holds OUT[1, 0]; "),
        ("bottom=OUT[2]", "outside the shape [2, 2]"),
        ("bottom=OUT[1, ::1]", "write as in a[0, 2:4, :]"),
        ("bottom=OUT[1, 0, 0]", "too many subscripts"),
        ("bottom=OUT[1, 0]", "but its slice of 'OUT' has [1, 1]"),
    ],
)
def test_memories_hold_slices_for_a_front_end_and_for_a_design(workspace, tmp_path, last, outcome):
    model = one_op("permute_dims", (2, 2))
    binds = "\n".join(["left=IN[:, 0]", "right = IN[:,1]", "top=OUT[0]", last])
    saved = "\ufeff# Columns to rows\n" + binds.replace("IN", "in0").replace("OUT", "out0")
    command = writing(tmp_path, TRANSPOSER, saved.replace("\n", "\r\n").encode())
    result = check(request(command), workspace, model).result
    assert outcome.replace("OUT", "out0") in f"{result.verdict} {result.message}"

    (tmp_path / "d.futil").write_text(TRANSPOSER)
    bind = tuple(binds.replace("IN", "x0").replace("OUT", "y").splitlines())
    try:
        said = check(request(None, design=str(tmp_path / "d.futil"), bind=bind), workspace, model)
        said = said.result.verdict
    except InputError as error:
        said = str(error)
    assert outcome.replace("OUT", "y") in said


def test_a_large_layer_is_cut_and_put_together_again(workspace, monkeypatch):
    whole = check(request(layer="fc"), workspace, dense(rows=3))
    monkeypatch.setattr(front_ends, "_MOST_STEPS", 6)
    cut = check(request(layer="fc"), workspace, dense(rows=3))
    (layer,) = cut.result.layers
    assert (layer.verdict, layer.tiles, layer.compared, len(cut.plan.builds)) == ("pass", 6, 12, 1)
    assert cut.outputs()["fc"].tolist() == whole.outputs()["fc"].tolist()


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"front_end": "no-such-front-end"}, "no-such-front-end was not found"),
        ({"front_end": str(EXAMPLE)}, "example.py is not executable"),
        ({"front_end": "gen 'open"}, "fix the quotes"),
        ({"front_end": None, "fill_in": True}, "--fill-in is for what a --front-end declines"),
        ({"front_end": None, "format": "float32"}, "is not fixed point"),
        ({"whole": True}, "drop --whole"),
        ({"lanes": 4}, "--lanes is for the farm's own lowering"),
        ({"format": "float32", "fill_in": True}, "has no floats"),
        ({"front_end_timeout": 0}, "out of range"),
        ({"layer": "flat"}, "only a view"),
    ],
)
def test_bad_options_are_refused(workspace, options, problem):
    with pytest.raises(InputError, match=problem):
        make_plan(request(**options), workspace, model=dense("float32"))


def test_the_commands_and_python_take_a_front_end(workspace, tmp_path, monkeypatch):
    save_graph(one_op("nn.relu", (5,)), tmp_path / "m.json")
    script(tmp_path, "open('asked', 'w'); sys.exit(example['main'](folder))")
    options = ["--front-end", f"{sys.executable} gen.py", "--target", "icarus", "--json"]
    places = {"home": tmp_path / "home", "cwd": tmp_path}
    predicted = json.loads(farm("inspect", "m.json", *options, **places).stdout)
    assert (predicted["builds"], (tmp_path / "asked").exists()) == (1, False)

    monkeypatch.chdir(tmp_path)
    result = api.submit("m.json", front_end=options[1], target="icarus", runtime="native")
    assert (result.verdict, (tmp_path / "asked").exists()) == ("pass", True)
    assert f"{tmp_path}/gen.py" in result.command
    assert result.layers[0].baseline_key


@pytest.mark.full
@pytest.mark.parametrize("target", ["verilator", "cocotb", "board:emulated"])
def test_a_front_end_runs_on_every_target(workspace, target):
    result = check(request(target=target, layer="fc"), workspace, dense()).result
    assert (result.verdict, result.layers[0].compared) == ("pass", 8), result.message
