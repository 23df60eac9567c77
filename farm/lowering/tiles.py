"""Cuts a large nest into tiles. The cut depends on the nest and the limits, never on workers."""

from collections.abc import Iterator, Mapping
from math import prod

from msgspec import Struct
from msgspec.structs import replace

from farm.graph import (
    Access,
    Expression,
    Extents,
    Nest,
    Read,
    TileOrigin,
    axis,
    move_access,
    rewrite,
    substitute_axes,
)
from farm.lowering.analysis import reads
from farm.lowering.lanes import count_cycles, find_lanes


class TileLimits(Struct, frozen=True):
    """The most that one tile may take on a target."""

    steps: int
    """Loop steps, of which each is as many multiply-accumulates as there are lanes."""
    memory_bytes: int


def cut(nest: Nest, limits: TileLimits, multipliers: int) -> list[Nest]:
    """The nest's tiles: output axes are halved until each fits, or has one block of outputs."""
    lanes = find_lanes(nest, multipliers)

    def size(tile: Nest) -> int:
        accesses = [tile.store, *reads(tile.value)]
        total = sum(4 * prod(access.shape) for access in accesses)
        if lanes and lanes.terms > 1 and (own := find_lanes(tile, multipliers)):
            # A few channels still fill whole words.
            windows = (packed.window for packed in (own.weights, own.shared_terms) if packed)
            total += sum(window.words * window.width // 8 - 4 * window.size for window in windows)
        return total

    def halves(ranges: Mapping[str, range]) -> Iterator[list[dict[str, range]]]:
        for name, whole in ranges.items():
            unit = lanes.count if lanes and lanes.axis == name else 1
            if len(whole) > unit:
                middle = -(-len(whole) // (2 * unit)) * unit
                yield [{**ranges, name: part} for part in (whole[:middle], whole[middle:])]

    def split(ranges: Mapping[str, range]) -> list[Nest]:
        tile = _restrict(nest, ranges)
        cycles = count_cycles(tile, find_lanes(tile, multipliers))
        if cycles <= limits.steps and size(tile) <= limits.memory_bytes:
            return [tile]
        options = [(pair, _restrict(nest, pair[0])) for pair in halves(ranges)]
        # A tile must write a whole box of the output, or it would leave gaps.
        options = [o for o in options if prod(o[1].store.shape) == prod(o[1].outer.values())]
        if not options:
            return [tile]
        best, _ = min(options, key=lambda option: size(option[1]))
        return [tile for part in best for tile in split(part)]

    return split({name: range(extent) for name, extent in nest.outer.items()})


def _restrict(nest: Nest, ranges: Mapping[str, range]) -> Nest:
    moves = {name: axis(name) + part.start for name, part in ranges.items()}
    outer = {name: len(part) for name, part in ranges.items()}
    extents = {**outer, **nest.inner}

    def crop_read(node: Expression) -> Expression:
        return replace(node, access=_crop(node.access, extents)) if isinstance(node, Read) else node

    value = rewrite(substitute_axes(nest.value, moves), crop_read)
    return Nest(outer, nest.inner, _crop(move_access(nest.store, moves), extents), value)


def _crop(access: Access, extents: Extents) -> Access:
    """The access to just the box that it touches. What was outside the tensor is outside it."""
    boxes = [
        [min(max(end, 0), limit - 1) for end in coordinate.span(extents)]
        for coordinate, limit in zip(access.index, access.shape, strict=True)
    ]
    start = tuple(low for low, _ in boxes)
    return replace(
        access,
        shape=tuple(high - low + 1 for low, high in boxes),
        index=tuple(at + -low for at, low in zip(access.index, start, strict=True)),
        part=TileOrigin(start, access.shape),
    )
