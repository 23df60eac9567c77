"""Element types: `float32`, wrapping integers such as `int32`, and fixed point such as `q16.16`."""

import math
import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from farm.errors import InputError

MAX_WIDTH = 32
FLOAT = "float32"
FLOAT_MAX = 3.4028234663852886e38
_FRACTIONS = range(-16, 57)
# Up to this, no shift from one tensor's binary point to another's passes 64 bits.
_USUAL_FRACTION = 40


def integer_bounds(width: int, signed: bool) -> tuple[int, int]:
    """The least and the greatest value of that many bits."""
    return -(1 << width - 1) if signed else 0, (1 << width - signed) - 1


@dataclass(frozen=True)
class DType:
    """An element type of `width` bits, of which `fraction` follow the binary point."""

    kind: Literal["float", "int", "uint", "fixed"]
    width: int
    fraction: int = 0

    @property
    def signed(self) -> bool:
        return self.kind != "uint"

    @property
    def wraps(self) -> bool:
        """Integers wrap on overflow; fixed point saturates."""
        return self.kind in ("int", "uint")

    @property
    def lowest(self) -> int:
        return integer_bounds(self.width, self.signed)[0]

    @property
    def highest(self) -> int:
        return integer_bounds(self.width, self.signed)[1]

    @property
    def step(self) -> float:
        """The real value of a raw 1. It is a power of two, so scaling by it is exact."""
        return 2.0**-self.fraction

    def nearest(self, real: float) -> int:
        """The raw value closest to a real number."""
        return round(min(max(real / self.step, self.lowest), self.highest))

    def __str__(self) -> str:
        if self.kind == "fixed":
            return f"q{self.width - self.fraction}.{self.fraction}"
        return f"{self.kind}{self.width}"


def fixed(integer_bits: int, fraction_bits: int) -> DType:
    return DType("fixed", integer_bits + fraction_bits, fraction_bits)


def narrowest(low: int, high: int) -> DType:
    """The integer type of the fewest bits that holds both values."""
    if low >= 0:
        return DType("uint", max(high.bit_length(), 1))
    return DType("int", max(~low, high, 1).bit_length() + 1)


def holding(peak: float, width: int, grain: int = 1, finest: int = _USUAL_FRACTION) -> DType:
    """The finest fixed point of that width that holds ±`peak`.

    Its count of fraction bits is a multiple of `grain`, and at most `finest`.
    """
    integer_bits = math.frexp(min(peak, FLOAT_MAX))[1] + 1
    fraction = min(width - integer_bits, finest) // grain * grain
    return DType("fixed", width, max(fraction, _FRACTIONS[0]))


@cache
def parse_dtype(text: str) -> DType:
    """A tensor's type. Its binary point may lie outside its bits, as in `q-2.14` and `q14.-2`."""
    if text == FLOAT:
        return DType("float", 32)
    if (match := re.fullmatch(r"(u?)int([1-9][0-9]?)", text)) and int(match[2]) <= MAX_WIDTH:
        return DType("uint" if match[1] else "int", int(match[2]))
    if match := re.fullmatch(r"q(-?[0-9]{1,3})\.(-?[0-9]{1,3})", text):
        dtype = fixed(int(match[1]), int(match[2]))
        if dtype.fraction in _FRACTIONS and 2 <= dtype.width <= MAX_WIDTH:
            return dtype
        raise _out_of_range(text)
    raise InputError(
        f"unknown element type {text!r}; use float32, int8, int16, int32, their uint twins, "
        "or fixed point such as q16.16"
    )


def parse_format(text: str) -> DType | int:
    """What --format names: one type for every tensor, or the width N of `fixed:N`."""
    text = text.lower()
    if match := re.fullmatch(r"fixed:([0-9]{1,9})", text):
        if not 2 <= int(match[1]) <= MAX_WIDTH:
            raise InputError(f"format {text!r} is out of range; fixed:N has 2 to {MAX_WIDTH} bits")
        return int(match[1])
    if not text.startswith("q"):
        raise InputError(f"--format {text!r} is not fixed point; write it like q16.16 or fixed:12")
    if not 0 <= (dtype := parse_dtype(text)).fraction < dtype.width:
        raise _out_of_range(text)
    return dtype


def _out_of_range(text: str) -> InputError:
    return InputError(
        f"format {text!r} is out of range; qI.F needs I >= 1, which counts the sign, "
        f"and 2 to {MAX_WIDTH} bits in all"
    )
