"""Stress data catches what a well-behaved network's own data never reaches."""

from dataclasses import replace

import numpy as np
import pytest

from farm.execute import judge_run
from farm.execute.runner import load_reference
from farm.plan import make_plan
from tests.checks import check
from tests.diagnose.planted import with_faulty_primitive
from tests.execute.helpers import by_name, conv_and_pool, request


@pytest.fixture(scope="module")
def passed(workspace):
    return check(request(), workspace, conv_and_pool())


def test_a_comparator_that_is_wrong_only_for_huge_values_is_caught(workspace, compiler, tmp_path):
    narrow = "$signed(32'(left)) < $signed(32'(right))"
    calyx = with_faulty_primitive(compiler, tmp_path, "std_slt", "$signed(left < right)", narrow)
    checked = check(request(calyx=str(calyx), layer="conv"), workspace, conv_and_pool())
    (conv,) = checked.result.layers
    assert checked.results["tile-0"].comparisons[0].mismatches == 0
    assert (checked.result.verdict, conv.stressed) == ("mismatch", True)
    assert conv.message.startswith(f"on stress data, {conv.mismatches} of 320 elements differ")
    assert conv.difference.expected > 32767
    assert conv.cycles == checked.results["tile-0"].cycles


def test_it_saturates_at_both_ends_and_ties(workspace):
    reference = load_reference(
        check(request(fuse=False, layer="conv"), workspace, conv_and_pool()).results,
        workspace.artifacts,
    )
    tensors = reference.under_stress("conv").tensors
    image, weights, sums = (
        workspace.artifacts.array(tensors[name].raw).astype(np.int64)
        for name in ("input", "conv.weight", "conv")
    )
    assert (sums.min(), sums.max()) == (-(1 << 31), (1 << 31) - 1)
    windows = np.lib.stride_tricks.sliding_window_view(image[0], (3, 3), (1, 2))
    exact = np.einsum("cyxij,kcij->kyx", windows, weights)
    assert 0.2 < np.mean(exact % (1 << 16) == 1 << 15) < 0.8


def test_it_changes_neither_the_outputs_nor_the_cycles(workspace, passed):
    assert [(layer.verdict, layer.stressed) for layer in passed.result.layers] == [
        ("pass", True)
    ] * 2
    assert passed.result.cycles == sum(passed.results[tile].cycles for tile in passed.plan.tiles)
    assert [layer.saturations for layer in passed.result.layers] == [0, 0]
    expected = load_reference(passed.results, workspace.artifacts).tensors["pool"].raw
    assert np.array_equal(passed.outputs()["pool"] * 65536, workspace.artifacts.array(expected))


def test_a_run_is_incomplete_without_it(workspace, passed):
    results = {task: result for task, result in passed.results.items() if task != "stress-1"}
    layers = by_name(judge_run(passed.plan, results, workspace.artifacts))
    assert (layers["conv"].verdict, layers["pool"].verdict) == ("pass", "incomplete")


def stressed_layers(workspace, name, model=None, **options):
    plan = make_plan(request(name, **options), workspace, model=model)
    return [work.tile.layer for work in plan.simulations.values() if work.stress]


def test_one_small_layer_stands_for_each_design(workspace):
    assert stressed_layers(workspace, "vgg16") == ["pool5", "fc8", "softmax"]


def test_a_layer_alone_is_stressed_and_shares_the_reference(workspace):
    whole, alone = (make_plan(request("mlp", layer=name), workspace) for name in (None, "fc3"))
    assert [work.tile.layer for work in alone.simulations.values() if work.stress] == ["fc3"]
    assert whole.reference == alone.reference


def test_a_users_own_input_is_all_that_runs(workspace):
    model = replace(conv_and_pool(), values={"input": np.ones((1, 2, 8, 8))})
    assert stressed_layers(workspace, "small", model) == []
