"""The check can fail, and says where."""

import io
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs
from rich.console import Console

from farm.execute import judge_run
from farm.graph import GraphBuilder
from farm.models import Model
from farm.report import print_run
from farm.verdict import Failure, Verdict
from tests.checks import check
from tests.execute.helpers import (
    by_name,
    conv_and_pool,
    copied_compiler,
    editing_compiler,
    request,
)


@pytest.fixture(scope="module")
def passed(workspace):
    checked = check(request(), workspace, conv_and_pool())
    assert checked.result.verdict == "pass"
    return checked


def test_a_corrupted_adder_is_a_mismatch_at_the_layer_that_has_it(workspace, compiler, tmp_path):
    # Only the convolution has signed adders; this makes one lane's subtract.
    calyx = editing_compiler(
        tmp_path, compiler, r"std_sadd( # \([^)]*\)\n\) sadd3 )", r"std_ssub\1"
    )
    checked = check(request(calyx=calyx), workspace, conv_and_pool())
    conv, pool = checked.result.layers
    assert (checked.result.verdict, conv.verdict, pool.verdict) == ("mismatch", "mismatch", "pass")
    assert conv.difference.index[:2] == (0, 3)
    assert conv.difference.expected != conv.difference.actual
    assert 0 < conv.mismatches <= 64
    assert [sum(row) for row in conv.difference_map.counts] == [0, 0, 0, conv.mismatches, 0]
    assert re.fullmatch(
        r"conv: \d+ of 320 elements differ; the first is conv.relu\[0, 3, \d, \d\], "
        r"expected .+, got .+",
        checked.result.message,
    )
    assert shlex.split(conv.reproduce) == [
        *("farm", "submit", "small", "--runtime", "native", "--layer", "conv", "--calyx", calyx)
    ]


def test_a_design_that_never_finishes_is_a_hang(workspace, compiler, tmp_path):
    calyx = editing_compiler(tmp_path, compiler, r"assign done = [^;]+;", "assign done = 0;")
    checked = check(request(calyx=calyx, layer="pool"), workspace, conv_and_pool())
    assert checked.result.verdict == "hang"
    assert checked.result.message.startswith("pool: not done after ")
    assert checked.outputs() == {}


def test_verilog_that_verilator_refuses_is_a_build_error(workspace, compiler, tmp_path):
    calyx = editing_compiler(tmp_path, compiler, "endmodule", "endmodul")
    result = check(request(calyx=calyx, layer="pool"), workspace, conv_and_pool()).result
    assert result.verdict == "build-error"
    assert "Verilator refused the design: %Error" in result.message
    assert "syntax error" in workspace.artifacts.text(result.layers[0].log)


def test_too_narrow_a_format_is_imprecise_though_exact(workspace):
    result = check(request(format="q6.2", lanes=2), workspace, conv_and_pool()).result
    assert result.verdict == "imprecise"
    assert [layer.mismatches for layer in result.layers] == [0, 0]
    assert result.error > result.tolerance == 0.02
    assert "rounding loses too much, first in layer " in result.message
    assert result.message.endswith("try --format q10.22")


def test_the_tolerance_is_judged_afresh_on_reused_results(workspace, passed):
    result = check(request(tolerance=1e-9), workspace, conv_and_pool()).result
    assert all(layer.reused for layer in result.layers)
    assert result.verdict == "imprecise"


def test_a_sum_that_may_pass_64_bits_is_never_a_pass(workspace):
    model = conv_and_pool()
    huge = {name: np.full(model.graph.tensors[name].shape, 30000.0) for name in model.graph.sources}
    result = check(request(tolerance=1e8), workspace, replace(model, values=huge)).result
    assert result.verdict == "imprecise"
    assert (
        result.message
        == "conv: a sum in conv may pass 64 bits; use a format with fewer fraction bits"
    )
    assert [layer.mismatches for layer in result.layers] == [0, 0]


def dead_model():
    return replace(conv_and_pool(), values={"conv.bias": np.full(5, -100.0)})


def test_a_dead_layer_is_vacuous(workspace):
    result = check(request(), workspace, dead_model()).result
    assert result.verdict == "vacuous"
    assert result.message.startswith("conv: 100% of conv.relu is one value")


def test_a_layer_that_the_users_data_kills_earns_a_notice(workspace):
    model = dead_model()
    own = {name: np.ones(model.graph.tensors[name].shape) for name in ("input", "conv.weight")}
    result = check(request(), workspace, replace(model, values=model.values | own)).result
    assert result.verdict == "pass"
    assert result.notices[0].startswith("conv: 100% of conv.relu is one value")


def test_a_changed_library_is_not_answered_from_the_old_one(workspace, compiler, tmp_path, passed):
    calyx = str(copied_compiler(tmp_path, compiler))
    same = check(request(calyx=calyx, layer="pool"), workspace, conv_and_pool()).result
    assert (same.verdict, same.layers[0].reused) == ("pass", True)

    library = Path(tmp_path, "primitives/binary_operators.sv")
    library.write_text(
        library.read_text().replace("$signed(left > right)", "$signed(left < right)")
    )
    changed = check(request(calyx=calyx, layer="pool"), workspace, conv_and_pool()).result
    assert (changed.verdict, changed.layers[0].reused) == ("mismatch", False)


def test_a_changed_compiler_is_not_answered_from_the_old_one(workspace, compiler, tmp_path, passed):
    calyx = Path(copied_compiler(tmp_path, compiler))
    before = check(request(calyx=str(calyx)), workspace, conv_and_pool()).result
    # The same path, size and version string, but it no longer writes valid Verilog.
    calyx.write_bytes(calyx.read_bytes().replace(b"assign ", b"assing "))
    after = check(request(calyx=str(calyx)), workspace, conv_and_pool()).result
    assert (before.verdict, after.verdict) == ("pass", "build-error")
    assert before.compiler != after.compiler


def test_a_new_compiler_that_emits_the_same_hardware_costs_no_simulation(
    workspace, compiler, tmp_path, passed
):
    calyx = editing_compiler(tmp_path, compiler, "no such text", "")
    result = check(request(calyx=calyx), workspace, conv_and_pool()).result
    assert result.compiler != passed.result.compiler
    assert [(layer.verdict, layer.reused) for layer in result.layers] == [("pass", True)] * 2


def test_other_data_is_simulated_again(workspace, passed):
    checked = check(
        request(seed=int(np.random.default_rng().integers(1, 1 << 60))), workspace, conv_and_pool()
    )
    assert not any(layer.reused for layer in checked.result.layers)
    assert checked.result.cycles == passed.result.cycles
    assert not np.array_equal(checked.outputs()["pool"], passed.outputs()["pool"])


@pytest.mark.parametrize("missing", ["reference", "tile-0", "tile-1"])
def test_a_missing_result_is_incomplete(workspace, passed, missing):
    results = {task: result for task, result in passed.results.items() if task != missing}
    assert judge_run(passed.plan, results, workspace.artifacts).verdict == "incomplete"


def test_a_simulation_that_compared_nothing_is_incomplete(workspace, passed):
    results = passed.results | {"tile-1": structs.replace(passed.results["tile-1"], comparisons=())}
    layers = by_name(judge_run(passed.plan, results, workspace.artifacts))
    assert (layers["conv"].verdict, layers["pool"].verdict) == ("pass", "incomplete")


def test_a_design_failure_takes_precedence_over_the_labs(workspace, passed):
    results = passed.results | {
        "tile-0": Failure(Verdict.INFRASTRUCTURE, "the disk is full"),
        "tile-1": structs.replace(passed.results["tile-1"], status="hang", comparisons=()),
    }
    result = judge_run(passed.plan, results, workspace.artifacts)
    assert [layer.verdict for layer in result.layers] == ["infrastructure", "hang"]
    assert result.verdict == "hang"


def test_a_crash_of_tvm_is_a_reference_error(workspace, monkeypatch, tmp_path):
    Path(tmp_path, "tvm.py").write_text("import os, signal\nos.kill(os.getpid(), signal.SIGFPE)\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    builder = GraphBuilder()
    graph = builder.finish(
        builder.emit("nn.max_pool2d", builder.input("crash", (1, 1, 4, 4)), pool_size=2)
    )
    result = check(request(), workspace, Model("crash", graph)).result
    assert (result.verdict, result.message) == (
        "reference-error",
        "max_pool2d: TVM died on signal 8",
    )


@pytest.mark.parametrize("terminal", [True, False])
def test_the_table_shows_names_as_text(passed, terminal):
    conv, pool = passed.result.layers
    named = structs.replace(conv, name="[red]c\x1b[2J")
    console = Console(file=io.StringIO(), force_terminal=terminal, color_system=None, width=100)
    print_run(structs.replace(passed.result, layers=(named, pool)), console)
    header, _, row, *_, summary = console.file.getvalue().splitlines()
    assert header.split() == [
        "layer",
        "MACs",
        "cycles",
        "mismatches",
        "error",
        "saturations",
        "verdict",
    ]
    assert row.split()[:4] == ["[red]c\\x1b[2J", "5,760", f"{conv.cycles:,}", "0"]
    assert summary.startswith("pass: small in q16.16 on verilator, 400 elements compared")
