"""The op table. Names, attributes and meanings are Relax's, where Relax has the op."""

from farm.errors import UnsupportedError
from farm.graph.ops import (
    choices,
    composite,
    functions,
    layout,
    pointwise,
    products,
    reductions,
    scales,
    windows,
)
from farm.graph.ops.op import Op

_FAMILIES = windows, products, reductions, pointwise, composite, functions, choices, layout, scales
OPS: dict[str, Op] = {op.name: op for family in _FAMILIES for op in family.OPS}

LATER_OPS = frozenset(
    {"nn.conv2d_transpose", "padded_conv2d", "root_mean_square"}
    | {op.name for family in (functions, choices, scales) for op in family.OPS}
)
"""Ops that the first release lacked.

Baselines and bitstreams are found by a model's hardware, so a model with none of these keeps the
hardware that it had. One that has any is free to be read in a better way.
"""


def find_op(name: str) -> Op:
    if name not in OPS:
        raise UnsupportedError(f"unknown op {name!r}; the ops are: {', '.join(sorted(OPS))}")
    return OPS[name]
