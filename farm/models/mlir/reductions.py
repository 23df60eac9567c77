"""Finds the product, convolution, pooling or plain reduction that a structured op's loops are."""

from collections.abc import Collection
from math import prod
from typing import Any

import numpy as np

from farm.errors import UnsupportedError
from farm.graph import FLOAT
from farm.models import idioms
from farm.models.mlir.labelled import (
    Axes,
    Label,
    Labelled,
    Window,
    as_array,
    as_value,
    framed,
    grouped,
    ordered,
    settled,
    unrolled,
)
from farm.models.mlir.translation import MlirTranslation, extremes
from farm.models.values import Value

_FOLDS = {"sum": np.add, "max": np.maximum, "min": np.minimum, "product": np.multiply}


def reduce(t: MlirTranslation, kind: str, x: Labelled, loops: Axes, dtype: str) -> Labelled:
    """The sum, max, min or product over the loops. `dtype` is the type that MLIR gives it."""
    x = settled(t, x)
    repeats = prod(extent for loop, extent in loops.items() if loop not in x.loops)
    if isinstance(x.data, np.ndarray):
        along = tuple(at for at, label in enumerate(x.axes) if label in loops)
        with np.errstate(all="ignore"):
            total = _FOLDS[kind].reduce(as_array(x, list(x.axes)), along)
            total = {"sum": total * repeats, "product": total**repeats}.get(kind, total)
        return Labelled(np.asarray(total).astype(dtype), _without(x.axes, loops))
    if kind == "product":
        raise UnsupportedError("a product over a dimension is computed only for constants")
    if not t.is_float and dtype not in ("bool", "int64"):
        x = Labelled(t.cast(as_value(t, x), dtype), x.axes)
    x = _pool(t, kind, x) if 0 < len(x.windows) <= 2 and kind != "min" else unrolled(t, x)
    value, frame = framed(t, x)
    if along := tuple(at for at, label in enumerate(frame) if label in loops):
        if kind == "min":
            value = idioms.reduce_axes(t, kind, value, along, keep=True)
        else:
            value = t.node(kind, value, axis=along, keepdims=True)
    if kind == "sum":
        value = t.node("multiply", value, t.scalar(repeats, value.dtype))
    return Labelled(value, _without(x.axes, loops))


def contract(
    t: MlirTranslation, left: Labelled, right: Labelled, loops: Axes, dtype: str
) -> Labelled | None:
    """The sum of products over the loops, or None if the factors share too few of them."""
    data, weight = sorted((settled(t, left), settled(t, right)), key=_is_weight)
    is_constant = not any(isinstance(x.data, Value) for x in (data, weight))
    if is_constant or not all(loop in data.loops and loop in weight.loops for loop in loops):
        return None
    # Only the elementwise form shows a norm's squares as such.
    if data.data is weight.data and list(data.axes) == list(weight.axes):
        return None
    result = FLOAT if t.is_float else dtype
    data, weight = (_as_factor(t, x, result) for x in (data, unrolled(t, weight)))
    slides = len(data.windows) <= 2 and not any(w.position in weight.axes for w in data.windows)
    data = data if slides else unrolled(t, data)
    shared = {label: extent for label, extent in data.axes.items() if label in weight.axes}
    terms, batch = {x: n for x, n in shared.items() if x in loops}, _without(shared, loops)
    rows, columns = _without(data.axes, shared), _without(weight.axes, {*shared, *loops})
    # With its channels before its pixels, an image is multiplied without being transposed.
    if data.windows or (len(_trailing(data, shared)) > 1 and not batch):
        return _convolve(t, data, weight, batch, terms, columns, result)
    matrix = as_value(t, ordered(t, data, [*batch, *rows, *terms]))
    if batch:
        matrix = t.reshaped(matrix, [prod(group.values()) for group in (batch, rows, terms)])
        product = t.node("matmul", matrix, grouped(t, weight, batch, terms, columns), dtype=result)
        return Labelled(product, batch | rows | columns)
    if matrix.shape[-1] != prod(terms.values()) or len(matrix.shape) < 2:
        matrix = t.reshaped(matrix, [prod(rows.values()), prod(terms.values())])
    if next(iter(weight.axes)) in terms:
        product = t.node("matmul", matrix, grouped(t, weight, terms, columns), dtype=result)
    else:
        product = t.node("linear", matrix, grouped(t, weight, columns, terms), dtype=result)
    return Labelled(product, rows | columns)


def _is_weight(x: Labelled) -> tuple[bool, bool]:
    return not x.windows, not isinstance(x.data, Value) or x.data.kind == "constant"


def _as_factor(t: MlirTranslation, x: Labelled, dtype: str) -> Labelled:
    return Labelled(t.narrowest(t.cast(as_value(t, x, dtype), dtype)), x.axes)


def _without(axes: Axes, labels: Collection[Label]) -> Axes:
    return {label: extent for label, extent in axes.items() if label not in labels}


def _trailing(x: Labelled, channels: Collection[Label]) -> list[Label]:
    """The labels that come after all of the channels."""
    labels = list(x.axes)
    return labels[max((labels.index(label) + 1 for label in channels), default=0) :]


class _Image:
    """A tensor as NCHW. Its height and width are its windows, or else its last axes."""

    def __init__(self, t: MlirTranslation, x: Labelled, channels: Axes, fill: float) -> None:
        spare = [label for label in _trailing(x, channels) if not isinstance(label, Window)]
        chosen = list[Label]([*x.windows, *spare[::-1]])[:2]
        self._t, self._sides = t, [label for label in x.axes if label in chosen]
        self._extents = x.axes
        self.batch = _without(x.axes, {*channels, *chosen})
        self.pixels, margins = self._unpadded(x, fill)
        self._windows = [side if isinstance(side, Window) else None for side in self._two()]
        before, after = zip(*(margins.get(side, (0, 0)) for side in self._two()), strict=True)
        self.sliding: dict[str, Any] = {
            "strides": tuple(window.stride if window else 1 for window in self._windows),
            "dilation": tuple(window.dilation if window else 1 for window in self._windows),
            "padding": (*before, *after),
        }
        self.taps: list[Axes] = [{one.tap: one.taps} if one else {} for one in self._windows]

    def value(self, batch: Axes, channels: Axes) -> Value:
        sides = ({} if side is None else {side: self.pixels.axes[side]} for side in self._two())
        return grouped(self._t, self.pixels, batch, channels, *sides)

    def result(self, value: Value, leading: Axes) -> Labelled:
        """A result over the image, without the positions that the loops do not reach."""
        sides: Axes = dict(
            (side.position, side.positions)
            if isinstance(side, Window)
            else (side, self._extents[side])
            for side in self._sides
        )
        ends = [1, *sides.values()][-2:]
        if list(value.shape[2:]) != ends:
            value = idioms.cut(self._t, value, [2, 3], [0, 0], ends)
        return Labelled(value, {**leading, **sides})

    def _two(self) -> list[Label | None]:
        return [None, *self._sides][-2:]

    def _unpadded(
        self, x: Labelled, fill: float
    ) -> tuple[Labelled, dict[Label | None, tuple[int, int]]]:
        """The tensor before it was padded with `fill`, and the margins, if only sides have any."""
        value = as_value(self._t, x)
        step = self._t.step(value, "nn.pad")
        if not step or step.attributes["pad_value"] != fill:
            return x, {}
        # Since the padding, the tensor may have been reshaped. An axis is known by its strides.
        extents = list(x.axes.values())
        sides = {
            (prod(extents[at:]), prod(extents[at + 1 :])): label
            for at, label in enumerate(x.axes)
            if label in self._sides
        }
        widths = step.attributes["pad_width"]
        margins = {
            sides.get((prod(value.shape[at:]), prod(value.shape[at + 1 :]))): pair
            for at, pair in enumerate(zip(widths[::2], widths[1::2], strict=True))
            if any(pair)
        }
        if None in margins:
            return x, {}
        axes = {label: extent - sum(margins.get(label, ())) for label, extent in x.axes.items()}
        return Labelled(step.operands[0], axes), margins


def _convolve(
    t: MlirTranslation,
    data: Labelled,
    weight: Labelled,
    groups: Axes,
    depth: Axes,
    filters: Axes,
    dtype: str,
) -> Labelled:
    image = _Image(t, data, groups | depth, 0)
    pixels = image.value(image.batch, groups | depth)
    kernel = grouped(t, weight, groups | filters, depth, *image.taps)
    count = prod(groups.values())
    result = t.node("nn.conv2d", pixels, kernel, dtype=dtype, groups=count, **image.sliding)
    return image.result(result, image.batch | groups | filters)


def _pool(t: MlirTranslation, kind: str, x: Labelled) -> Labelled:
    dtype = as_value(t, x).dtype
    if kind == "sum" and dtype != FLOAT:
        return _convolve(t, x, Labelled(np.ones((), dtype), {}), {}, {}, {}, dtype)
    image = _Image(t, x, {}, 0 if kind == "sum" else extremes(dtype)[0])
    channels = dict(list(image.batch.items())[-1:])
    pixels = image.value(_without(image.batch, channels), channels)
    size = tuple(prod(taps.values()) for taps in image.taps)
    window = {"pool_size": size, **image.sliding}
    if kind == "max":
        return image.result(t.node("nn.max_pool2d", pixels, **window), image.batch)
    mean = image.result(
        t.node("nn.avg_pool2d", pixels, count_include_pad=True, **window), image.batch
    )
    return Labelled(t.node("multiply", as_value(t, mean), t.scalar(prod(size), FLOAT)), mean.axes)
