"""Converters for TFLite's ops, on real values. Each takes every option, and uses what it needs."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from farm.errors import InputError, UnsupportedError
from farm.graph import FLOAT
from farm.models import idioms, resampling
from farm.models.tflite.translation import TfliteTranslation
from farm.models.translation import Converter
from farm.models.values import Value, constant

_SAME = 0
_FAR = 1 << 31
_BOUNDS = {"RELU": (0, np.inf), "RELU_N1_TO_1": (-1, 1), "RELU6": (0, 6), "RELU_0_TO_1": (0, 1)}
ACTIVATIONS = (None, "RELU", "RELU_N1_TO_1", "RELU6", "TANH")
"""The op that each value of `fused_activation_function` stands for."""


def _padding(
    mode: int, sides: Sequence[int], reaches: Sequence[int], strides: Sequence[int]
) -> tuple[int, ...]:
    totals = [
        max((side - 1) // stride * stride + reach - side, 0) * (mode == _SAME)
        for side, reach, stride in zip(sides, reaches, strides, strict=True)
    ]
    return *(n // 2 for n in totals), *(n - n // 2 for n in totals)


def _biased(t: TfliteTranslation, result: Value, bias: Value | None, axis: int) -> Value:
    return t.emit("add", result, idioms.along(t, bias, result, axis)) if bias else result


def _convolution(
    order: tuple[int, ...],
    t: TfliteTranslation,
    data: Value,
    weight: Value,
    bias: Value | None = None,
    **given: Any,
) -> Value:
    """`order` makes the weights OIHW."""
    data, weight = t.image(data), idioms.permute(t, t.plain(weight), order)
    strides = given["stride_h"], given["stride_w"]
    dilation = given["dilation_h_factor"], given["dilation_w_factor"]
    reaches = [(size - 1) * gap + 1 for size, gap in zip(weight.shape[2:], dilation, strict=True)]
    padding = _padding(given["padding"], data.shape[2:], reaches, strides)
    window: Any = {"strides": strides, "dilation": dilation, "padding": padding}
    result = t.emit("nn.conv2d", data, weight, groups=data.shape[1] // weight.shape[1], **window)
    return t.as_image(_biased(t, result, bias, 1))


def _transposed_convolution(
    t: TfliteTranslation,
    shape: Value,
    weight: Value,
    data: Value,
    bias: Value | None = None,
    **given: Any,
) -> Value:
    data, weight = t.image(data), idioms.permute(t, t.plain(weight), (3, 0, 1, 2))
    sides, strides = t.static(shape, "the shape")[1:3], (given["stride_h"], given["stride_w"])
    before = _padding(given["padding"], sides, weight.shape[2:], strides)[:2]
    whole = (np.array(data.shape[2:]) - 1) * strides + weight.shape[2:]
    padding = *before, *(whole - before - sides).tolist()
    result = idioms.transposed_convolution(t, data, weight, 1, (0, 0), strides, (1, 1), padding)
    return t.as_image(_biased(t, result, bias, 1))


def _pool(op: str, t: TfliteTranslation, data: Value, **given: Any) -> Value:
    data, size = t.image(data), (given["filter_height"], given["filter_width"])
    strides = given["stride_h"], given["stride_w"]
    padding = _padding(given["padding"], data.shape[2:], size, strides)
    return t.as_image(t.emit(op, data, pool_size=size, strides=strides, padding=padding))


def _fully_connected(
    t: TfliteTranslation, data: Value, weight: Value, bias: Value | None = None, **given: Any
) -> Value:
    if given.get("weights_format"):
        raise UnsupportedError("shuffled weights are not supported")
    data = t.plain(data)
    if not given.get("keep_num_dims") and data.shape[1:] != weight.shape[1:]:
        data = idioms.reshape(t, data, (-1, weight.shape[-1]))
    return _biased(t, t.emit("linear", data, weight), bias, -1)


def _batch_matmul(t: TfliteTranslation, left: Value, right: Value, **given: Any) -> Value:
    pairs = (t.plain(left), given.get("adj_x")), (t.plain(right), given.get("adj_y"))
    return t.emit("matmul", *(idioms.swap_last(t, x) if swapped else x for x, swapped in pairs))


def _elementwise(function: Callable[..., Value]) -> Converter:
    def convert(t: TfliteTranslation, *operands: Value, **_: Any) -> Value:
        alike = t.alike(*operands)
        result = function(t, *alike)
        return t.as_image(result) if t.transposed.intersection(alike) else result

    return convert


def _bounded(low: float, high: float, t: TfliteTranslation, data: Value) -> Value:
    return t.emit("nn.relu", data) if high == np.inf else t.emit("clip", data, min=low, max=high)


def _square(t: TfliteTranslation, data: Value) -> Value:
    return t.emit("multiply", data, data)


def _softmax(op: str, t: TfliteTranslation, data: Value, beta: float = 1.0) -> Value:
    return t.like(data, t.emit(op, idioms.scaled(t, data, beta), axis=t.axis(data, -1)))


def _reduce(op: str, t: TfliteTranslation, data: Value, axes: Value, keep_dims: Any = 0) -> Value:
    over = {t.axis(data, axis) for axis in np.ravel(t.static(axes, "the axes")).tolist()}
    if not over:
        return data
    if data in t.transposed and not (keep_dims or 1 in over or over >= {2, 3}):
        return _reduce(op, t, t.plain(data), axes)
    result = idioms.reduce_axes(t, op, data, sorted(over), bool(keep_dims))
    return t.like(data, result) if keep_dims else result


def _concatenation(t: TfliteTranslation, *parts: Value, axis: int = 0, **_: Any) -> Value:
    first, *others = t.alike(*parts)
    return t.like(first, t.emit("concat", first, *others, axis=t.axis(first, axis)))


def _pad(
    t: TfliteTranslation, data: Value, widths: Value, fill: Any = 0, mode: int | None = None
) -> Value:
    if mode:
        raise UnsupportedError("symmetric padding is not supported")
    by_axis = {t.axis(data, n): pair for n, pair in enumerate(t.static(widths, "the widths"))}
    pairs, kind = [by_axis[n] for n in sorted(by_axis)], "constant" if mode is None else "reflect"
    return t.like(data, idioms.pad(t, data, pairs, kind, t.static(fill, "the value")))


def _resize(linear: bool, t: TfliteTranslation, data: Value, size: Value, **given: Any) -> Value:
    data, mode = t.image(data), "asymmetric"
    if given.get("align_corners"):
        mode = "align_corners"
    elif given.get("half_pixel_centers"):
        mode = "half_pixel" if linear else "tf_half_pixel_for_nn"
    for axis, new in enumerate(t.static(size, "the size"), 2):
        at = resampling.source_positions(mode, data.shape[axis], new, new / data.shape[axis])
        if linear:
            data = resampling.interpolate(t, data, axis, at, resampling.kernel_of("linear", 0))
        else:
            data = resampling.nearest(t, data, axis, np.floor(at + (mode == "align_corners") / 2))
    return t.as_image(data)


def _reshape(
    t: TfliteTranslation, data: Value, shape: Value | None = None, new_shape: Any = ()
) -> Value:
    is_given = shape is not None and len(shape.shape) == 1
    return idioms.reshape(t, t.plain(data), t.static(shape, "the shape") if is_given else new_shape)


def _slice(t: TfliteTranslation, data: Value, begin: Value, size: Value) -> Value:
    starts, sizes = t.static(begin, "a bound"), t.static(size, "a bound")
    ends = [_FAR if count < 0 else at + count for at, count in zip(starts, sizes, strict=True)]
    axes = [t.axis(data, axis) for axis in range(len(starts))]
    return t.like(data, idioms.cut(t, data, axes, starts, ends))


def _strided_slice(t: TfliteTranslation, data: Value, *bounds: Value, **given: Any) -> Value:
    if given.get("ellipsis_mask") or given.get("new_axis_mask") or given.get("offset"):
        raise UnsupportedError("an ellipsis, new axes and offsets are not supported")
    starts, ends, steps = (t.static(bound, "a bound") for bound in bounds)
    axes = range(len(starts))
    shrunk, open_starts, open_ends = (
        [axis for axis in axes if given.get(f"{key}_mask", 0) >> axis & 1]
        for key in ("shrink_axis", "begin", "end")
    )
    for axis in open_starts:
        starts[axis] = 0 if steps[axis] > 0 else -1
    for axis in open_ends:
        ends[axis] = _FAR if steps[axis] > 0 else -_FAR
    for axis in shrunk:
        ends[axis], steps[axis] = starts[axis] + 1 or _FAR, 1
    if data.array is not None and data.dtype == "int32":
        part = data.array[tuple(map(slice, starts, ends, steps))]
        return constant("", part.squeeze(tuple(shrunk)), named=False)
    result = idioms.cut(t, data, [t.axis(data, axis) for axis in axes], starts, ends, steps)
    result = t.like(data, result)
    return idioms.squeeze(t, t.plain(result), shrunk) if shrunk else result


def _parts(t: TfliteTranslation, data: Value, axis: Any, sizes: list[int]) -> tuple[Value, ...]:
    along = t.axis(data, np.asarray(t.static(axis, "the axis")).item())
    sizes = [data.shape[along] - sum(sizes) - 1 if size == -1 else size for size in sizes]
    return tuple(t.like(data, part) for part in idioms.split(t, data, along, sizes))


def _split(t: TfliteTranslation, axis: Value, data: Value, num_splits: int) -> tuple[Value, ...]:
    extent = data.shape[t.axis(data, np.asarray(t.static(axis, "the axis")).item())]
    if not 0 < num_splits <= extent:
        raise InputError(f"an axis of {extent} has no {num_splits} parts")
    return _parts(t, data, axis, [extent // num_splits] * num_splits)


def _unpack(t: TfliteTranslation, data: Value, axis: int = 0, **_: Any) -> tuple[Value, ...]:
    data = t.plain(data)
    return tuple(idioms.take(t, data, axis, at) for at in range(data.shape[axis]))


def _pack(t: TfliteTranslation, *parts: Value, axis: int = 0, **_: Any) -> Value:
    return t.emit("concat", *(idioms.unsqueeze(t, t.plain(x), [axis]) for x in parts), axis=axis)


def _space_to_batch(t: TfliteTranslation, data: Value, block: Value, widths: Value) -> Value:
    """With its reverse, this is how a dilated convolution of an open batch is converted."""
    data, sizes = t.plain(data), t.static(block, "the block")
    data = idioms.pad(t, data, [(0, 0), *t.static(widths, "the widths"), (0, 0)], "constant", 0)
    (batch, *sides, channels), rank = data.shape, 2 * len(sizes) + 2
    pairs = [(side // size, size) for side, size in zip(sides, sizes, strict=True)]
    split = idioms.reshape(t, data, (batch, *chain(*pairs), channels))
    moved = idioms.permute(t, split, (*range(2, rank, 2), 0, *range(1, rank, 2)))
    return idioms.reshape(t, moved, (-1, *(count for count, _ in pairs), channels))


def _batch_to_space(t: TfliteTranslation, data: Value, block: Value, crops: Value) -> Value:
    data, sizes = t.plain(data), t.static(block, "the block")
    (_, *sides, channels), count = data.shape, len(sizes)
    split = idioms.reshape(t, data, (*sizes, -1, *sides, channels))
    pairs = ((count + 1 + axis, axis) for axis in range(count))
    moved = idioms.permute(t, split, (count, *chain(*pairs), 2 * count + 1))
    whole = idioms.reshape(t, moved, (-1, *np.multiply(sides, sizes).tolist(), channels))
    before, after = zip(*t.static(crops, "the crops"), strict=True)
    return idioms.cut(t, whole, range(1, count + 1), before, [-n or _FAR for n in after])


def _shape(t: TfliteTranslation, data: Value, **_: Any) -> Value:
    extents = [data.shape[t.axis(data, axis)] for axis in range(len(data.shape))]
    return constant("", np.array(extents, np.int32), named=False)


def _fill(t: TfliteTranslation, shape: Value, value: Value) -> Value:
    extents = t.static(shape, "the shape")
    idioms.require_size(extents)
    return t.literal(np.full(extents, t.static(value, "the value")), value.dtype)


def _gather(
    t: TfliteTranslation, data: Value, indices: Value, axis: int = 0, batch_dims: int = 0
) -> Value:
    if batch_dims:
        raise UnsupportedError("batch_dims must be 0")
    if indices.origin.kind == "argument":
        return idioms.look_up(t, t.plain(data), axis, indices)
    return idioms.take(t, t.plain(data), axis, t.static(indices, "the index"))


def _real(t: TfliteTranslation, data: Value) -> Value:
    """The reader applies each tensor's scale, which is all that these ops do."""
    if data.dtype != FLOAT:
        raise UnsupportedError(f"the operand is {data.dtype} without a scale")
    return data


_UNARY = {
    **{name: name.lower() for name in ("ABS", "EXP", "LOG", "SQRT", "SIN", "COS", "TANH")},
    "NEG": "negative",
    "LOGISTIC": "sigmoid",
    "HARD_SWISH": "nn.hardswish",
}
_BINARY = {
    **{name: name.lower() for name in ("ADD", "MAXIMUM", "MINIMUM")},
    "SUB": "subtract",
    "MUL": "multiply",
    "DIV": "divide",
}
_ELEMENTWISE: dict[str, Callable[..., Value]] = {
    **{name: idioms.unary(op) for name, op in _UNARY.items()},
    **{name: idioms.binary(op) for name, op in _BINARY.items()},
    **{name: partial(_bounded, *bounds) for name, bounds in _BOUNDS.items()},
    **dict.fromkeys(("QUANTIZE", "DEQUANTIZE"), _real),
    "PRELU": idioms.prelu,
    "SQUARE": _square,
    "SQUARED_DIFFERENCE": lambda t, left, right: _square(t, t.emit("subtract", left, right)),
    "RSQRT": lambda t, data: idioms.reciprocal(t, t.emit("sqrt", data)),
}
_REDUCTIONS = {"MEAN": "mean", "SUM": "sum", "REDUCE_MAX": "max", "REDUCE_MIN": "min"}

OPERATORS: dict[str, Converter] = {
    **{name: _elementwise(function) for name, function in _ELEMENTWISE.items()},
    **{name: partial(_reduce, op) for name, op in _REDUCTIONS.items()},
    **dict.fromkeys(("PAD", "PADV2"), _pad),
    "MIRROR_PAD": partial(_pad, mode=0),
    "CONV_2D": partial(_convolution, (0, 3, 1, 2)),
    "DEPTHWISE_CONV_2D": partial(_convolution, (3, 0, 1, 2)),
    "TRANSPOSE_CONV": _transposed_convolution,
    "AVERAGE_POOL_2D": partial(_pool, "nn.avg_pool2d"),
    "MAX_POOL_2D": partial(_pool, "nn.max_pool2d"),
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _batch_matmul,
    "SOFTMAX": partial(_softmax, "nn.softmax"),
    "LOG_SOFTMAX": partial(_softmax, "nn.log_softmax"),
    "LEAKY_RELU": lambda t, x, alpha=0.0: t.like(x, t.emit("nn.leakyrelu", x, alpha=alpha)),
    "GELU": lambda t, x, approximate=0: t.like(
        x, t.emit("nn.gelu_tanh" if approximate else "nn.gelu", x)
    ),
    "RESIZE_BILINEAR": partial(_resize, True),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, False),
    "CONCATENATION": _concatenation,
    "RESHAPE": _reshape,
    "SQUEEZE": lambda t, x, squeeze_dims=(): idioms.squeeze(t, t.plain(x), squeeze_dims or None),
    "EXPAND_DIMS": lambda t, x, axis: idioms.unsqueeze(
        t, t.plain(x), np.ravel(t.static(axis, "the axis")).tolist()
    ),
    "TRANSPOSE": lambda t, x, order: t.emit(
        "permute_dims", x, axes=[t.axis(x, axis) for axis in t.static(order, "the order")]
    ),
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    "SPLIT": _split,
    "SPLIT_V": lambda t, x, sizes, axis, **_: _parts(t, x, axis, t.static(sizes, "the sizes")),
    "PACK": _pack,
    "UNPACK": _unpack,
    "SHAPE": _shape,
    "FILL": _fill,
    "GATHER": _gather,
    "TILE": lambda t, x, counts: idioms.tile(t, t.plain(x), t.static(counts, "the multiples")),
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "BATCH_TO_SPACE_ND": _batch_to_space,
}

SHAPE_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "ADD": lambda left, right, **_: left + right,
    "SUB": lambda left, right, **_: left - right,
    "MUL": lambda left, right: left * right,
    "PACK": lambda *parts, axis=0, **_: np.stack(parts, axis),
    "CONCATENATION": lambda *parts, axis=0: np.concatenate(parts, axis),
    "GATHER": lambda data, indices, axis=0, **_: data.take(indices, axis),
    "RESHAPE": lambda data, shape, **_: data.reshape(shape),
    "REDUCE_PROD": lambda data, axes, keep_dims=0: data.prod(
        tuple(axes.flat), keepdims=bool(keep_dims)
    ),
}
"""How each op is computed while the file is read, if its operands are int32 constants."""
