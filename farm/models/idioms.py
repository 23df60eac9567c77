"""Operations that Relay and ONNX share, written with the farm's ops."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from farm.errors import InputError, UnsupportedError
from farm.graph import FLOAT, MAX_ELEMENTS, broadcast_shape, resolve_axes
from farm.models.translation import Converter, Translation
from farm.models.values import Value, require_held, require_tensor

_MAX_PIECES = 64
_FAR = 1 << 31


def unary(op: str) -> Converter:
    """The converter for one of the farm's ops of one operand."""
    return lambda t, data: t.emit(op, data)


def binary(op: str) -> Converter:
    """The converter for one of the farm's ops of two operands."""

    def convert(t: Translation, left: Value, right: Value) -> Value:
        require_tensor(left)
        require_tensor(right)
        return t.emit(op, _like(t, left, right), _like(t, right, left))

    return convert


def _like(t: Translation, value: Value, other: Value) -> Value:
    """A scalar in the other operand's type, since old printers drop its own."""
    if value.type is None and not value.flaw:
        value.assume(other.shape, other.dtype)
    loose = value.kind == "constant" and value.array is not None and not value.shape
    if loose and value.dtype == "int32" != other.dtype and other.array is None:
        return t.literal(value.array, other.dtype)
    return value


def identity(t: Translation, data: Value) -> Value:
    return data


def scaled(t: Translation, data: Value, factor: float) -> Value:
    return data if factor == 1 else t.emit("multiply", data, t.literal(factor, data.dtype))


def position(axis: int, rank: int) -> int:
    """An axis, counted from 0."""
    if not isinstance(axis, int) or not -rank <= axis < rank:
        raise InputError(f"axis {axis!r} is not one of {rank} dimensions")
    return axis % rank


def reshape(t: Translation, data: Value, shape: Sequence[int]) -> Value:
    return t.emit("reshape", data, shape=tuple(shape))


def permute(t: Translation, data: Value, axes: Sequence[int]) -> Value:
    unmoved = list(axes) == list(range(len(data.shape)))
    return data if unmoved else t.emit("permute_dims", data, axes=tuple(axes))


def swap_last(t: Translation, data: Value) -> Value:
    rank = len(data.shape)
    return permute(t, data, [*range(rank - 2), rank - 1, rank - 2]) if rank > 1 else data


def flatten(t: Translation, data: Value, axis: int = 1) -> Value:
    if not -len(data.shape) <= axis <= len(data.shape):
        raise InputError(f"axis {axis} is not one of {len(data.shape)} dimensions")
    return reshape(t, data, (prod(data.shape[:axis]), -1))


def squeeze(t: Translation, data: Value, axes: Sequence[int] | None) -> Value:
    ones = [axis for axis, extent in enumerate(data.shape) if extent == 1]
    dropped = ones if axes is None else resolve_axes(axes, len(data.shape))
    if not set(dropped) <= set(ones):
        raise InputError(f"axes {list(dropped)} of {list(data.shape)} are not all of extent 1")
    return reshape(t, data, [n for axis, n in enumerate(data.shape) if axis not in dropped])


def unsqueeze(t: Translation, data: Value, axes: Sequence[int]) -> Value:
    shape = list(data.shape)
    for axis in sorted(resolve_axes(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return reshape(t, data, shape)


def along(t: Translation, vector: Value, data: Value, axis: int) -> Value:
    """A vector, shaped to broadcast along one axis of `data`."""
    axis = position(axis, len(data.shape))
    vector.assume([data.shape[axis]], data.dtype)
    if vector.shape != (data.shape[axis],):
        raise InputError(
            f"{vector.name!r} has shape {list(vector.shape)}, not [{data.shape[axis]}] "
            f"as axis {axis} of {list(data.shape)} needs"
        )
    trailing = len(data.shape) - axis - 1
    return reshape(t, vector, (-1,) + (1,) * trailing) if trailing else vector


def expand(t: Translation, data: Value, shape: Sequence[int]) -> Value:
    shape = broadcast_shape([data.shape, tuple(shape)])
    if shape == data.shape:
        return data
    require_size(shape)
    own = (1,) * (len(shape) - len(data.shape)) + data.shape
    zeros = np.zeros([new if old == 1 else 1 for old, new in zip(own, shape, strict=True)], "int8")
    result = t.emit("add", data, t.literal(zeros, data.dtype))
    result.is_condition = data.is_condition
    return result


def tile(t: Translation, data: Value, repeats: Sequence[int]) -> Value:
    """The data, repeated along each axis. As in NumPy, the shorter list starts with ones."""
    data = unsqueeze(t, data, range(len(repeats) - len(data.shape)))
    for axis, count in enumerate(repeats, len(data.shape) - len(repeats)):
        require_size([data.shape[axis], count])
        if count != 1:
            data = take(t, data, axis, np.tile(np.arange(data.shape[axis]), count))
    return data


def require_size(shape: Sequence[int]) -> None:
    if prod(max(abs(extent), 1) for extent in shape) > MAX_ELEMENTS:
        raise UnsupportedError(
            f"shape {list(shape)} is over the limit of {MAX_ELEMENTS:,} elements"
        )


def cut(
    t: Translation,
    data: Value,
    axes: Sequence[int],
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int] = (),
) -> Value:
    """A strided slice. Exporters write the end of an axis as the largest 64-bit integer."""
    begin, end, strides = (
        tuple(min(max(bound, -_FAR), _FAR) for bound in bounds) for bounds in (begin, end, strides)
    )
    return t.emit("strided_slice", data, axes=tuple(axes), begin=begin, end=end, strides=strides)


def split(t: Translation, data: Value, axis: int, sizes: Sequence[int]) -> tuple[Value, ...]:
    extent = data.shape[position(axis, len(data.shape))]
    if sum(sizes) != extent or min(sizes) < 0:
        raise InputError(f"parts of {list(sizes)} do not add up to {extent}")
    ends = np.cumsum(sizes).tolist()
    return tuple(cut(t, data, [axis], [e - n], [e]) for n, e in zip(sizes, ends, strict=True))


def take(t: Translation, data: Value, axis: int, indices: Any) -> Value:
    """The elements at constant indices along an axis, as slices if a few will do."""
    axis, wanted = position(axis, len(data.shape)), np.asarray(indices)
    extent = data.shape[axis]
    if wanted.dtype.kind not in "iu" or not wanted.size:
        raise UnsupportedError("the indices must be integers, and at least one")
    if wanted.min() < -extent or wanted.max() >= extent:
        raise InputError(f"an index is outside the {extent} positions of axis {axis}")
    runs: list[range] = []
    for index in (wanted.reshape(-1) % extent).tolist():
        last = runs[-1] if runs else range(0)
        step = index - last[-1] if last else 0
        if step and (len(last) == 1 or step == last.step):
            runs[-1] = range(last.start, index + step, step)
        else:
            runs.append(range(index, index + 1))
        if len(runs) > _MAX_PIECES:
            return t.emit("take", data, t.literal(wanted % extent, "int32"), axis=axis)
    pieces = [
        cut(t, data, [axis], [run.start], [run.stop if run.stop >= 0 else -_FAR], [run.step])
        for run in runs
    ]
    joined = t.emit("concat", *pieces, axis=axis) if len(pieces) > 1 else pieces[0]
    shape = (*data.shape[:axis], *wanted.shape, *data.shape[axis + 1 :])
    return joined if shape == joined.shape else reshape(t, joined, shape)


def look_up(t: Translation, table: Value, axis: int, indices: Value) -> Value:
    """The elements along an axis at indices that are an input of the model, or a view of one."""
    axis = position(axis, len(table.shape))
    found = t.emit("take", table, indices.origin, axis=axis)
    shape = (*table.shape[:axis], *indices.shape, *table.shape[axis + 1 :])
    return found if shape == found.shape else reshape(t, found, shape)


def pad(
    t: Translation, data: Value, widths: Sequence[Sequence[int]], mode: Any, fill: Any
) -> Value:
    """Pads each axis by a width before and one after. A negative width crops."""
    if mode not in ("constant", "edge", "reflect", "wrap"):
        raise UnsupportedError(f"mode {mode!r} is unknown")
    if len(widths) != len(data.shape) or any(len(pair) != 2 for pair in widths):
        raise InputError(f"each of the {len(data.shape)} axes needs a width before and one after")
    if any(min(pair) < 0 for pair in widths):
        begin, end = [max(-a, 0) for a, _ in widths], [b if b < 0 else _FAR for _, b in widths]
        data = cut(t, data, range(len(widths)), begin, end)
    kept = [(max(before, 0), max(after, 0)) for before, after in widths]
    if mode == "constant":
        flat = tuple(width for pair in kept for width in pair)
        value = np.asarray(fill).item()
        require_held(value, data.dtype)
        return t.emit("nn.pad", data, pad_width=flat, pad_value=value)
    for axis, pair in enumerate(kept):
        if any(pair):
            require_size([sum(pair)])
            data = take(t, data, axis, np.pad(np.arange(data.shape[axis]), pair, mode))
    return data


def slide(
    t: Translation, op: str, data: Value, *weight: Value, dtype: str | None = None, **window: Any
) -> Value:
    """Convolution or pooling, channels first. One spatial axis is run as an image of one row."""
    spatial = len(data.shape) - 2
    if spatial > 2:
        raise UnsupportedError(f"it has {spatial} spatial dimensions, and at most 2 are supported")
    if spatial != 1:
        return t.emit(op, data, *weight, dtype=dtype, **window)
    for key in window.keys() & {"strides", "dilation", "pool_size"}:
        window[key] = (1, *window[key])
    before, after = window["padding"]
    window["padding"] = (0, before, 0, after)
    rows = (unsqueeze(t, operand, [2]) for operand in (data, *weight))
    return squeeze(t, t.emit(op, *rows, dtype=dtype, **window), [2])


def transposed_convolution(
    t: Translation,
    data: Value,
    weight: Value,
    groups: int,
    output_padding: Sequence[int],
    strides: Sequence[int],
    dilation: Sequence[int],
    padding: Sequence[int],
    dtype: str | None = None,
) -> Value:
    """With IOHW weights. `padding` is cut from the result, and `output_padding` added to it."""
    for axis, gap in enumerate(dilation, 2):
        if gap != 1:
            # Puts zeros between the taps.
            shape, widths = list(weight.shape), [(0, 0)] * (len(weight.shape) + 1)
            shape[axis], widths[axis + 1] = shape[axis] * gap, (0, gap - 1)
            spread = pad(t, unsqueeze(t, weight, [axis + 1]), widths, "constant", 0)
            weight = cut(t, reshape(t, spread, shape), [axis], [0], [1 - gap])
    spatial = len(strides)
    after = np.subtract(padding[spatial:], output_padding).tolist()
    window = {"strides": strides, "padding": (*padding[:spatial], *(max(n, 0) for n in after))}
    result = slide(t, "nn.conv2d_transpose", data, weight, dtype=dtype, groups=groups, **window)
    if min(after) >= 0:
        return result
    return pad(t, result, [(0, max(-n, 0)) for n in (0, 0, *after)], "constant", 0)


def reduce_axes(t: Translation, op: str, data: Value, axes: Sequence[int], keep: bool) -> Value:
    if op != "min":
        return t.emit(op, data, axis=tuple(axes), keepdims=keep)
    # For integers, -1 - x reverses the order without overflow, and so does all ones minus x.
    top = t.literal(0 if data.dtype == FLOAT else np.array(-1).astype(data.dtype), data.dtype)
    greatest = reduce_axes(t, "max", t.emit("subtract", top, data), axes, keep)
    return t.emit("subtract", top, greatest)


def prelu(t: Translation, data: Value, slope: Value) -> Value:
    leak = t.emit("multiply", t.emit("clip", data, max=0), slope)
    return t.emit("add", t.emit("nn.relu", data), leak)


def reciprocal(t: Translation, data: Value) -> Value:
    return t.emit("divide", t.literal(1, data.dtype), data)


def power(t: Translation, base: Value, exponent: Value) -> Value:
    exponents = np.unique(t.static(exponent, "the exponent")).tolist()
    if exponents in ([-0.5], [-1], [-2]) and base.dtype == FLOAT:
        opposite = t.literal(np.full(exponent.shape, -exponents[0]), FLOAT)
        return reciprocal(t, power(t, base, opposite))
    if exponents not in ([0.5], [1], [2], [3], [4]) or (exponents[0] < 1 and base.dtype != FLOAT):
        raise UnsupportedError("the exponent must be one of -2, -1, -0.5, 0.5, 1, 2, 3 and 4")
    result = t.emit("sqrt", base) if exponents[0] < 1 else base
    for _ in range(int(exponents[0]) - 1):
        result = t.emit("multiply", result, base)
    return expand(t, result, exponent.shape)


def cast(t: Translation, data: Value, dtype: str) -> Value:
    return data if dtype == data.dtype else t.emit("astype", data, dtype=dtype)
