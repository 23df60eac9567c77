"""What an entry of the op table says about an op."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args

from farm.graph.dtypes import DType
from farm.graph.graph import Attributes, Node, Shape, Tensor
from farm.graph.nests import (
    Access,
    Affine,
    Expression,
    Extents,
    Index,
    Nest,
    Read,
    axis,
    narrow,
    shift,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    RealFunction = Callable[[NDArray[np.float64]], NDArray[np.float64]]

Role = Literal[
    "data", "weight", "bias", "scale", "variance", "positive", "divisor", "table", "index", "step"
]
"""What an operand is for, which decides the data that is generated for it."""

SAME_ROLE: Mapping[Role, Role] = {role: role for role in get_args(Role)}
"""For an op whose operand serves whatever purpose its result does."""

Kind = Literal["elementwise", "product", "pooling", "reduction", "normalization", "layout"]
"""How a result depends on the operands. A normalization works along its `axis` attribute."""


@dataclass(frozen=True)
class Site:
    """A node of an integer graph with the types of its tensors, from which its nest is built."""

    node: Node
    operands: Sequence[Tensor]
    result: Tensor

    def __getitem__(self, attribute: str) -> Any:
        return self.node.attributes[attribute]

    @property
    def outer(self) -> dict[str, int]:
        """One axis for each dimension of the result."""
        return {f"i{position}": extent for position, extent in enumerate(self.result.shape)}

    @property
    def index(self) -> Index:
        return tuple(axis(name) for name in self.outer)

    @property
    def finest(self) -> int:
        return max(operand.number.fraction for operand in self.operands)

    def fraction(self, position: int = 0) -> int:
        return self.operands[position].number.fraction

    def read(self, position: int, index: Sequence[Affine], fill: int = 0) -> Expression:
        operand = self.operands[position]
        name = self.node.inputs[position]
        return Read(Access(name, operand.shape, operand.number, tuple(index)), fill)

    def broadcast(self, position: int) -> Expression:
        return self.read(position, broadcast_index(self.operands[position].shape, self.index))

    def aligned(self, position: int) -> Expression:
        """A broadcast operand, with as many fraction bits as the finest one."""
        return shift(self.broadcast(position), self.finest - self.fraction(position))

    def nest(
        self,
        value: Expression,
        fraction: int,
        inner: Extents | None = None,
        outer: Extents | None = None,
        index: Index | None = None,
    ) -> Nest:
        """The nest that stores `value`, which has `fraction` bits, in the result's type."""
        dtype = self.result.number
        store = Access(self.node.output, self.result.shape, dtype, index or self.index)
        return Nest(outer or self.outer, inner or {}, store, narrow(value, fraction, dtype))


class Expansion(Protocol):
    """Rewrites one node as simpler ones. The last one emitted takes the node's name and type."""

    @property
    def dtype(self) -> DType:
        """The type of the node's result, which is the default for what is emitted."""

    def shape(self, name: str) -> Shape: ...

    def emit(self, op: str, *inputs: str, dtype: DType | None = None, **attributes: Any) -> str: ...

    def scalar(self, value: float, dtype: DType | None = None) -> str: ...

    def tabulate(
        self,
        operand: str,
        function: "RealFunction",
        low: float,
        high: float,
        dtype: DType | None = None,
    ) -> str:
        """Emit an interpolated table of `function`. Operands outside low..high are clamped."""


def same_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    return shapes[0]


@dataclass(frozen=True)
class Op:
    """An entry of the op table: all that the farm knows of an op, apart from its translations.

    It has a `nest`, or is rewritten by `expand` into ops that do.
    """

    name: str
    kind: Kind
    summary: str
    roles: tuple[Role, ...] = ("data",)
    variadic: bool = False
    defaults: Attributes = field(default_factory=dict)
    """Every attribute. A value must have its default's type; an empty tuple allows any length."""
    shape: Callable[[Sequence[Shape], Attributes], Shape] = same_shape
    """Raises ValueError on operands or attributes that do not fit."""
    nest: Callable[[Site], Nest] | None = None
    expand: Callable[[Expansion, Node], str] | None = None
    terms: Callable[[Sequence[Shape]], int] | None = None
    """For a product, how many terms each element of the result sums."""
    multiplies: bool = False
    """The exact result has the sum of the operands' fraction bits, not the greatest."""
    window: bool = False
    """It slides over each image of a batch, by its `strides`, `padding` and `dilation`."""
    rearranges: bool = False
    """The result holds each element of the operand exactly once."""
    view: bool = False
    """The result is the operand's memory under another shape."""
    integers: bool = True
    """Whether the op has a meaning in a model with integer types."""
    varies: bool = True
    """Whether the result in hardware depends on the data."""
    probabilities: bool = False
    """The result is class probabilities, and the operand their logits."""
    codes: Literal["makes", "reads"] | None = None
    """Whether it rounds real values to a quantized model's integers, or does the reverse."""
    passed_roles: Mapping[Role, Role] = field(default_factory=dict)
    """For a role of the result, the one that the operands then take in place of `roles`."""
    feature: str | None = None
    """The name under which reports group the failures of models that use it."""

    def __post_init__(self) -> None:
        if (self.nest is None) == (self.expand is None):
            raise TypeError(f"op {self.name} needs either a nest or an expansion")
        if self.kind == "product" and not (self.terms and self.multiplies):
            raise TypeError(f"op {self.name} is a product, so it needs terms and multiplies")

    @property
    def reads_tables(self) -> bool:
        """Whether it looks up tables, which only quantization makes."""
        return "table" in self.roles

    @property
    def takes_indices(self) -> bool:
        """Whether the second operand holds integer positions along the `axis` of the first."""
        return "index" in self.roles

    @property
    def takes_weights(self) -> bool:
        """Whether the operands after the first are weights or statistics, whatever their shape."""
        return self.kind != "elementwise" and len(self.roles) > 1 and not self.takes_indices

    @property
    def broadcast_role(self) -> Role | None:
        """For an elementwise op of two operands, the role of one that is broadcast."""
        return self.roles[1] if self.kind == "elementwise" and len(self.roles) == 2 else None


def broadcast_shape(shapes: Sequence[Shape], attributes: Attributes | None = None) -> Shape:
    """The shape that all broadcast to, by NumPy's rules."""
    rank = max(len(shape) for shape in shapes)
    columns = list(zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True))
    if any(len(set(column) - {1}) > 1 for column in columns):
        raise ValueError(f"shapes {' and '.join(str(list(s)) for s in shapes)} do not broadcast")
    return tuple(max(column) for column in columns)


def broadcast_index(shape: Shape, index: Index) -> Index:
    """The element of an operand of `shape` that belongs to the result's `index`."""
    trailing = zip(shape, index[len(index) - len(shape) :], strict=True)
    return tuple(coordinate if extent > 1 else Affine() for extent, coordinate in trailing)


def resolve_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    """The axes as positions from 0. A negative one counts from the end."""
    resolved = tuple(position + rank if position < 0 else position for position in axes)
    if any(not 0 <= position < rank for position in resolved) or len(set(resolved)) < len(axes):
        raise ValueError(f"axes {list(axes)} do not name distinct dimensions out of {rank}")
    return resolved
