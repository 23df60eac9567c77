"""ONNX's normalizations."""

from typing import Any

import numpy as np

from farm.errors import UnsupportedError
from farm.graph import FLOAT
from farm.models import idioms, norms
from farm.models.onnx.translation import OnnxTranslation
from farm.models.translation import Converter, Translation
from farm.models.values import Value


def _batch_norm(
    t: OnnxTranslation,
    data: Value,
    *statistics: Value,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Value:
    if training_mode or t.outputs > 1:
        raise UnsupportedError("training mode is not supported")
    if spatial or len(data.shape) < 3:
        return t.emit("nn.batch_norm", data, *statistics, epsilon=epsilon)
    flat = [idioms.flatten(t, data), *(idioms.reshape(t, one, [-1]) for one in statistics)]
    return idioms.reshape(t, t.emit("nn.batch_norm", *flat, epsilon=epsilon), data.shape)


def _axes_from(axis: int, data: Value) -> tuple[int, ...]:
    return tuple(range(idioms.position(axis, len(data.shape)), len(data.shape)))


def _layer_norm(
    t: OnnxTranslation,
    data: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Value | tuple[Value, ...]:
    standard, mean, deviation = norms.standardize(t, data, _axes_from(axis, data), epsilon)
    result = norms.scale_and_shift(t, standard, scale, bias)
    return (result, mean, idioms.reciprocal(t, deviation)) if t.outputs > 1 else result


def _rms_norm(
    t: Translation,
    data: Value,
    scale: Value,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Value:
    over: dict[str, Any] = {"axis": _axes_from(axis, data), "keepdims": True, "epsilon": epsilon}
    unit = t.emit("divide", data, t.emit("root_mean_square", data, **over))
    return norms.scale_and_shift(t, unit, scale, None)


def _group_norm(
    t: OnnxTranslation,
    data: Value,
    scale: Value,
    bias: Value,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Value:
    standard = norms.standardize_groups(t, data, num_groups, epsilon)
    if scale.shape == (num_groups,) != data.shape[1:2]:
        # Before opset 21, a group's channels shared them.
        groups = np.arange(num_groups).repeat(data.shape[1] // num_groups)
        scale, bias = (idioms.take(t, one, 0, groups) for one in (scale, bias))
    scale, bias = (idioms.along(t, one, data, 1) for one in (scale, bias))
    return norms.scale_and_shift(t, standard, scale, bias)


def _lp_norm(t: Translation, data: Value, *, axis: int = -1, p: int = 2) -> Value:
    if p != 2:
        raise UnsupportedError("p must be 2")
    # A vector of zeros stays one.
    least = t.literal(np.finfo(np.float32).tiny, FLOAT)
    return t.emit("divide", data, t.emit("maximum", norms.length(t, data, [axis], True), least))


def _reduce_l2(
    t: Translation,
    data: Value,
    axes: Any = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Value:
    axes = t.static(axes, "axes") or ()
    if not axes and noop_with_empty_axes:
        return t.emit("abs", data)
    return norms.length(t, data, axes, bool(keepdims))


OPERATORS: dict[str, Converter] = {
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _rms_norm,
    "GroupNormalization": _group_norm,
    "InstanceNormalization": lambda t, data, scale, bias, *, epsilon=1e-5: _group_norm(
        t, data, scale, bias, num_groups=data.shape[1], epsilon=epsilon
    ),
    "LpNormalization": _lp_norm,
    "ReduceL2": _reduce_l2,
    "LRN": lambda t, data, *, size, alpha=1e-4, beta=0.75, bias=1.0: t.emit(
        "nn.lrn", data, size=size, alpha=alpha, beta=beta, bias=bias
    ),
}
