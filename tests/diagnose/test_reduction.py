import json

import numpy as np
import pytest

from farm.calyx import parse_source
from farm.diagnose import copy_artifacts, minimize
from farm.diagnose.cases import Remedy, case_of
from farm.diagnose.reduction import graphs
from farm.diagnose.reduction.reducer import reduce_case
from farm.diagnose.reduction.variants import Variants
from farm.execute import open_context
from farm.graph import GraphBuilder
from farm.models import ZOO, Model
from farm.plan import Request
from tests.checks import check
from tests.diagnose.planted import (
    ADD_ONE,
    NEVER_TWENTY_ONE,
    SHARED_TOO_EARLY,
    THREE_READERS,
    doubling,
    failing_case,
    faulty_unless_off,
    with_faulty_primitive,
    write_snapshot,
)
from tests.support import farm

# The limit must not decide the outcome on a busy machine.
AMPLE = 800


def reduce_model(request, model, workspace):
    run = check(request, workspace, model)
    with open_context(workspace) as context:
        case = case_of(run, context.tvm.reference(run.plan.reference))
        return reduce_case(case, context, AMPLE)


def verdict_of_files(workspace, folder, **options):
    request = Request(model=str(folder / "reduced.futil"), runtime="native", **options)
    return check(request, workspace).result.verdict


def with_zeros(graph):
    values = {name: np.zeros(graph.tensors[name].shape) for name in graph.sources}
    return Model("model", graph, values)


@pytest.mark.full
def test_a_faulty_primitive_in_vgg_tiny_shrinks_to_one_small_op(workspace, compiler, tmp_path):
    faulty = with_faulty_primitive(
        compiler, tmp_path / "faulty", "std_sadd", "left + right", "left + right + 1"
    )
    options = ("--runtime", "native", "--calyx", faulty, "--json")
    run = json.loads(farm("submit", "vgg-tiny", *options, home=workspace.home).stdout)
    assert run["verdict"] == "mismatch"

    reduced = farm(
        "reduce", run["run"], "--time", AMPLE, "--json", home=workspace.home, cwd=tmp_path
    )
    assert reduced.returncode == 0, reduced.stderr
    after = json.loads(reduced.stdout)["after"]
    assert len(after["ops"]) == 1
    assert after["elements"] <= 64
    assert after["lines"] <= 40
    folder = tmp_path / f"reduced-{run['run']}"
    assert "std_sadd" in (folder / "report.md").read_text()
    for written in ("reduced.futil", "reduced.json"):
        again = farm("submit", folder / written, *options, home=workspace.home)
        assert json.loads(again.stdout)["verdict"] == "mismatch"
    assert verdict_of_files(workspace, folder) == "pass"


def test_a_fault_that_only_stress_data_shows_is_reduced_from_that_data(
    workspace, compiler, tmp_path
):
    narrow = "$signed(32'(left)) < $signed(32'(right))"
    faulty = with_faulty_primitive(compiler, tmp_path, "std_slt", "$signed(left < right)", narrow)
    builder = GraphBuilder()
    graph = builder.finish(builder.emit("add", *(builder.input(n, (8, 8)) for n in "xy")))
    request = Request(model="sum", runtime="native", calyx=str(faulty), target="icarus", lanes=1)

    reduced = reduce_model(request, Model("sum", graph), workspace)
    assert reduced.record.confirmed
    assert reduced.record.after.elements == 3
    assert abs(sum(value.item() for value in reduced.model.values.values())) >= 32768


def test_a_fault_that_needs_one_rare_value_keeps_that_value(workspace, compiler, tmp_path):
    rare = "left + right + (left == 77 || right == 77)"
    faulty = str(with_faulty_primitive(compiler, tmp_path / "c", "std_sadd", "left + right", rare))
    builder = GraphBuilder()
    x, y = builder.input("x", (3, 7), "int32"), builder.input("y", (3, 7), "int32")
    graph = builder.finish(builder.emit("abs", builder.emit("add", x, y)))
    values = {"x": np.arange(21, dtype=np.int32).reshape(3, 7), "y": np.full((3, 7), 5, np.int32)}
    values["x"][1, 5] = 77
    request = Request(model="rare", runtime="native", calyx=faulty, lanes=1, target="icarus")

    reduced = reduce_model(request, Model("rare", graph, values), workspace)
    assert reduced.record.confirmed
    assert reduced.record.after.ops == ("add",)
    assert {name: v.tolist() for name, v in reduced.model.values.items()} == {
        "x": [[77]],
        "y": [[0]],
    }
    copy_artifacts(reduced.record.files, workspace.artifacts, tmp_path / "out")
    assert reduced.record.after.lines <= 40
    options = {"calyx": faulty, "target": "icarus"}
    assert verdict_of_files(workspace, tmp_path / "out", **options) == "mismatch"
    assert "mismatch in std_sadd" in (tmp_path / "out/report.md").read_text()


@pytest.mark.full
def test_a_design_that_hangs_shrinks_to_one_that_still_does(context, workspace, tmp_path):
    program = write_snapshot(tmp_path, NEVER_TWENTY_ONE, 21)
    case = failing_case(workspace, program, cycle_limit=50_000)
    record = reduce_case(case, context, AMPLE).record
    assert (record.verdict, record.confirmed, record.passes) == ("hang", True, ("comb-prop",))
    assert record.after.lines < record.before.lines
    copy_artifacts(record.files, workspace.artifacts, folder := tmp_path / "out")
    assert verdict_of_files(workspace, folder, cycle_limit=50_000) == "hang"
    assert verdict_of_files(workspace, folder, calyx_flags="-d comb-prop") == "pass"


@pytest.mark.full
def test_a_layer_that_hangs_shrinks_and_is_blamed(workspace, compiler, tmp_path):
    edit = "s/assign done = .*/assign done = 0;/"
    stuck = faulty_unless_off(compiler, tmp_path, "dead-cell-removal", edit)
    request = Request(model="doubling", runtime="native", calyx=stuck, lanes=1)
    record = reduce_model(request, doubling(9), workspace).record
    assert (record.verdict, record.confirmed, record.after.elements) == ("hang", True, 2)
    assert record.passes == ("dead-cell-removal",)


@pytest.mark.full
def test_a_design_of_a_model_becomes_a_snapshot_test(context, workspace, tmp_path):
    (design := tmp_path / "design.futil").write_text(SHARED_TOO_EARLY)
    case = failing_case(workspace, "doubling", doubling(), design=str(design))
    record = reduce_case(case, context, AMPLE).record
    assert (record.confirmed, record.passes) == (True, ("cell-share",))
    assert record.after.lines < record.before.lines
    copy_artifacts(record.files, workspace.artifacts, folder := tmp_path / "out")
    assert verdict_of_files(workspace, folder) == "mismatch"
    assert verdict_of_files(workspace, folder, calyx_flags="-d cell-share") == "pass"


@pytest.mark.full
def test_a_softmax_shrinks_to_a_few_lines_without_its_tables(
    context, workspace, compiler, tmp_path
):
    wrong = with_faulty_primitive(
        compiler, tmp_path, "std_ssub", "left - right", "left - right - 4096"
    )
    options = {"layer": "softmax", "schedule": "sequential", "target": "icarus"}
    case = failing_case(workspace, "mlp", calyx=str(wrong), **options)
    record = reduce_case(case, context, AMPLE).record
    assert record.confirmed
    assert record.after.lines <= 40
    assert len(workspace.artifacts.text(record.files["reduced.futil.data"])) < 1000
    assert "whatever its registers start with" in workspace.artifacts.text(
        record.files["report.md"]
    )


def test_the_command_goes_on_from_blames_answer_to_a_small_defined_test(workspace, tmp_path):
    program, home = write_snapshot(tmp_path, THREE_READERS, 21), workspace.home
    options = "--runtime", "native", "--target", "icarus", "--json"
    run = json.loads(farm("submit", program, *options, home=home).stdout)["run"]
    assert farm("blame", run, home=home).returncode == 0
    reduced = farm("reduce", run, "--time", AMPLE, "--out", tmp_path / "out", "--json", home=home)
    assert "-d comb-prop: pass" not in reduced.stderr
    record = json.loads(reduced.stdout)
    assert (record["confirmed"], record["passes"]) == (True, ["comb-prop"])
    assert record["after"]["lines"] <= 40
    assert "out.addr0" in (tmp_path / "out/reduced.futil").read_text()
    assert "whatever its registers start with" in (tmp_path / "out/report.md").read_text()


def test_a_step_that_counts_on_the_first_value_of_a_register_is_refused(
    context, workspace, compiler, tmp_path
):
    wrong = with_faulty_primitive(compiler, tmp_path, "std_sub", "left - right", "left - right + 1")
    source = ADD_ONE.replace("std_add", "std_sub")
    program = write_snapshot(tmp_path / "own", source, 6)
    case = failing_case(workspace, program, calyx=str(wrong), target="icarus")
    variants = Variants(case, context, Remedy(compiler, ""))
    variants.start()

    def keeps(control):
        text = source.replace("load; store;", control)
        return variants.offer(variants.latest.with_source(text, workspace.artifacts))

    assert not keeps("store; load;")
    assert keeps("load; load; store;")


def test_a_primitive_whose_header_holds_a_brace_is_written_so_that_it_runs(
    context, workspace, compiler, tmp_path
):
    wrong = with_faulty_primitive(
        compiler, tmp_path, "std_sub", "left - right", "left - right + (right == 5)"
    )
    source = (
        ADD_ONE.replace("std_add(32);", "std_sub(32); five = five();")
        .replace("32'd1", "five.out")
        .replace(
            "component", 'comb primitive five() -> (out: 32) {\n`include "five.svh"\n}\ncomponent'
        )
    )
    program = write_snapshot(tmp_path / "own", source, 2)
    program.with_name("five.svh").write_text("assign out = {28'd0, 4'd5};")
    options = {"calyx": str(wrong), "target": "icarus"}
    record = reduce_case(failing_case(workspace, program, **options), context, AMPLE).record
    copy_artifacts(record.files, workspace.artifacts, folder := tmp_path / "out")
    assert "`include" in (folder / "reduced.futil").read_text()
    assert verdict_of_files(workspace, folder, **options) == "mismatch"
    assert verdict_of_files(workspace, folder, target="icarus") == "pass"


def test_a_design_that_is_simply_wrong_is_written_as_it_is(context, workspace, tmp_path):
    case = failing_case(workspace, write_snapshot(tmp_path, ADD_ONE, 9))
    record = reduce_case(case, context, AMPLE).record
    assert record.summary.startswith("not reduced, since no optional pass cures it")
    assert workspace.artifacts.text(record.files["reduced.futil"]) == ADD_ONE


def test_a_refusal_shrinks_without_a_cure(context, workspace, tmp_path):
    source = ADD_ONE.replace("load[done] = a.done;", "")
    case = failing_case(workspace, write_snapshot(tmp_path, source, 8))
    record = reduce_case(case, context, AMPLE).record
    assert (record.verdict, record.confirmed) == ("build-error", True)
    assert "std_add" not in workspace.artifacts.text(record.files["reduced.futil"])


@pytest.mark.parametrize("name", ["lenet", "vgg-tiny", "resnet18", "mobilenet-v2"])
def test_every_layer_of_a_network_can_be_cut_to_a_few_elements(name):
    graph = ZOO[name]()
    kinds = {(node.op, str(node.attributes)): node for node in graph.nodes}
    for node in kinds.values():
        small = graphs.capped(with_zeros(graph.slice([node.output], node.inputs)), 1)
        for place in graphs.unusual_attributes(small.graph):
            small = graphs.with_default(small, *place) or small
        small = graphs.capped(small, 1)
        assert sum(tensor.size for tensor in small.graph.tensors.values()) <= 64, node
        assert all(small.values[n].shape == small.graph.tensors[n].shape for n in small.values)


def test_a_cut_is_carried_through_the_layers_that_follow():
    graph = ZOO["lenet"]()
    graph = graph.slice(graph.outputs, [name for name in graph.tensors if name.endswith(".offset")])
    first, second = (node.inputs[1] for node in graph.nodes if node.op == "nn.conv2d")
    smaller = graphs.resized(with_zeros(graph), second, 0, 2).graph
    assert smaller.tensors[second].shape[0] == 2
    assert smaller.tensors[first] == graph.tensors[first]
    assert smaller.tensors[smaller.outputs[0]] == graph.tensors[graph.outputs[0]]


def test_minimize_leaves_only_what_is_needed():
    assert minimize(range(100), lambda kept: {3, 41, 97} <= set(kept)) == [3, 41, 97]
    assert minimize(range(5), lambda kept: True) == []
    assert len(minimize(range(5), lambda kept: True, least=1)) == 1


def test_source_is_cut_by_statements_and_primitives_stay_whole():
    text = """comb primitive join[W](a: W) -> (out: W) { assign out = {a[0], a[1]}; }
    component main() -> () {  // }
      cells { r = std_reg(1); s = std_reg(1); }
      wires { group g { r.in = 1'd1; } group h { s.in = 1'd1; } }
      control { @pos{3} if r.out { g; } else { h; } }
    }"""
    source = parse_source(text)
    assert "{ assign out = {a[0], a[1]}; }" in source.write()
    assert parse_source(source.write()).write() == source.write()
    branch = source.definitions("component")[0].within("control")[0]
    assert source.write([branch]).endswith("{\n  cells {}\n  wires {}\n  control {}\n}\n")
    assert parse_source(text[:-1]) is None
