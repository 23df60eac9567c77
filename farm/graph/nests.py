"""Loop nests, and the fixed-point and integer arithmetic that ops write in them.

A nest has output axes, reduction axes, affine accesses and one scalar expression. Expressions are
over exact signed integers. Nothing rounds, saturates or wraps unless a node says so, except that
values past 64 bits wrap.
"""

from collections.abc import Callable, Iterable, Mapping
from math import prod
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from farm.graph.dtypes import DType
from farm.graph.graph import Shape

Extents = Mapping[str, int]


class Affine(Struct, frozen=True):
    """A sum of axes times coefficients, plus an offset."""

    terms: tuple[tuple[str, int], ...] = ()
    offset: int = 0

    def __add__(self, other: "Affine | int") -> "Affine":
        if isinstance(other, int):
            return Affine(self.terms, self.offset + other)
        return weighted_sum(((self, 1), (other, 1)))

    def __mul__(self, factor: int) -> "Affine":
        return weighted_sum(((self, factor),))

    def coefficient(self, name: str) -> int:
        return dict(self.terms).get(name, 0)

    def substitute(self, axes: Mapping[str, "Affine"]) -> "Affine":
        parts = [(axes.get(name) or axis(name), value) for name, value in self.terms]
        return weighted_sum(parts, self.offset)

    def span(self, extents: Extents) -> tuple[int, int]:
        """The least and the greatest value."""
        least = greatest = self.offset
        for name, value in self.terms:
            if value < 0:
                least += value * (extents[name] - 1)
            else:
                greatest += value * (extents[name] - 1)
        return least, greatest


def weighted_sum(parts: Iterable[tuple[Affine, int]], offset: int = 0) -> Affine:
    """`offset`, plus each form times its factor."""
    merged: dict[str, int] = {}
    for form, factor in parts:
        offset += form.offset * factor
        for name, coefficient in form.terms:
            merged[name] = merged.get(name, 0) + coefficient * factor
    return Affine(tuple(sorted([term for term in merged.items() if term[1]])), offset)


def axis(name: str) -> Affine:
    return Affine(((name, 1),))


Index = tuple[Affine, ...]


class TileOrigin(Struct, frozen=True):
    """Where a tile's box starts in the whole tensor."""

    start: Shape
    whole: Shape


class Access(Struct, frozen=True):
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
        strides = [prod(self.shape[at + 1 :]) for at in range(len(self.shape))]
        return weighted_sum(zip(self.index, strides, strict=True))


class Read(Struct, frozen=True):
    """The value of an access, or `fill` where its index is outside the tensor."""

    access: Access
    fill: int = 0
    """The value outside the tensor, which is how padding is written."""


class Inside(Struct, frozen=True):
    """1 where the index lies in a box of this shape, else 0."""

    index: Index
    shape: Shape


class Coordinate(Struct, frozen=True):
    """The value of an affine form at each step."""

    position: Affine


class Constant(Struct, frozen=True):
    value: int


class RuntimeConstant(Struct, frozen=True):
    """A constant that depends on shapes or attributes, so a kernel may take it at run time."""

    value: int


Operator = Literal[
    "add", "subtract", "multiply", "minimum", "maximum", "less", "select", "quotient", "root"
]


class Apply(Struct, frozen=True):
    """An operator on exact integers. `select` takes a condition first.

    `quotient` and `root` round down, and are defined on non-negative values only. A quotient by
    zero may be anything.
    """

    operator: Operator
    operands: tuple["Expression", ...]


class Shift(Struct, frozen=True):
    """Multiplies by 2**bits, rounding down."""

    operand: "Expression"
    bits: int


class Wrap(Struct, frozen=True):
    """The operand's low bits, as a signed or an unsigned number."""

    operand: "Expression"
    width: int
    signed: bool


class Clamp(Struct, frozen=True):
    operand: "Expression"
    low: "Expression"
    high: "Expression"


class Lookup(Struct, frozen=True):
    """An element of a one-dimensional tensor, at a position that must be in range."""

    tensor: str
    size: int
    dtype: DType
    operand: "Expression"


class Reduce(Struct, frozen=True):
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


class Nest(Struct, frozen=True):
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
    if isinstance(expression, Apply):
        return expression.operands
    if isinstance(expression, Clamp):
        return expression.operand, expression.low, expression.high
    return (expression.operand,) if isinstance(expression, (Shift, Wrap, Lookup, Reduce)) else ()


def walk(expression: Expression) -> list[Expression]:
    """Every subexpression, operands first. One that is shared comes once."""
    seen: dict[int, Expression] = {}

    def visit(node: Expression) -> None:
        for child in children(node):
            if id(child) not in seen:
                visit(child)
        seen[id(node)] = node

    visit(expression)
    return list(seen.values())


def rewrite(expression: Expression, rule: Callable[[Expression], Expression]) -> Expression:
    """Apply `rule` from the leaves up. What was shared stays shared."""
    done: dict[int, Expression] = {}

    def visit(original: Expression) -> Expression:
        if id(original) not in done:
            node = original
            if isinstance(node, Apply):
                node = Apply(node.operator, tuple(map(visit, node.operands)))
            elif isinstance(node, Clamp):
                node = Clamp(visit(node.operand), visit(node.low), visit(node.high))
            elif isinstance(node, (Shift, Wrap, Lookup, Reduce)):
                node = replace(node, operand=visit(node.operand))
            done[id(original)] = rule(node)
        return done[id(original)]

    return visit(expression)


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
