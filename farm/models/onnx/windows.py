"""ONNX's convolutions and pools."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from farm.errors import InputError, UnsupportedError
from farm.models import idioms
from farm.models.translation import Converter, Translation
from farm.models.values import Value, unusable

Ints = Sequence[int]


def _window(
    data: Value, kernel: Ints, auto_pad: str, pads: Ints, strides: Ints, dilations: Ints
) -> dict[str, Any]:
    sides = data.shape[2:]
    if not sides or len(kernel) != len(sides):
        raise InputError(f"a kernel of {list(kernel)} does not fit the input {list(data.shape)}")
    strides, dilations = (tuple(given) or (1,) * len(sides) for given in (strides, dilations))
    padding = tuple(pads) or (0,) * 2 * len(sides)
    if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
        totals = [
            max((side - 1) // stride * stride + (size - 1) * dilation + 1 - side, 0)
            for side, size, stride, dilation in zip(sides, kernel, strides, dilations, strict=True)
        ]
        less, more = [n // 2 for n in totals], [n - n // 2 for n in totals]
        padding = (*less, *more) if auto_pad == "SAME_UPPER" else (*more, *less)
    elif auto_pad == "VALID":
        padding = (0,) * 2 * len(sides)
    elif auto_pad not in ("NOTSET", ""):
        raise InputError(f"auto_pad is {auto_pad!r}; give NOTSET, SAME_UPPER, SAME_LOWER or VALID")
    return {"strides": strides, "dilation": dilations, "padding": padding}


def centred(t: Translation, data: Value, zero_point: Value | None, axis: int) -> Value:
    """Quantized values less their zero point, which may be one for each position of `axis`."""
    if zero_point is None:
        return data
    if len(zero_point.shape) == 1 and zero_point.shape != (1,):
        zero_point = idioms.along(t, zero_point, data, axis)
    return t.emit("subtract", data, zero_point, dtype="int16")


def _conv(
    quantized: bool,
    t: Translation,
    data: Value,
    weight: Value,
    *optional: Value | None,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    """Conv, whose optional operand is a bias, or ConvInteger, whose two are zero points."""
    if len(optional) > 1 + quantized:
        raise InputError("too many operands")
    if tuple(kernel_shape) not in ((), weight.shape[2:]):
        raise InputError(f"kernel_shape {kernel_shape} is not the weight's, {list(weight.shape)}")
    window = _window(data, weight.shape[2:], auto_pad, pads, strides, dilations)
    first, second = (*optional, None, None)[:2]
    if quantized:
        data, weight = centred(t, data, first, 1), centred(t, weight, second, 0)
        return idioms.slide(t, "nn.conv2d", data, weight, dtype="int32", groups=group, **window)
    result = idioms.slide(t, "nn.conv2d", data, weight, groups=group, **window)
    return t.emit("add", result, idioms.along(t, first, result, 1)) if first else result


def _conv_transpose(
    t: Translation,
    data: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    if tuple(kernel_shape) not in ((), weight.shape[2:]):
        raise InputError(f"kernel_shape {kernel_shape} is not the weight's, {list(weight.shape)}")
    window = _window(data, weight.shape[2:], auto_pad, pads, strides, dilations)
    sides = np.array(data.shape[2:])
    extra = tuple(output_padding) or (0,) * len(sides)
    if output_shape or auto_pad.startswith("SAME"):
        reach = (np.array(weight.shape[2:]) - 1) * window["dilation"] + 1
        wanted = output_shape[-len(sides) :] or sides * window["strides"]
        total = (sides - 1) * window["strides"] + reach + extra - wanted
        before = np.maximum(total // 2 if auto_pad == "SAME_UPPER" else total - total // 2, 0)
        window["padding"] = (*before.tolist(), *(total - before).tolist())
    result = idioms.transposed_convolution(t, data, weight, group, extra, **window)
    return t.emit("add", result, idioms.along(t, bias, result, 1)) if bias else result


def _pool(
    op: str,
    t: Translation,
    data: Value,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: int = 0,
    strides: Ints = (),
) -> tuple[Value, Value]:
    window = _window(data, kernel_shape, auto_pad, pads, strides, dilations)
    if op == "nn.avg_pool2d":
        window["count_include_pad"] = bool(count_include_pad)
    # With auto_pad, ONNX's formulas give the same shape in either mode.
    window["ceil_mode"] = bool(ceil_mode) and auto_pad in ("NOTSET", "")
    result = idioms.slide(t, op, data, pool_size=tuple(kernel_shape), **window)
    if not window.get("count_include_pad"):
        _require_data_in_each_window(data.shape[2:], result.shape[2:], kernel_shape, window)
    return result, unusable("MaxPool's indices are not computed")


def _require_data_in_each_window(
    sides: Ints, counts: Ints, kernel: Ints, window: dict[str, Any]
) -> None:
    """Refuses padding so wide that a pool has nothing to take the maximum or the mean of."""
    for axis, (side, count, size) in enumerate(zip(sides, counts, kernel, strict=True)):
        before, after = window["padding"][axis :: len(sides)]
        dilation = window["dilation"][axis]
        starts = np.arange(count) * window["strides"][axis] - before
        first_tap = np.maximum(-(starts // dilation), 0)
        empty = (first_tap >= size) | (starts + first_tap * dilation >= side)
        if max(before, after) >= size and empty.any():
            raise UnsupportedError(
                "a window holds only padding, so ONNX gives it no value; "
                "make the pads narrower than the kernel"
            )


def _global_pool(kind: str, t: Translation, data: Value) -> Value:
    if len(data.shape) < 3:
        raise InputError(f"the input has shape {list(data.shape)}; it needs a spatial dimension")
    if len(data.shape) == 4 and kind == "mean":
        return t.emit("nn.adaptive_avg_pool2d", data)
    return idioms.reduce_axes(t, kind, data, range(2, len(data.shape)), keep=True)


OPERATORS: dict[str, Converter] = {
    "Conv": partial(_conv, False),
    "ConvInteger": partial(_conv, True),
    "ConvTranspose": _conv_transpose,
    "MaxPool": partial(_pool, "nn.max_pool2d"),
    "AveragePool": partial(_pool, "nn.avg_pool2d"),
    "GlobalMaxPool": partial(_global_pool, "max"),
    "GlobalAveragePool": partial(_global_pool, "mean"),
}
