"""How scales are carried past ops that only add, multiply, clip or move values.

A rule gives the node's result as a `Scaled`, or None if the node must be computed.
"""

from collections.abc import Callable, Iterable

import numpy as np

from farm.graph import FLOAT_MAX, Node, holding, narrowest
from farm.numerics.constants import REARRANGEMENTS, Array, compact, rearrange
from farm.numerics.rewriting import REAL
from farm.numerics.scaled import ONE, Scaled, whole_number
from farm.numerics.scaled_graph import MOST_CODE_BITS, ScaledGraph

Rule = Callable[[ScaledGraph, Node], Scaled | None]
CHOOSING = (*REARRANGEMENTS, "take", "nn.max_pool2d")
_MOST_TERMS = 4
# A greater constant may be a mask, which would leave no precision for what it is added to.
_MOST_OFFSET = 4096.0


def _dequantize(g: ScaledGraph, node: Node) -> Scaled | None:
    if not g.are_constant(*node.inputs[1:]):
        return None
    scale, zero = map(g.value, node.inputs[1:])
    return Scaled({g.computed(node.inputs[0]): ONE}, np.asarray(-zero)).times(scale)


def _add(g: ScaledGraph, node: Node) -> Scaled | None:
    parts = []
    for name in node.inputs:
        if g.are_constant(name) and abs(g.value(name)).max() < _MOST_OFFSET:
            parts.append(Scaled({}, g.value(name)))
        elif name in g.scaled and name not in g.constants:
            parts.append(g.linear(name))
        else:
            return None
    total = parts[0].plus(parts[1].times(1 if node.op == "add" else -1))
    return total if len(total.terms) <= _MOST_TERMS else None


def _multiply(g: ScaledGraph, node: Node) -> Scaled | None:
    for data, other in (node.inputs, node.inputs[::-1])[: 1 + (node.op == "multiply")]:
        # One value times a constant is how a scale is computed from the data.
        if data not in g.scaled and g.model.tensors[data].size > 1:
            continue
        if g.are_constant(other):
            factor = g.value(other) if node.op == "multiply" else 1 / g.value(other)
            return g.linear(data).times(factor) if np.isfinite(factor).all() else None
        if node.op == "multiply" and _times_computed_scale(g, node, data, other):
            break
    return None


def _times_computed_scale(g: ScaledGraph, node: Node, data: str, scale: str) -> bool:
    """Applies the constant part of a scale to a sum first, since their product is tiny."""
    scaled = g.scaled.get(scale)
    if not (scaled and scaled.is_linear and g.single(data)) or scaled.offset.any():
        return False
    (varying, factor), *others = scaled.terms.items()
    if others or g.new.tensors[varying].size > 1:
        return False
    partly = g.linear(data).times(factor)
    total = g.emit_sum(node, partly, holding(partly.peak(g.peak_of), 32))
    g.new.emit("multiply", total, varying, name=node.output, dtype=REAL, like=node)
    return True


def _batch_norm(g: ScaledGraph, node: Node) -> Scaled | None:
    data, *statistics = node.inputs
    if data not in g.scaled or not g.are_constant(*statistics):
        return None
    factor, offset = g.constants.normalization(node)
    if not np.isfinite(factor).all():
        return None
    return g.linear(data).times(factor).plus(Scaled({}, offset))


def _clip(g: ScaledGraph, node: Node) -> Scaled | None:
    scaled, given = g.scaled.get(node.inputs[0]), node.attributes
    return scaled and scaled.clipped(given.get("min", 0), given.get("max", FLOAT_MAX))


def _choose(g: ScaledGraph, node: Node) -> Scaled | None:
    """For an op whose result holds elements of its operand, which may as well be codes."""
    if not (single := g.single(node.inputs[0])):
        return None
    (codes, scaled), attributes = single, node.attributes
    shape, dtype = g.new.tensors[codes].shape, g.type_of(codes)
    scale, offset = compact(scaled.terms[codes]), compact(scaled.offset)
    if node.op == "nn.max_pool2d":
        if scale.min() <= 0 or {*scale.shape[-2:], *offset.shape[-2:]} - {1}:
            return None
    elif node.op not in REARRANGEMENTS and (scale.shape or offset.shape):
        return None
    if node.op == "nn.pad":
        fill = whole_number((attributes["pad_value"] - offset) / scale)
        if not (scaled.is_linear and dtype.lowest <= fill <= dtype.highest and dtype.wraps):
            return None
        if fill % 1:
            return None
        attributes = {**attributes, "pad_value": fill}
    others = map(g.computed, node.inputs[1:])
    moved = g.new.part(node.op, codes, *others, dtype=dtype, like=node, **attributes)
    if node.op != "nn.pad":
        g.ranges[moved] = g.range_of(codes)
    if node.op in REARRANGEMENTS:
        return scaled.moved(moved, lambda x: rearrange(node, np.broadcast_to(x, shape)))
    return scaled.moved(moved)


def _concat(g: ScaledGraph, node: Node) -> Scaled | None:
    """Joins codes, and beside them their scales."""
    singles = [single for single in map(g.single, node.inputs) if single]
    types = [g.type_of(codes) for codes, _ in singles]
    if len(singles) < len(node.inputs) or not all(dtype.wraps for dtype in types):
        return None
    bounds, *others = {scaled.bounds for _, scaled in singles}
    low, high = min(one.lowest for one in types), max(one.highest for one in types)
    if others or high - low >= 1 << MOST_CODE_BITS:
        return None
    parts, dtype = [codes for codes, _ in singles], narrowest(low, high)
    joined = g.new.part("concat", *parts, dtype=dtype, like=node, **node.attributes)

    def join(arrays: Iterable[Array]) -> Array:
        shapes = (g.new.tensors[codes].shape for codes in parts)
        whole = list(map(np.broadcast_to, arrays, shapes))
        return compact(np.concatenate(whole, node.attributes["axis"]))

    scale = join(scaled.terms[codes] for codes, scaled in singles)
    return Scaled({joined: scale}, join(scaled.offset for _, scaled in singles), bounds)


RULES: dict[str, Rule] = {
    "dequantize": _dequantize,
    **dict.fromkeys(("add", "subtract"), _add),
    **dict.fromkeys(("multiply", "divide"), _multiply),
    "nn.batch_norm": _batch_norm,
    "concat": _concat,
    **dict.fromkeys(("nn.relu", "clip"), _clip),
    **dict.fromkeys((*CHOOSING, "nn.pad"), _choose),
}
