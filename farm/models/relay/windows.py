"""Relay's convolutions, pools and resizing, in any plain layout."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from farm.errors import InputError, UnsupportedError
from farm.models import idioms, resampling
from farm.models.relay.syntax import held_type
from farm.models.translation import Converter, Translation
from farm.models.values import Value

_DATA = {1: "NCW", 2: "NCHW"}
_KERNEL = {1: "OIW", 2: "OIHW"}


def result_type(out_dtype: str, operand: Value) -> str:
    """The result's type: `out_dtype`, or the operand's where the printer gave none."""
    return operand.dtype if out_dtype in ("", "void", "handle", None) else held_type(out_dtype)


def _arranged(t: Translation, data: Value, layout: str, wanted: str) -> Value:
    if sorted(layout) != sorted(wanted):
        raise UnsupportedError(f"layout {layout!r} is not an order of the axes {wanted}")
    if len(data.shape) != len(layout):
        raise InputError(f"{data.name!r} has shape {list(data.shape)}, which is not {layout}")
    return idioms.permute(t, data, [layout.index(letter) for letter in wanted])


def _repeated(given: Any, count: int) -> tuple[int, ...]:
    """An attribute for every axis or side, from one number or from one side's padding."""
    numbers = tuple(given) if isinstance(given, Sequence) else (given,)
    if not numbers or count % len(numbers):
        raise InputError(f"{list(numbers)} should have {count} entries")
    return numbers * (count // len(numbers))


def _window(spatial: int, strides: Any, dilation: Any, padding: Any) -> dict[str, Any]:
    return {
        "strides": _repeated(strides, spatial),
        "dilation": _repeated(dilation, spatial),
        "padding": _repeated(padding, 2 * spatial),
    }


def _conv(
    spatial: int,
    t: Translation,
    data: Value,
    weight: Value,
    *,
    strides: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    channels: int | None = None,
    kernel_size: Any = None,
    data_layout: str = "",
    kernel_layout: str = "",
    out_layout: str = "",
    out_dtype: str = "",
) -> Value:
    data_layout, kernel_layout = data_layout or _DATA[spatial], kernel_layout or _KERNEL[spatial]
    data = _arranged(t, data, data_layout, _DATA[spatial])
    size = _repeated(kernel_size, spatial) if kernel_size else None
    if channels and size and sorted(kernel_layout) == sorted(_KERNEL[spatial]):
        implied = (channels, data.shape[1] // groups, *size)
        weight.assume([implied[_KERNEL[spatial].index(axis)] for axis in kernel_layout], data.dtype)
    weight = _arranged(t, weight, kernel_layout, _KERNEL[spatial])
    if 1 < groups == data.shape[1] == weight.shape[0] and weight.shape[1] > 1:
        # A depthwise weight is [channels, multiplier, ...].
        weight = idioms.reshape(t, weight, (-1, 1, *weight.shape[2:]))
    if channels not in (None, weight.shape[0]) or size not in (None, weight.shape[2:]):
        raise InputError(
            f"channels={channels} and kernel_size={kernel_size} do not describe "
            f"a weight of {list(weight.shape)}"
        )
    window = _window(spatial, strides, dilation, padding)
    dtype = result_type(out_dtype, data)
    result = idioms.slide(t, "nn.conv2d", data, weight, dtype=dtype, groups=groups, **window)
    return _arranged(t, result, _DATA[spatial], out_layout or data_layout)


def _conv_transpose(
    spatial: int,
    t: Translation,
    data: Value,
    weight: Value,
    *,
    strides: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    channels: int | None = None,
    kernel_size: Any = None,
    data_layout: str = "",
    kernel_layout: str = "",
    out_layout: str = "",
    out_dtype: str = "",
) -> Value:
    data_layout, usual = data_layout or _DATA[spatial], "IO" + _KERNEL[spatial][2:]
    data, kernel_layout = _arranged(t, data, data_layout, _DATA[spatial]), kernel_layout or usual
    if channels and kernel_size and sorted(kernel_layout) == sorted(usual):
        implied = (data.shape[1], channels // groups, *_repeated(kernel_size, spatial))
        weight.assume([implied[usual.index(axis)] for axis in kernel_layout], data.dtype)
    weight = _arranged(t, weight, kernel_layout, usual)
    if channels not in (None, weight.shape[1] * groups):
        raise InputError(f"channels={channels} does not describe a weight of {list(weight.shape)}")
    window = _window(spatial, strides, dilation, padding)
    extra, dtype = _repeated(output_padding, spatial), result_type(out_dtype, data)
    result = idioms.transposed_convolution(t, data, weight, groups, extra, dtype=dtype, **window)
    return _arranged(t, result, _DATA[spatial], out_layout or data_layout)


def _resize(
    t: Translation,
    data: Value,
    *,
    size: Any,
    roi: Any = None,
    layout: str = "NCHW",
    method: str = "linear",
    coordinate_transformation_mode: str = "half_pixel",
    rounding_method: str = "round",
    cubic_alpha: float = -0.5,
    cubic_exclude: int = 0,
    extrapolation_value: float = 0.0,
    out_dtype: str = "",
) -> Value:
    mode = coordinate_transformation_mode
    rounding = rounding_method or ("round" if mode == "align_corners" else "floor")
    for axis, new in zip(_image_axes(data, layout), _repeated(size, 2), strict=True):
        at = resampling.source_positions(mode, data.shape[axis], new, new / data.shape[axis])
        if method == "nearest_neighbor":
            # TVM allows for a position that is just short of a whole number.
            at = at + {"floor": 1e-5, "ceil": -1e-5}.get(rounding, 0)
            whole = resampling.ROUNDINGS["round_prefer_ceil" if rounding == "round" else rounding]
            data = resampling.nearest(t, data, axis, whole(at))
        else:
            kernel = resampling.kernel_of(method, cubic_alpha)
            data = resampling.interpolate(t, data, axis, at, kernel, bool(cubic_exclude))
    return idioms.cast(t, data, result_type(out_dtype, data))


def _image_axes(data: Value, layout: str) -> tuple[int, int]:
    if sorted(layout) != sorted("NCHW") or len(data.shape) != 4:
        raise UnsupportedError(f"layout {layout!r} is not an order of the four axes NCHW")
    return layout.index("H"), layout.index("W")


def _upsampling(
    t: Translation,
    data: Value,
    *,
    scale: float = 1,
    scale_h: float = 1,
    scale_w: float = 1,
    layout: str = "NCHW",
    method: str = "nearest_neighbor",
    align_corners: bool = False,
) -> Value:
    sides = [data.shape[axis] for axis in _image_axes(data, layout)]
    size = [int(side + 0.5) for side in np.multiply(sides, (scale_h, scale_w)) * scale]
    return _resize(
        t,
        data,
        size=size,
        layout=layout,
        method=method.lower().removeprefix("bi"),
        coordinate_transformation_mode="align_corners" if align_corners else "asymmetric",
        rounding_method="",
    )


def _pool(
    op: str,
    spatial: int,
    t: Translation,
    data: Value,
    *,
    pool_size: Any = 1,
    strides: Any = 1,
    dilation: Any = 1,
    padding: Any = 0,
    layout: str = "",
    out_layout: str = "",
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Value:
    layout = layout or _DATA[spatial]
    data = _arranged(t, data, layout, _DATA[spatial])
    window = _window(spatial, strides, dilation, padding)
    window["pool_size"] = _repeated(pool_size, spatial)
    counting: Any = {"count_include_pad": count_include_pad} if op == "nn.avg_pool2d" else {}
    result = idioms.slide(t, op, data, ceil_mode=ceil_mode, **window, **counting)
    for side, count in enumerate(result.shape[2:] if ceil_mode else ()):
        reach = (window["pool_size"][side] - 1) * window["dilation"][side] + 1
        room = data.shape[2 + side] + sum(window["padding"][side::spatial]) - reach
        if (count - 1) * window["strides"][side] < room:
            raise UnsupportedError("ceil_mode adds a window that holds only padding")
    return _arranged(t, result, _DATA[spatial], out_layout or layout)


def _adaptive_pool(
    op: str,
    t: Translation,
    data: Value,
    *,
    output_size: Any = None,
    layout: str = "NCHW",
    out_layout: str = "",
) -> Value:
    data = _arranged(t, data, layout, "NCHW")
    sides = data.shape[2:]
    wanted = _repeated(output_size, 2) if output_size else sides
    if any(side % count for side, count in zip(sides, wanted, strict=True)):
        raise UnsupportedError(f"output_size {list(wanted)} must divide {list(sides)}")
    size = tuple(side // count for side, count in zip(sides, wanted, strict=True))
    result = t.emit(op, data, pool_size=size, strides=size)
    return _arranged(t, result, "NCHW", out_layout or layout)


def _global_pool(
    op: str, t: Translation, data: Value, *, layout: str = "NCHW", out_layout: str = ""
) -> Value:
    return _adaptive_pool(op, t, data, output_size=1, layout=layout, out_layout=out_layout)


def _layout_transform(t: Translation, data: Value, *, src_layout: str, dst_layout: str) -> Value:
    if not (src_layout + dst_layout).isupper():
        raise UnsupportedError("layouts with split axes are not supported")
    return _arranged(t, data, src_layout, dst_layout)


OPERATORS: dict[str, Converter] = {
    **{f"nn.conv{spatial}d": partial(_conv, spatial) for spatial in (1, 2)},
    **{
        name: converter
        for kind, op in (("max", "nn.max_pool2d"), ("avg", "nn.avg_pool2d"))
        for name, converter in {
            f"nn.{kind}_pool1d": partial(_pool, op, 1),
            f"nn.{kind}_pool2d": partial(_pool, op, 2),
            f"nn.global_{kind}_pool2d": partial(_global_pool, op),
            f"nn.adaptive_{kind}_pool2d": partial(_adaptive_pool, op),
            f"contrib.adaptive_{kind}_pool2d": partial(_adaptive_pool, op),
        }.items()
    },
    **{f"nn.conv{spatial}d_transpose": partial(_conv_transpose, spatial) for spatial in (1, 2)},
    "image.resize2d": _resize,
    "nn.upsampling": _upsampling,
    "layout_transform": _layout_transform,
}
