"""The bodies of written linalg ops: scalar arithmetic in floats, integers or fixed point."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from farm.errors import UnsupportedError
from farm.graph import DType

FINE = 30
"""The fraction bits of a fixed-point exponential."""
# Past this, exp(-x) is below the finest step of any format.
_EXP_RANGE = 22
_EXP_TERMS = 9

_ARITHMETIC = {
    "add": ("arith.addi", "arith.addf"),
    "subtract": ("arith.subi", "arith.subf"),
    "multiply": ("arith.muli", "arith.mulf"),
    "maximum": ("arith.maxsi", "arith.maximumf"),
    "minimum": ("arith.minsi", "arith.minimumf"),
}
_PREDICATES = {"less": ("slt", "olt"), "less_equal": ("sle", "ole"), "equal": ("eq", "oeq")}


def element_type(dtype: DType) -> str:
    """MLIR's type for an element. Fixed point is held as its raw integer."""
    return "f32" if dtype.kind == "float" else f"i{dtype.width}"


def literal(value: float, dtype: DType) -> str:
    """The nearest element, as `arith.constant` takes it."""
    if dtype.kind != "float":
        return str(dtype.nearest(value))
    single = np.float32(value)
    return f"{single:.8e}" if np.isfinite(single) else f"0x{int(single.view(np.uint32)):08X}"


@dataclass(frozen=True)
class Term:
    """An SSA value of a body's working type, with that many fraction bits."""

    name: str
    fraction: int = 0


class Body:
    """Collects the ops of one block. All of them compute in the type `work`."""

    def __init__(self, work: DType, names: Iterator[str]) -> None:
        self.lines: list[str] = []
        self._work, self._type, self._names = work, element_type(work), names
        self._floats = work.kind == "float"

    def emit(self, text: str, fraction: int = 0) -> Term:
        name = next(self._names)
        self.lines.append(f"{name} = {text}")
        return Term(name, fraction)

    def load(self, name: str, dtype: DType) -> Term:
        """An element of that type, widened."""
        if element_type(dtype) == self._type:
            return Term(name, dtype.fraction)
        op = "arith.extsi" if dtype.signed else "arith.extui"
        return self.emit(f"{op} {name} : {element_type(dtype)} to {self._type}", dtype.fraction)

    def store(self, value: Term, dtype: DType) -> str:
        """Rounds half up, and then saturates fixed point or wraps an integer."""
        if (dropped := value.fraction - dtype.fraction) > 0:
            value = self.apply("add", value, self._raw(1 << dropped - 1, value.fraction))
        value = self._with_fraction(value, dtype.fraction)
        if element_type(dtype) == self._type:
            return value.name
        if not dtype.wraps:
            value = self.clip(value, -math.inf, math.inf, dtype)
        return self.emit(f"arith.trunci {value.name} : {self._type} to {element_type(dtype)}").name

    def constant(self, value: float, fraction: int = 0) -> Term:
        return self._raw(value if self._floats else round(value * 2**fraction), fraction)

    def apply(self, op: str, left: Term, right: Term) -> Term:
        """A sum, a difference, a product, a maximum or a minimum, exactly."""
        fraction = left.fraction + right.fraction
        if op != "multiply":
            left, right = self._aligned(left, right)
            fraction = left.fraction
        return self._binary(_ARITHMETIC[op][self._floats], left, right, fraction)

    def clip(self, value: Term, low: float, high: float, dtype: DType) -> Term:
        """Limits a value to the nearest bounds that `dtype` holds."""
        for op, bound in (("maximum", low), ("minimum", high)):
            raw = bound if self._floats else dtype.nearest(bound)
            value = self.apply(op, value, self._raw(raw, dtype.fraction))
        return value

    def negative(self, value: Term) -> Term:
        return self.apply("subtract", self.constant(0, value.fraction), value)

    def magnitude(self, value: Term) -> Term:
        if self._floats:
            return self.function("absf", value)
        return self.select("less", value, self.constant(0), self.negative(value), value)

    def select(self, test: str, left: Term, right: Term, yes: Term, no: Term) -> Term:
        (left, right), (yes, no) = self._aligned(left, right), self._aligned(yes, no)
        op = f"arith.cmp{'if'[self._floats]} {_PREDICATES[test][self._floats]},"
        holds = self._binary(op, left, right)
        return self._binary(f"arith.select {holds.name},", yes, no, yes.fraction)

    def divide(self, dividend: Term, divisor: Term, dtype: DType) -> Term:
        """Integers truncate, and fixed point rounds half away from zero. By zero, both give 0."""
        if self._floats:
            return self._binary("arith.divf", dividend, divisor)
        scale = dtype.fraction + divisor.fraction - dividend.fraction
        top = Term(self._shifted(self.magnitude(dividend), max(scale, 0)).name)
        bottom = Term(self._shifted(self.magnitude(divisor), max(-scale, 0)).name)
        if not dtype.wraps:
            top = self.apply("add", top, Term(self._shifted(bottom, -1).name))
        zero = self.constant(0)
        size = self._binary("arith.divui", top, self.apply("maximum", bottom, self.constant(1)))
        size = self.select("equal", bottom, zero, zero, size)
        for operand in (dividend, divisor):
            size = self.select("less", operand, zero, self.negative(size), size)
        return Term(size.name, dtype.fraction)

    def function(self, name: str, value: Term) -> Term:
        """A function of the math dialect, which has them for floats only."""
        if not self._floats:
            raise UnsupportedError(f"MLIR has no {name} of integers or fixed point")
        return self.emit(f"math.{name} {value.name} : f32")

    def decay(self, value: Term) -> Term:
        """The exponential of a value that is not positive. Of integers, it has `FINE` bits."""
        if self._floats:
            return self.function("exp", value)
        value = self._with_fraction(self.apply("maximum", value, self.constant(-_EXP_RANGE)), 24)
        # It is 2**-n times a series in what is left of the exponent.
        halvings = self.apply("multiply", value, self.constant(-math.log2(math.e), FINE))
        whole = self._with_fraction(halvings, 0)
        rest = self._with_fraction(self.apply("subtract", halvings, whole), FINE)
        total = self.constant(0, FINE)
        for power in reversed(range(_EXP_TERMS + 1)):
            term = self.constant((-math.log(2)) ** power / math.factorial(power), FINE)
            product = self._with_fraction(self.apply("multiply", total, rest), FINE)
            total = self.apply("add", product, term)
        return self._binary("arith.shrsi", total, whole, FINE)

    def _raw(self, value: float, fraction: int) -> Term:
        text = literal(value, self._work) if self._floats else str(value)
        return self.emit(f"arith.constant {text} : {self._type}", 0 if self._floats else fraction)

    def _binary(self, op: str, left: Term, right: Term, fraction: int = 0) -> Term:
        return self.emit(f"{op} {left.name}, {right.name} : {self._type}", fraction)

    def _shifted(self, value: Term, bits: int) -> Term:
        """The same value with that many more fraction bits. With fewer, it is rounded down."""
        if not bits or self._floats:
            return value
        op = "arith.shli" if bits > 0 else "arith.shrsi"
        return self._binary(op, value, self._raw(abs(bits), 0), value.fraction + bits)

    def _with_fraction(self, value: Term, fraction: int) -> Term:
        return self._shifted(value, fraction - value.fraction)

    def _aligned(self, *values: Term) -> Sequence[Term]:
        finest = max(value.fraction for value in values)
        return [self._with_fraction(value, finest) for value in values]


Formula = Callable[..., Term]
"""Takes a `Body` and a scalar for each operand."""
