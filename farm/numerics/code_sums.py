"""Products and averages that sum integer codes, and leave the scales to their result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from farm.graph import DType, Node, find_op, fixed, holding, narrowest
from farm.numerics.constants import Array, compact
from farm.numerics.scale_rules import Rule
from farm.numerics.scaled import ONE, Scaled, whole_number
from farm.numerics.scaled_graph import MOST_CODE_BITS, ScaledGraph

_SUM = DType("int", 32)
_MEAN_FRACTION = 14


@dataclass(frozen=True)
class _Codes:
    """Real values that are (tensor - zero) * scale."""

    tensor: str
    scale: Array
    zero: float


def _codes(g: ScaledGraph, name: str) -> _Codes | None:
    """The tensor as narrow integers with one zero point, which is whole or a half."""
    if not (single := g.single(name)):
        return None
    (tensor, scaled), dtype = single, g.type_of(single[0])
    scale = compact(scaled.terms[tensor])
    zeros = -scaled.offset / scale if scaled.offset.any() else np.zeros(())
    zero = whole_number(2 * zeros) / 2
    is_narrow = dtype.wraps and dtype.width <= MOST_CODE_BITS and abs(zero) < 1 << 16
    if not is_narrow or 2 * zero % 1:
        return None
    if not scaled.is_linear:
        if scale.shape or scale <= 0:
            return None
        ends = np.clip(np.array(scaled.bounds) / scale + zero, *g.range_of(tensor))
        low, high = map(whole_number, ends)
        if low % 1 or high % 1:
            return None
        like = g.producers[name]
        tensor = g.new.part("clip", tensor, dtype=dtype, like=like, min=low, max=high)
    return _Codes(tensor, scale, zero)


def _centred(g: ScaledGraph, node: Node, codes: _Codes) -> _Codes:
    """The codes less their zero point, which takes one more bit."""
    tensor, (low, high) = codes.tensor, map(int, g.range_of(codes.tensor))
    if codes.zero % 1:
        low, high = 2 * low, 2 * high
        tensor = g.new.part("add", tensor, tensor, dtype=narrowest(low, high), like=node)
        codes = _Codes(tensor, codes.scale / 2, 2 * codes.zero)
    if not (zero := int(codes.zero)):
        return codes
    point = g.integers(g.new.fresh_name(f"{node.output}.zero"), np.array(zero))
    dtype = narrowest(low - zero, high - zero)
    tensor = g.new.part("subtract", tensor, point, dtype=dtype, like=node)
    return replace(codes, tensor=tensor, zero=0)


def _average(g: ScaledGraph, node: Node) -> Scaled | None:
    if not (codes := _codes(g, node.inputs[0])) or codes.scale.shape:
        return None
    if node.attributes.get("count_include_pad") and any(node.attributes["padding"]):
        codes = _centred(g, node, codes)
    dtype = holding(g.peak_of(codes.tensor), 32)
    dtype = fixed(dtype.width - dtype.fraction, min(dtype.fraction, _MEAN_FRACTION))
    mean = g.new.part(node.op, codes.tensor, dtype=dtype, like=node, **node.attributes)
    return Scaled({mean: ONE}, np.array(-codes.zero)).times(codes.scale)


def _product(g: ScaledGraph, node: Node) -> Scaled | None:
    data, weights = (_codes(g, name) for name in node.inputs)
    shapes = [g.model.tensors[name].shape for name in node.inputs]
    if not (data and weights):
        return None
    sides = _sides(node, shapes)
    if sides[0].keep(data.scale) is None or sides[1].keep(weights.scale) is None:
        return None
    weights, op, attributes = _centred(g, node, weights), node.op, node.attributes
    known, held = g.new.values.get(weights.tensor), g.type_of(data.tensor)
    is_padded = any(attributes.get("padding", ()))
    can_fill = held.lowest <= data.zero <= held.highest and not data.zero % 1
    if known is None or op == "nn.conv2d_transpose" or (is_padded and not can_fill):
        data = _centred(g, node, data)
    offset = np.zeros(())
    if data.zero and known is not None:
        # The zero point adds the same to every sum of a filter, so the codes stay narrow.
        offset = -data.zero * sides[1].total(known)
        if is_padded:
            op, attributes = "padded_conv2d", {**attributes, "pad_value": data.zero}
    terms = find_op(op).terms
    assert terms
    peak = g.peak_of(data.tensor) * g.peak_of(weights.tensor) * terms(shapes)
    dtype = _SUM if peak <= _SUM.highest else holding(peak, 32)
    operands = data.tensor, weights.tensor
    total = g.new.part(op, *operands, dtype=dtype, like=node, **attributes)
    g.ranges[total] = -peak, peak
    scales = [side.keep(x.scale) for side, x in zip(sides, (data, weights), strict=True)]
    return Scaled({total: ONE}, offset).times(math.prod(s for s in scales if s is not None))


@dataclass(frozen=True)
class _Side:
    """How one factor of a product lies in the result."""

    rank: int
    summed: tuple[int, ...]
    """The axes along which a scale must not change."""
    into_result: Callable[[Array], Array] = np.asarray
    """Lays an array with one element along those axes along the axes of the result."""

    def keep(self, scale: Array) -> Array | None:
        """The scale of the result, unless the terms of one sum have different scales."""
        scale = scale.reshape((1,) * (self.rank - scale.ndim) + scale.shape)
        if any(scale.shape[along] > 1 for along in self.summed):
            return None
        return compact(self.into_result(scale))

    def total(self, weights: Array) -> Array:
        return self.into_result(weights.sum(self.summed, np.float64, keepdims=True))


def _sides(node: Node, shapes: list[tuple[int, ...]]) -> tuple[_Side, _Side]:
    left, right = map(len, shapes)
    if node.op == "linear":
        return _Side(left, (-1,)), _Side(2, (1,), np.ravel)
    if node.op == "matmul":
        # A vector has no axis in the result, which shifts those of the other factor.
        rows = _Side(left, (-1,), np.asarray if right > 1 else lambda x: x[..., 0])
        if right == 1:
            return rows, _Side(1, (0,), lambda x: x[0, ...])
        return rows, _Side(right, (-2,), np.asarray if left > 1 else lambda x: x[..., 0, :])
    summed: tuple[int, ...] = (1, 2, 3)
    if node.op == "nn.conv2d_transpose":
        summed = (0, 2, 3) if node.attributes["groups"] == 1 else (0, 1, 2, 3)
    return _Side(4, (1, 2, 3)), _Side(4, summed, lambda x: x.reshape(-1, 1, 1))


RULES: dict[str, Rule] = {
    **dict.fromkeys(("nn.avg_pool2d", "nn.adaptive_avg_pool2d", "mean"), _average),
    **dict.fromkeys(("nn.conv2d", "nn.conv2d_transpose", "linear", "matmul"), _product),
}
