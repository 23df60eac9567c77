"""Tensors whose axes carry labels, so that a broadcast or a transposition needs no node.

Between ops, a label is a dimension of the MLIR tensor. Inside a structured op, it is a loop. Data
moves only when an op needs its operands in one order, so a network that is written channels last
runs channels first from its first convolution on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.graph import FLOAT, Shape
from farm.models import idioms
from farm.models.mlir.translation import MlirTranslation
from farm.models.values import Value


@dataclass(frozen=True)
class Window:
    """The label of an axis that is read at `position * stride + tap * dilation`, of two loops."""

    position: int
    tap: int
    positions: int
    taps: int
    stride: int
    dilation: int

    @property
    def indices(self) -> NDArray[np.int64]:
        starts = np.arange(self.positions) * self.stride
        return np.add.outer(starts, np.arange(self.taps) * self.dilation)


@dataclass(frozen=True, eq=False)
class Tokens:
    """An elementwise function of an integer input, which may yet turn out to be indices."""

    source: Value
    table: NDArray[Any]
    """The function at 0, 1, 2 and so on."""
    given: NDArray[Any]
    """The function of the input's own values, which are built in for any other use."""


Label = int | Window
Axes = dict[Label, int]


@dataclass(frozen=True, eq=False)
class Labelled:
    """Data, with the label and the extent of each axis, in the order of its elements.

    Axes of extent 1 are left out. The tensor is the same all along a label that it lacks.
    """

    data: Value | NDArray[Any] | Tokens
    axes: Axes

    @staticmethod
    def whole(data: Value | NDArray[Any] | Tokens, shape: Shape) -> "Labelled":
        return Labelled(data, {axis: extent for axis, extent in enumerate(shape) if extent != 1})

    @property
    def windows(self) -> list[Window]:
        return [label for label in self.axes if isinstance(label, Window)]

    @property
    def loops(self) -> list[int]:
        """The labels, with a window's two in its place."""
        pairs = ((x.position, x.tap) if isinstance(x, Window) else (x,) for x in self.axes)
        return [loop for pair in pairs for loop in pair]

    @property
    def number(self) -> Any:
        """The value of a constant that is the same everywhere, or else None."""
        return self.data.item() if isinstance(self.data, np.ndarray) and not self.axes else None

    def renamed(self, labels: Mapping[Any, Label]) -> "Labelled":
        return Labelled(self.data, {labels.get(x, x): extent for x, extent in self.axes.items()})

    def spliced(self, label: Label, axes: Axes, data: Value | None = None) -> "Labelled":
        """The tensor with other axes in the place of one."""
        parts = (axes if own == label else {own: extent} for own, extent in self.axes.items())
        return Labelled(data or self.data, {x: n for part in parts for x, n in part.items()})


def counter(label: int, extent: int, start: int = 0, step: int = 1) -> Labelled:
    """The positions along one label."""
    return Labelled(np.arange(extent) * step + start, {label: extent} if extent != 1 else {})


def settled(t: MlirTranslation, x: Labelled) -> Labelled:
    """The tensor as a constant, if it is a function of an integer input."""
    if not isinstance(x.data, Tokens):
        return x
    t.built_in.add(x.data.source)
    return replace(x, data=x.data.given)


def as_array(x: Labelled, order: Sequence[Label | None]) -> NDArray[Any]:
    """A constant with an axis for each label, of extent 1 for those that it lacks."""
    assert isinstance(x.data, np.ndarray)
    own = list(x.axes)
    moved = x.data.reshape(list(x.axes.values())).transpose(
        [own.index(label) for label in order if label in own]
    )
    return moved.reshape([1 if label is None else x.axes.get(label, 1) for label in order])


def as_value(t: MlirTranslation, x: Labelled, dtype: str | None = None) -> Value:
    """The data as a tensor of the graph. A constant takes the type `dtype`, or else its own."""
    data = settled(t, x).data
    if isinstance(data, Value):
        return data
    assert isinstance(data, np.ndarray)
    dtype = FLOAT if t.is_float else dtype or data.dtype.name
    with np.errstate(over="ignore"):
        array = data.astype(dtype).reshape(list(x.axes.values()))
    return t.literal(array, dtype) if x.axes else t.scalar(array.item(), dtype)


def framed(t: MlirTranslation, x: Labelled) -> tuple[Value, list[Label | None]]:
    """The data with an axis for each label, and its labels. It keeps any axes of extent 1."""
    value, labels = as_value(t, x), iter(x.axes)
    if [extent for extent in value.shape if extent != 1] != list(x.axes.values()):
        return t.reshaped(value, list(x.axes.values())), list(labels)
    return value, [None if extent == 1 else next(labels) for extent in value.shape]


def ordered(t: MlirTranslation, x: Labelled, order: Sequence[Label | None]) -> Labelled:
    """The tensor with its elements in the order of these labels."""
    wanted = [label for label in order if label is not None and label in x.axes]
    if wanted == list(x.axes):
        return x
    axes, x = {label: x.axes[label] for label in wanted}, settled(t, x)
    if isinstance(x.data, np.ndarray):
        return Labelled(as_array(x, wanted), axes)
    value, frame = framed(t, x)
    moved = map(frame.index, wanted)
    permutation = tuple(at if label is None else next(moved) for at, label in enumerate(frame))
    return Labelled(t.node("permute_dims", value, axes=permutation), axes)


def filled(t: MlirTranslation, x: Labelled, axes: Axes) -> Labelled:
    """The tensor with exactly these axes, in their order. It is repeated along those it lacks."""
    x = ordered(t, x, list(axes))
    if x.axes.keys() == axes.keys():
        return x
    x, shape = settled(t, x), list(axes.values())
    if isinstance(x.data, np.ndarray):
        t.spend(prod(shape))
        return Labelled(np.broadcast_to(as_array(x, list(axes)), shape), axes)
    thin = t.reshaped(as_value(t, x), [x.axes.get(label, 1) for label in axes])
    return Labelled(idioms.expand(t, thin, shape), axes)


def dense(t: MlirTranslation, x: Labelled, shape: Shape) -> Labelled:
    """An MLIR tensor with every element in its row-major place."""
    return filled(t, x, Labelled.whole(x.data, shape).axes)


def grouped(t: MlirTranslation, x: Labelled, *groups: Axes) -> Value:
    """The data with one axis for each group of labels."""
    whole = filled(t, x, {label: extent for group in groups for label, extent in group.items()})
    return t.reshaped(as_value(t, whole), [prod(group.values()) for group in groups])


def unrolled(t: MlirTranslation, x: Labelled) -> Labelled:
    """The tensor with the contents of each of its windows copied out."""
    for window in x.windows:
        value, frame = framed(t, x)
        t.spend(window.positions * window.taps)
        taken = idioms.take(t, value, frame.index(window), window.indices)
        x = x.spliced(window, {window.position: window.positions, window.tap: window.taps}, taken)
    return x


def common_axes(operands: Sequence[Labelled]) -> Axes:
    """Every label of the operands. The first one's order is kept, and the others' if possible."""
    order: list[Label] = []
    for operand in operands:
        at = 0
        for label in operand.axes:
            if label not in order:
                order.insert(at, label)
            at = order.index(label) + 1
    extents = {label: extent for operand in operands for label, extent in operand.axes.items()}
    return {label: extents[label] for label in order}


def aligned(
    t: MlirTranslation, operands: Sequence[Labelled], dtype: str
) -> tuple[list[Value], Axes]:
    """Values that broadcast together, and their result's axes. The largest one does not move."""

    def rank(x: Labelled) -> tuple[bool, int, bool]:
        is_computed = isinstance(x.data, Value) and x.data.kind == "computed"
        return isinstance(x.data, Value), prod(x.axes.values()), is_computed

    everything = Labelled(operands[0].data, common_axes(operands))
    if len(set(everything.loops)) < len(everything.loops):
        operands = [unrolled(t, operand) for operand in operands]
    ranked = sorted(operands, key=rank, reverse=True)
    axes = common_axes(ranked)
    frame = framed(t, ranked[0])[1] if ranked[0].axes == axes else list(axes)
    values = []
    for operand in operands:
        value = as_value(t, ordered(t, operand, frame), dtype)
        shape = tuple(1 if label is None else operand.axes.get(label, 1) for label in frame)
        fits = (1,) * (len(shape) - len(value.shape)) + value.shape == shape
        values.append(value if fits else t.reshaped(value, shape))
    return values, axes
