"""Reorders the loops of large products, which makes TVM's code for them many times faster."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple

import tvm

from farm.graph import Graph, Node

_WORTH_SCHEDULING = 1 << 24
# TVM's op pattern for a function that must not be fused, which would undo its schedule.
_OPAQUE = 8
_ROWS, _COLUMNS = 8, 256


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


def is_large_matmul(graph: Graph, node: Node) -> bool:
    """Whether a node multiplies two matrices that are both too large for a vector register."""
    if node.op not in ("matmul", "linear"):
        return False
    result, left = graph.tensors[node.output], graph.tensors[node.inputs[0]]
    if min(len(graph.tensors[name].shape) for name in node.inputs) < 2:
        return False
    return min(result.shape[-2:]) >= _ROWS and result.size * left.shape[-1] >= _WORTH_SCHEDULING


def schedule_convolutions(module: Any, block: SumBlock) -> None:
    """Schedules every convolution of a module. They must be called only where `block` divides."""
    _schedule_all(module, "conv2d", partial(_blocked_convolution, block=block))


def schedule_matmuls(module: Any) -> None:
    _schedule_all(module, "matmul", _blocked_matmul)


def _schedule_all(module: Any, prefix: str, scheduled: Callable[[Any], Any]) -> None:
    for name, function in list(module.functions.items()):
        if name.name_hint.startswith(prefix):
            private = scheduled(function).without_attr("global_symbol")
            module[name] = private.with_attr("op_pattern", _OPAQUE)


def _blocked_matmul(function: Any) -> Any:
    """The innermost loop runs along a row of both the result and the second factor."""
    schedule = tvm.s_tir.Schedule(function)
    sums = schedule.get_sblock("matmul")
    *_, rows, columns, depth = schedule.get_loops(sums)
    rows, few_rows = schedule.split(rows, [None, _ROWS])
    width = _factor(int(schedule.get(columns).extent), _COLUMNS)
    columns, few_columns = schedule.split(columns, [None, width])
    schedule.reorder(columns, rows, depth, few_rows, few_columns)
    schedule.decompose_reduction(sums, depth)
    return schedule.mod["main"]


def _blocked_convolution(function: Any, block: SumBlock) -> Any:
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
