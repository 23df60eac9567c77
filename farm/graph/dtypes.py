"""Element types: `float32`, wrapping integers such as `int32`, and fixed point such as `q16.16`."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from farm.errors import InputError

MAX_WIDTH = 32
FLOAT = "float32"
FLOAT_MAX = 3.4028234663852886e38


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


@cache
def parse_dtype(text: str) -> DType:
    if text == FLOAT:
        return DType("float", 32)
    if match := re.fullmatch(r"(u?)int(8|16|32)", text):
        return DType("uint" if match[1] else "int", int(match[2]))
    if match := re.fullmatch(r"q([0-9]{1,3})\.([0-9]{1,3})", text):
        dtype = fixed(int(match[1]), int(match[2]))
        if dtype.fraction < dtype.width and 2 <= dtype.width <= MAX_WIDTH:
            return dtype
        raise InputError(
            f"format {text!r} is out of range; qI.F needs I >= 1, which counts the sign, "
            f"and 2 to {MAX_WIDTH} bits in all"
        )
    raise InputError(
        f"unknown element type {text!r}; use float32, int8, int16, int32, their uint twins, "
        "or fixed point such as q16.16"
    )
