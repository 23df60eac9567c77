"""Smooth functions that hardware computes from an interpolated table and a few simpler ops."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from farm.graph.dtypes import MAX_WIDTH, DType, fixed
from farm.graph.graph import Node
from farm.graph.ops.composite import EXP_RANGE, axis_shape, softmax_terms
from farm.graph.ops.op import Expansion, Op

if TYPE_CHECKING:
    from farm.graph.ops.op import RealFunction

# Past this, erf and the normal distribution are flat to the finest step of any format.
_ERF_RANGE = 7.0
_UNIT = fixed(2, 30)
_erf_of = np.vectorize(math.erf)


def _erf(expansion: Expansion, node: Node) -> str:
    return expansion.tabulate(node.inputs[0], _erf_of, -_ERF_RANGE, _ERF_RANGE)


def _normal_share(x: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((1 + _erf_of(x / math.sqrt(2))) / 2)


def _tanh_share(x: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2)


def _gelu(share: "RealFunction", expansion: Expansion, node: Node) -> str:
    (data,) = node.inputs
    gate = expansion.tabulate(data, share, -_ERF_RANGE, _ERF_RANGE, _UNIT)
    return expansion.emit("multiply", data, gate)


def _softplus(expansion: Expansion, node: Node) -> str:
    (data,) = node.inputs
    curve = expansion.tabulate(data, lambda x: np.logaddexp(0, x), -EXP_RANGE, EXP_RANGE)
    # Above the table, the function is its operand.
    return expansion.emit("maximum", data, curve)


def _logarithm(
    expansion: Expansion, data: str, held: DType, low: float, high: float, result: DType
) -> str:
    """The logarithm of values from `low` to `high`, whose fourth roots one table can span."""
    for _ in range(2):
        integer_bits = (held.width - held.fraction) // 2 + 2
        held = fixed(integer_bits, MAX_WIDTH - integer_bits)
        data = expansion.emit("sqrt", data, dtype=held)
    return expansion.tabulate(data, lambda x: 4 * np.log(x), low**0.25, high**0.25, result)


def _log(expansion: Expansion, node: Node) -> str:
    dtype = expansion.dtype
    highest = dtype.highest * dtype.step
    return _logarithm(expansion, node.inputs[0], dtype, dtype.step, highest, dtype)


def _log_softmax(expansion: Expansion, node: Node) -> str:
    below, _, total, fine = softmax_terms(expansion, node)
    count = expansion.shape(node.inputs[0])[node.attributes["axis"]]
    offset = _logarithm(expansion, total, fine, 1, count, fixed(6, 26))
    return expansion.emit("subtract", below, offset)


def _periodic(function: "RealFunction", expansion: Expansion, node: Node) -> str:
    # In these units a whole turn is 2**32, so an integer that wraps holds the phase.
    per_radian = 2**MAX_WIDTH / math.tau
    scale = expansion.scalar(per_radian, fixed(MAX_WIDTH, 0))
    phase = expansion.emit("multiply", node.inputs[0], scale, dtype=DType("int", MAX_WIDTH))
    return expansion.tabulate(phase, lambda x: function(x / per_radian), -math.inf, math.inf)


def _function(
    name: str, summary: str, expand: Callable[[Expansion, Node], str], **facts: Any
) -> Op:
    facts |= {"feature": "table-function", "integers": False}
    return Op(name, "elementwise", summary, expand=expand, **facts)


OPS = (
    _function("erf", "error function", _erf),
    _function("nn.gelu", "x times its normal distribution function", partial(_gelu, _normal_share)),
    _function("nn.gelu_tanh", "GELU, approximated with tanh", partial(_gelu, _tanh_share)),
    _function("nn.softplus", "log(1 + exp(x))", _softplus),
    _function("log", "natural logarithm", _log, roles=("positive",)),
    _function("sin", "sine", partial(_periodic, np.sin)),
    _function("cos", "cosine", partial(_periodic, np.cos)),
    Op(
        "nn.log_softmax",
        "normalization",
        "logarithm of softmax",
        feature="softmax",
        defaults={"axis": -1},
        shape=axis_shape,
        expand=_log_softmax,
        integers=False,
    ),
)
