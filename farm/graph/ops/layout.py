"""Ops that move elements without computing."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from math import prod

from farm.graph.graph import Attributes, Shape
from farm.graph.nests import Nest, apply, shift
from farm.graph.ops.op import SAME_ROLE, Op, Site, resolve_axes


def _reshape_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    size, wanted = prod(shapes[0]), attributes["shape"]
    known = prod(extent for extent in wanted if extent != -1)
    shape = tuple(size // max(known, 1) if extent == -1 else extent for extent in wanted)
    if wanted.count(-1) > 1 or min(shape, default=1) < 1 or prod(shape) != size:
        raise ValueError(f"cannot reshape {list(shapes[0])} into {list(wanted)}")
    return shape


def _reshape_nest(site: Site) -> Nest:
    site = replace(site, operands=[site.result])
    return site.nest(site.broadcast(0), site.fraction())


def _permutation(shape: Shape, attributes: Attributes) -> tuple[int, ...]:
    axes = resolve_axes(attributes["axes"] or range(len(shape))[::-1], len(shape))
    if len(axes) != len(shape):
        raise ValueError(f"axes {list(axes)} must name every dimension of {list(shape)}")
    return axes


def _permute_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    return tuple(shapes[0][position] for position in _permutation(shapes[0], attributes))


def _permute_nest(site: Site) -> Nest:
    axes = _permutation(site.operands[0].shape, site.node.attributes)
    index = [site.index[axes.index(position)] for position in range(len(axes))]
    return site.nest(site.read(0, index), site.fraction())


def _concat_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    first = shapes[0]
    (along,) = resolve_axes([attributes["axis"]], len(first))
    if len({(len(shape), shape[:along], shape[along + 1 :]) for shape in shapes}) > 1:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise ValueError(f"shapes {listed} may differ only in axis {along}")
    return *first[:along], sum(shape[along] for shape in shapes), *first[along + 1 :]


def _concat_nest(site: Site) -> Nest:
    # Each part reads as zero outside its own stretch, so their sum is the whole.
    along, start, parts = site["axis"], 0, []
    for position, operand in enumerate(site.operands):
        index = list(site.index)
        index[along] += -start
        parts.append(shift(site.read(position, index), site.finest - site.fraction(position)))
        start += operand.shape[along]
    return site.nest(reduce(partial(apply, "add"), parts), site.finest)


def _pad_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    widths = attributes["pad_width"]
    if len(widths) != 2 * len(shapes[0]) or min(widths, default=0) < 0:
        raise ValueError("pad_width needs a before and an after for each axis, none negative")
    return tuple(map(sum, zip(widths[::2], shapes[0], widths[1::2], strict=True)))


def _pad_nest(site: Site) -> Nest:
    before = site["pad_width"][::2]
    index = [coordinate + -width for coordinate, width in zip(site.index, before, strict=True)]
    fill = site.operands[0].number.nearest(site["pad_value"])
    return site.nest(site.read(0, index, fill), site.fraction())


def sliced_ranges(shape: Shape, attributes: Attributes) -> list[range]:
    """The positions that a slice takes from each dimension, by Python's rules."""
    axes = resolve_axes(attributes["axes"], len(shape))
    bounds = attributes["begin"], attributes["end"], attributes["strides"] or (1,) * len(axes)
    if {len(bound) for bound in bounds} != {len(axes)} or 0 in bounds[2]:
        raise ValueError("begin, end and strides need one entry for each of axes, and no stride 0")
    ranges = [range(extent) for extent in shape]
    for position, begin, end, stride in zip(axes, *bounds, strict=True):
        ranges[position] = ranges[position][begin:end:stride]
    return ranges


def _slice_nest(site: Site) -> Nest:
    ranges = sliced_ranges(site.operands[0].shape, site.node.attributes)
    index = [at * taken.step + taken.start for at, taken in zip(site.index, ranges, strict=True)]
    return site.nest(site.read(0, index), site.fraction())


OPS = (
    Op(
        "reshape",
        "layout",
        "the same elements under another shape; one extent may be -1",
        passed_roles=SAME_ROLE,
        rearranges=True,
        defaults={"shape": ()},
        shape=_reshape_shape,
        nest=_reshape_nest,
        view=True,
    ),
    Op(
        "permute_dims",
        "layout",
        "transposition; no axes reverses them all",
        feature="transposition",
        passed_roles=SAME_ROLE,
        rearranges=True,
        defaults={"axes": ()},
        shape=_permute_shape,
        nest=_permute_nest,
    ),
    Op(
        "concat",
        "layout",
        "joins tensors along an axis",
        feature="concatenation",
        variadic=True,
        defaults={"axis": 0},
        shape=_concat_shape,
        nest=_concat_nest,
    ),
    Op(
        "nn.pad",
        "layout",
        "padding with a constant; widths are before and after, axis by axis",
        feature="padding",
        defaults={"pad_width": (), "pad_value": 0.0},
        shape=_pad_shape,
        nest=_pad_nest,
    ),
    Op(
        "strided_slice",
        "layout",
        "slicing, with Python's rules for bounds and steps",
        feature="slicing",
        passed_roles=SAME_ROLE,
        defaults={"axes": (), "begin": (), "end": (), "strides": ()},
        shape=lambda shapes, attributes: tuple(map(len, sliced_ranges(shapes[0], attributes))),
        nest=_slice_nest,
    ),
)
