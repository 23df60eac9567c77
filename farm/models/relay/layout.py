"""Relay's ops that move elements without computing."""

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from farm.errors import InputError, UnsupportedError
from farm.graph import MAX_NODES, MAX_RANK, resolve_axes
from farm.models import idioms
from farm.models.translation import Converter, Translation
from farm.models.values import Value

Ints = Sequence[int]


def _pad(
    t: Translation,
    data: Value,
    pad_value: Any = 0,
    *,
    pad_width: Sequence[Ints],
    pad_mode: str = "constant",
) -> Value:
    return idioms.pad(t, data, pad_width, pad_mode, t.static(pad_value, "the value"))


def _reshape(
    t: Translation, data: Value, *, newshape: Ints, reverse: bool = False, allowzero: bool = False
) -> Value:
    """0 copies an extent, -1 infers one, -2 copies the rest, -3 merges two, and -4 splits one."""
    step = -1 if reverse else 1
    codes = [newshape] if isinstance(newshape, int) else list(newshape)[::step]
    rest, shape = list(data.shape)[::step], list[int]()
    while codes:
        code = codes.pop(0)
        if code == -2:
            shape, rest = shape + rest, []
        elif code == -3:
            shape.append(rest.pop(0) * rest.pop(0))
        elif code == -4:
            whole, parts = rest.pop(0), (codes.pop(0), codes.pop(0))
            shape += [whole // -prod(parts) if part == -1 else part for part in parts]
        else:
            shape.append(rest[0] if code == 0 and not allowzero else code)
            del rest[:1]
    return idioms.reshape(t, data, shape[::step])


def _expand_dims(t: Translation, data: Value, *, axis: int, num_newaxis: int = 1) -> Value:
    if not 0 <= num_newaxis <= MAX_RANK:
        raise InputError(f"num_newaxis is {num_newaxis}; give 0 to {MAX_RANK}")
    first = idioms.position(axis, len(data.shape) + 1)
    return idioms.unsqueeze(t, data, range(first, first + num_newaxis))


def _fields(operands: Any) -> tuple[Value, ...]:
    if not isinstance(operands, tuple) or not all(isinstance(part, Value) for part in operands):
        raise InputError("it takes one tuple of tensors")
    return operands


def _stack(t: Translation, fields: Any, *, axis: int = 0) -> Value:
    parts = (idioms.unsqueeze(t, part, [axis]) for part in _fields(fields))
    return t.emit("concat", *parts, axis=axis)


def _split(t: Translation, data: Value, *, indices_or_sections: Any, axis: int = 0) -> Any:
    extent, cuts = data.shape[idioms.position(axis, len(data.shape))], indices_or_sections
    if isinstance(cuts, int):
        if not 0 < cuts <= MAX_NODES or extent % cuts:
            raise InputError(f"{extent} cannot be split into {cuts} equal sections")
        return idioms.split(t, data, axis, [extent // cuts] * cuts)
    return idioms.split(t, data, axis, [b - a for a, b in pairwise([0, *cuts, extent])])


def _strided_slice(
    t: Translation,
    data: Value,
    begin: Any,
    end: Any,
    strides: Any = None,
    *,
    slice_mode: str = "end",
    axes: Ints | None = None,
) -> Value:
    if slice_mode not in ("end", "size"):
        raise InputError(f"slice_mode is {slice_mode!r}; give end or size")
    begin, end, strides = (t.static(part, "a bound") or [] for part in (begin, end, strides))
    axes = resolve_axes(range(len(data.shape)) if axes is None else axes, len(data.shape))
    # Relay completes short lists with the whole axis.
    begin, end, strides = (
        [*part, *[None] * (len(axes) - len(part))] for part in (begin, end, strides)
    )
    bounds = []
    for axis, first, last, step in zip(axes, begin, end, strides, strict=True):
        extent = data.shape[axis]
        if slice_mode == "size":
            first, step = slice(first, None).indices(extent)[0], 1
            last = None if last is None or last < 0 else first + last
        first, last, step = slice(first, last, step).indices(extent)
        bounds.append([bound if bound >= 0 else -extent - 1 for bound in (first, last)] + [step])
    return idioms.cut(t, data, axes, *zip(*bounds, strict=True))


def _take(
    t: Translation,
    data: Value,
    indices: Value,
    *,
    batch_dims: int = 0,
    axis: int | None = None,
    mode: str = "clip",
) -> Value:
    if batch_dims:
        raise UnsupportedError("batch_dims must be 0")
    if axis is None:
        data, axis = idioms.reshape(t, data, [-1]), 0
    if indices.origin.kind == "argument":
        return idioms.look_up(t, data, axis, indices)
    extent = data.shape[idioms.position(axis, len(data.shape))]
    wanted = np.asarray(t.static(indices, "the index"))
    wanted = wanted % extent if mode == "wrap" else wanted.clip(0, extent - 1)
    return idioms.take(t, data, axis, wanted)


def _repeat(t: Translation, data: Value, *, repeats: int, axis: int) -> Value:
    extent = data.shape[idioms.position(axis, len(data.shape))]
    idioms.require_size([extent, repeats])
    return idioms.take(t, data, axis, np.arange(extent).repeat(repeats))


OPERATORS: dict[str, Converter] = {
    "nn.pad": _pad,
    "nn.batch_flatten": lambda t, data: idioms.flatten(t, data),
    "reshape": _reshape,
    "contrib_reverse_reshape": lambda t, data, *, newshape, reverse=True: _reshape(
        t, data, newshape=newshape, reverse=True
    ),
    "expand_dims": _expand_dims,
    "squeeze": lambda t, data, *, axis=None: idioms.squeeze(t, data, axis),
    "transpose": lambda t, data, *, axes=None: t.emit("permute_dims", data, axes=axes or ()),
    "concatenate": lambda t, fields, *, axis=0: t.emit("concat", *_fields(fields), axis=axis),
    "stack": _stack,
    "split": _split,
    "strided_slice": _strided_slice,
    "take": _take,
    "repeat": _repeat,
    "tile": lambda t, data, *, reps: idioms.tile(t, data, reps),
    "broadcast_to": lambda t, data, *, shape, dtype="": idioms.expand(t, data, shape),
}
