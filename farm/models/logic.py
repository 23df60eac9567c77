"""Comparisons and choices that Relay and ONNX share. A computed boolean is a 0 or a 1."""

from collections.abc import Callable
from functools import partial

from farm.graph import FLOAT
from farm.models import idioms
from farm.models.translation import Converter, Translation
from farm.models.values import Value


def truth(t: Translation, condition: Value, dtype: str = FLOAT) -> Value:
    """A condition as numbers. One of type bool is a constant, or an input that was given."""
    if condition.dtype != "bool":
        return condition
    return t.literal(t.static(condition, "the condition"), dtype)


def negation(t: Translation, condition: Value) -> Value:
    condition = truth(t, condition)
    return _condition(t.emit("subtract", t.literal(1, condition.dtype), condition))


def _condition(value: Value) -> Value:
    value.is_condition = True
    return value


def where(t: Translation, condition: Value, yes: Value, no: Value) -> Value:
    chooses_truth = yes.is_condition or yes.dtype == "bool"
    yes, no = (truth(t, choice) for choice in (yes, no))
    result = t.emit("where", truth(t, condition, yes.dtype), yes, no, dtype=yes.dtype)
    return _condition(result) if chooses_truth else result


def cast(t: Translation, data: Value, dtype: str) -> Value:
    """A cast to any type, bool included."""
    if dtype == "bool":
        return _not_equal(t, data, t.literal(0, data.dtype))
    if data.is_condition:
        return t.emit("astype", data, dtype=dtype)
    return idioms.cast(t, data, dtype)


def sign(t: Translation, data: Value) -> Value:
    zero = t.literal(0, data.dtype)
    return t.emit("subtract", t.emit("less", zero, data), t.emit("less", data, zero))


def _binary(op: str, t: Translation, left: Value, right: Value) -> Value:
    return _condition(idioms.binary(op)(t, truth(t, left), truth(t, right)))


def _swapped(op: str) -> Callable[[Translation, Value, Value], Value]:
    return lambda t, left, right: _binary(op, t, right, left)


def _not_equal(t: Translation, left: Value, right: Value) -> Value:
    return negation(t, _binary("equal", t, left, right))


OPERATORS: dict[str, Converter] = {
    **{op: partial(_binary, op) for op in ("less", "less_equal", "equal")},
    "greater": _swapped("less"),
    "greater_equal": _swapped("less_equal"),
    "not_equal": _not_equal,
    "logical_not": negation,
    "logical_and": partial(_binary, "minimum"),
    "logical_or": partial(_binary, "maximum"),
    "logical_xor": _not_equal,
    "isnan": lambda t, data: _condition(t.emit("isnan", data)),
    "where": where,
    "sign": sign,
}
"""By Relay's names."""
