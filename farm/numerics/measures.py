"""Numbers that describe one tensor of the integer run."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.graph import DType
from farm.numerics.conversion import PIECE

UNBOUNDED_ERROR = 1e9
"""Stands for an infinite or undefined error, which JSON cannot hold."""

# Masks are minus infinity, the least float, or as little as -10,000 with a logit added.
MASK = -8192.0


def find_masked(
    actual: NDArray[Any], expected: NDArray[Any], dtype: DType | None = None
) -> NDArray[np.bool_]:
    """Where both hold a mask: a logit so low that its exact value makes no difference.

    `actual` is raw values of `dtype`, if that is given. A tensor that is all low is no mask.
    """
    low = max(MASK / dtype.step, dtype.lowest / 2) if dtype else MASK
    masked = np.asarray((expected <= MASK) & (actual <= low))
    return masked if masked.size == 1 or not masked.all() else np.zeros_like(masked)


def relative_error(actual: NDArray[Any], expected: NDArray[Any], scale: float = 1.0) -> float:
    """The norm of `actual * scale - expected` over the norm of `expected`."""
    actual, expected = actual.reshape(-1), expected.reshape(-1)
    distance = size = 0.0
    with np.errstate(all="ignore"):
        for start in range(0, expected.size, PIECE):
            piece = expected[start : start + PIECE].astype(np.float64)
            gap = np.multiply(actual[start : start + PIECE], scale, dtype=np.float64) - piece
            distance += float(np.square(gap).sum())
            size += float(np.square(piece).sum())
    if distance == 0:
        return 0.0
    error = math.sqrt(distance / size) if size else math.inf
    return error if error < UNBOUNDED_ERROR else UNBOUNDED_ERROR


def commonest_share(values: NDArray[Any]) -> float:
    """The share of elements that have the commonest value.

    It is exact where that share is well over a half, since the value is taken from a sample.
    """
    flat = values.reshape(-1)
    sample = flat[np.random.default_rng(0).integers(flat.size, size=1001)]
    return int(np.count_nonzero(flat == np.sort(sample)[500])) / flat.size


def may_overflow(left: NDArray[Any], right: NDArray[Any], terms: int) -> bool:
    """Whether a sum of `terms` products of these could pass 63 bits."""
    if _peak(left) * _peak(right) * terms < 1 << 62:
        return False
    # By Cauchy and Schwarz, no sum is above the product of the two tensors' norms.
    norms = (math.sqrt(np.square(x, dtype=np.float64).sum()) for x in (left, right))
    return math.prod(norms) >= 1 << 62


def _peak(values: NDArray[Any]) -> int:
    return max(int(values.max()), -int(values.min()))
