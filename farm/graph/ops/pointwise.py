"""Ops that compute each element from the same element of their broadcast operands."""

from collections.abc import Callable, Sequence
from typing import Any

from farm.graph.dtypes import FLOAT_MAX
from farm.graph.graph import Attributes, Shape
from farm.graph.nests import (
    ZERO,
    Expression,
    Lookup,
    Nest,
    Operator,
    RuntimeConstant,
    Wrap,
    apply,
    clamp,
    divide,
    magnitude,
    negate,
    shift,
)
from farm.graph.ops.op import SAME_ROLE, Op, Role, Site, broadcast_shape

_KEEPS_POSITIVE: dict[Role, Role] = {"variance": "variance", "positive": "positive"}


def _binary(operator: Operator, summary: str, second: Role, **facts: Any) -> Op:
    def nest(site: Site) -> Nest:
        return site.nest(apply(operator, site.aligned(0), site.aligned(1)), site.finest)

    roles: tuple[Role, Role] = ("data", second)
    return Op(operator, "elementwise", summary, roles, shape=broadcast_shape, nest=nest, **facts)


def _unary(function: Callable[[Expression], Expression]) -> Callable[[Site], Nest]:
    return lambda site: site.nest(function(site.broadcast(0)), site.fraction())


def _multiply_nest(site: Site) -> Nest:
    product = apply("multiply", site.broadcast(0), site.broadcast(1))
    return site.nest(product, site.fraction(0) + site.fraction(1))


def _divide_nest(site: Site) -> Nest:
    dtype = site.result.number
    scale = dtype.fraction + site.fraction(1) - site.fraction(0)
    dividend = shift(site.broadcast(0), max(scale, 0))
    divisor = shift(site.broadcast(1), max(-scale, 0))
    return site.nest(divide(dividend, divisor, dtype), dtype.fraction)


def _sqrt_nest(site: Site) -> Nest:
    fraction = site.result.number.fraction
    radicand = shift(apply("maximum", site.broadcast(0), ZERO), 2 * fraction - site.fraction())
    return site.nest(apply("root", radicand), fraction)


def _bounded(site: Site, low: float, high: float) -> Nest:
    dtype = site.operands[0].number
    value = clamp(site.broadcast(0), dtype.nearest(low), dtype.nearest(high))
    return site.nest(value, dtype.fraction)


def _clip_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    if attributes["min"] > attributes["max"]:
        raise ValueError(f"min {attributes['min']} is above max {attributes['max']}; swap them")
    return shapes[0]


def _interpolate_nest(site: Site) -> Nest:
    step_bits = site["step_bits"]
    distance = apply(
        "subtract",
        clamp(site.broadcast(0), site["low"], site["high"]),
        RuntimeConstant(site["low"]),
    )
    entry = shift(distance, -step_bits)
    level, slope = (
        Lookup(name, table.size, table.number, entry)
        for name, table in zip(site.node.inputs[1:], site.operands[1:], strict=True)
    )
    rise = apply("multiply", slope, Wrap(distance, step_bits, signed=False)) if step_bits else ZERO
    return site.nest(apply("add", shift(level, step_bits), rise), site.fraction(1) + step_bits)


def _interpolate_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    span, step_bits = attributes["high"] - attributes["low"], attributes["step_bits"]
    if span < 0 or not 0 <= step_bits < 32 or set(shapes[1:]) != {((span >> step_bits) + 1,)}:
        raise ValueError("the tables must have one entry for each step from low to high")
    return shapes[0]


OPS = (
    _binary("add", "sum, with broadcasting", "bias", passed_roles=_KEEPS_POSITIVE),
    _binary("subtract", "difference, with broadcasting", "bias"),
    _binary("maximum", "the greater of two, with broadcasting", "data"),
    _binary("minimum", "the lesser of two, with broadcasting", "data"),
    Op(
        "multiply",
        "elementwise",
        "product, with broadcasting",
        passed_roles=_KEEPS_POSITIVE,
        roles=("data", "scale"),
        shape=broadcast_shape,
        nest=_multiply_nest,
        multiplies=True,
    ),
    Op(
        "divide",
        "elementwise",
        "quotient, with broadcasting",
        feature="division",
        roles=("data", "divisor"),
        shape=broadcast_shape,
        nest=_divide_nest,
    ),
    Op("negative", "elementwise", "change of sign", passed_roles=SAME_ROLE, nest=_unary(negate)),
    Op("abs", "elementwise", "magnitude", nest=_unary(magnitude)),
    Op(
        "astype",
        "elementwise",
        "conversion to the result's element type",
        passed_roles=SAME_ROLE,
        nest=_unary(lambda value: value),
    ),
    Op(
        "sqrt",
        "elementwise",
        "square root",
        feature="square-root",
        passed_roles={"divisor": "variance"},
        roles=("positive",),
        nest=_sqrt_nest,
    ),
    Op("nn.relu", "elementwise", "rectifier", nest=lambda site: _bounded(site, 0, FLOAT_MAX)),
    Op(
        "clip",
        "elementwise",
        "limits values to a range",
        defaults={"min": -FLOAT_MAX, "max": FLOAT_MAX},
        shape=_clip_shape,
        nest=lambda site: _bounded(site, site["min"], site["max"]),
    ),
    Op(
        "interpolate",
        "elementwise",
        "piecewise linear table; quantization makes it, and models cannot use it",
        feature="table-function",
        roles=("data", "table", "table"),
        defaults={"low": 0, "high": 0, "step_bits": 0},
        shape=_interpolate_shape,
        nest=_interpolate_nest,
    ),
)
