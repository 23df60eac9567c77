"""Matrix products."""

from collections.abc import Sequence

from farm.graph.graph import Attributes, Shape
from farm.graph.nests import Index, Nest, Reduce, apply, axis
from farm.graph.ops.op import Op, Site, broadcast_index, broadcast_shape


def _dot(site: Site, left: Index, right: Index) -> Nest:
    total = Reduce("add", apply("multiply", site.read(0, left), site.read(1, right)))
    return site.nest(total, site.fraction(0) + site.fraction(1), {"k": site.operands[0].shape[-1]})


def _linear_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    data, weight = shapes
    if not data or len(weight) != 2 or data[-1] != weight[1]:
        raise ValueError(
            f"weight {list(weight)} does not fit {list(data)}; it is [units, features]"
        )
    return *data[:-1], weight[0]


def _linear_nest(site: Site) -> Nest:
    *rows, unit = site.index
    return _dot(site, (*rows, axis("k")), (unit, axis("k")))


def _matmul_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    left, right = shapes
    if not left or not right or left[-1] != right[-2:][0]:
        raise ValueError(f"cannot multiply {list(left)} by {list(right)}; inner dimensions differ")
    return *broadcast_shape([left[:-2], right[:-2]]), *left[-2:-1], *right[-2:][1:]


def _matmul_nest(site: Site) -> Nest:
    left, right = (operand.shape for operand in site.operands)
    # A vector operand has no row, or no column, in the result.
    index = list(site.index)
    column = [index.pop()] if len(right) > 1 else []
    row = [index.pop()] if len(left) > 1 else []
    return _dot(
        site,
        (*broadcast_index(left[:-2], tuple(index)), *row, axis("k")),
        (*broadcast_index(right[:-2], tuple(index)), axis("k"), *column),
    )


OPS = (
    Op(
        "linear",
        "product",
        "dense layer with [units, features] weights",
        feature="matrix-product",
        terms=lambda shapes: shapes[0][-1],
        roles=("data", "weight"),
        shape=_linear_shape,
        nest=_linear_nest,
        multiplies=True,
    ),
    Op(
        "matmul",
        "product",
        "matrix product, batched and broadcast as in NumPy",
        feature="matrix-product",
        terms=lambda shapes: shapes[0][-1],
        roles=("data", "weight"),
        shape=_matmul_shape,
        nest=_matmul_nest,
        multiplies=True,
    ),
)
