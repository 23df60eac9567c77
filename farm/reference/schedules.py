"""Reorders the loops of large convolutions, which makes TVM's code for them many times faster."""

from math import prod
from typing import Any, NamedTuple

import tvm

from farm.graph import Graph, Node

_WORTH_SCHEDULING = 1 << 24
# TVM's op pattern for a function that must not be fused, which would undo its schedule.
_OPAQUE = 8


class SumBlock(NamedTuple):
    """The outputs whose sums stay in vector registers. Each extent divides the result's."""

    filters: int
    columns: int


def convolution_block(graph: Graph, node: Node) -> SumBlock | None:
    """The block for a node, or None unless it is a large convolution."""
    if not node.op.endswith("conv2d") or node.attributes["groups"] != 1:
        return None
    result, weights = graph.tensors[node.output], graph.tensors[node.inputs[1]]
    if result.size * prod(weights.shape[1:]) < _WORTH_SCHEDULING:
        return None
    # Sums of integers are twice as wide.
    filters = 32 if result.number.kind == "float" else 16
    return SumBlock(_factor(result.shape[1], filters), _factor(result.shape[3], 2))


def schedule_convolutions(module: Any, block: SumBlock) -> None:
    """Schedules every convolution of a module. They must be called only where `block` divides."""
    for name, function in list(module.functions.items()):
        if name.name_hint.startswith("conv2d"):
            scheduled = _scheduled(function, block).without_attr("global_symbol")
            module[name] = scheduled.with_attr("op_pattern", _OPAQUE)


def _scheduled(function: Any, block: SumBlock) -> Any:
    schedule, lanes = tvm.s_tir.Schedule(function), block.filters
    sums = schedule.get_sblock("conv2d_nchw")
    batch, filters, row, columns, depth, down, across = schedule.get_loops(sums)
    filters, few_filters = schedule.split(filters, [None, lanes], disable_predication=True)
    columns, few_columns = schedule.split(columns, [None, block.columns], disable_predication=True)
    schedule.reorder(batch, filters, row, columns, depth, down, across, few_columns, few_filters)
    weights, results = (
        schedule.cache_read(sums, 1, "global"),
        schedule.cache_write(sums, 0, "global"),
    )
    schedule.transform_layout(weights, ("write", 0), lambda k, c, y, x: (c, y, x, k))
    schedule.transform_layout(sums, ("write", 0), lambda n, k, y, x: (n, y, x, k))
    schedule.reverse_compute_at(results, columns)
    schedule.compute_at(weights, filters)
    schedule.parallel(filters)
    schedule.unroll(few_columns)
    schedule.vectorize(few_filters)
    schedule.decompose_reduction(sums, depth)
    return schedule.mod["main"]


def _factor(extent: int, most: int) -> int:
    return max(factor for factor in range(1, most + 1) if extent % factor == 0)
