"""Reductions over whole axes. An empty `axis` means all of them."""

from collections.abc import Callable, Sequence
from math import prod

from farm.graph.graph import Attributes, Shape
from farm.graph.nests import Expression, Nest, Reduce, RuntimeConstant, axis, divide, shift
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


def _reduction(name: str, summary: str, nest: Callable[[Site], Nest]) -> Op:
    return Op(
        name, "reduction", summary, feature="reduction", defaults=_DEFAULTS, shape=_shape, nest=nest
    )


OPS = (
    _reduction("sum", "sum over axes", _sum_nest),
    _reduction("max", "maximum over axes", _max_nest),
    _reduction("mean", "mean over axes", _mean_nest),
)
