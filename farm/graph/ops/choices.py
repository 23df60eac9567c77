"""Comparisons, and ops in which data chooses other data. True is 1 and false is 0."""

from collections.abc import Callable, Sequence
from math import prod

from farm.graph.graph import Attributes, Shape
from farm.graph.nests import (
    ZERO,
    Access,
    Affine,
    Constant,
    Coordinate,
    Expression,
    Lookup,
    Nest,
    RuntimeConstant,
    apply,
    clamp,
    magnitude,
)
from farm.graph.ops.op import Op, Site, broadcast_shape, resolve_axes

_ONE = Constant(1)


def _less(left: Expression, right: Expression) -> Expression:
    return apply("select", apply("less", left, right), _ONE, ZERO)


def _less_equal(left: Expression, right: Expression) -> Expression:
    return apply("select", apply("less", right, left), ZERO, _ONE)


def _equal(left: Expression, right: Expression) -> Expression:
    return apply("select", apply("less", left, right), ZERO, _less_equal(left, right))


def _comparison(
    name: str, summary: str, compare: Callable[[Expression, Expression], Expression]
) -> Op:
    return Op(
        name,
        "elementwise",
        f"{summary}, with broadcasting",
        feature="comparison",
        roles=("data", "data"),
        shape=broadcast_shape,
        nest=lambda site: site.nest(compare(site.aligned(0), site.aligned(1)), 0),
    )


def _isnan_nest(site: Site) -> Nest:
    value = site.broadcast(0)
    return site.nest(_less(value, value), 0)


def _where_nest(site: Site) -> Nest:
    holds = apply("less", ZERO, magnitude(site.broadcast(0)))
    return site.nest(apply("select", holds, site.aligned(1), site.aligned(2)), site.finest)


def _take_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    data, indices = shapes
    (along,) = resolve_axes([attributes["axis"]], len(data))
    return *data[:along], *indices, *data[along + 1 :]


def _take_nest(site: Site) -> Nest:
    data, indices = site.operands
    name, along = site.node.inputs[0], site["axis"] % len(data.shape)
    end = along + len(indices.shape)
    row = clamp(site.read(1, site.index[along:end]), 0, data.shape[along] - 1)
    # The element's address, were its index 0.
    first = (*site.index[:along], Affine(), *site.index[end:])
    start = Coordinate(Access(name, data.shape, data.number, first).address)
    jump = apply("multiply", row, RuntimeConstant(prod(data.shape[along + 1 :])))
    element = Lookup(name, data.size, data.number, apply("add", start, jump))
    return site.nest(element, site.fraction())


OPS = (
    _comparison("less", "1 where the first is less", _less),
    _comparison("less_equal", "1 where the first is not greater", _less_equal),
    _comparison("equal", "1 where both are equal", _equal),
    Op(
        "isnan",
        "elementwise",
        "1 for a NaN, so always 0 in fixed point",
        feature="comparison",
        nest=_isnan_nest,
        integers=False,
        varies=False,
    ),
    Op(
        "where",
        "elementwise",
        "the second where the first is not 0, and else the third, with broadcasting",
        feature="comparison",
        roles=("data", "data", "data"),
        shape=broadcast_shape,
        nest=_where_nest,
    ),
    Op(
        "take",
        "layout",
        "the slices at integer indices along an axis, as in an embedding; indices are clipped",
        feature="lookup",
        roles=("data", "index"),
        defaults={"axis": 0},
        shape=_take_shape,
        nest=_take_nest,
    ),
)
