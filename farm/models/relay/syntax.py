"""The syntax tree of a Relay program."""

from dataclasses import dataclass, field
from typing import Any

from farm.models.feeds import OpenShape


@dataclass(frozen=True)
class TensorType:
    shape: OpenShape
    dtype: str


@dataclass(frozen=True)
class OtherType:
    """A function, a reference or a data type."""


Type = TensorType | OtherType | tuple["Type", ...]


@dataclass(frozen=True)
class Variable:
    name: str
    type: Type | None
    line: int


@dataclass(frozen=True)
class NameReference:
    name: str
    """With its `%` or `@`. It may end in projections, since names can hold dots too."""
    line: int


@dataclass(frozen=True)
class Scalar:
    value: int | float
    dtype: str
    line: int


@dataclass(frozen=True)
class Meta:
    """A reference into the metadata section, such as `meta[relay.Constant][0]`."""

    key: str
    index: int
    line: int


@dataclass(frozen=True)
class Call:
    callee: "str | Expression"
    operands: tuple["Expression", ...]
    attributes: dict[str, Any]
    type: Type | None
    """From the printer's comment."""
    line: int


@dataclass(frozen=True)
class Pack:
    """A tuple of expressions."""

    fields: tuple["Expression", ...]


@dataclass(frozen=True)
class Projection:
    """One field of a tuple."""

    operand: "Expression"
    index: int
    line: int


@dataclass(frozen=True)
class Refused:
    """An unsupported construct, whose parts are still searched for others."""

    feature: str
    parts: tuple["Expression", ...]
    line: int


@dataclass(frozen=True)
class LetBinding:
    variable: Variable
    value: "Expression | None"
    """None for a free variable."""


@dataclass(frozen=True)
class Block:
    bindings: tuple[LetBinding, ...]
    result: "Expression"


@dataclass(frozen=True, eq=False)
class Function:
    parameters: tuple[Variable, ...]
    result_type: Type | None
    body: Block
    line: int = 1


Expression = NameReference | Scalar | Meta | Call | Pack | Projection | Refused | Block | Function


@dataclass
class RelayModule:
    functions: dict[str, Function] = field(default_factory=dict)
    constant_types: dict[int, Type] = field(default_factory=dict)
    """From comments. A printer gives each only once."""
    data_types: dict[str, int] = field(default_factory=dict)
    """The line of each definition."""
    recent: bool = False
    """Variables carry type comments, as they do from TVM 0.9 on."""


def held_type(dtype: str) -> str:
    """The element type in which the farm holds one of Relay's. 16-bit floats become float32."""
    return "float32" if dtype in ("float16", "bfloat16") else dtype
