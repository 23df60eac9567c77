"""Calyx's standard primitives and the operators of its guards: their ports, and what they give."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt


class IllDefinedError(Exception):
    """A program has no one right answer: it races, reads what nothing wrote, or does not end."""


def signed(value: int, width: int) -> int:
    return value - (value >> width - 1 << width)


def address_bits(size: int) -> int:
    return max((size - 1).bit_length(), 1)


_Binary = Callable[[int, int], int]
_ORDERS: dict[str, _Binary] = {
    "lt": operator.lt,
    "gt": operator.gt,
    "le": operator.le,
    "ge": operator.ge,
    "eq": operator.eq,
    "neq": operator.ne,
}
GUARD_COMPARISONS = dict(zip(("<", ">", "<=", ">=", "==", "!="), _ORDERS.values(), strict=True))
GUARD_OPERATORS = ("!", "&", "|", *GUARD_COMPARISONS)
COMPARISONS = tuple(f"std_{name}" for name in _ORDERS)
SIGNED_COMPARISONS = tuple(f"std_s{name}" for name in _ORDERS)

_UNSIGNED: dict[str, _Binary] = {
    "std_add": operator.add,
    "std_sub": operator.sub,
    "std_and": operator.and_,
    "std_or": operator.or_,
    "std_xor": operator.xor,
    "std_lsh": lambda value, by: value << min(by, 64),
    "std_rsh": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    **GUARD_COMPARISONS,
    **dict(zip(COMPARISONS, _ORDERS.values(), strict=True)),
}
# Verilog takes the distance of a shift as unsigned, so a negative one shifts everything out.
_SIGNED: dict[str, _Binary] = {
    "std_sadd": operator.add,
    "std_ssub": operator.sub,
    "std_slsh": lambda value, by: value << (by if 0 <= by < 64 else 64),
    "std_srsh": lambda value, by: value >> (by if by >= 0 else 64),
    **dict(zip(SIGNED_COMPARISONS, _ORDERS.values(), strict=True)),
}
SIGNED_OPERATORS = (*_SIGNED, "std_signext")
RESIZERS = ("std_slice", "std_pad", "std_signext")


def operate(op: str, values: list[int], widths: list[int], low: int) -> int:
    """The result of a combinational primitive, before it is cut to its width."""
    if op in _UNSIGNED:
        return _UNSIGNED[op](*values)
    if op in _SIGNED:
        return _SIGNED[op](*map(signed, values, widths))
    match op:
        case "std_not" | "!":
            return ~values[0]
        case "std_signext":
            return signed(values[0], widths[0])
        case "std_cat":
            return values[0] << widths[1] | values[1]
        case "std_mux":
            return values[1] if values[0] else values[2]
    assert op in ("std_slice", "std_pad", "std_bit_slice"), op
    return values[0] >> low


def _divide(width: int, left: int, right: int) -> tuple[int, ...]:
    if not right:
        raise IllDefinedError("a division by zero")
    return divmod(left, right)


def _divide_signed(width: int, left: int, right: int) -> tuple[int, ...]:
    """Calyx truncates the quotient, but floors the remainder."""
    left, right = signed(left, width), signed(right, width)
    if not right or max(abs(left), abs(right)) > 1 << width - 2:
        raise IllDefinedError("a division by zero, or one that overflows the primitive's own check")
    return abs(left) // abs(right) * (-1 if left * right < 0 else 1), left % right


@dataclass(frozen=True)
class MultiCycle:
    """A primitive with `go` and `done`."""

    compute: Callable[..., tuple[int, ...]]
    """From the width and the inputs to the outputs."""
    latency: int | None = None
    inputs: tuple[str, ...] = ("left", "right")
    outputs: tuple[str, ...] = ("out",)


_QUOTIENT = "out_quotient", "out_remainder"
UNITS = {
    "std_mult_pipe": MultiCycle(lambda _, left, right: (left * right,), 3),
    "std_smult_pipe": MultiCycle(lambda _, left, right: (left * right,), 3),
    "std_div_pipe": MultiCycle(_divide, outputs=_QUOTIENT),
    "std_sdiv_pipe": MultiCycle(_divide_signed, outputs=_QUOTIENT),
    "sqrt": MultiCycle(lambda _, value: (isqrt(value),), inputs=("in",)),
}
