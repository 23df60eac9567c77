"""Converters for Relay's ops. A default is TVM's own, since the printer leaves defaults out."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from farm.errors import InputError, UnsupportedError
from farm.graph import FLOAT
from farm.models import idioms, logic
from farm.models.relay import layout, normalizations, windows
from farm.models.relay.syntax import held_type
from farm.models.translation import Converter, Translation
from farm.models.values import Value, unusable


def _product(t: Translation, op: str, left: Value, right: Value, out_dtype: str) -> Value:
    return t.emit(op, left, right, dtype=windows.result_type(out_dtype, left))


def _dense(
    t: Translation, data: Value, weight: Value, *, units: int | None = None, out_dtype: str = ""
) -> Value:
    if units is not None:
        weight.assume([units, *data.shape[-1:]], data.dtype)
        if weight.shape[:1] != (units,):
            raise InputError(f"units is {units}, but the weight has shape {list(weight.shape)}")
    return _product(t, "linear", data, weight, out_dtype)


def _matmul(
    t: Translation,
    left: Value,
    right: Value,
    *,
    units: int | None = None,
    out_dtype: str = "",
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Value:
    left = idioms.swap_last(t, left) if transpose_a else left
    if transpose_b and len(right.shape) == 2:
        return _product(t, "linear", left, right, out_dtype)
    right = idioms.swap_last(t, right) if transpose_b else right
    return _product(t, "matmul", left, right, out_dtype)


def _bias_add(t: Translation, data: Value, bias: Value, *, axis: int = 1) -> Value:
    return t.emit("add", data, idioms.along(t, bias, data, axis))


def _batch_norm(
    t: Translation,
    data: Value,
    gamma: Value,
    beta: Value,
    mean: Value,
    variance: Value,
    *,
    axis: int = 1,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> tuple[Value, ...]:
    channels = data.shape[idioms.position(axis, len(data.shape))]
    for statistic in (gamma, beta, mean, variance):
        statistic.assume([channels], data.dtype)
    gamma = gamma if scale else t.literal(np.ones(channels), data.dtype)
    beta = beta if center else t.literal(np.zeros(channels), data.dtype)
    result = t.emit("nn.batch_norm", data, gamma, beta, mean, variance, axis=axis, epsilon=epsilon)
    return result, *[unusable("batch norm's updated statistics exist only in training")] * 2


def _dropout(t: Translation, data: Value, *, rate: float = 0.5) -> tuple[Value, Value]:
    return data, unusable("dropout's mask exists only in training")


def _lrn(
    t: Translation,
    data: Value,
    *,
    size: int = 5,
    axis: int = 1,
    bias: float = 2.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
) -> Value:
    if size % 2 == 0:
        raise InputError(f"size is {size}; Relay needs an odd one")
    return t.emit("nn.lrn", data, size=size, axis=axis, bias=bias, alpha=alpha, beta=beta)


def _clip(t: Translation, data: Value, *, a_min: float, a_max: float) -> Value:
    if data.dtype != FLOAT:
        # TVM casts the bounds to the data's type, where the farm's op would round them.
        a_min, a_max = np.trunc([a_min, a_max]).tolist()
    return t.emit("clip", data, min=a_min, max=a_max)


def _reduce(
    op: str,
    t: Translation,
    data: Value,
    *,
    axis: Any = None,
    keepdims: bool = False,
    exclude: bool = False,
) -> Value:
    axes = normalizations.reduced_axes(data, axis, exclude)
    if not axes and normalizations.reduced_axes(data, axis, exclude=False):
        return data
    return idioms.reduce_axes(t, op, data, axes, keepdims)


def _shift(right: bool, t: Translation, data: Value, distance: Value) -> Value:
    bits = np.asarray(t.static(distance, "the distance"))
    if data.dtype == FLOAT or not 0 <= bits.min() <= bits.max() < 31:
        raise UnsupportedError("it must shift integers by 0 to 30 bits")
    factor = t.literal(1 << bits.astype(np.int64), data.dtype)
    if not right:
        return t.emit("multiply", data, factor)
    # Division truncates, where a shift rounds down.
    quotient = t.emit("divide", data, factor)
    remainder = t.emit("subtract", data, t.emit("multiply", quotient, factor))
    return t.emit("add", quotient, t.emit("clip", remainder, min=-1, max=0))


def _filled(t: Translation, fill: Any, *, shape: Sequence[int], dtype: str = "") -> Value:
    idioms.require_size(shape)
    dtype = windows.result_type(dtype, fill)
    return t.literal(np.broadcast_to(t.static(fill, "the value"), shape), dtype)


def _on_device(
    t: Translation,
    data: Value,
    *,
    virtual_device: Any = None,
    device_type: Any = None,
    constrain_result: Any = None,
    constrain_body: Any = None,
    is_fixed: Any = None,
) -> Value:
    return data


OPERATORS: dict[str, Converter] = {
    **windows.OPERATORS,
    **layout.OPERATORS,
    **normalizations.OPERATORS,
    **logic.OPERATORS,
    **{op: idioms.unary(op) for op in ("erf", "log", "sin", "cos")},
    **{f"fast_{op}": idioms.unary(op) for op in ("erf", "exp", "tanh")},
    **{op: idioms.binary(op) for op in ("add", "subtract", "multiply", "divide")},
    **{op: idioms.binary(op) for op in ("maximum", "minimum")},
    **{op: idioms.unary(op) for op in ("negative", "abs", "sqrt", "exp", "sigmoid", "tanh")},
    **{op: partial(_reduce, op) for op in ("sum", "mean", "max", "min")},
    **dict.fromkeys(("copy", "annotation.stop_fusion"), idioms.identity),
    "on_device": _on_device,
    "nn.relu": idioms.unary("nn.relu"),
    "nn.dense": _dense,
    "nn.matmul": _matmul,
    "nn.batch_matmul": _matmul,
    "nn.bias_add": _bias_add,
    "nn.batch_norm": _batch_norm,
    "nn.dropout": _dropout,
    "nn.lrn": _lrn,
    "nn.softmax": lambda t, data, *, axis=-1: t.emit("nn.softmax", data, axis=axis),
    "nn.log_softmax": lambda t, data, *, axis=-1: t.emit("nn.log_softmax", data, axis=axis),
    "nn.leaky_relu": lambda t, data, *, alpha=0.25: t.emit("nn.leakyrelu", data, alpha=alpha),
    "nn.prelu": lambda t, data, alpha, *, axis=1: idioms.prelu(
        t, data, idioms.along(t, alpha, data, axis)
    ),
    "clip": _clip,
    "cast": lambda t, data, *, dtype: logic.cast(t, data, held_type(dtype)),
    "cast_like": lambda t, data, like: idioms.cast(t, data, like.dtype),
    "rsqrt": lambda t, data: idioms.reciprocal(t, t.emit("sqrt", data)),
    "power": idioms.power,
    "left_shift": partial(_shift, False),
    "right_shift": partial(_shift, True),
    "full": _filled,
    "zeros": lambda t, *, shape, dtype: _filled(t, t.literal(0, held_type(dtype)), shape=shape),
    "ones": lambda t, *, shape, dtype: _filled(t, t.literal(1, held_type(dtype)), shape=shape),
}
