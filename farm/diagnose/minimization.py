"""Delta debugging: the least part of a list, or of an array's rows, that still has an effect."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")


def minimize(
    items: Sequence[Item], suffices: Callable[[list[Item]], bool], least: int = 0
) -> list[Item]:
    """A part of `items` that suffices, and from which no single item can be dropped.

    `items` as a whole must suffice. Halves are dropped first, then quarters, and so on.
    """
    kept, size = list(items), len(items)
    refused: set[tuple[int, ...]] = set()
    places = list(range(len(kept)))
    while size:
        before = len(places)
        for start in reversed(range(0, len(places), size)):
            rest = places[:start] + places[start + size :]
            if len(rest) < least or tuple(rest) in refused:
                continue
            if suffices([kept[place] for place in rest]):
                places = rest
            else:
                refused.add(tuple(rest))
        if size == 1 and len(places) == before:
            break
        size = -(-min(size, len(places)) // 2)
    return [kept[place] for place in places]


_MOST_PIECES = 32


def flatten_rows(rows: NDArray[Any], plain: int, accept: Callable[[NDArray[Any]], bool]) -> None:
    """Offers `accept` copies of `rows` in which ever more of them are `plain`."""
    varied = np.flatnonzero((rows != plain).reshape(len(rows), -1).any(axis=1))
    if not len(varied):
        return

    def suffices(pieces: list[NDArray[np.intp]]) -> bool:
        plainer = np.full_like(rows, plain)
        for piece in pieces:
            plainer[piece] = rows[piece]
        return accept(plainer)

    minimize(np.array_split(varied, min(len(varied), _MOST_PIECES)), suffices)
