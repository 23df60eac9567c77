"""What a nest's reads and writes imply for fusion, lanes, padding and cost."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import prod

from farm.graph import (
    Access,
    Affine,
    Apply,
    Expression,
    Extents,
    Index,
    Lookup,
    Nest,
    Read,
    Reduce,
    Shape,
    move_access,
    substitute_axes,
    walk,
)


@dataclass(frozen=True)
class Reuse:
    """An axis along which only `weights` changes, so that lanes can share every other read."""

    axis: str
    weights: Access


def reads(expression: Expression) -> list[Access]:
    return list(dict.fromkeys(n.access for n in walk(expression) if isinstance(n, Read)))


def reductions(nest: Nest) -> list[Reduce]:
    return [node for node in walk(nest.value) if isinstance(node, Reduce)]


def guards(index: Index, shape: Shape, extents: Extents) -> list[tuple[Affine, int]]:
    """The coordinates that can leave their range, each with its limit."""
    return [
        (coordinate, limit)
        for coordinate, limit in zip(index, shape, strict=True)
        if coordinate.span(extents)[0] < 0 or coordinate.span(extents)[1] >= limit
    ]


def drop_unit_axes(nest: Nest) -> Nest:
    units = {name: Affine() for name, extent in nest.extents.items() if extent == 1}
    return Nest(
        outer={name: extent for name, extent in nest.outer.items() if name not in units},
        inner={name: extent for name, extent in nest.inner.items() if name not in units},
        store=move_access(nest.store, units),
        value=substitute_axes(nest.value, units),
    )


def is_pointwise_in(nest: Nest, tensor: str) -> bool:
    """Whether each output element needs just the same element of `tensor`."""
    nest = drop_unit_axes(nest)
    own = [access for access in reads(nest.value) if access.tensor == tensor]
    same = replace(nest.store, tensor=tensor)
    return (
        bool(own)
        and not reductions(nest)
        and not any(isinstance(n, Lookup) and n.tensor == tensor for n in walk(nest.value))
        and all(replace(access, dtype=same.dtype) == same for access in own)
    )


def is_slow(nest: Nest) -> bool:
    """Whether it has a divider, root or table, which is too large to idle through a reduction."""
    return any(
        isinstance(node, Lookup)
        or (isinstance(node, Apply) and node.operator in ("quotient", "root"))
        for node in walk(nest.value)
    )


def _factors(nest: Nest) -> tuple[Access, Access] | None:
    match reductions(nest):
        case [Reduce("add", Apply("multiply", (Read() as left, Read() as right)))]:
            return left.access, right.access
    return None


def count_macs(nest: Nest) -> int:
    """The nest's multiply-accumulates; 0 unless it is a sum of products."""
    return nest.steps if _factors(nest) else 0


def find_reuse(nest: Nest, packable: Collection[str]) -> Reuse | None:
    """The best axis to spread over lanes, whose weights the host may pack into wide words."""
    factors = _factors(nest)
    if factors is None:
        return None
    found = [
        Reuse(name, weights)
        for shared, weights in (factors, factors[::-1])
        if weights.tensor in packable and not guards(weights.index, weights.shape, nest.extents)
        for name, extent in nest.outer.items()
        if extent > 1
        and weights.address.coefficient(name)
        and not any(coordinate.coefficient(name) for coordinate in shared.index)
    ]
    # The second factor is the weights by convention, and wins even over a longer axis.
    return max(found, key=lambda r: (r.weights is factors[1], nest.outer[r.axis]), default=None)


def count_cycles(nest: Nest, reuse: Reuse | None, lanes: int) -> int:
    """The pipelined schedule's steps: one for each term of a block of sums, one for each output."""
    outputs = prod(nest.outer.values())
    if not reductions(nest):
        return outputs
    blocks = outputs
    if reuse:
        blocks = outputs // nest.outer[reuse.axis] * -(-nest.outer[reuse.axis] // lanes)
    return blocks * prod(nest.inner.values()) + outputs
