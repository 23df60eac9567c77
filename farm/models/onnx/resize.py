"""ONNX's Resize, and Upsample, which came before it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from farm.errors import InputError
from farm.graph import resolve_axes
from farm.models import resampling
from farm.models.onnx.translation import OnnxTranslation
from farm.models.translation import Converter
from farm.models.values import Value


def _resize(
    t: OnnxTranslation,
    data: Value,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    *,
    antialias: int = 0,
    axes: Sequence[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Value:
    if t.opset < 11:
        # Its second operand was the scales.
        return _upsample(t, data, roi, mode=mode)
    axes = resolve_axes(range(len(data.shape)) if axes is None else axes, len(data.shape))
    old = [data.shape[axis] for axis in axes]
    scales, sizes = t.static(scales, "scales"), t.static(sizes, "sizes")
    if len(sizes or scales or ()) != len(axes):
        raise InputError(f"it needs {len(axes)} scales or sizes")
    if sizes:
        scales = np.divide(sizes, old).tolist()
        if keep_aspect_ratio_policy != "stretch":
            scale = {"not_larger": min, "not_smaller": max}[keep_aspect_ratio_policy](scales)
            scales, sizes = [scale] * len(old), [int(scale * extent + 0.5) for extent in old]
    else:
        sizes = _scaled(old, scales)
    for axis, before, after, scale in zip(axes, old, sizes, scales, strict=True):
        if scale == 1:
            continue
        at = resampling.source_positions(coordinate_transformation_mode, before, after, scale)
        if mode == "nearest":
            data = resampling.nearest(t, data, axis, resampling.ROUNDINGS[nearest_mode](at))
        else:
            kernel = resampling.kernel_of(mode, cubic_coeff_a)
            widening = max(1 / scale, 1) if antialias else 1
            data = resampling.interpolate(
                t, data, axis, at, kernel, bool(exclude_outside), widening
            )
    return data


def _upsample(t: OnnxTranslation, data: Value, scales: Any, *, mode: str = "nearest") -> Value:
    scales = t.static(scales, "scales")
    steps = zip(data.shape, _scaled(data.shape, scales), scales, strict=True)
    for axis, (before, after, scale) in enumerate(steps):
        if scale == 1:
            continue
        at = resampling.source_positions("asymmetric", before, after, scale)
        if mode == "nearest":
            data = resampling.nearest(t, data, axis, np.floor(at) if scale > 1 else np.ceil(at))
        else:
            kernel = resampling.kernel_of(mode.removeprefix("bi"), 0)
            data = resampling.interpolate(t, data, axis, at, kernel)
    return data


def _scaled(extents: Sequence[int], scales: Sequence[float]) -> list[int]:
    return [int(np.float32(scale) * n) for n, scale in zip(extents, scales, strict=True)]


OPERATORS: dict[str, Converter] = {"Resize": _resize, "Upsample": _upsample}
