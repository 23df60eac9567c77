"""The ops of the tensor dialect that move elements."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import InputError, UnsupportedError
from farm.graph import Shape
from farm.models import idioms
from farm.models.mlir.function import MlirOp
from farm.models.mlir.indexing import read
from farm.models.mlir.labelled import Axes, Labelled, as_array, as_value, counter, dense, settled
from farm.models.mlir.translation import MlirTranslation
from farm.models.values import Value

# In a list of offsets, sizes or strides, this stands for the next operand.
_DYNAMIC = -(1 << 63)


def reshape(t: MlirTranslation, op: MlirOp, x: Labelled, *sizes: Labelled) -> Labelled:
    return reshaped(t, x, op.operands[0].shape, op.results[0].shape)


def reshaped(t: MlirTranslation, x: Labelled, old: Shape, new: Shape) -> Labelled:
    """The tensor under another shape. No data moves if the axes that merge are in order."""
    if prod(old) != prod(new):
        raise InputError(f"cannot reshape {list(old)} into {list(new)}")
    own, pieces = list(x.axes), {}
    for before, after in _matching_axes(old, new):
        if not before.keys() & x.axes.keys():
            continue
        first = next(at for at, label in enumerate(own) if label in before)
        if own[first : first + len(before)] != list(before):
            return Labelled.whole(dense(t, x, old).data, new)
        pieces[first] = after
    return Labelled(x.data, {k: n for first in sorted(pieces) for k, n in pieces[first].items()})


def _matching_axes(old: Shape, new: Shape) -> list[tuple[Axes, Axes]]:
    """The shortest runs of axes that hold the same elements in both shapes."""
    left, right = ([(at, n) for at, n in enumerate(shape) if n != 1] for shape in (old, new))
    runs: list[tuple[Axes, Axes]] = []
    while left:
        before: Axes = dict([left.pop(0)])
        after: Axes = {}
        while (gap := prod(before.values()) - prod(after.values())) != 0:
            (after if gap > 0 else before).update([(right if gap > 0 else left).pop(0)])
        runs.append((before, after))
    return runs


def extract_slice(t: MlirTranslation, op: MlirOp, x: Labelled, *dynamic: Labelled) -> Labelled:
    offsets, sizes, strides = _statics(t, op, dynamic, "offsets", "sizes", "strides")
    indices = map(counter, range(len(sizes)), sizes, offsets, strides)
    cut = read(t, x, op.operands[0].shape, list(indices))
    return reshaped(t, cut, tuple(sizes), op.results[0].shape)


def insert_slice(
    t: MlirTranslation, op: MlirOp, x: Labelled, into: Labelled, *dynamic: Labelled
) -> Labelled:
    offsets, sizes, strides = _statics(t, op, dynamic, "offsets", "sizes", "strides")
    shape, into = op.results[0].shape, settled(t, into)
    ends = [at + (n - 1) * step + 1 for at, n, step in zip(offsets, sizes, strides, strict=True)]
    if min(offsets) < 0 or min(strides) < 1 or any(np.greater(ends, shape)):
        raise InputError(f"the slice is not inside {list(shape)}")
    piece = _stored(t, reshaped(t, x, op.operands[0].shape, tuple(sizes)), tuple(sizes))
    place = tuple(map(slice, offsets, ends, strides))
    if isinstance(piece, np.ndarray) and isinstance(into.data, np.ndarray):
        whole = np.array(_stored(t, into, shape))
        whole[place] = piece
        return Labelled.whole(whole, shape)
    value, fill = _in_graph(t, piece, op), into.number or 0
    for axis, step in enumerate(strides):
        value = _spread(t, value, axis, step, fill)
    widths = list(zip(offsets, np.subtract(shape, ends).tolist(), strict=True))
    value = _padded(t, value, widths, fill)
    if into.number is not None:
        return Labelled.whole(value, shape)
    # The mask spans only the axes that the slice does not fill.
    partial = [size != extent for size, extent in zip(sizes, shape, strict=True)]
    mask = np.zeros([n if cut else 1 for n, cut in zip(shape, partial, strict=True)], np.int8)
    mask[tuple(part if cut else slice(None) for part, cut in zip(place, partial, strict=True))] = 1
    rest = _in_graph(t, _stored(t, into, shape), op)
    return Labelled.whole(t.node("where", t.literal(mask, value.dtype), value, rest), shape)


def _spread(t: MlirTranslation, value: Value, axis: int, step: int, fill: float) -> Value:
    """Puts `step - 1` copies of `fill` between the elements along an axis."""
    shape = list(value.shape)
    if step == 1 or shape[axis] == 1:
        return value
    widths = [(0, step - 1 if at == axis + 1 else 0) for at in range(len(shape) + 1)]
    wide = _padded(t, idioms.unsqueeze(t, value, [axis + 1]), widths, fill)
    shape[axis] *= step
    return idioms.cut(t, t.reshaped(wide, shape), [axis], [0], [1 - step])


def pad(
    t: MlirTranslation, op: MlirOp, x: Labelled, fill: Labelled, *dynamic: Labelled
) -> Labelled:
    if (number := settled(t, fill).number) is None:
        raise UnsupportedError("the padding must be one constant")
    widths = list(zip(*_statics(t, op, dynamic, "low", "high"), strict=True))
    data, shape = _stored(t, x, op.operands[0].shape), op.results[0].shape
    if isinstance(data, np.ndarray):
        t.spend(prod(shape))
        return Labelled.whole(np.pad(data, widths, constant_values=number), shape)
    return Labelled.whole(_padded(t, _in_graph(t, data, op), widths, number), shape)


def _padded(
    t: MlirTranslation, value: Value, widths: Sequence[Sequence[int]], fill: float
) -> Value:
    return idioms.pad(t, value, widths, "constant", fill) if np.any(widths) else value


def concat(t: MlirTranslation, op: MlirOp, *operands: Labelled) -> Labelled:
    shapes = (operand.shape for operand in op.operands)
    parts = [_stored(t, x, shape) for x, shape in zip(operands, shapes, strict=True) if prod(shape)]
    axis, shape = op.attributes["dim"], op.results[0].shape
    if len(arrays := [part for part in parts if isinstance(part, np.ndarray)]) == len(parts):
        t.spend(prod(shape))
        return Labelled.whole(np.concatenate(arrays, axis), shape)
    values = [_in_graph(t, part, op) for part in parts]
    return Labelled.whole(t.node("concat", *values, axis=axis), shape)


def from_elements(t: MlirTranslation, op: MlirOp, *elements: Labelled) -> Labelled:
    if len(elements) == 1:
        return elements[0]
    numbers = _numbers(t, elements, "each element")
    return Labelled.whole(np.array(numbers, op.results[0].dtype), op.results[0].shape)


def dimension(t: MlirTranslation, op: MlirOp, x: Labelled, axis: Labelled) -> Labelled:
    (position,) = _numbers(t, [axis], "the dimension")
    return Labelled(np.array(op.operands[0].shape[position]), {})


def scan(t: MlirTranslation, op: MlirOp, x: Labelled, *outputs: Labelled) -> Labelled:
    """A running sum, with which PyTorch's transformers count positions."""
    data, shape = _stored(t, x, op.operands[0].shape), op.results[0].shape
    steps = [inner.name[:-1] for inner in op.body.ops] if op.body else []
    if isinstance(data, Value) or steps != ["arith.add"] or not op.attributes["inclusive"]:
        raise UnsupportedError("only the inclusive sums of constants are computed")
    return Labelled.whole(data.cumsum(op.attributes["dimension"], data.dtype), shape)


def _stored(t: MlirTranslation, x: Labelled, shape: Shape) -> Value | NDArray[Any]:
    """The tensor in its own shape, as a value or a constant."""
    x = settled(t, dense(t, x, shape))
    if isinstance(x.data, Value):
        return t.reshaped(x.data, shape)
    return as_array(x, range(len(shape)))


def _in_graph(t: MlirTranslation, data: Value | NDArray[Any], op: MlirOp) -> Value:
    """An operand as a value, of the type in which the op's result is held."""
    dtype = op.results[0].dtype
    value = t.reshaped(as_value(t, Labelled.whole(data, data.shape)), data.shape)
    return value if t.is_float else t.cast(value, "int32" if dtype == "bool" else dtype)


def _numbers(t: MlirTranslation, operands: Sequence[Labelled], what: str) -> list[Any]:
    if None in (numbers := [settled(t, operand).number for operand in operands]):
        raise UnsupportedError(f"{what} must be a constant")
    return numbers


def _statics(
    t: MlirTranslation, op: MlirOp, dynamic: Sequence[Labelled], *lists: str
) -> list[list[int]]:
    given = iter(_numbers(t, dynamic, "each offset and size"))
    return [
        [next(given) if entry == _DYNAMIC else entry for entry in op.attributes[f"static_{name}"]]
        for name in lists
    ]
