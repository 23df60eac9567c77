"""Computes weights and scales while a run is planned, where they decide the hardware's types.

It computes in float32, as a file's runtime does, so that each weight rounds to the same code.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.graph import Graph, Node, find_op, sliced_ranges
from farm.numerics.generation import generate, source_roles

Array = NDArray[Any]


def rearrange(node: Node, values: Array) -> Array:
    """The result of a reshape, a transposition or a slice."""
    if node.op == "reshape":
        return values.reshape(node.attributes["shape"])
    if node.op == "permute_dims":
        return values.transpose(node.attributes["axes"] or None)
    return np.asarray(values[np.ix_(*sliced_ranges(values.shape, node.attributes))])


def _quantize(node: Node, data: Array, scale: Array, zero_point: Array) -> Array:
    given, zero_point = node.attributes, zero_point.astype(np.float32)
    rounded, steps = np.floor if given["floor"] else np.rint, data / scale
    codes = rounded(steps + zero_point) if given["zero_first"] else rounded(steps) + zero_point
    return np.asarray(np.nan_to_num(codes).astype(np.float64).clip(given["min"], given["max"]))


def _dequantize(_: Node, codes: Array, scale: Array, zero_point: Array) -> Array:
    return np.asarray(np.subtract(codes, zero_point, dtype=np.float64).astype(np.float32) * scale)


def _plain(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda _, *operands: function(*operands)


REARRANGEMENTS = ("reshape", "permute_dims", "strided_slice")
_RULES: dict[str, Callable[..., Array]] = {
    **dict.fromkeys(REARRANGEMENTS, rearrange),
    **{op: _plain(getattr(np, op)) for op in ("add", "subtract", "multiply", "negative", "abs")},
    **{op: _plain(getattr(np, op)) for op in ("maximum", "minimum")},
    "astype": lambda _, values: values,
    "clip": lambda node, x: x.astype(np.float64).clip(*map(node.attributes.get, ("min", "max"))),
    "concat": lambda node, *parts: np.concatenate(parts, node.attributes["axis"]),
    "quantize": _quantize,
    "dequantize": _dequantize,
}
_REAL_RULES = _RULES | {"divide": _plain(np.divide), "sqrt": _plain(np.sqrt)}


class Constants:
    """The values of the tensors that depend on parameters alone, each computed when asked for."""

    def __init__(self, model: Graph, values: Mapping[str, Array], seed: int) -> None:
        self._model, self._seed, self._roles = model, seed, source_roles(model)
        self._given = values
        self._computed: dict[str, Array] = {}
        self._known = set(model.parameters)
        self._nodes: dict[str, Node] = {}
        for node in model.nodes:
            rules = _RULES if model.tensors[node.output].number.wraps else _REAL_RULES
            if node.op in rules and self._known.issuperset(node.inputs):
                self._known.add(node.output)
                self._nodes[node.output] = node
        self.generated: dict[str, Array] = {}
        """The parameters without values that were needed."""

    def __contains__(self, name: str) -> bool:
        return name in self._known

    def __getitem__(self, name: str) -> Array:
        """Integers come as int64, and reals as float32."""
        pending = [name]
        while name not in self._computed:
            node = self._nodes.get(pending[-1])
            missing = [one for one in node.inputs if one not in self._computed] if node else []
            if missing:
                pending += missing
            elif (ready := pending.pop()) not in self._computed:
                self._computed[ready] = self._compute(ready)
        return self._computed[name]

    def _compute(self, name: str) -> Array:
        tensor = self._model.tensors[name]
        with np.errstate(all="ignore"):
            if node := self._nodes.get(name):
                values = _REAL_RULES[node.op](node, *(self._computed[n] for n in node.inputs))
            elif name in self._given:
                values = self._given[name]
            else:
                values = generate(name, tensor, self._roles[name], self._seed)
                self.generated[name] = values
            if not (dtype := tensor.number).wraps:
                return np.asarray(values, np.float32)
            whole = np.asarray(values).astype(np.int64)
        return np.asarray((whole - dtype.lowest) % (1 << dtype.width) + dtype.lowest)

    def normalization(self, node: Node) -> tuple[Array, Array]:
        """The factor and the offset that a batch norm with constant statistics comes to."""
        trailing = len(self._model.tensors[node.output].shape[node.attributes["axis"] :]) - 1
        gamma, beta, mean, variance = (
            self[name].astype(np.float64).reshape((-1,) + (1,) * trailing)
            for name in node.inputs[1:]
        )
        factor = gamma / np.sqrt(variance + node.attributes["epsilon"])
        return factor, beta - mean * factor

    def factored(self, name: str) -> tuple[Array, Array] | None:
        """For quantized weights, integers and the scales by which they give the values."""
        moves = []
        while (node := self._nodes.get(name)) and node.op in REARRANGEMENTS:
            moves.append(node)
            name = node.inputs[0]
        if node is None or find_op(node.op).codes != "reads":
            return None
        codes, scale, zero_point = (self[operand].astype(np.float64) for operand in node.inputs)
        centred = np.broadcast_to(codes - zero_point, self._model.tensors[name].shape)
        if (centred % 1).any():
            # The two codes of a sign lie half a step from their zero point.
            centred, scale = 2 * centred, scale / 2
        if (centred % 1).any() or not abs(centred).max() < 1 << 31:
            return None
        for move in reversed(moves):
            scale = compact(rearrange(move, np.broadcast_to(scale, centred.shape)))
            centred = rearrange(move, centred)
        return centred.astype(np.int32), compact(scale)


def compact(values: Array) -> Array:
    """The same values under broadcasting, with each axis along which none differs cut to 1."""
    for along in range(values.ndim):
        first = values[(slice(None),) * along + (slice(1),)]
        if not values.strides[along] or (values == first).all():
            values = first
    return np.asarray(values.reshape(()) if values.size == 1 else values)
