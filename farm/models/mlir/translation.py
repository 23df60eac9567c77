"""Emits nodes for MLIR's small steps, and joins those steps into the ops that they spell out.

In hardware, a ReLU is fused where a comparison and a choice are not. In fixed point, a mean cannot
overflow where its sum can, and only a softmax that is known as one may have a mask.
"""

from collections.abc import Callable, Sequence
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np

from farm.errors import UnsupportedError
from farm.graph import FLOAT, MAX_ELEMENTS, parse_dtype
from farm.models.translation import Translation
from farm.models.values import Value


class Emitted(NamedTuple):
    """How a value was computed."""

    op: str
    operands: tuple[Value, ...]
    attributes: dict[str, Any]


class MlirTranslation(Translation):
    """A translation that remembers its steps, so that it can share and simplify them."""

    gathers_norms = True

    def __init__(self, is_float: bool) -> None:
        super().__init__()
        self.is_float = is_float
        self.rows: dict[Value, int] = {}
        """For each input that has served as indices, how many rows it can choose from."""
        self.built_in: set[Value] = set()
        """The integer inputs whose values the graph depends on."""
        self._steps: dict[Value, Emitted] = {}
        self._shared: dict[tuple[Any, ...], Value] = {}
        self._folded_elements = 0

    def emit(self, op: str, *operands: Value, dtype: str | None = None, **attributes: Any) -> Value:
        value = super().emit(op, *operands, dtype=dtype, **attributes)
        self._steps[value] = Emitted(op, operands, attributes)
        return value

    def node(self, op: str, *operands: Value, dtype: str | None = None, **attributes: Any) -> Value:
        """Like `emit`, but the result may be an earlier value, or that of a better op."""
        key = (op, operands, dtype, *attributes.items())
        if key not in self._shared:
            simpler = _RULES[op](self, *operands) if op in _RULES else None
            self._shared[key] = simpler or self.emit(op, *operands, dtype=dtype, **attributes)
        return self._shared[key]

    def scalar(self, number: float, dtype: str) -> Value:
        if (number, dtype) not in self._shared:
            self._shared[number, dtype] = self.literal(number, dtype)
        return self._shared[number, dtype]

    def reshaped(self, value: Value, shape: Sequence[int]) -> Value:
        if value.shape != tuple(shape) and (step := self.step(value, "reshape")):
            (value,) = step.operands
        if value.shape == tuple(shape):
            return value
        return self.node("reshape", value, shape=tuple(shape))

    def cast(self, value: Value, dtype: str) -> Value:
        if (step := self.step(value, "astype")) and _width(step.operands[0]) == _width(value):
            # A change of sign alone does not matter to a result that is no wider.
            value = step.operands[0] if parse_dtype(dtype).width <= _width(value) else value
        return value if value.dtype == dtype else self.node("astype", value, dtype=dtype)

    def narrowest(self, value: Value) -> Value:
        """The same integers, as they were before they were widened."""
        step = self.step(value, "astype")
        return step.operands[0] if step and _width(step.operands[0]) < _width(value) else value

    def step(self, value: Value, op: str) -> Emitted | None:
        """How the value was computed, if that was by `op`."""
        step = self._steps.get(value)
        return step if step and step.op == op else None

    def spend(self, elements: int) -> None:
        """Counts the constants that are computed, so that a small file cannot take all memory."""
        self._folded_elements += elements
        if self._folded_elements > MAX_ELEMENTS:
            raise UnsupportedError(
                f"computed constants pass the limit of {MAX_ELEMENTS:,} elements"
            )


def number(value: Value) -> float | None:
    """The one element of a constant."""
    is_scalar = value.kind == "constant" and value.array is not None and not value.shape
    return np.asarray(value.array).item() if is_scalar else None


def extremes(dtype: str) -> tuple[float, float]:
    """The values from which a maximum and a minimum start."""
    kind = parse_dtype(dtype)
    return (-inf, inf) if dtype == FLOAT else (kind.lowest, kind.highest)


def _width(value: Value) -> int:
    return parse_dtype(value.dtype).width


def _beside(wanted: float, left: Value, right: Value) -> Value | None:
    """The other operand, if one is the wanted number."""
    return left if number(right) == wanted else right if number(left) == wanted else None


def _maximum(t: MlirTranslation, left: Value, right: Value) -> Value | None:
    if data := _beside(0, left, right):
        return t.node("nn.relu", data)
    return _beside(extremes(left.dtype)[0], left, right) or _clip(t, "min", left, right)


def _minimum(t: MlirTranslation, left: Value, right: Value) -> Value | None:
    return _beside(extremes(left.dtype)[1], left, right) or _clip(t, "max", left, right)


def _clip(t: MlirTranslation, side: str, left: Value, right: Value) -> Value | None:
    data, bound = (right, number(left)) if number(right) is None else (left, number(right))
    return None if bound is None else t.node("clip", data, dtype=None, **{side: bound})


def _where(t: MlirTranslation, condition: Value, yes: Value, no: Value) -> Value | None:
    if step := t.step(condition, "less") or t.step(condition, "less_equal"):
        if step.operands == (yes, no):
            return t.node("minimum", yes, no)
        if step.operands == (no, yes):
            return t.node("maximum", yes, no)
    return None


def _divide(t: MlirTranslation, left: Value, right: Value) -> Value | None:
    if (divisor := number(right)) == 1:
        return left
    if left.dtype != FLOAT:
        return None
    total, scaled = t.step(left, "sum"), t.step(left, "multiply")
    if total and divisor == prod(total.operands[0].shape) // prod(left.shape):
        return t.node("mean", *total.operands, **total.attributes)
    if scaled and divisor and number(scaled.operands[1]) == divisor:
        return scaled.operands[0]
    return _softmax(t, left, right) or _sigmoid(t, left, right)


def _softmax(t: MlirTranslation, terms: Value, divisor: Value) -> Value | None:
    """From exp(x - max(x)) / sum(exp(x - max(x)))."""
    total, power = t.step(divisor, "sum"), t.step(terms, "exp")
    if not (total and power and total.operands == (terms,) and len(total.attributes["axis"]) == 1):
        return None
    (logits,) = power.operands
    if below := t.step(logits, "subtract"):
        data, peak = below.operands
        if t.step(peak, "max") == Emitted("max", (data,), total.attributes):
            logits = data
    return t.node("nn.softmax", logits, axis=total.attributes["axis"][0])


def _sigmoid(t: MlirTranslation, one: Value, divisor: Value) -> Value | None:
    """From 1 / (1 + exp(-x))."""
    total = t.step(divisor, "add") if number(one) == 1 else None
    term = _beside(1, *total.operands) if total else None
    power = t.step(term, "exp") if term else None
    negation = t.step(power.operands[0], "negative") if power else None
    return t.node("sigmoid", *negation.operands) if negation else None


_RULES: dict[str, Callable[..., Value | None]] = {
    "add": lambda t, left, right: _beside(0, left, right),
    "subtract": lambda t, left, right: left if number(right) == 0 else None,
    "multiply": lambda t, left, right: _beside(1, left, right),
    "divide": _divide,
    "maximum": _maximum,
    "minimum": _minimum,
    "where": _where,
}
