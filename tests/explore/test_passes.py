import json

import numpy as np
import pytest

from farm.calyx import discover_passes
from farm.calyx.passes import parse_pass_help
from farm.calyx.traces import detect_calyx_features
from farm.declarations import CALYX_PASSES, RELAX_PASSES, PassDeclaration
from farm.errors import InfrastructureError, InputError, UnsupportedError
from farm.execute import LocalExecutor, open_context
from farm.explore import changing_passes, run_matrix
from farm.explore import columns as calyx_column
from farm.explore.known_faults import explain_message
from farm.explore.settings import all_settings, pipeline_flags, skipped_settings
from farm.graph import GraphBuilder
from farm.models import Model, save_graph
from farm.plan import Request, make_plan
from farm.verdict import Verdict
from tests.diagnose.planted import ADD_ONE, THREE_READERS, wrapper, write_snapshot
from tests.support import farm

HELP = """Passes:
- check: validates
- brand-new: does something
  * depth: how far (default: 2)
  * eager: at once (default: false)
  * safe: carefully (default: true)
  * print-plan: where to (default: <null>)
  * names: which ones (default: [])
- lower: lowers
- spare: on request

Aliases:
- all: check, brand-new, lower
- no-opt: check, lower
- front: check, brand-new
- none:
"""
REPEATING = ADD_ONE.replace("seq { load; store; }", "seq { repeat 2 { load; } store; }")


@pytest.fixture
def matrix(context, tmp_path):
    def run(source, *only, out=8, cycles=None, seconds=None, **options):
        program = write_snapshot(tmp_path, source, out, cycles)
        base = Request(model="", runtime="native", **options)
        return run_matrix(
            LocalExecutor(context), [str(program)], seconds, base=base, tools=["calyx"], only=only
        )

    return run


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    builder, path = GraphBuilder(), tmp_path_factory.mktemp("passes") / "dense.json"
    product = builder.emit("linear", builder.input("x", (2, 3)), builder.parameter("w", (4, 3)))
    save_graph(Model("dense", builder.finish(product)), path)
    return str(path)


def outcomes(matrix):
    return {cell.setting: cell.verdict or cell.outcome for cell in matrix.cells}


def test_a_new_pass_and_its_options_are_tried_with_no_edit():
    catalog = parse_pass_help(HELP)
    assert list(map(str, all_settings(catalog))) == [
        "-d brand-new",
        "-x brand-new:depth=64",
        "-x brand-new:eager",
        "-x brand-new:safe=false",
        "-p spare",
    ]
    assert skipped_settings(catalog) == {
        "brand-new:print-plan": "only prints",
        "brand-new:names": "has no known values",
    }
    passes = ["check", "brand-new", "spare", "lower"]
    assert pipeline_flags(catalog, passes) == "-p front -p spare -p lower"


def test_help_without_pipelines_is_refused():
    with pytest.raises(UnsupportedError, match="lacks the aliases `all` and `no-opt`; use a"):
        parse_pass_help("Passes:\n- check: validates\n")


def test_the_pinned_compiler_has_exactly_the_declared_passes(compiler, native):
    catalog = discover_passes(compiler, native)
    assert catalog.passes.keys() == CALYX_PASSES.keys()
    assert "comb-prop" in catalog.optional
    assert "tdcc" not in catalog.optional


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("@NODE_ID(3) par {", {"par"}),
        ("  @promoted static<1> par {", {"static-control"}),
        ("static repeat 4 {", {"static-control"}),
        ("while lt.out with cond {", {"while", "with"}),
        ("invoke m(\n  a = b.out\n)() with cond;", {"invoke", "with"}),
        ("@data ref m = comb_mem_d1(1, 1, 1);", {"ref-cells"}),
        ("a.in = %[0:2] ? b.out;", {"timing-guards"}),
        ("parity = std_reg(1);\nseq0.in = if0.out;", set()),
    ],
)
def test_features_of_calyx(text, features):
    assert detect_calyx_features(text) == features


def test_the_matrix_tells_kept_from_slower_from_no_effect_from_unsupported(matrix):
    result = matrix(REPEATING, "static-promotion", "inline", "lower-guards", "par-to-seq")
    found = outcomes(result)
    assert found["-d static-promotion"] == "cycles-changed"
    assert found["-p lower-guards"] == "kept"
    assert found["-d inline"] == found["-x inline:always"] == found["-p par-to-seq"] == "no-effect"
    assert (result.verdict, result.breaches) == (Verdict.PASS, ())
    assert result.uncovered_passes == ("inline", "par-to-seq")
    assert "par" in result.uncovered_features
    assert "repeat" not in result.uncovered_features


def test_a_snapshots_cycle_count_does_not_fail_a_setting(matrix):
    result = matrix(ADD_ONE, "static-promotion", cycles=2)
    assert outcomes(result)["-d static-promotion"] == "cycles-changed"
    assert result.verdict is Verdict.PASS


def test_a_pass_that_the_program_cannot_do_without_is_not_switched_off(matrix):
    # Its body takes no fixed time, so the loop stays dynamic.
    source = REPEATING.replace("load[done] = a.done", "load[done] = a.done & !out.done ? 1'd1")
    result = matrix(source, "compile-repeat")
    assert (result.cells[1].outcome, result.cells[1].message) == (
        "unsupported",
        "tdcc does not take repeat",
    )
    assert result.verdict is Verdict.VACUOUS


def test_a_setting_that_breaks_the_result_fails_the_matrix(matrix, compiler, tmp_path):
    script = """case " $* " in
      *" -d static-promotion "*) "$calyx" "$@" | sed "s/32'd1/32'd2/" ;;
      *) exec "$calyx" "$@" ;;
    esac"""
    result = matrix(ADD_ONE, "static-promotion", calyx=wrapper(compiler, tmp_path / "bin", script))
    (failed,) = [cell for cell in result.cells if cell.verdict]
    assert (result.verdict, failed.setting) == (Verdict.MISMATCH, "-d static-promotion")
    assert "--calyx-flags '-d static-promotion'" in failed.command


def test_nothing_is_compared_with_a_default_that_fails(matrix):
    result = matrix(THREE_READERS, "comb-prop", out=21)
    assert list(outcomes(result).values()) == [Verdict.MISMATCH, "not-run", "not-run"]


def test_a_matrix_that_is_cut_short_is_incomplete(matrix):
    result = matrix(ADD_ONE, "static-promotion", seconds=0)
    assert (result.verdict, result.uncovered_passes) == (Verdict.INCOMPLETE, ())


def test_declarations_are_checked_on_the_output(matrix, monkeypatch):
    wrong = {"tdcc": PassDeclaration(removes=("groups",)), "wire-inliner": PassDeclaration()}
    monkeypatch.setattr(calyx_column, "CALYX_PASSES", CALYX_PASSES | wrong)
    result = matrix(ADD_ONE, "inline")
    assert [f"{breach.name} {breach.message}" for breach in result.breaches] == [
        "tdcc left groups, which it is declared to remove",
        "wire-inliner added wires, which it is not declared to add",
    ]
    assert result.verdict is Verdict.MISMATCH


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("comb_prop", "there is no pass 'comb_prop'; try comb-prop"),
        ("go-insertion", "there is nothing to vary in go-insertion; choose a pass that is"),
    ],
)
def test_a_pass_that_cannot_be_tried_is_refused(matrix, name, message):
    with pytest.raises(InputError, match=message):
        matrix(ADD_ONE, name)


def test_an_unused_library_component_does_not_count_as_changed(workspace, context, dense):
    plans = {
        schedule: make_plan(Request(model=dense, runtime="native", schedule=schedule), workspace)
        for schedule in ("pipelined", "sequential")
    }
    pipelined, sequential = (changing_passes("", plan, context).passes for plan in plans.values())
    assert (pipelined["group2invoke"], sequential["group2invoke"]) == (0, 1)
    assert pipelined["compile-invoke"] == sequential["compile-invoke"] == 1
    assert sequential["papercut"] == sequential["compile-repeat"] == 0


def test_relax_passes_are_found_applied_and_judged(context, workspace, tmp_path):
    builder = GraphBuilder()
    x = builder.input("x", (2, 3), "int32")
    products = (builder.emit("matmul", x, builder.parameter(w, (3, 2), "int32")) for w in "vw")
    save_graph(Model("fork", builder.finish(builder.emit("add", *products))), tmp_path / "f.json")
    wanted = {
        # Only in one function of the whole graph do the two products meet.
        "CombineParallelMatmul": "kept",
        "FuseOps": "kept",
        "LazyGetInput": "unsupported",
        "RealizeVDevice": "no-effect",
    }
    base, only = Request(model="", runtime="native"), [*wanted, "BindParams"]
    result = run_matrix(
        LocalExecutor(context), [str(tmp_path / "f.json")], base=base, tools=["tvm"], only=only
    )
    assert outcomes(result) == {"default": "kept", **wanted}
    assert (result.verdict, result.breaches) == (Verdict.PASS, ())
    assert result.skipped == {"BindParams": "needs arguments"}
    assert result.undeclared_passes == ("RealizeVDevice",)
    assert "convolution" in result.uncovered_features


@pytest.mark.full
def test_a_relax_pass_that_changes_the_function_is_caught(workspace, monkeypatch):
    from farm.reference.relax_passes import PassBench
    from farm.reference.whole_graph import WholeGraph

    builder = GraphBuilder()
    statistics = (builder.parameter(name, (2,)) for name in ("scale", "shift", "mean", "variance"))
    normal = builder.emit("nn.batch_norm", builder.input("x", (3, 2)), *statistics, name="y")
    request, model = Request(model="norm", runtime="native"), Model("norm", builder.finish(normal))
    spec = make_plan(request, workspace, model=model).reference
    bench = PassBench(WholeGraph(spec, workspace.artifacts))
    for name in ("DecomposeOpsForInference", "FoldConstant", "LiftTransformParams"):
        applied = bench.run(name)
        assert (applied.changed, applied.difference) == (True, None), name
    assert not bench.run("DecomposeOpsForTraining").changed
    monkeypatch.delitem(RELAX_PASSES, "DecomposeOpsForTraining")
    assert bench.run("DecomposeOpsForTraining").difference == "the floats of y changed"


@pytest.mark.full
def test_every_declared_relax_pass_exists(workspace):
    with open_context(workspace) as context:
        assert RELAX_PASSES.keys() <= context.tvm.relax_passes().keys()


def test_a_tensor_differs_by_its_integers_or_by_more_than_float_drift():
    from farm.reference.whole_graph import describe_difference

    integers, floats = np.array([1 << 30, 2], np.int32), np.array([1, np.inf, np.nan], np.float32)
    assert describe_difference("y", integers, integers.copy()) is None
    assert describe_difference("y", integers, integers ^ 1) == "the integers of y changed"
    assert describe_difference("y", integers, integers[:1]) == "the type of y changed"
    assert describe_difference("y", floats, floats * 1.00001) is None
    for other in (floats * 1.001, np.ones(3, np.float32), np.full(3, np.nan, np.float32)):
        assert describe_difference("y", floats, other) == "the floats of y changed"


def test_a_fault_is_known_only_with_its_version_settings_and_message():
    known = "0.7.1", "-x inline:always", Verdict.BUILD_ERROR, "invoked with multiple parameters"
    assert explain_message(*known) == "inline-repeated-invoke"
    for at, other in enumerate(["0.8.0", "", Verdict.MISMATCH, "another reason"]):
        assert explain_message(*known[:at], other, *known[at + 1 :]) is None
    assert explain_message("0.7.1", "-x tdcc:early-transitions", Verdict.MISMATCH, "") is None


def test_the_command_prints_a_table_and_the_changes_of_a_run(workspace, tmp_path):
    program = write_snapshot(tmp_path / "[red]", ADD_ONE, 8)
    options = "--runtime=native", "--pass=static-promotion", "--pass=inline"
    done = farm("passes", program, *options, home=workspace.home)
    rows = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 0, done.stderr
    assert "-d inline no effect" in rows
    assert any(row.startswith("-d static-promotion kept, +") for row in rows)
    assert "passes that changed no model: inline" in rows

    run = json.loads(farm("submit", program, options[0], "--json", home=workspace.home).stdout)
    changes = json.loads(farm("passes", "--run", run["run"], "--json", home=workspace.home).stdout)
    assert (changes["run"], changes["programs"]) == (run["run"], 1)
    assert (changes["passes"]["static-promotion"], changes["passes"]["inline"]) == (1, 0)


def test_a_fault_of_the_lab_costs_one_cell_and_is_no_pass(matrix, monkeypatch):
    run_plan = calyx_column.run_plan

    def failing(plan, context):
        if plan.request.calyx_flags == "-d static-promotion":
            raise InfrastructureError("Docker went away")
        return run_plan(plan, context)

    monkeypatch.setattr(calyx_column, "run_plan", failing)
    result = matrix(ADD_ONE, "static-promotion", "tdcc")
    cells = {cell.setting: cell for cell in result.cells}
    lost = cells["-d static-promotion"]
    assert (lost.outcome, lost.message) == ("not-run", "Docker went away (tried 3 times)")
    assert "not-run" not in {cell.outcome for cell in cells.values() if cell is not lost}
    assert len(cells) > 2
    assert result.verdict is lost.verdict is Verdict.INFRASTRUCTURE
