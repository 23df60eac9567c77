"""Reads a tensor at indices that depend on the loops, for an indexing map or an extract."""

import operator
from collections.abc import Callable, Collection, Sequence
from math import prod
from typing import Any

import numpy as np

from farm.errors import InputError, UnsupportedError
from farm.graph import FLOAT, Shape
from farm.models import idioms
from farm.models.mlir.labelled import (
    Label,
    Labelled,
    Tokens,
    Window,
    as_array,
    as_value,
    common_axes,
    framed,
    settled,
    unrolled,
)
from farm.models.mlir.translation import MlirTranslation
from farm.models.values import Value

_AFFINE: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "mul": operator.mul,
    "mod": operator.mod,
    "floordiv": operator.floordiv,
    "ceildiv": lambda left, right: -(-left // right),
}


def affine(t: MlirTranslation, expression: Any, loops: Sequence[Labelled]) -> Labelled:
    """The value of an affine expression, given that of each of its variables."""
    if isinstance(expression, int):
        return Labelled(np.array(expression), {})
    kind, *parts = expression
    if kind == "loop":
        variable: Labelled = loops[parts[0]]
        return variable
    sides = [settled(t, affine(t, part, loops)) for part in parts]
    if any(isinstance(side.data, Value) for side in sides):
        raise UnsupportedError("an affine map is applied only to constants")
    axes = common_axes(sides)
    t.spend(prod(axes.values()))
    with np.errstate(all="ignore"):
        return Labelled(np.asarray(_AFFINE[kind](*(as_array(x, list(axes)) for x in sides))), axes)


def read(
    t: MlirTranslation,
    table: Labelled,
    shape: Shape,
    indices: Sequence[Labelled],
    reduced: Collection[Label] = (),
) -> Labelled:
    """The tensor's element at the indices, over their labels. A window may span a reduced one."""
    checked = [_checked(t, index, extent) for index, extent in zip(indices, shape, strict=True)]
    # The tensor's own labels are made negative, to keep them apart from the loops.
    table = table.renamed({axis: ~axis for axis in range(len(shape))})
    wanted: dict[Label, Labelled] = {~a: x for a, x in enumerate(checked) if ~a in table.axes}
    labels = [label for index in wanted.values() for label in index.axes]
    if len(set(labels)) < len(labels):
        return _gather(t, table, wanted)
    for label, index in wanted.items():
        if isinstance(table.data, Value) and (window := _window(index, reduced)):
            table = table.renamed({label: window})
        elif _is_in_order(index, table.axes[label]):
            table = table.spliced(label, index.axes)
        else:
            table = _take(t, table, label, index)
    return table


def _checked(t: MlirTranslation, index: Labelled, extent: int) -> Labelled:
    """An index without the labels that it does not depend on. A constant one is in range."""
    if isinstance(tokens := index.data, Tokens):
        if np.array_equal(tokens.table[:extent], np.arange(extent)) and extent > 1:
            return index
        index = settled(t, index)
    if not isinstance(index.data, np.ndarray):
        return unrolled(t, index)
    array, axes = as_array(index, list(index.axes)), dict(index.axes)
    for position, label in reversed(list(enumerate(axes))):
        if not np.ptp(array, position).any():
            array = array.take(0, position)
            del axes[label]
    if array.min() < 0 or array.max() >= extent:
        raise InputError(f"an index is outside the {extent} positions of its dimension")
    return Labelled(np.asarray(array), axes)


def _is_in_order(index: Labelled, extent: int) -> bool:
    data = index.data
    return isinstance(data, np.ndarray) and np.array_equal(data.ravel(), np.arange(extent))


def _window(index: Labelled, reduced: Collection[Label]) -> Window | None:
    order = sorted(index.loops, key=lambda loop: loop in reduced)
    if not isinstance(index.data, np.ndarray) or [x in reduced for x in order] != [False, True]:
        return None
    array = as_array(index, order)
    window = Window(
        order[0], order[1], len(array), len(array.T), int(array[1, 0]), int(array[0, 1])
    )
    return window if np.array_equal(array, window.indices) else None


def _take(t: MlirTranslation, table: Labelled, label: Label, index: Labelled) -> Labelled:
    table = settled(t, table)
    if isinstance(table.data, np.ndarray) and (not t.is_float or table.data.dtype.kind != "f"):
        index = settled(t, index)
    if isinstance(table.data, np.ndarray) and isinstance(index.data, np.ndarray):
        axes = table.spliced(label, index.axes).axes
        t.spend(prod(axes.values()))
        own = list(table.axes)
        return Labelled(as_array(table, own).take(index.data.ravel(), own.index(label)), axes)
    value, frame = framed(t, table)
    axis = frame.index(label)
    if isinstance(tokens := index.data, Tokens):
        t.rows[tokens.source] = min(table.axes[label], t.rows.get(tokens.source, tokens.table.size))
        taken = t.node("take", value, tokens.source, axis=axis)
    elif isinstance(index.data, np.ndarray):
        taken = idioms.take(t, value, axis, as_array(index, list(index.axes)))
    elif as_value(t, index).dtype == FLOAT:
        raise UnsupportedError("an index is computed from floats")
    else:
        taken = t.node("take", value, as_value(t, index), axis=axis)
    return table.spliced(label, index.axes, taken)


def _gather(t: MlirTranslation, table: Labelled, wanted: dict[Label, Labelled]) -> Labelled:
    """Takes single elements, where several dimensions follow one loop, as a diagonal's do."""
    indices = [settled(t, wanted[label]) for label in table.axes]
    if any(isinstance(index.data, Value) for index in indices):
        raise UnsupportedError("an index that is data can only choose whole slices")
    axes, extents = common_axes(indices), list(table.axes.values())
    t.spend(prod(axes.values()))
    places = np.ravel_multi_index([as_array(index, list(axes)) for index in indices], extents)
    flat, index = Labelled(table.data, {-1: prod(extents)}), Labelled(np.asarray(places), axes)
    return (
        flat.spliced(-1, axes) if _is_in_order(index, prod(extents)) else _take(t, flat, -1, index)
    )
