"""Seeded data for the sources that a model gives no values for.

A tensor's data depends on the seed and on its own name, so a slice of a graph gets the same.
"""

import math
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.graph import Graph, Node, Role, Tensor, find_op
from farm.hashing import hash_fields
from farm.numerics.conversion import PIECE, aligned_empty

_REAL_RANGES: dict[Role, tuple[float, float]] = {
    "data": (-2, 2),
    "bias": (-0.25, 0.25),
    "scale": (0.5, 1.5),
    "variance": (0.5, 2),
    "positive": (0.05, 4),
    "divisor": (0.5, 2),
    "step": (0.01, 0.04),
}
_INTEGER_RANGES: dict[Role, tuple[int, int]] = {
    "data": (-100, 100),
    "weight": (-7, 7),
    "bias": (-100, 100),
    "scale": (1, 3),
    # An integer 1 / sqrt(variance) is 0 from 4 up, which would cut a channel off from its input.
    "variance": (1, 3),
    "positive": (0, 10_000),
    "divisor": (1, 9),
    "step": (1, 9),
}
_SIGNED_BY_CHANCE = ("scale", "divisor")
_LEAST_POSITIVE_SHARE = 0.35


def generate(name: str, tensor: Tensor, role: Role, seed: int, limit: int = 0) -> NDArray[Any]:
    """Random real values for a source, in the range that suits its role, or indices to `limit`."""
    random = np.random.Generator(np.random.SFC64(int(hash_fields(seed, name), 16)))
    dtype = tensor.number
    values: NDArray[Any]
    if dtype.wraps:
        least, most = (0, limit - 1) if role == "index" else _INTEGER_RANGES[role]
        bounds = max(least, dtype.lowest), min(most, dtype.highest)
        values = random.integers(*bounds, tensor.size, np.int32, endpoint=True)
    else:
        fan_in = tensor.size // max(tensor.shape[:1], default=1)
        reach = math.sqrt(6 / fan_in)
        low, high = (-reach, reach) if role == "weight" else _REAL_RANGES[role]
        values = aligned_empty(tensor.size, "float32")
        for start in range(0, tensor.size, PIECE):
            piece = random.random(dtype=np.float32, out=values[start : start + PIECE])
            piece *= high - low
            piece += low
        if role == "weight" and len(tensor.shape) > 1:
            _add_tying_rows(values.reshape(-1, fan_in), random)
    if role in _SIGNED_BY_CHANCE and dtype.signed:
        values[random.random(tensor.size) < 0.25] *= -1
    return values.reshape(tensor.shape)


def _add_tying_rows(rows: NDArray[np.float32], random: "np.random.Generator") -> None:
    """Makes a few filters sum halves or quarters, so that results often lie between two steps.

    With arbitrary weights, one sum in 65,536 is such a tie in q16.16, and a wrong rule for
    rounding ties goes unseen. Halves tie most often, but not once `weight_gain` doubles them.
    """
    count, fan_in = rows.shape
    chosen = random.choice(count, min(count // 3, max(count // 16, 16)), replace=False)
    # Either kind has the same norm as the other filters.
    for row, (weight, taps) in zip(chosen, cycle([(0.5, 8), (0.25, 32)])):
        places = random.choice(fan_in, min(fan_in, taps), replace=False)
        rows[row] = 0
        rows[row, places] = random.choice([-weight, weight], len(places))


def weight_gain(result: NDArray[np.float32]) -> float:
    """The factor for generated weights that brings their layer's result to about unit size.

    Fixed scales drift with depth until a network saturates or dies. The factor is a power of two,
    so that scaling is exact, and is negative where a ReLU would otherwise pass too little.
    """
    size = float(np.linalg.norm(result.reshape(-1))) / math.sqrt(result.size)
    if not 1e-30 < size < 1e30:
        return 1.0
    starved = np.count_nonzero(result > 0) < _LEAST_POSITIVE_SHARE * result.size
    return math.ldexp(-1 if starved else 1, -round(math.log2(size)))


# Where a tensor has several uses, the most demanding one decides.
_BY_DEMAND: tuple[Role, ...] = (
    "index",
    "step",
    "variance",
    "positive",
    "divisor",
    "data",
    "weight",
    "scale",
    "bias",
    "table",
)


def source_roles(graph: Graph) -> dict[str, Role]:
    """What each input and parameter is used for, traced back from the outputs."""
    roles: dict[str, Role] = dict.fromkeys(graph.outputs, "data")
    for node in reversed(graph.nodes):
        for position, name in enumerate(node.inputs):
            role = _operand_role(graph, node, position, roles.get(node.output, "data"))
            roles[name] = min(role, roles.get(name, role), key=_BY_DEMAND.index)
    return {name: roles.get(name, "data") for name in graph.sources}


def _operand_role(graph: Graph, node: Node, position: int, wanted: Role) -> Role:
    """The role of a node's operand, given that its result has the role `wanted`."""
    op = find_op(node.op)
    # What makes indices in an integer model is ordinary data, since they are clipped.
    if wanted in op.passed_roles and wanted != "index":
        return op.passed_roles[wanted]
    declared = op.roles[min(position, len(op.roles) - 1)]
    if op.broadcast_role not in ("bias", "scale"):
        return declared
    # A bias or a scale is the operand that is broadcast, on whichever side it stands.
    if graph.tensors[node.inputs[position]].size < graph.tensors[node.output].size:
        return op.broadcast_role
    if wanted in ("bias", "scale"):
        return wanted
    return declared if op.multiplies else "data"
