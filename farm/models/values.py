"""The tensors of a foreign file, as its reader holds them until the graph is complete."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from farm.errors import InputError, UnsupportedError
from farm.graph import FLOAT, Shape

INTEGER_TYPES = ("int8", "int16", "int32", "uint8", "uint16", "uint32")
ELEMENT_TYPES = (FLOAT, *INTEGER_TYPES)
INDEX_TYPES = frozenset({"int32", "int64"})


@dataclass(eq=False)
class Value:
    """A tensor of the file. It enters the graph only when a node reads it."""

    name: str
    kind: Literal["argument", "constant", "computed", "failed"]
    type: tuple[Shape, str] | None = None
    array: NDArray[Any] | None = None
    """A constant's contents, or what the user gave for an argument."""
    named: bool = True
    """Whether the name is the file's own."""
    flaw: str = ""
    """Why no node may read it."""
    view_of: "Value | None" = None
    """The indices that it holds, in the same order, under another shape or integer type."""
    is_condition: bool = False
    """Whether it is computed, and of type bool in the file."""

    @property
    def origin(self) -> "Value":
        return self.view_of or self

    @property
    def shape(self) -> Shape:
        return self._known()[0]

    @property
    def dtype(self) -> str:
        return self._known()[1]

    def assume(self, shape: Sequence[int], dtype: str) -> None:
        """Give the type that its use implies to a tensor that has none."""
        self.type = self.type or (tuple(shape), dtype)

    def _known(self) -> tuple[Shape, str]:
        if self.flaw:
            raise UnsupportedError(self.flaw)
        if self.type is None:
            raise InputError(f"{self.name!r} has no type, and its use implies none; give it one")
        return self.type


def constant(name: str, array: Any, named: bool = True) -> Value:
    array = np.asarray(array)
    return Value(name, "constant", (array.shape, array.dtype.name), array, named)


def unusable(flaw: str) -> Value:
    """A result that the farm does not compute, so that a node that reads it is refused."""
    return Value("", "computed", named=False, flaw=flaw)


def stand_in(name: str, known: tuple[Shape, str] | None) -> Value:
    """A value in place of a refused node's, so that the nodes after it are still checked."""
    usable = known is not None and known[1] in ELEMENT_TYPES
    return Value(name, "argument", known) if usable else Value(name, "failed")


def require_tensor(operand: object) -> None:
    if not isinstance(operand, Value):
        raise InputError("an operand is missing, or is not a tensor")


def require_element_type(what: str, dtype: str) -> None:
    if dtype not in ELEMENT_TYPES:
        raise UnsupportedError(f"{what} is {dtype}, not float32 or an integer of 8 to 32 bits")


def require_held(contents: Any, dtype: str) -> None:
    """Refuses constants that an integer type cannot hold exactly."""
    with np.errstate(invalid="ignore"):
        if dtype != FLOAT and not np.array_equal(np.asarray(contents).astype(dtype), contents):
            raise UnsupportedError(f"{contents} cannot be held in {dtype}")
