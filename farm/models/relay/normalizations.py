"""Relay's layer, group, instance and L2 norms, and its variance."""

from collections.abc import Sequence
from math import prod, sqrt
from typing import Any

from farm.errors import UnsupportedError
from farm.graph import resolve_axes
from farm.models import idioms, norms
from farm.models.translation import Converter, Translation
from farm.models.values import Value


def reduced_axes(data: Value, axis: Any, exclude: bool) -> tuple[int, ...]:
    """The axes that a reduction names, or with `exclude`, the others."""
    every = range(len(data.shape))
    axes = resolve_axes([axis] if isinstance(axis, int) else axis or [], len(every))
    return tuple(other for other in every if other not in axes) if axes and exclude else axes


def _affine(
    t: Translation, data: Value, axis: int, gamma: Value | None, beta: Value | None
) -> Value:
    scale, bias = (idioms.along(t, one, data, axis) if one else None for one in (gamma, beta))
    return norms.scale_and_shift(t, data, scale, bias)


def _layer_norm(
    t: Translation,
    data: Value,
    gamma: Value,
    beta: Value,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Value:
    standard, _, _ = norms.standardize(t, data, [axis], epsilon)
    return _affine(t, standard, axis, gamma if scale else None, beta if center else None)


def _group_norm(
    t: Translation,
    data: Value,
    gamma: Value,
    beta: Value,
    *,
    num_groups: int,
    axis: int = 1,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Value:
    if idioms.position(axis, len(data.shape)) != 1:
        raise UnsupportedError("the channels must be axis 1")
    standard = norms.standardize_groups(t, data, num_groups, epsilon)
    return _affine(t, standard, 1, gamma if scale else None, beta if center else None)


def _instance_norm(
    t: Translation,
    data: Value,
    gamma: Value,
    beta: Value,
    *,
    axis: int = 1,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Value:
    standard, _, _ = norms.standardize(t, data, reduced_axes(data, [0, axis], True), epsilon)
    return _affine(t, standard, axis, gamma if scale else None, beta if center else None)


def _l2_normalize(t: Translation, data: Value, *, eps: float, axis: Sequence[int] = ()) -> Value:
    length = norms.length(t, data, axis or (), keep=True)
    return t.emit("divide", data, t.emit("maximum", length, t.literal(sqrt(eps), data.dtype)))


def _variance(
    t: Translation,
    data: Value,
    mean: Value,
    *,
    axis: Any = None,
    keepdims: bool = False,
    exclude: bool = False,
    unbiased: bool = False,
) -> Value:
    axes, centred = reduced_axes(data, axis, exclude), t.emit("subtract", data, mean)
    if axis and not axes:
        raise UnsupportedError("it must reduce some axis")
    result = idioms.reduce_axes(t, "mean", t.emit("multiply", centred, centred), axes, keepdims)
    count = prod(data.shape) // prod(result.shape)
    return idioms.scaled(t, result, count / (count - unbiased))


OPERATORS: dict[str, Converter] = {
    "nn.layer_norm": _layer_norm,
    "nn.group_norm": _group_norm,
    "nn.instance_norm": _instance_norm,
    "nn.l2_normalize": _l2_normalize,
    "variance": _variance,
}
