"""Converters for ONNX's ops. An attribute that a later opset made an input has one name here."""

from collections.abc import Sequence
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np

from farm.errors import InputError, UnsupportedError
from farm.graph import FLOAT, FLOAT_MAX, resolve_axes
from farm.models import idioms, logic
from farm.models.onnx import (
    activations,
    attention,
    normalizations,
    quantization,
    recurrence,
    resize,
    windows,
)
from farm.models.onnx.tensors import element_type
from farm.models.onnx.translation import OnnxTranslation, gather
from farm.models.translation import Converter, Translation
from farm.models.values import Value, constant, unusable


def _gemm(
    t: Translation,
    left: Value,
    right: Value,
    bias: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,  # noqa: N803
    transB: int = 0,  # noqa: N803
) -> Value:
    if len(right.shape) != 2:
        raise InputError(f"B has shape {list(right.shape)}; it needs two dimensions")
    left = idioms.swap_last(t, left) if transA else left
    product = idioms.scaled(t, t.emit("linear" if transB else "matmul", left, right), alpha)
    if bias is None or beta == 0:
        return product
    result = t.emit("add", product, idioms.scaled(t, bias, beta))
    if result.shape != product.shape:
        raise InputError(f"C {list(bias.shape)} does not broadcast to {list(product.shape)}")
    return result


def _matmul_integer(
    t: Translation,
    left: Value,
    right: Value,
    left_zero: Value | None = None,
    right_zero: Value | None = None,
) -> Value:
    left, right = windows.centred(t, left, left_zero, -2), windows.centred(t, right, right_zero, -1)
    return t.emit("matmul", left, right, dtype="int32")


def _dropout(
    t: Translation, data: Value, ratio: Any = None, training_mode: Any = False, *, seed: int = 0
) -> tuple[Value, Value]:
    if t.static(training_mode, "training_mode"):
        raise UnsupportedError("training mode is not supported")
    return data, unusable("Dropout's mask is not computed")


def _clip(t: Translation, data: Value, min: Any = None, max: Any = None) -> Value:
    if any(isinstance(bound, Value) and bound.array is None for bound in (min, max)):
        data = data if min is None else t.emit("maximum", data, min)
        return data if max is None else t.emit("minimum", data, max)
    low, high = (
        default if bound is None else np.asarray(t.static(bound, "a bound")).item()
        for bound, default in ((min, -FLOAT_MAX), (max, FLOAT_MAX))
    )
    # Where the bounds cross, the upper one wins.
    return t.emit("clip", data, min=high if low > high else low, max=high)


def _chain(op: str, t: Translation, first: Value, *rest: Value) -> Value:
    return reduce(partial(t.emit, op), rest, first)


def _mean(t: Translation, *operands: Value) -> Value:
    total = _chain("add", t, *operands)
    return t.emit("divide", total, t.literal(len(operands), total.dtype))


def _reduce(
    op: str,
    t: Translation,
    data: Value,
    axes: Any = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Value:
    axes = t.static(axes, "axes") or ()
    if not axes and noop_with_empty_axes:
        return data
    return idioms.reduce_axes(t, op, data, axes, bool(keepdims))


def _reshape(t: Translation, data: Value, shape: Value, *, allowzero: int = 0) -> Value:
    extents = t.static(shape, "the shape")
    if allowzero and 0 in extents:
        raise UnsupportedError("the result is empty")
    return idioms.reshape(t, data, [n or data.shape[axis] for axis, n in enumerate(extents)])


def _slice(
    t: Translation, data: Value, starts: Any, ends: Any, axes: Any = None, steps: Any = None
) -> Value:
    starts, ends, axes, steps = (t.static(one, "a bound") for one in (starts, ends, axes, steps))
    axes = resolve_axes(range(len(starts)) if axes is None else axes, len(data.shape))
    # Unlike Python, ONNX moves a start before the axis onto its first element in either direction.
    starts = [max(start, -data.shape[axis]) for start, axis in zip(starts, axes, strict=True)]
    return idioms.cut(t, data, axes, starts, ends, steps or ())


def _split(
    t: OnnxTranslation, data: Value, split: Any = None, *, axis: int = 0, num_outputs: int = 0
) -> tuple[Value, ...]:
    extent = data.shape[idioms.position(axis, len(data.shape))]
    size = -(-extent // t.outputs)
    even = [size] * (t.outputs - 1) + [extent - size * (t.outputs - 1)]
    return idioms.split(t, data, axis, t.static(split, "split") or even)


def _pad(
    t: Translation,
    data: Value,
    pads: Any,
    value: Any = None,
    axes: Any = None,
    *,
    mode: str = "constant",
) -> Value:
    pads, axes, rank = t.static(pads, "pads"), t.static(axes, "axes"), len(data.shape)
    axes = resolve_axes(range(rank) if axes is None else axes, rank)
    if len(pads) != 2 * len(axes):
        raise InputError(f"pads has {len(pads)} entries; it needs {2 * len(axes)}")
    widths = dict(zip(axes, zip(pads, pads[len(axes) :], strict=False), strict=True))
    for axis, pair in widths.items():
        if mode == "reflect" and max(pair) >= data.shape[axis] + sum(min(n, 0) for n in pair) > 0:
            raise UnsupportedError("a reflection must be narrower than the axis that it mirrors")
    fill = t.static(value, "the value") or 0
    return idioms.pad(t, data, [widths.get(axis, (0, 0)) for axis in range(rank)], mode, fill)


def _depth_to_space(t: Translation, data: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    batch, _, height, width = data.shape
    block = blocksize, blocksize
    channels, order = {
        "DCR": ((*block, -1), (0, 3, 4, 1, 5, 2)),
        "CRD": ((-1, *block), (0, 1, 4, 2, 5, 3)),
    }[mode]
    moved = idioms.permute(t, idioms.reshape(t, data, (batch, *channels, height, width)), order)
    return idioms.reshape(t, moved, (batch, -1, height * blocksize, width * blocksize))


def _space_to_depth(t: Translation, data: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    batch, channels, height, width = data.shape
    down, across = height // blocksize, width // blocksize
    blocks = idioms.reshape(t, data, (batch, channels, down, blocksize, across, blocksize))
    order = {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}[mode]
    return idioms.reshape(t, idioms.permute(t, blocks, order), (batch, -1, down, across))


def _constant(
    t: Translation,
    *,
    value: Any = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
) -> Value:
    forms = (value_float, FLOAT), (value_floats, FLOAT), (value_int, "int64"), (value_ints, "int64")
    arrays = [np.array(given, dtype) for given, dtype in forms if given is not None]
    return constant("", arrays[0] if value is None else value, named=False)


def _shape(t: Translation, data: Value, *, start: int = 0, end: int | None = None) -> Value:
    return constant("", np.array(data.shape[start:end], np.int64), named=False)


def _cast(
    t: OnnxTranslation, data: Value, *, to: int, saturate: int = 1, round_mode: str = ""
) -> Value:
    return quantization.cast(t, data, element_type(to))


def _cast_like(
    t: Translation, data: Value, like: Value, *, saturate: int = 1, round_mode: str = ""
) -> Value:
    return idioms.cast(t, data, like.dtype)


_UNARY = {
    "Neg": "negative",
    **{n: n.lower() for n in ("Abs", "Exp", "Sqrt", "Erf", "Log", "Sin", "Cos")},
}
_LOGIC = {
    **{name: name.lower() for name in ("Less", "Greater", "Equal", "IsNaN", "Where", "Sign")},
    **{name: f"logical_{name.lower()}" for name in ("Not", "And", "Or", "Xor")},
    "LessOrEqual": "less_equal",
    "GreaterOrEqual": "greater_equal",
}
_BINARY = {"Add": "add", "Sub": "subtract", "Mul": "multiply", "Div": "divide", "MatMul": "matmul"}

OPERATORS: dict[str, Converter] = {
    **windows.OPERATORS,
    **activations.OPERATORS,
    **normalizations.OPERATORS,
    **attention.OPERATORS,
    **quantization.OPERATORS,
    **recurrence.OPERATORS,
    **resize.OPERATORS,
    **{name: logic.OPERATORS[op] for name, op in _LOGIC.items()},
    **{name: idioms.unary(op) for name, op in _UNARY.items()},
    **{name: idioms.binary(op) for name, op in _BINARY.items()},
    **{f"Reduce{op.title()}": partial(_reduce, op) for op in ("sum", "mean", "max", "min")},
    "Sum": partial(_chain, "add"),
    "Max": partial(_chain, "maximum"),
    "Min": partial(_chain, "minimum"),
    "Mean": _mean,
    "Gemm": _gemm,
    "MatMulInteger": _matmul_integer,
    "Dropout": _dropout,
    "Identity": idioms.identity,
    "Clip": _clip,
    "Reciprocal": idioms.reciprocal,
    "Pow": idioms.power,
    "Cast": _cast,
    "CastLike": _cast_like,
    "Reshape": _reshape,
    "Flatten": idioms.flatten,
    "Squeeze": lambda t, data, axes=None: idioms.squeeze(t, data, t.static(axes, "axes")),
    "Unsqueeze": lambda t, data, axes: idioms.unsqueeze(t, data, t.static(axes, "axes")),
    "Transpose": lambda t, data, *, perm=(): t.emit("permute_dims", data, axes=perm),
    "Concat": lambda t, *parts, axis: t.emit("concat", *parts, axis=axis),
    "Expand": lambda t, data, shape: idioms.expand(t, data, t.static(shape, "the shape")),
    "Gather": gather,
    "Tile": lambda t, data, repeats: idioms.tile(t, data, t.static(repeats, "repeats")),
    "Slice": _slice,
    "Split": _split,
    "Pad": _pad,
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
    "Constant": _constant,
    "Shape": _shape,
    "Size": lambda t, data: constant("", np.int64(prod(data.shape)), named=False),
}
