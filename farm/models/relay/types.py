"""Checks values against the types that TVM printed, which catches a misreading."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import InputError
from farm.graph import Shape
from farm.models.relay.syntax import Scalar, TensorType, Type
from farm.models.values import Value


def fixed_type(declared: Type | None) -> tuple[Shape, str] | None:
    """The shape and element type of a tensor type that leaves no dimension open."""
    if isinstance(declared, TensorType) and all(isinstance(n, int) for n in declared.shape):
        return tuple(map(int, declared.shape)), declared.dtype
    return None


def apply_type(value: Any, declared: Type | None, line: int, check: bool) -> None:
    """Gives a value without a type the declared one. With `check`, any other must have it."""
    if isinstance(declared, tuple) and len(declared) == 1 and not isinstance(value, tuple):
        declared = declared[0]
    if check and isinstance(declared, TensorType | tuple) and _form(declared) != _form(value):
        raise InputError(
            f"line {line}: the type is given as {_form(declared)}, but it is {_form(value)}; "
            "correct the type or the operands"
        )
    if isinstance(declared, tuple) and isinstance(value, tuple):
        for part, part_type in zip(value, declared, strict=False):
            apply_type(part, part_type, line, check)
    if not isinstance(declared, TensorType) or not isinstance(value, Value) or value.flaw:
        return
    if value.kind != "failed" and (fixed := fixed_type(declared)):
        value.assume(*fixed)
    if not value.named and value.array is not None and value.type == ((), "int32"):
        # Old printers wrote a scalar of any type as a plain integer.
        value.array = scalar_array(Scalar(value.array.item(), declared.dtype, line))
        value.type = (), declared.dtype
    if check and value.type is not None and not _agrees(value, declared):
        raise InputError(
            f"line {line}: the type is given as {declared.dtype} {list(declared.shape)}, "
            f"but it is {value.dtype} {list(value.shape)}; correct the type or the operands"
        )


def _form(given: object) -> str:
    if isinstance(given, tuple):
        return f"a tuple of {len(given)}"
    return "a tensor" if isinstance(given, Value | TensorType) else "a function"


def _agrees(value: Value, declared: TensorType) -> bool:
    dtype = "bool" if value.is_condition else value.dtype
    if dtype != declared.dtype or len(value.shape) != len(declared.shape):
        return False
    extents = zip(declared.shape, value.shape, strict=True)
    return all(isinstance(wanted, str) or wanted == found for wanted, found in extents)


def scalar_array(scalar: Scalar) -> NDArray[Any]:
    try:
        if "int" in scalar.dtype and scalar.value != int(scalar.value):
            raise ValueError
        with np.errstate(over="ignore"):
            return np.array(scalar.value, np.dtype(scalar.dtype))
    except (OverflowError, TypeError, ValueError):
        raise InputError(
            f"line {scalar.line}: {scalar.value} is not a value of {scalar.dtype}; correct it"
        ) from None
