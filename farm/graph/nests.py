"""Loop nests, and the fixed-point and integer arithmetic that ops write in them.

A nest has output axes, reduction axes, affine accesses and one scalar expression. Expressions are
over exact signed integers. Nothing rounds, saturates or wraps unless a node says so, except that
values past 64 bits wrap.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Literal

from farm.graph.dtypes import DType
from farm.graph.graph import Shape

Extents = Mapping[str, int]


@dataclass(frozen=True)
class Affine:
    """A sum of axes times coefficients, plus an offset."""

    terms: tuple[tuple[str, int], ...] = ()
    offset: int = 0

    def __add__(self, other: "Affine | int") -> "Affine":
        if isinstance(other, int):
            return Affine(self.terms, self.offset + other)
        merged = dict(self.terms)
        for name, coefficient in other.terms:
            merged[name] = merged.get(name, 0) + coefficient
        terms = tuple(sorted(term for term in merged.items() if term[1]))
        return Affine(terms, self.offset + other.offset)

    def __mul__(self, factor: int) -> "Affine":
        terms = tuple((name, value * factor) for name, value in self.terms if factor)
        return Affine(terms, self.offset * factor)

    def coefficient(self, name: str) -> int:
        return dict(self.terms).get(name, 0)

    def substitute(self, axes: Mapping[str, "Affine"]) -> "Affine":
        parts = (axes.get(name, axis(name)) * value for name, value in self.terms)
        return sum(parts, Affine(offset=self.offset))

    def span(self, extents: Extents) -> tuple[int, int]:
        """The least and the greatest value."""
        reaches = [value * (extents[name] - 1) for name, value in self.terms]
        return (
            self.offset + sum(reach for reach in reaches if reach < 0),
            self.offset + sum(reach for reach in reaches if reach > 0),
        )


def axis(name: str) -> Affine:
    return Affine(((name, 1),))


Index = tuple[Affine, ...]


@dataclass(frozen=True)
class TileOrigin:
    """Where a tile's box starts in the whole tensor."""

    start: Shape
    whole: Shape


@dataclass(frozen=True)
class Access:
    """The element of a tensor that each step of a nest reads or writes."""

    tensor: str
    shape: Shape
    dtype: DType
    index: Index
    part: TileOrigin | None = None
    """Set once a tile has cut the tensor down to `shape`."""

    @property
    def address(self) -> Affine:
        """The position in the row-major tensor."""
        address = Affine()
        for coordinate, extent in zip(self.index, self.shape, strict=True):
            address = address * extent + coordinate
        return address


@dataclass(frozen=True)
class Read:
    """The value of an access, or `fill` where its index is outside the tensor."""

    access: Access
    fill: int = 0
    """The value outside the tensor, which is how padding is written."""


@dataclass(frozen=True)
class Inside:
    """1 where the index lies in a box of this shape, else 0."""

    index: Index
    shape: Shape


@dataclass(frozen=True)
class Coordinate:
    """The value of an affine form at each step."""

    position: Affine


@dataclass(frozen=True)
class Constant:
    value: int


@dataclass(frozen=True)
class RuntimeConstant:
    """A constant that depends on shapes or attributes, so a kernel may take it at run time."""

    value: int


Operator = Literal[
    "add", "subtract", "multiply", "minimum", "maximum", "less", "select", "quotient", "root"
]


@dataclass(frozen=True)
class Apply:
    """An operator on exact integers. `select` takes a condition first.

    `quotient` and `root` round down, and are defined on non-negative values only. A quotient by
    zero may be anything.
    """

    operator: Operator
    operands: tuple["Expression", ...]


@dataclass(frozen=True)
class Shift:
    """Multiplies by 2**bits, rounding down."""

    operand: "Expression"
    bits: int


@dataclass(frozen=True)
class Wrap:
    """The operand's low bits, as a signed or an unsigned number."""

    operand: "Expression"
    width: int
    signed: bool


@dataclass(frozen=True)
class Clamp:
    operand: "Expression"
    low: "Expression"
    high: "Expression"


@dataclass(frozen=True)
class Lookup:
    """An element of a one-dimensional tensor, at a position that must be in range."""

    tensor: str
    size: int
    dtype: DType
    operand: "Expression"


@dataclass(frozen=True)
class Reduce:
    """Combines its operand over all of the nest's reduction axes. Reductions do not nest."""

    kind: Literal["add", "maximum"]
    operand: "Expression"


Expression = (
    Read
    | Inside
    | Coordinate
    | Constant
    | RuntimeConstant
    | Apply
    | Shift
    | Wrap
    | Clamp
    | Lookup
    | Reduce
)


@dataclass(frozen=True)
class Nest:
    """Loops that store `value` at each point of `outer`, and reduce over `inner`."""

    outer: Extents
    """Output axes, outermost first."""
    inner: Extents
    """Reduction axes."""
    store: Access
    value: Expression

    @property
    def extents(self) -> dict[str, int]:
        return {**self.outer, **self.inner}

    @property
    def steps(self) -> int:
        return prod(self.extents.values())


def children(expression: Expression) -> tuple[Expression, ...]:
    match expression:
        case Apply():
            return expression.operands
        case Clamp():
            return expression.operand, expression.low, expression.high
        case Shift() | Wrap() | Lookup() | Reduce():
            return (expression.operand,)
    return ()


def walk(expression: Expression) -> Iterator[Expression]:
    """Every subexpression, operands first. One that is shared comes once."""
    seen: set[int] = set()

    def visit(node: Expression) -> Iterator[Expression]:
        if id(node) not in seen:
            seen.add(id(node))
            for child in children(node):
                yield from visit(child)
            yield node

    return visit(expression)


def rewrite(expression: Expression, rule: Callable[[Expression], Expression]) -> Expression:
    """Apply `rule` from the leaves up. What was shared stays shared."""
    done: dict[int, Expression] = {}
    for original in walk(expression):
        node, parts = original, tuple(done[id(child)] for child in children(original))
        match node:
            case Apply():
                node = Apply(node.operator, parts)
            case Clamp():
                node = Clamp(*parts)
            case Shift() | Wrap() | Lookup() | Reduce():
                node = replace(node, operand=parts[0])
        done[id(original)] = rule(node)
    return done[id(expression)]


def move_access(access: Access, axes: Mapping[str, Affine]) -> Access:
    """The access with each of the given axes replaced by an affine form."""
    return replace(access, index=tuple(part.substitute(axes) for part in access.index))


def substitute_axes(expression: Expression, axes: Mapping[str, Affine]) -> Expression:
    def move(node: Expression) -> Expression:
        if isinstance(node, Read):
            return replace(node, access=move_access(node.access, axes))
        if isinstance(node, Inside):
            return replace(node, index=tuple(part.substitute(axes) for part in node.index))
        if isinstance(node, Coordinate):
            return Coordinate(node.position.substitute(axes))
        return node

    return rewrite(expression, move)


ZERO = Constant(0)


def apply(operator: Operator, *operands: Expression) -> Expression:
    return Apply(operator, operands)


def shift(value: Expression, bits: int) -> Expression:
    return Shift(value, bits) if bits else value


def negate(value: Expression) -> Expression:
    return apply("subtract", ZERO, value)


def magnitude(value: Expression) -> Expression:
    return apply("maximum", value, negate(value))


def clamp(value: Expression, low: int, high: int) -> Expression:
    return Clamp(value, RuntimeConstant(low), RuntimeConstant(high))


def narrow(value: Expression, fraction: int, dtype: DType) -> Expression:
    """Round a value with `fraction` bits half up, then saturate or wrap it into `dtype`."""
    dropped = fraction - dtype.fraction
    if dropped > 0:
        value = apply("add", value, Constant(1 << dropped - 1))
    value = shift(value, -dropped)
    if dtype.wraps:
        return Wrap(value, dtype.width, dtype.signed)
    return clamp(value, dtype.lowest, dtype.highest)


def divide(dividend: Expression, divisor: Expression, result: DType) -> Expression:
    """The quotient: integers truncate, and fixed point rounds half away from zero.

    A zero divisor gives zero.
    """
    top, bottom = magnitude(dividend), magnitude(divisor)
    if not result.wraps:
        top = apply("add", top, Shift(bottom, -1))
    size = apply("select", apply("less", ZERO, bottom), apply("quotient", top, bottom), ZERO)
    size = apply("select", apply("less", dividend, ZERO), negate(size), size)
    return apply("select", apply("less", divisor, ZERO), negate(size), size)
