"""Reductions over whole axes. An empty `axis` means all of them."""

from collections.abc import Callable, Sequence
from math import prod, sqrt

from farm.graph.dtypes import MAX_WIDTH
from farm.graph.graph import Attributes, Shape
from farm.graph.nests import (
    Constant,
    Expression,
    Nest,
    Reduce,
    RuntimeConstant,
    apply,
    axis,
    divide,
    shift,
)
from farm.graph.ops.op import Op, Site, resolve_axes

_DEFAULTS = {"axis": (), "keepdims": False}


def reduced_axes(shape: Shape, attributes: Attributes) -> tuple[int, ...]:
    return resolve_axes(attributes["axis"] or range(len(shape)), len(shape))


def _shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    reduced = reduced_axes(shapes[0], attributes)
    return tuple(
        1 if position in reduced else extent
        for position, extent in enumerate(shapes[0])
        if attributes["keepdims"] or position not in reduced
    )


def _element(site: Site) -> tuple[Expression, dict[str, int]]:
    shape = site.operands[0].shape
    reduced = reduced_axes(shape, site.node.attributes)
    index = list(site.index)
    for position in sorted(reduced):
        index[position : position + site["keepdims"]] = [axis(f"r{position}")]
    return site.read(0, index), {f"r{position}": shape[position] for position in sorted(reduced)}


def _sum_nest(site: Site) -> Nest:
    element, inner = _element(site)
    return site.nest(Reduce("add", element), site.fraction(), inner)


def _max_nest(site: Site) -> Nest:
    element, inner = _element(site)
    return site.nest(Reduce("maximum", element), site.fraction(), inner)


def _mean_nest(site: Site) -> Nest:
    element, inner = _element(site)
    dtype = site.result.number
    total = shift(Reduce("add", element), dtype.fraction - site.fraction())
    return site.nest(
        divide(total, RuntimeConstant(prod(inner.values())), dtype), dtype.fraction, inner
    )


def _root_mean_square_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    if attributes["epsilon"] < 0:
        raise ValueError(f"epsilon is {attributes['epsilon']}; it cannot be negative")
    return _shape(shapes, attributes)


def _root_mean_square_nest(site: Site) -> Nest:
    """Sums the squares in 64 bits, scaled so that none of any size can overflow."""
    element, inner = _element(site)
    count, spare = prod(inner.values()), MAX_WIDTH - site.operands[0].number.width
    # The count is at most 4**halvings.
    halvings = -(-(count - 1).bit_length() // 2)
    square, dropped = apply("multiply", element, element), 2 * (halvings - spare)
    if dropped > 0:
        square = apply("add", square, Constant(1 << dropped - 1))
    fraction = site.fraction() + spare
    floor = min(round(site["epsilon"] * count * 4.0 ** (fraction - halvings)), 1 << 61)
    total = apply("add", Reduce("add", shift(square, -dropped)), RuntimeConstant(floor))
    # Scaling the root takes the place of dividing the sum.
    factor = RuntimeConstant(round(2 ** (29 + halvings) / sqrt(count)))
    return site.nest(apply("multiply", apply("root", total), factor), fraction + 29, inner)


def _reduction(name: str, summary: str, nest: Callable[[Site], Nest]) -> Op:
    return Op(
        name, "reduction", summary, feature="reduction", defaults=_DEFAULTS, shape=_shape, nest=nest
    )


OPS = (
    _reduction("sum", "sum over axes", _sum_nest),
    _reduction("max", "maximum over axes", _max_nest),
    _reduction("mean", "mean over axes", _mean_nest),
    Op(
        "root_mean_square",
        "reduction",
        "sqrt(mean(x * x) + epsilon) over axes, which is the divisor of a layer or RMS norm",
        feature="norm",
        defaults={**_DEFAULTS, "epsilon": 0.0},
        shape=_root_mean_square_shape,
        nest=_root_mean_square_nest,
        integers=False,
    ),
)
