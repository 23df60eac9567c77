"""Scheduled products give what they give in TVM's own loop order."""

import numpy as np
import pytest

from farm.graph import GraphBuilder, parse_dtype
from farm.numerics import quantize, storage_type
from farm.reference import schedules
from farm.reference.floats import float_node
from farm.reference.integers import integer_node
from farm.reference.machine import CompiledNodes


def convolutions():
    """The first two share a function. Other blocks divide the filters and columns of the rest."""
    builder = GraphBuilder()
    x = builder.input("x", (2, 3, 9, 10))
    padded, strided = {"padding": (1, 1, 1, 1)}, {"strides": (2, 2), "dilation": (1, 2)}
    for number, (depth, filters, options) in enumerate(
        [(3, 32, padded), (32, 64, padded), (64, 7, strided), (7, 32, padded)]
    ):
        weights = builder.parameter(f"w{number}", (filters, depth, 3, 3))
        x = builder.emit("nn.conv2d", x, weights, **options)
    return builder.finish(x)


def matmuls():
    """With rows that no block divides, a batch, a shared second factor, and a prime width."""
    builder = GraphBuilder()
    x = builder.input("x", (2, 13, 5))
    x = builder.emit("matmul", x, builder.parameter("w0", (5, 520)))
    x = builder.emit("matmul", x, builder.parameter("w1", (2, 520, 11)))
    return builder.finish(builder.emit("linear", x, builder.parameter("w2", (9, 11))))


def results(graph, translate):
    machine, random = CompiledNodes([(graph, translate)]), np.random.default_rng(0)
    for node in graph.nodes:
        operands = {
            name: random.integers(-99, 99, tensor.shape).astype(storage_type(tensor.number))
            for name in node.inputs
            for tensor in [graph.tensors[name]]
        }
        yield from machine.run(graph, node, operands)


@pytest.mark.parametrize("translate", [float_node, integer_node])
def test_the_schedule_changes_no_result(translate, monkeypatch):
    graph = convolutions()
    if translate is integer_node:
        graph = quantize(graph, parse_dtype("q30.2")).graph
    assert not any(schedules.convolution_block(graph, node) for node in graph.nodes)
    plain = list(results(graph, translate))
    monkeypatch.setattr(schedules, "_WORTH_SCHEDULING", 1)
    assert len({schedules.convolution_block(graph, node) for node in graph.nodes} - {None}) == 3
    for scheduled, expected in zip(results(graph, translate), plain, strict=True):
        assert expected.any()
        assert np.array_equal(scheduled, expected)


@pytest.mark.parametrize("translate", [float_node, integer_node])
def test_nor_does_that_of_a_matmul(translate, monkeypatch):
    graph = matmuls()
    if translate is integer_node:
        graph = quantize(graph, parse_dtype("q30.2")).graph
    plain = list(results(graph, translate))
    monkeypatch.setattr(schedules, "_WORTH_SCHEDULING", 1)
    assert sum(schedules.is_large_matmul(graph, node) for node in graph.nodes) == 3
    for scheduled, expected in zip(results(graph, translate), plain, strict=True):
        assert expected.any()
        assert np.array_equal(scheduled, expected)
