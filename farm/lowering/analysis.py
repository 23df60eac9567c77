"""What a nest's reads and writes imply for fusion, padding and cost."""

from msgspec.structs import replace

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
    if not units:
        return nest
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


def factors(nest: Nest) -> tuple[Read, Read] | None:
    """The two reads of a sum of products."""
    match reductions(nest):
        case [Reduce("add", Apply("multiply", (Read() as left, Read() as right)))]:
            return left, right
    return None


def count_macs(nest: Nest) -> int:
    """The nest's multiply-accumulates; 0 unless it is a sum of products."""
    return nest.steps if factors(nest) else 0
