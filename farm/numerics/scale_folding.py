"""Rewrites a quantized model so that it computes on its integer codes.

A file dequantizes, computes in floats and quantizes again. Here each scale is carried past the ops
that allow it, until a `requantize` applies them all at once. Nothing after this knows of scales:
the result is a model of ordinary ops, whose tensors have types as narrow as their numbers.
"""

from collections.abc import Mapping

import numpy as np

from farm.graph import FLOAT, DType, Graph, Node, find_op, fixed, has_own_formats, narrowest
from farm.numerics import code_sums, scale_rules
from farm.numerics.constants import Array, Constants
from farm.numerics.requantization import fold_rounding
from farm.numerics.scaled_graph import ScaledGraph

_RULES = scale_rules.RULES | code_sums.RULES
_COMPUTED_SCALE = fixed(8, 24)
_PRODUCT_OF_SCALES = fixed(1, 31)
_SCALING = ("quantize", "dequantize")


def has_scales(model: Graph) -> bool:
    """Whether it is a quantized model as a file has it, before `fold_scales`."""
    return not has_own_formats(model) and any(n.op in _SCALING for n in model.nodes)


def fold_scales(
    model: Graph, values: Mapping[str, Array], seed: int
) -> tuple[Graph, dict[str, Array]]:
    """The model on integer codes, and the values of the sources of both graphs."""
    g = ScaledGraph(model, Constants(model, values, seed))
    with np.errstate(all="ignore"):
        for node in model.nodes:
            _fold(g, node)
    graph = g.new.finish()
    new = {name: array for name, array in g.new.values.items() if name in graph.tensors}
    return graph, {**values, **g.constants.generated, **new}


def _fold(g: ScaledGraph, node: Node) -> None:
    """Makes the node a `Scaled`, or else nodes of the new graph."""
    name, is_output = node.output, node.output in g.model.outputs
    if name in g.new.tensors or (name in g.constants and not is_output):
        return
    rule = _RULES.get(node.op) if g.model.tensors[name].dtype == FLOAT else None
    if node.op == "quantize":
        if not fold_rounding(g, node):
            _copy(g, node)
    elif rule and name not in g.constants and (scaled := rule(g, node)):
        g.scaled[name] = scaled
        if is_output:
            g.computed(name)
    elif name not in g.new.tensors:
        _copy(g, node)


def _copy(g: ScaledGraph, node: Node) -> None:
    """Keeps a node, with its operands computed."""
    if find_op(node.op).codes and node.inputs[1] in g.scaled:
        g.computed(node.inputs[1], _COMPUTED_SCALE)
    first, *_ = map(g.type_of, list(map(g.computed, node.inputs)))
    dtype = _result_type(g, node)
    if find_op(node.op).view and dtype != first:
        cast = g.new.part("astype", node.inputs[0], dtype=dtype, like=node)
        g.new.emit(node.op, cast, name=node.output, dtype=dtype, like=node, **node.attributes)
    else:
        g.new.copy(node, dtype)


def _result_type(g: ScaledGraph, node: Node) -> DType:
    """The narrowest that loses nothing. An integer output keeps the type that it has."""
    declared, first = g.model.tensors[node.output].number, g.type_of(node.inputs[0])
    if declared.kind == "fixed" or (declared.wraps and node.output in g.model.outputs):
        return declared
    if node.op in scale_rules.CHOOSING and declared == g.model.tensors[node.inputs[0]].number:
        return first
    if node.op == "multiply" and g.computed_scales.issuperset(node.inputs):
        return _PRODUCT_OF_SCALES
    if declared.wraps and node.op == "subtract":
        (least, most), (low, high) = map(g.range_of, node.inputs)
        if declared.lowest <= least - high and most - low <= declared.highest:
            return narrowest(int(least - high), int(most - low))
    return g.real_type(node.output)
