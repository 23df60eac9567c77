"""Relay's convolutions and pools, in any plain layout."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from farm.errors import InputError, UnsupportedError
from farm.models import idioms
from farm.models.translation import Converter, Translation
from farm.models.values import Value

_DATA = {1: "NCW", 2: "NCHW"}
_KERNEL = {1: "OIW", 2: "OIHW"}


def result_type(out_dtype: str, operand: Value) -> str:
    """The result's type: `out_dtype`, or the operand's where the printer gave none."""
    return operand.dtype if out_dtype in ("", "void", "handle", None) else out_dtype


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
    "layout_transform": _layout_transform,
}
