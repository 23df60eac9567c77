"""Resizing, one axis at a time: a lookup for the nearest element, and a product for the rest."""

from collections.abc import Callable
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import InputError, UnsupportedError
from farm.graph import FLOAT
from farm.models import idioms
from farm.models.translation import Translation
from farm.models.values import Value

Reals = NDArray[np.floating[Any]]
Kernel = Callable[[Reals], Reals]
"""The weight of an element at a distance. It is 0 from 2 on."""

ROUNDINGS: dict[str, Callable[[Reals], Reals]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
}


def source_positions(mode: str, old: int, new: int, scale: float) -> Reals:
    """Where each new element lies among the old ones. As in runtimes, float32 decides ties."""
    if new < 1 or not scale > 0:
        raise InputError(f"an axis of {old} cannot be resized to {new}")
    idioms.require_size([old, new])
    at, scale = np.arange(new, dtype=np.float32), float(np.float32(scale))
    centred = (at + 0.5) / scale - 0.5
    positions = {
        "asymmetric": at / scale,
        "align_corners": at * (old - 1) / max(new - 1, 1),
        "half_pixel": centred,
        "pytorch_half_pixel": centred * (new > 1),
        "half_pixel_symmetric": centred + (old - new / scale) / 2,
        "tf_half_pixel_for_nn": (at + 0.5) / scale,
    }
    if mode not in positions:
        raise UnsupportedError(f"coordinate_transformation_mode {mode!r} is not supported")
    return np.asarray(positions[mode])


def nearest(t: Translation, data: Value, axis: int, positions: Reals) -> Value:
    """The elements at whole positions along an axis."""
    indices = positions.clip(0, data.shape[axis] - 1)
    return t.emit("take", data, t.literal(indices, "int32"), axis=axis)


def kernel_of(method: str, cubic_alpha: float) -> Kernel:
    if method not in ("linear", "cubic"):
        raise UnsupportedError(f"the method {method!r} is unknown")
    return partial(_cubic, cubic_alpha) if method == "cubic" else lambda d: np.maximum(1 - d, 0)


def _cubic(alpha: float, d: Reals) -> Reals:
    near = ((alpha + 2) * d - (alpha + 3)) * d * d + 1
    return np.where(d <= 1, near, alpha * (((d - 5) * d + 8) * d - 4) * (d < 2))


def interpolate(
    t: Translation,
    data: Value,
    axis: int,
    positions: Reals,
    kernel: Kernel,
    exclude_outside: bool = False,
    widening: float = 1.0,
) -> Value:
    """Weighted sums along an axis. Past its ends stands the last element, unless excluded."""
    if data.dtype != FLOAT:
        raise UnsupportedError("integers can be resized only to the nearest element")
    old, reach = data.shape[axis], ceil(2 * widening)
    idioms.require_size([len(positions), 2 * reach])
    taps = np.floor(positions).astype(int)[:, None] + np.arange(1 - reach, reach + 1)
    weights = kernel(abs(taps - positions[:, None]) / widening)
    if exclude_outside:
        weights = weights * (taps >= 0) * (taps < old)
    matrix = np.zeros((len(positions), old), np.float32)
    places = np.arange(len(positions))[:, None], taps.clip(0, old - 1)
    np.add.at(matrix, places, weights / weights.sum(axis=1, keepdims=True))
    order = list(range(len(data.shape)))
    order[axis], order[-1] = order[-1], axis
    result = t.emit("linear", idioms.permute(t, data, order), t.literal(matrix, FLOAT))
    return idioms.permute(t, result, order)
