"""A tile that is taken from an earlier one is what lowering it would give."""

import pytest

from farm.graph import GraphBuilder, parse_dtype
from farm.lowering import (
    WIDE_LANES,
    LoweredTiles,
    Schedule,
    TileLimits,
    cut,
    find_layers,
    find_stages,
    lower,
    repeats,
)
from farm.lowering.analysis import drop_unit_axes
from farm.lowering.lanes import find_lanes
from farm.lowering.pipelined import Pipeline, pipelined_kernel
from farm.models.zoo import Layers
from farm.numerics import quantize
from tests.lowering.cases import Cases
from tests.lowering.test_ops_in_hardware import SEED


def repeating_layers():
    net = Layers(GraphBuilder())
    x = net.builder.input("x", (1, 4, 8, 8))
    for name in "ab":
        x = net.relu(net.conv(name, x, 4, 3, padding=1))
        x = net.builder.emit("nn.softmax", net.builder.emit("concat", x, x, axis=0), axis=1)
        x = net.builder.emit("strided_slice", x, axes=(0,), begin=(1,), end=(2,))
    return find_layers(quantize(net.builder.finish(x), parse_dtype("q16.16")).graph, True)


@pytest.mark.parametrize(
    "schedule", [Schedule("pipelined", 2, False), Schedule("sequential", 1, True)]
)
def test_repeated_tiles_are_lowered_once_and_keep_their_own_tensors(schedule, monkeypatch):
    tiles = [[stage.nest for stage in layer.stages] for layer in repeating_layers()]
    limits = TileLimits(1500, 1500)
    tiles += [[piece] for nest, *_ in tiles for piece in cut(nest, limits, schedule.lanes)]
    calls, known = [], LoweredTiles()
    monkeypatch.setattr(repeats, "lower", lambda *given: calls.append(given) or lower(*given))
    for nests in tiles:
        assert known.lower(nests, schedule) == lower(nests, schedule)
    assert len(calls) < len(tiles) / 2


@pytest.mark.parametrize("lanes", [3, 64, WIDE_LANES])
@pytest.mark.parametrize("sized", [False, True])
def test_a_kernel_that_is_finished_from_a_sketch_is_the_one_built_whole(lanes, sized):
    model = Cases(SEED).add("nn.conv2d", 24).add("linear", 12).add("matmul", 12).model()
    graph = quantize(model.graph, parse_dtype("q16.16")).graph
    nests = [stage.nest for stage in find_stages(graph, True)]
    kernels = [pipelined_kernel(nest, lanes, sized) for nest in nests]
    assert kernels == [
        Pipeline(drop_unit_axes(nest), find_lanes(nest, lanes), sized).build() for nest in nests
    ]
    assert sized or len({kernel.body for kernel in kernels}) < len(kernels)
