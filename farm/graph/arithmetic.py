"""Fixed-point and integer arithmetic, written as nest expressions."""

from farm.graph.dtypes import DType
from farm.graph.nests import (
    Apply,
    Clamp,
    Constant,
    Expression,
    Operator,
    RuntimeConstant,
    Shift,
    Wrap,
)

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
    """Integers truncate; fixed point rounds half away from zero. A zero divisor gives zero."""
    top, bottom = magnitude(dividend), magnitude(divisor)
    if not result.wraps:
        top = apply("add", top, Shift(bottom, -1))
    size = apply("select", apply("less", ZERO, bottom), apply("quotient", top, bottom), ZERO)
    size = apply("select", apply("less", dividend, ZERO), negate(size), size)
    return apply("select", apply("less", divisor, ZERO), negate(size), size)
