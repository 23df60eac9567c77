"""Spreads a sum of products over lanes, and lays its operands out in words as wide as those."""

from collections.abc import Sequence
from math import prod

from msgspec import Struct

from farm.graph import Access, Affine, Nest, Read, axis
from farm.lowering.analysis import drop_unit_axes, factors, guards, reductions
from farm.lowering.placement import Packing, TensorSlice

Loops = Sequence[tuple[str, int]]
"""Axis names and extents, outermost first."""

WIDE_LANES = 1024
"""This many multipliers stand as 16 lanes of 64 terms: quick to simulate, and no FPGA's size."""
_WIDE_TERMS = 64


class Packed(Struct, frozen=True):
    """An operand in wide words, with the word that each step reads."""

    window: TensorSlice
    address: Affine


class Lanes(Struct, frozen=True):
    """A sum of products whose lanes lie along an axis where only the weights change.

    In its loops and addresses, that axis and the axis of the terms count whole blocks.
    """

    axis: str
    count: int
    terms: int
    """The products that each lane sums in a cycle."""
    outer: Loops
    """The first is the lanes' axis."""
    inner: Loops
    weights: Packed
    shared: Read
    """The other factor, which is the same in all lanes."""
    shared_terms: Packed | None
    """Its layout, if a cycle takes several terms."""


def find_lanes(nest: Nest, multipliers: int) -> Lanes | None:
    """The best way to spread a nest over that many multipliers, if there is one."""
    depth = next(iter(nest.inner), "")
    nest = drop_unit_axes(nest)
    pair = factors(nest)
    if pair is None or multipliers == 1:
        return None
    # The second factor is the weights by convention, and wins even over a longer axis.
    for shared, weights in (pair, pair[::-1]):
        if name := _lane_axis(nest, shared.access, weights.access):
            terms = _WIDE_TERMS if multipliers == WIDE_LANES else 1
            count = multipliers // terms
            if not _takes_terms(nest, shared, weights, depth):
                terms = 1
            return _spread(nest, shared, weights.access, (name, count), (depth, terms))
    return None


def count_cycles(nest: Nest, lanes: Lanes | None) -> int:
    """The pipelined schedule's steps: those that sum each block of outputs, and one an output."""
    outputs = prod(nest.outer.values())
    if lanes:
        return prod(extent for _, extent in (*lanes.outer, *lanes.inner)) + outputs
    return nest.steps + outputs if reductions(nest) else outputs


def _lane_axis(nest: Nest, shared: Access, weights: Access) -> str | None:
    moving = {name: n for name, n in nest.extents.items() if weights.address.coefficient(name)}
    # Packed weights have no padding, and windows that overlap would be stored many times.
    if guards(weights.index, weights.shape, nest.extents):
        return None
    if prod(moving.values()) > prod(weights.shape):
        return None
    own = (
        name
        for name in nest.outer
        if name in moving and not any(at.coefficient(name) for at in shared.index)
    )
    return max(own, key=moving.__getitem__, default=None)


def _takes_terms(nest: Nest, shared: Read, weights: Read, depth: str) -> bool:
    """Whether a word of terms fits signed 32-bit slots, and is padding either whole or not."""
    padded = guards(shared.access.index, shared.access.shape, nest.extents)
    fits = all(read.access.dtype.highest < 1 << 31 for read in (shared, weights))
    return fits and not any(at.coefficient(depth) for at, _ in padded)


def _spread(
    nest: Nest, shared: Read, weights: Access, across: tuple[str, int], deep: tuple[str, int]
) -> Lanes:
    """`across` is the lanes' axis with their number, and `deep` the same for the terms."""
    (name, count), (depth, terms) = across, deep
    outer = [(name, -(-nest.outer[name] // count))]
    outer += [loop for loop in nest.outer.items() if loop[0] != name]
    inner = list(nest.inner.items())
    if terms > 1:
        inner = [loop for loop in inner if loop[0] != depth]
        inner.append((depth, -(-nest.inner.get(depth, 1) // terms)))
    moving = [each for each, _ in outer + inner if weights.address.coefficient(each)]
    if terms > 1 and depth not in moving:
        moving.append(depth)
    dimensions = [_dimension(nest, weights.address, each) for each in moving]
    packed = _packed(weights, dimensions, weights.address.offset, count, terms)
    by_terms = _packed_by_terms(nest, shared.access, depth, terms) if terms > 1 else None
    return Lanes(name, count, terms, outer, inner, packed, shared, by_terms)


class _Dimension(Struct, frozen=True):
    """One dimension of a packed operand, and the step along it in the tensor."""

    coordinate: Affine
    extent: int
    stride: int


def _dimension(nest: Nest, address: Affine, name: str) -> _Dimension:
    return _Dimension(axis(name), nest.extents.get(name, 1), address.coefficient(name))


def _packed_by_terms(nest: Nest, access: Access, depth: str, terms: int) -> Packed:
    """The tensor with `depth` moved last, as from NCHW to NHWC. Its other dimensions stay whole."""
    dimensions, moved = [_Dimension(Affine(), 1, 0)], Affine()
    for at, coordinate in enumerate(access.index):
        stride = prod(access.shape[at + 1 :])
        if coordinate.coefficient(depth):
            moved += coordinate * stride
        else:
            dimensions.append(_Dimension(coordinate, access.shape[at], stride))
    names = [*(name for name, _ in moved.terms if name != depth), depth]
    dimensions += [_dimension(nest, moved, name) for name in names]
    return _packed(access, dimensions, moved.offset, 1, terms)


def _packed(
    access: Access, dimensions: list[_Dimension], offset: int, lanes: int, terms: int
) -> Packed:
    extents, strides = zip(*((each.extent, each.stride) for each in dimensions), strict=True)
    packing = Packing(lanes, extents, strides, offset, terms)
    address = Affine()
    for each, extent in zip(dimensions, packing.blocks, strict=True):
        address = address * extent + each.coordinate
    return Packed(TensorSlice.of(access, packing), address)
