"""The same design and data give the same bits and the same core cycles on every target."""

import numpy as np
import pytest

from farm.fpga import KINDS
from farm.plan import Request
from tests.checks import check


def assert_agree(workspace, target, model, simulator="icarus", **options):
    request = {"model": model, "runtime": "native", **options}
    theirs = check(Request(**request), workspace)
    ours = check(Request(**request, target=target, simulator=simulator), workspace)
    for checked in (theirs, ours):
        assert (checked.result.verdict, checked.result.message) == ("pass", "")
    assert ours.result.target != theirs.result.target
    assert ours.result.cycles > 0
    assert [layer.cycles for layer in ours.result.layers] == [
        layer.cycles for layer in theirs.result.layers
    ]
    np.testing.assert_equal(ours.outputs(), theirs.outputs())
    return ours


@pytest.mark.parametrize("target", ["cocotb", "board:emulated"])
def test_a_layer_of_lenet(workspace, target):
    assert_agree(workspace, target, "lenet", layer="fc2")


@pytest.mark.full
@pytest.mark.parametrize("target", ["cocotb", "board:emulated"])
def test_all_of_lenet(workspace, target):
    assert_agree(workspace, target, "lenet")


@pytest.mark.full
@pytest.mark.parametrize("target", ["cocotb", "board:emulated"])
def test_the_sequential_schedule(workspace, target):
    assert_agree(workspace, target, "lenet", layer="fc3", schedule="sequential")


@pytest.mark.full
def test_a_vgg_layer_with_more_weights_than_fit_on_chip(workspace):
    checked = assert_agree(workspace, "board:emulated", "vgg16", layer="conv5_1", lanes=64)
    assert checked.result.macs == 14 * 14 * 512 * 512 * 9
    for tile in checked.plan.tiles.values():
        memories = checked.plan.programs[tile.program].memories
        sizes = [m.width // 8 * b.words for m, b in zip(memories, tile.bindings, strict=True)]
        assert max(sizes) > KINDS["emulated"].cache_bytes
