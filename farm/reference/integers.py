"""Each op of an integer graph in Relax: computed exactly in 64 bits, then rounded and narrowed.

TVM treats signed overflow as undefined, so whatever may overflow is computed without sign.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil, log2, prod, sqrt

import numpy as np
from msgspec import structs
from tvm import relax

from farm.graph import FLOAT_MAX, DType, Node, Tensor, find_op
from farm.numerics import container, storage_type
from farm.reference.floats import COMPARISONS, relax_op
from farm.reference.machine import Expression

R = relax.op

Exact = tuple[Expression, int]
"""An int64 tensor, and how many of its bits are fraction."""


@dataclass(frozen=True)
class _Call:
    """A node, with its operands as Relax expressions."""

    node: Node
    operands: Sequence[Expression]
    types: Sequence[Tensor]
    result: Tensor

    def wide(self, position: int = 0) -> Expression:
        return R.astype(self.operands[position], "int64")

    def fraction(self, position: int = 0) -> int:
        return self.types[position].number.fraction


def integer_node(
    node: Node, operands: Sequence[Expression], types: Sequence[Tensor], result: Tensor
) -> list[Expression]:
    """Relax expressions for the node's result and, in fixed point, its value before saturation."""
    call = _Call(node, operands, types, result)
    compute = _SPECIAL.get(node.op, _product if find_op(node.op).multiplies else _aligned)
    value, fraction = compute(call)
    dtype = result.number
    value = _rescale(value, fraction, dtype.fraction)
    if dtype.wraps:
        return [R.astype(_wrapped(value, dtype), storage_type(dtype))]
    return [R.astype(_clip(value, dtype.lowest, dtype.highest), storage_type(dtype)), value]


def _int(value: int) -> Expression:
    return relax.const(value, "int64")


def _clip(value: Expression, low: int, high: int) -> Expression:
    return R.minimum(R.maximum(value, _int(low)), _int(high))


def _wrapped(value: Expression, dtype: DType) -> Expression:
    if container(dtype) == str(dtype):
        return R.astype(value, str(dtype))
    sign = _int(-dtype.lowest)
    return R.subtract(R.bitwise_xor(R.bitwise_and(value, _int(2**dtype.width - 1)), sign), sign)


def _floored(value: Expression, fraction: int, wanted: int) -> Expression:
    """The value with `wanted` fraction bits, rounded down, as an unsigned number that may wrap."""
    if wanted < fraction:
        return R.astype(R.right_shift(value, _int(min(fraction - wanted, 63))), "uint64")
    return R.multiply(R.astype(value, "uint64"), relax.const(1 << wanted - fraction, "uint64"))


def _rescale(value: Expression, fraction: int, wanted: int) -> Expression:
    if wanted >= fraction:
        return R.multiply(value, _int(1 << wanted - fraction)) if wanted > fraction else value
    half = relax.const(1 << fraction - wanted - 1, "uint64")
    rounded = R.astype(R.add(R.astype(value, "uint64"), half), "int64")
    return R.right_shift(rounded, _int(fraction - wanted))


def _aligned(call: _Call) -> Exact:
    finest = max(tensor.number.fraction for tensor in call.types)
    operands = [_rescale(call.wide(n), call.fraction(n), finest) for n in range(len(call.types))]
    return relax_op(call.node, operands, call.types), finest


def _product(call: _Call) -> Exact:
    fraction = call.fraction(0) + call.fraction(1)
    # A result that wraps needs only its low 32 bits.
    accumulator = "uint32" if call.result.number.wraps and not fraction else "uint64"
    if call.node.op == "multiply":
        value = R.multiply(*(R.astype(R.astype(x, "int64"), accumulator) for x in call.operands))
    else:
        value = relax_op(call.node, call.operands, call.types, out_dtype=accumulator)
    return R.astype(value, "int64"), fraction


def _padded_product(call: _Call) -> Exact:
    attributes = dict(call.node.attributes)
    top, left, bottom, right = attributes["padding"]
    padding = {
        "pad_width": (0, 0, 0, 0, top, bottom, left, right),
        "pad_value": attributes.pop("pad_value"),
    }
    pad = structs.replace(call.node, op="nn.pad", attributes=padding)
    image, _ = _pad(replace(call, node=pad))
    operands = R.astype(image, storage_type(call.types[0].number)), call.operands[1]
    plain = structs.replace(
        call.node, op="nn.conv2d", attributes=attributes | {"padding": (0,) * 4}
    )
    return _product(replace(call, node=plain, operands=operands))


def _dequantize(call: _Call) -> Exact:
    fraction = max(call.fraction(0), call.fraction(2))
    codes, zero_point = (_floored(call.wide(n), call.fraction(n), fraction) for n in (0, 2))
    product = R.multiply(R.subtract(codes, zero_point), R.astype(call.wide(1), "uint64"))
    return R.astype(product, "int64"), fraction + call.fraction(1)


def _requantize(call: _Call) -> Exact:
    """As docs/quantization.md defines it."""
    given = call.node.attributes
    product = R.multiply(*(R.astype(call.wide(n), "uint64") for n in (0, 1)))
    exact = call.fraction(0) + call.fraction(1)
    kept = min(exact, 24)
    offset = _floored(call.wide(2), call.fraction(2), kept)
    total = R.astype(R.add(_floored(R.astype(product, "int64"), exact, kept), offset), "int64")
    whole = R.astype(_floored(total, kept, 0), "int64")
    if kept > 0 and not given["floor"]:
        rest, half = R.bitwise_and(total, _int(2**kept - 1)), _int(2 ** (kept - 1))
        odd = R.bitwise_and(whole, _int(1))
        above = R.astype(R.greater(rest, half), "int64")
        whole = R.add(whole, R.where(R.equal(rest, half), odd, above))
    return _clip(R.add(whole, _int(given["zero_point"])), given["min"], given["max"]), 0


def _quotient(dividend: Expression, divisor: Expression, result: DType) -> Exact:
    zero = R.equal(divisor, _int(0))
    safe = R.where(zero, _int(1), divisor)
    if not result.wraps:
        half = R.right_shift(R.abs(safe), _int(1))
        dividend = R.add(dividend, R.multiply(half, R.sign(dividend)))
    return R.where(zero, _int(0), R.divide(dividend, safe)), result.fraction


def _divide(call: _Call) -> Exact:
    wanted = call.result.number.fraction + call.fraction(1)
    common = max(wanted, call.fraction(0))
    dividend = _rescale(call.wide(0), call.fraction(0), common)
    return _quotient(dividend, _rescale(call.wide(1), wanted, common), call.result.number)


def _average(call: _Call, total: Expression, count: Expression) -> Exact:
    dtype = call.result.number
    gain = dtype.fraction - call.fraction()
    total = R.right_shift(total, _int(-gain)) if gain < 0 else _rescale(total, 0, gain)
    return _quotient(total, count, dtype)


def _mean(call: _Call) -> Exact:
    attributes = call.node.attributes
    total = R.sum(call.wide(), attributes["axis"] or None, attributes["keepdims"])
    return _average(call, total, _int(call.types[0].size // call.result.size))


def _window_sums(call: _Call, images: Expression, padding: Sequence[int]) -> Expression:
    """The sum of each window, by a convolution with ones, since Relax's own average truncates."""
    attributes = call.node.attributes
    # One more stride of padding makes room for the partial windows of ceil_mode.
    padding = [*padding[:2], *np.add(padding[2:], attributes["strides"]).tolist()]
    ones = R.ones((1, 1, *attributes["pool_size"]), "int64")
    sums = R.nn.conv2d(images, ones, attributes["strides"], padding, attributes["dilation"])
    return R.strided_slice(sums, [2, 3], [0, 0], list(call.result.shape[2:]))


def _avg_pool(call: _Call) -> Exact:
    batch, channels, height, width = call.types[0].shape
    top, left, bottom, right = padding = call.node.attributes["padding"]
    images = R.reshape(call.wide(), (batch * channels, 1, height, width))
    total = R.reshape(_window_sums(call, images, padding), call.result.shape)
    if call.node.attributes["count_include_pad"]:
        height, width, padding = top + height + bottom, left + width + right, (0, 0, 0, 0)
    return _average(
        call, total, _window_sums(call, R.ones((1, 1, height, width), "int64"), padding)
    )


def _max_pool(call: _Call) -> Exact:
    # A window that holds only padding gives the least value of the operand's type.
    pooled = relax_op(call.node, [call.wide()], call.types)
    return R.maximum(pooled, _int(call.types[0].number.lowest)), call.fraction()


def _sqrt(call: _Call) -> Exact:
    fraction = call.result.number.fraction
    radicand, gain = R.maximum(call.wide(), _int(0)), 2 * fraction - call.fraction()
    radicand = R.right_shift(radicand, _int(-gain)) if gain < 0 else _rescale(radicand, 0, gain)
    return _whole_root(radicand), fraction


def _whole_root(radicand: Expression) -> Expression:
    # Past 2**53, the float root can be one too large or too small.
    root = R.astype(R.sqrt(R.astype(radicand, "float64")), "int64")
    root = R.subtract(root, R.astype(R.greater(R.multiply(root, root), radicand), "int64"))
    above = R.add(root, _int(1))
    return R.where(R.less_equal(R.multiply(above, above), radicand), above, root)


def _root_mean_square(call: _Call) -> Exact:
    """As docs/verdicts.md defines it, on operands that are widened to 32 bits."""
    attributes, count = call.node.attributes, call.types[0].size // call.result.size
    fraction = call.fraction() + 32 - call.types[0].number.width
    data, power = _rescale(call.wide(), call.fraction(), fraction), ceil(log2(count) / 2)
    squares = _rescale(R.multiply(data, data), 2 * power, 0)
    total = R.sum(squares, attributes["axis"] or None, attributes["keepdims"])
    epsilon = round(attributes["epsilon"] * count * 2.0 ** (2 * fraction - 2 * power))
    root = _whole_root(R.add(total, _int(min(epsilon, 2**61))))
    return R.multiply(root, _int(round(2**power / sqrt(count) * 2**29))), fraction + 29


def _compare(call: _Call) -> Exact:
    return R.astype(_aligned(call)[0], "int64"), 0


def _take(call: _Call) -> Exact:
    return R.astype(relax_op(call.node, call.operands, call.types), "int64"), call.fraction()


def _bounded(call: _Call) -> Exact:
    limits = {"min": 0.0, "max": FLOAT_MAX} | call.node.attributes
    dtype = call.types[0].number
    return _clip(
        call.wide(), dtype.nearest(limits["min"]), dtype.nearest(limits["max"])
    ), dtype.fraction


def _pad(call: _Call) -> Exact:
    # Relax takes the fill as a float, so pad with zeros around a shifted tensor.
    fill = _int(call.types[0].number.nearest(call.node.attributes["pad_value"]))
    padded = relax_op(call.node, [R.subtract(call.wide(), fill)], call.types, pad_value=0)
    return R.add(padded, fill), call.fraction()


def _interpolate(call: _Call) -> Exact:
    low, high, step_bits = (call.node.attributes[key] for key in ("low", "high", "step_bits"))
    distance = R.subtract(_clip(call.wide(), low, high), _int(low))
    entry = R.reshape(R.right_shift(distance, _int(step_bits)), (prod(call.result.shape),))
    level, slope = (
        R.reshape(R.take(call.wide(n), entry, 0, mode="clip"), call.result.shape) for n in (1, 2)
    )
    rise = R.multiply(slope, R.bitwise_and(distance, _int((1 << step_bits) - 1)))
    return R.add(_rescale(level, 0, step_bits), rise), call.fraction(1) + step_bits


_SPECIAL: dict[str, Callable[[_Call], Exact]] = {
    **dict.fromkeys(COMPARISONS, _compare),
    "isnan": lambda call: (R.zeros_like(call.wide()), 0),
    "take": _take,
    "padded_conv2d": _padded_product,
    "dequantize": _dequantize,
    "requantize": _requantize,
    "root_mean_square": _root_mean_square,
    "divide": _divide,
    "mean": _mean,
    "sqrt": _sqrt,
    "clip": _bounded,
    "interpolate": _interpolate,
    "nn.avg_pool2d": _avg_pool,
    "nn.max_pool2d": _max_pool,
    "nn.pad": _pad,
    "nn.relu": _bounded,
}
