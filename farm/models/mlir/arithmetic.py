"""The scalar ops of the arith and math dialects, applied to whole tensors."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import UnsupportedError
from farm.graph import FLOAT
from farm.models import idioms, logic
from farm.models.mlir.function import MlirOp
from farm.models.mlir.labelled import Labelled, Tokens, aligned, as_array, common_axes, settled
from farm.models.mlir.translation import MlirTranslation, number
from farm.models.values import INTEGER_TYPES, Value

_Build = Callable[..., Value]


@dataclass(frozen=True)
class ScalarOp:
    """What a scalar op does to constants, and the nodes that do it to data, if any can."""

    fold: Callable[..., Any]
    build: _Build | None = None
    unsigned: bool = False
    """Whether it takes the bits of its operands as unsigned integers."""


def compute(t: MlirTranslation, op: MlirOp, operands: Sequence[Labelled]) -> Labelled:
    """The op's result for every element."""
    if shortcut := _shortcut(t, op, operands):
        return shortcut
    rule = _rule(op)
    tokens = [x for x in operands if isinstance(x.data, Tokens)]
    if tokens and all(_is_like(x, tokens[0]) or x.number is not None for x in operands):
        table, given = (
            _fold(op, [getattr(x.data, part, x.number) for x in operands])
            for part in ("table", "given")
        )
        first = tokens[0].data
        assert isinstance(first, Tokens)
        t.spend(table.size)
        return replace(tokens[0], data=Tokens(first.source, table, given))
    operands = [settled(t, operand) for operand in operands]
    if all(isinstance(operand.data, np.ndarray) for operand in operands):
        axes = common_axes(operands)
        t.spend(math.prod(axes.values()))
        return Labelled(_fold(op, [as_array(x, list(axes)) for x in operands]), axes)
    if rule.build is None:
        raise UnsupportedError(f"{_subject(op)} is computed only for constants")
    dtype = _working_type(t, op, operands)
    values, axes = aligned(t, operands, dtype)
    conditions = 1 if op.name == "arith.select" else 0
    values[conditions:] = (t.cast(value, dtype) for value in values[conditions:])
    result = rule.build(t, *values)
    if op.name in _CASTS:
        result = _converted(t, op, result)
    return Labelled(result, axes)


def _subject(op: MlirOp) -> str:
    return "it" if op.written == op.name or op.written.endswith(op.name[4:]) else op.name


def _rule(op: MlirOp) -> ScalarOp:
    if op.name in _PREDICATES:
        return _PREDICATES[op.name][int(op.attributes["predicate"])]
    is_logic = op.results[0].dtype == "bool" and op.name in _LOGIC
    return _LOGIC[op.name] if is_logic else SCALAR_OPS[op.name]


def _is_like(x: Labelled, other: Labelled) -> bool:
    """Whether both are functions of the same element of one input."""
    sources = {getattr(one.data, "source", None) for one in (x, other)}
    return len(sources) == 1 and list(x.axes) == list(other.axes)


def _fold(op: MlirOp, operands: Sequence[Any]) -> NDArray[Any]:
    rule = _rule(op)
    with np.errstate(all="ignore"):
        arrays = [np.asarray(x).astype(v.dtype) for x, v in zip(operands, op.operands, strict=True)]
        if rule.unsigned:
            arrays = [x.astype(f"u{x.dtype}") if x.dtype.kind == "i" else x for x in arrays]
        elif op.name in _CASTS and op.operands[0].dtype == "bool":
            arrays = [-arrays[0].astype(np.int8)]
        result = np.asarray(rule.fold(*arrays))
        is_last_bit = op.name == "arith.trunci" and op.results[0].dtype == "bool"
        return np.asarray(result & 1 if is_last_bit else result).astype(op.results[0].dtype)


def _shortcut(t: MlirTranslation, op: MlirOp, operands: Sequence[Labelled]) -> Labelled | None:
    """The result, where it does not depend on the data. In hardware, all data is finite."""
    first, last = operands[0], operands[-1]
    if op.name == "arith.select":
        holds = first.number
        # An index that has been looked up is inside its table, so a test of that is constant.
        if isinstance(tokens := first.data, Tokens) and tokens.source in t.rows:
            outcomes = np.unique(tokens.table[: t.rows[tokens.source]])
            holds = outcomes.item() if outcomes.size == 1 else None
        return None if holds is None else operands[1] if holds else last
    if op.name == "arith.cmpf" and any(isinstance(x.data, Value) for x in operands):
        infinite = any(x.number is not None and not math.isfinite(x.number) for x in operands)
        same = first.data is last.data and list(first.axes) == list(last.axes)
        if infinite or same or _rule(op).build is None:
            return Labelled(_fold(op, [x.number or 0 for x in operands]), {})
    if op.name in ("arith.andi", "arith.ori") and op.results[0].dtype == "bool":
        for one, other in ((first, last), (last, first)):
            if one.number is not None:
                return other if one.number == (op.name == "arith.andi") else one
    return None


def _working_type(t: MlirTranslation, op: MlirOp, operands: Sequence[Labelled]) -> str:
    """The type in which hardware computes. Conditions and indices have that of their sources."""
    declared = op.operands[-1].dtype
    if t.is_float:
        if "div" in op.name and not declared.startswith("float"):
            raise UnsupportedError("floats and integers cannot be mixed in one model")
        return FLOAT
    if declared in INTEGER_TYPES:
        return f"u{declared}" if _rule(op).unsigned else declared
    held = next(x.data.dtype for x in reversed(operands) if isinstance(x.data, Value))
    return held if declared == "bool" else "int32"


def _converted(t: MlirTranslation, op: MlirOp, value: Value) -> Value:
    source, target = op.operands[0].dtype, op.results[0].dtype
    if target == "bool":
        raise UnsupportedError(f"{_subject(op)} gives i1 only for constants")
    if not t.is_float:
        value = t.cast(value, "int32" if "index" in op.name and target == "int64" else target)
    # As a signed number, true is -1.
    return t.node("negative", value) if source == "bool" and not _rule(op).unsigned else value


def _node(op: str) -> _Build:
    return lambda t, *operands: t.node(op, *operands)


def _with_one(op: str, t: MlirTranslation, data: Value) -> Value:
    return t.node(op, t.scalar(1, data.dtype), data)


def _scaled(factor: float, t: MlirTranslation, data: Value) -> Value:
    return t.node("multiply", data, t.scalar(factor, FLOAT))


def _power(t: MlirTranslation, base: Value, exponent: Value) -> Value:
    if (fixed := number(base)) is not None and fixed > 0 and base.dtype == FLOAT:
        return t.node("exp", _scaled(math.log(fixed), t, exponent))
    if number(exponent) is None:
        raise UnsupportedError("the exponent must be one constant")
    return idioms.power(t, base, exponent)


def _remainder(t: MlirTranslation, left: Value, right: Value) -> Value:
    if left.dtype == FLOAT:
        raise UnsupportedError("floats and integers cannot be mixed in one model")
    return t.node("subtract", left, t.node("multiply", t.node("divide", left, right), right))


def _count(bits: Value) -> int:
    if (count := number(bits)) is None or bits.dtype == FLOAT or count < 0:
        raise UnsupportedError("only integers are shifted, and by one constant")
    return int(count)


def _shift_left(t: MlirTranslation, data: Value, count: int) -> Value:
    return t.node("multiply", data, t.scalar(1 << count, data.dtype))


def _shift_right(t: MlirTranslation, data: Value, count: int) -> Value:
    """A quotient rounds towards zero, and a shift down."""
    if count == np.iinfo(data.dtype).max.bit_length():
        return t.node("negative", t.node("less", data, t.scalar(0, data.dtype)))
    quotient = t.node("divide", data, t.scalar(1 << count, data.dtype))
    return t.node("subtract", quotient, t.node("less", data, _shift_left(t, quotient, count)))


def _high_bits(t: MlirTranslation, data: Value, mask: Value) -> Value:
    """The data with zeros under a mask of its lowest bits."""
    ones = int(number(mask) or -1)
    if data.dtype == FLOAT or ones < 0 or ones & (ones + 1):
        raise UnsupportedError("the second operand must be a constant mask of the lowest bits")
    return _shift_left(t, _shift_right(t, data, ones.bit_length()), ones.bit_length())


def _copy_sign(t: MlirTranslation, size: Value, sign: Value) -> Value:
    size = t.node("abs", size)
    is_negative = t.node("less", sign, t.scalar(0, FLOAT))
    return t.node("where", is_negative, t.node("negative", size), size)


def _truncated(left: NDArray[Any], right: NDArray[Any]) -> Any:
    return (left - np.fmod(left, right)) // right


def _not_equal(t: MlirTranslation, left: Value, right: Value) -> Value:
    return logic.negation(t, t.node("equal", left, right))


_EQUAL, _NOT_EQUAL = ScalarOp(operator.eq, _node("equal")), ScalarOp(operator.ne, _not_equal)
_LESS, _LESS_EQUAL = (
    ScalarOp(operator.lt, _node("less")),
    ScalarOp(operator.le, _node("less_equal")),
)
_GREATER = ScalarOp(operator.gt, lambda t, left, right: t.node("less", right, left))
_GREATER_EQUAL = ScalarOp(operator.ge, lambda t, left, right: t.node("less_equal", right, left))
_ORDERS = (_LESS, _LESS_EQUAL, _GREATER, _GREATER_EQUAL)
_OF_FLOATS = (_EQUAL, _GREATER, _GREATER_EQUAL, _LESS, _LESS_EQUAL, _NOT_EQUAL)
_PREDICATES = {
    "arith.cmpi": (_EQUAL, _NOT_EQUAL, *_ORDERS, *(replace(x, unsigned=True) for x in _ORDERS)),
    "arith.cmpf": (
        ScalarOp(lambda a, b: np.zeros_like(a + b)),
        *_OF_FLOATS,
        ScalarOp(lambda a, b: ~(np.isnan(a) | np.isnan(b))),
        *_OF_FLOATS,
        ScalarOp(lambda a, b: np.isnan(a) | np.isnan(b)),
        ScalarOp(lambda a, b: np.ones_like(a + b)),
    ),
}
"""In the order of MLIR's enumerations. Ordered and unordered ones differ only on NaN."""

_LOGIC = {
    "arith.andi": ScalarOp(np.logical_and, _node("minimum")),
    "arith.ori": ScalarOp(np.logical_or, _node("maximum")),
    "arith.xori": _NOT_EQUAL,
}

_SAME = ScalarOp(lambda data: data, idioms.identity)
_CASTS = {
    **{f"arith.{name}": _SAME for name in ("extsi", "trunci", "sitofp", "index_cast")},
    **{f"arith.{n}": replace(_SAME, unsigned=True) for n in ("extui", "uitofp", "index_castui")},
}

_erf = np.vectorize(math.erf, otypes=[float])
_ARITH = {
    "addf addi": ScalarOp(np.add, _node("add")),
    "subf subi": ScalarOp(np.subtract, _node("subtract")),
    "mulf muli": ScalarOp(np.multiply, _node("multiply")),
    "divf": ScalarOp(np.divide, _node("divide")),
    "divsi": ScalarOp(_truncated, _node("divide")),
    "divui": ScalarOp(_truncated, _node("divide"), unsigned=True),
    "remsi": ScalarOp(np.fmod, _remainder),
    "remui": ScalarOp(np.fmod, _remainder, unsigned=True),
    "negf": ScalarOp(np.negative, _node("negative")),
    "maximumf maxnumf maxsi": ScalarOp(np.maximum, _node("maximum")),
    "minimumf minnumf minsi": ScalarOp(np.minimum, _node("minimum")),
    "maxui": ScalarOp(np.maximum, _node("maximum"), unsigned=True),
    "minui": ScalarOp(np.minimum, _node("minimum"), unsigned=True),
    "shli": ScalarOp(np.left_shift, lambda t, x, n: _shift_left(t, x, _count(n))),
    "shrsi": ScalarOp(np.right_shift, lambda t, x, n: _shift_right(t, x, _count(n))),
    "shrui": ScalarOp(np.right_shift, lambda t, x, n: _shift_right(t, x, _count(n)), True),
    "andi": ScalarOp(np.bitwise_and, lambda t, x, m: t.node("subtract", x, _high_bits(t, x, m))),
    "ori": ScalarOp(np.bitwise_or, lambda t, x, m: t.node("add", _high_bits(t, x, m), m)),
    "select": ScalarOp(np.where, lambda t, c, x, y: t.node("where", c, x, y, dtype=x.dtype)),
    "extf truncf": _SAME,
    "fptosi fptoui": ScalarOp(np.trunc),
    "remf": ScalarOp(np.fmod),
    "floordivsi": ScalarOp(np.floor_divide),
    "ceildivsi": ScalarOp(lambda left, right: -(-left // right)),
    "xori": ScalarOp(np.bitwise_xor),
}
_MATH = {
    **{n: ScalarOp(getattr(np, n), _node(n)) for n in ("exp", "log", "sqrt", "tanh", "sin", "cos")},
    "absf absi": ScalarOp(np.abs, _node("abs")),
    "rsqrt": ScalarOp(lambda x: x**-0.5, lambda t, x: _with_one("divide", t, t.node("sqrt", x))),
    "erf": ScalarOp(_erf, _node("erf")),
    "erfc": ScalarOp(
        lambda x: 1 - _erf(x), lambda t, x: _with_one("subtract", t, t.node("erf", x))
    ),
    "log1p": ScalarOp(np.log1p, lambda t, x: t.node("log", _with_one("add", t, x))),
    "expm1": ScalarOp(np.expm1, lambda t, x: t.node("add", t.node("exp", x), t.scalar(-1, FLOAT))),
    "exp2": ScalarOp(np.exp2, lambda t, x: _power(t, t.scalar(2, FLOAT), x)),
    "log2": ScalarOp(np.log2, lambda t, x: _scaled(1 / math.log(2), t, t.node("log", x))),
    "log10": ScalarOp(np.log10, lambda t, x: _scaled(1 / math.log(10), t, t.node("log", x))),
    "powf fpowi": ScalarOp(np.float_power, _power),
    "ipowi": ScalarOp(np.power, _power),
    "fma": ScalarOp(
        lambda a, b, c: a * b + c, lambda t, a, b, c: t.node("add", t.node("multiply", a, b), c)
    ),
    "copysign": ScalarOp(np.copysign, _copy_sign),
    "floor": ScalarOp(np.floor),
    "ceil": ScalarOp(np.ceil),
    "trunc": ScalarOp(np.trunc),
    "roundeven": ScalarOp(np.rint),
    "round": ScalarOp(lambda x: np.trunc(x + np.copysign(0.5, x))),
}
SCALAR_OPS: dict[str, ScalarOp] = {
    **{f"arith.{name}": rule for names, rule in _ARITH.items() for name in names.split()},
    **{f"math.{name}": rule for names, rule in _MATH.items() for name in names.split()},
    **_CASTS,
    **dict.fromkeys(_PREDICATES, _EQUAL),
}
"""By name. A comparison's own entry is chosen by its predicate."""
