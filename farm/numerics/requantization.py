"""Turns a quantizing node, and the scales that were carried up to it, into one `requantize`."""

import numpy as np

from farm.graph import DType, Node, fixed, holding, narrowest
from farm.numerics.constants import compact
from farm.numerics.scaled import Scaled
from farm.numerics.scaled_graph import ScaledGraph

_STEPS = fixed(16, 16)
# Factors for 8-bit codes have fraction bits in multiples of this, so that layers share a kernel.
_FACTOR_GRAIN = 12
# Times a code of 9 bits, this still fits in float32.
_SHORT_BITS = 15


def fold_rounding(g: ScaledGraph, node: Node) -> bool:
    """Whether the node was emitted. It is not if its scale is computed, or its codes do not fit."""
    if not g.are_constant(*node.inputs[1:]):
        return False
    data, given, last = node.inputs[0], node.attributes, node
    scale, zero = map(g.value, node.inputs[1:])
    declared = g.model.tensors[node.output].number
    low, high = given["min"], given["max"]
    if not (scale.all() and declared.wraps and declared.lowest <= low <= high <= declared.highest):
        return False
    clip = g.only_reader(node.output, "clip")
    if clip and g.model.tensors[clip.output].number == declared:
        least, most = (declared.nearest(clip.attributes[key]) for key in ("min", "max"))
        (low, high), last = np.clip([low, high], least, most).tolist(), clip
    dtype = declared if last.output in g.model.outputs else narrowest(low, high)
    is_late = not (given["zero_first"] or zero.shape or zero % 1 or abs(zero) > 1 << 30)
    before, after = (np.zeros(()), int(zero)) if is_late else (zero, 0)
    scaled = g.pending(data)
    if scaled and not scaled.is_linear and not (scale.shape or zero.shape) and scale > 0:
        # Rounding keeps the order, so a ReLU or a clip before it can come after it.
        ends = np.array(scaled.bounds) / scale + before
        ends = (np.floor if given["floor"] else np.rint)(ends) + after
        low, high = ends.clip(low, high).astype(int).tolist()
    else:
        scaled = g.linear(data)
    steps = scaled.times(1 / scale).plus(Scaled({}, before))
    rounding = {"min": low, "max": high, "floor": given["floor"], "zero_point": after}
    _requantize(g, node, steps, last.output, dtype, rounding)
    return True


def _requantize(
    g: ScaledGraph, node: Node, steps: Scaled, name: str, dtype: DType, rounding: dict[str, int]
) -> None:
    # The widest term is a sum of products, which the rounding should be fused with.
    *others, data = sorted(steps.terms, key=lambda term: g.type_of(term).width)
    factor, shape = compact(steps.terms[data]), g.model.tensors[name].shape
    rest = Scaled({term: steps.terms[term] for term in others}, compact(steps.offset))
    low, high = g.range_of(data)
    if (
        not others
        and (g.new.tensors[data].shape, g.type_of(data)) == (shape, dtype)
        and abs(factor - 1).max() < 1e-12
        and abs(rest.offset + rounding["zero_point"]).max() < 1e-6
        and rounding["min"] <= low <= high <= rounding["max"]
    ):
        g.new.emit("reshape", data, name=name, dtype=dtype, like=node, shape=shape)
        return
    if not others and abs(factor).min() > rounding["max"] - rounding["min"]:
        # A converter gives a tiny scale to what is zero but for noise. The product and the offset
        # are then huge, and cancel only if both are exact.
        mantissa, exponent = np.frexp(factor)
        short = np.ldexp(np.rint(np.ldexp(mantissa, _SHORT_BITS)), exponent - _SHORT_BITS)
        factor, rest = np.asarray(short), rest.times(short / factor)
    grain = _FACTOR_GRAIN if rounding["max"] - rounding["min"] < 256 else 1
    peak = rest.peak(g.peak_of)
    held = _STEPS if peak < _STEPS.highest * _STEPS.step else holding(peak, 32)
    if others:
        offset = g.emit_sum(node, rest, held, grain=grain)
    else:
        offset = g.constant(node, "offset", rest.offset, held)
    if g.new.tensors[data].shape != shape:
        factor = np.broadcast_to(factor, shape)
    factors = g.constant(node, "factor", factor, holding(abs(factor).max(), 32, grain))
    operands = data, factors, offset
    g.new.emit("requantize", *operands, name=name, dtype=dtype, like=node, **rounding)
