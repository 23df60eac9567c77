"""Converts between real values and the raw integers that hardware holds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.graph import DType

ALIGNMENT = 64
PIECE = 1 << 16
"""Large tensors are handled in pieces of so many elements, which stay in the processor's cache."""


def storage_type(dtype: DType) -> str:
    """NumPy's and TVM's name for what holds the values of a type."""
    if dtype.kind == "float":
        return "float32"
    return "int32" if dtype.signed else "uint32"


def container(dtype: DType) -> str:
    """The narrowest of NumPy's types that holds an integer type."""
    return f"{dtype.kind}{next(bits for bits in (8, 16, 32) if bits >= dtype.width)}"


def aligned_empty(size: int, dtype: str) -> NDArray[Any]:
    """A flat array of 32-bit elements, placed so that TVM can use it without a copy."""
    room = np.empty(size + ALIGNMENT // 4, dtype)
    start = -room.ctypes.data % ALIGNMENT // 4
    return room[start : start + size]


def to_raw(real: NDArray[Any], dtype: DType) -> tuple[NDArray[Any], int]:
    """The raw values, rounded to nearest and saturated, and how many of them did not fit."""
    flat = real.reshape(-1)
    raw, saturated = aligned_empty(flat.size, storage_type(dtype)), 0
    # Scaling by a power of two is exact in float32 too, but the limits are not.
    exact = np.result_type(flat, np.float32)
    for start in range(0, flat.size, PIECE):
        with np.errstate(over="ignore"):
            piece = np.multiply(flat[start : start + PIECE], 1 / dtype.step, dtype=exact)
        np.rint(piece, out=piece)
        if not dtype.lowest <= float(piece.min()) <= float(piece.max()) <= dtype.highest:
            fitted = np.nan_to_num(piece.astype(np.float64)).clip(dtype.lowest, dtype.highest)
            saturated += int(np.count_nonzero(fitted != piece))
            piece = fitted
        raw[start : start + PIECE] = piece
    return raw.reshape(real.shape), saturated


def to_real(raw: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """The real values: integers in their own type, and fixed point exactly, as float64."""
    return np.asarray(raw.astype(container(dtype)) if dtype.wraps else raw * dtype.step)


def first_outside(real: NDArray[Any], dtype: DType) -> tuple[int, ...] | None:
    """The index of the first value that the type cannot hold."""
    low, high = (
        (end + slack) * dtype.step for end, slack in ((dtype.lowest, -0.5), (dtype.highest, 0.5))
    )
    if low <= float(real.min()) and float(real.max()) <= high:
        return None
    wide = real.astype(np.float64)
    position = np.argmax(~((wide >= low) & (wide <= high)))
    return tuple(map(int, np.unravel_index(position, real.shape)))
