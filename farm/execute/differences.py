"""Compares what hardware wrote with what it should have written."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.verdict import DifferenceMap

_GRID = 32, 64


def map_differences(
    tensor: str, wrong: NDArray[np.bool_], start: tuple[int, ...], whole: tuple[int, ...]
) -> DifferenceMap:
    """Count the wrong elements of a box of a tensor, on a grid over the whole tensor."""
    split = min(2, max(len(whole) - 1, 0))
    sizes = prod(whole[:split]), prod(whole[split:])
    index = np.argwhere(wrong) + np.array(start, np.int64)
    flat = index @ np.array([prod(whole[at + 1 :]) for at in range(len(whole))], np.int64)
    height, width = (min(size, most) for size, most in zip(sizes, _GRID, strict=True))
    cells = flat // sizes[1] * height // sizes[0] * width + flat % sizes[1] * width // sizes[1]
    counts = np.bincount(cells, minlength=height * width).reshape(height, width)
    rows, columns = ("channel", "pixel") if len(whole) == 4 else ("row", "element")
    return DifferenceMap(tensor=tensor, rows=rows, columns=columns, counts=_as_tuples(counts))


def merge_maps(maps: list[DifferenceMap]) -> DifferenceMap:
    """Add up the tiles of the first map's tensor."""
    first = maps[0]
    counts = np.sum([part.counts for part in maps if part.tensor == first.tensor], axis=0)
    return DifferenceMap(
        tensor=first.tensor, rows=first.rows, columns=first.columns, counts=_as_tuples(counts)
    )


def _as_tuples(counts: NDArray[Any]) -> tuple[tuple[int, ...], ...]:
    return tuple(map(tuple, counts.tolist()))
