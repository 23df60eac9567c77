"""Ops that hardware computes as several simpler ones."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from farm.graph.dtypes import MAX_WIDTH, DType, fixed
from farm.graph.graph import Attributes, Node, Shape
from farm.graph.ops.op import Expansion, Op, resolve_axes

# Past this, exp(-x) is below the finest step of any format.
EXP_RANGE = 22.0
_FACTOR = fixed(8, 24)
_MAX_LRN_SIZE = 255


def axis_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    """The operand's shape, which must have the `axis`."""
    resolve_axes([attributes["axis"]], len(shapes[0]))
    return shapes[0]


def softmax_terms(expansion: Expansion, node: Node) -> tuple[str, str, str, DType]:
    """Emits the logits less their maximum, their exponentials and the sum, which has the type."""
    (logits,) = node.inputs
    over = {"axis": node.attributes["axis"], "keepdims": True}
    # Terms are at most 1, so their sum fits whatever the model's own format is.
    integer_bits = expansion.shape(logits)[over["axis"]].bit_length() + 1
    fine = fixed(integer_bits, MAX_WIDTH - integer_bits)
    fraction = expansion.dtype.fraction
    # A difference of two logits may need one more bit than either, and must not wrap.
    gap = fixed(MAX_WIDTH - min(fraction, 26), min(fraction, 26))
    below = expansion.emit("subtract", logits, expansion.emit("max", logits, **over), dtype=gap)
    terms = expansion.tabulate(below, np.exp, -EXP_RANGE, 0, fine)
    return below, terms, expansion.emit("sum", terms, dtype=fine, **over), fine


def _softmax(expansion: Expansion, node: Node) -> str:
    _, terms, total, _ = softmax_terms(expansion, node)
    if not expansion.dtype.wraps:
        return expansion.emit("divide", terms, total)
    return expansion.emit("astype", expansion.emit("divide", terms, total, dtype=fixed(2, 30)))


def _batch_norm_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    channels = axis_shape(shapes, attributes)[attributes["axis"]]
    if set(shapes[1:]) != {(channels,)}:
        raise ValueError(f"gamma, beta, mean and variance must each have shape [{channels}]")
    return shapes[0]


def _batch_norm(expansion: Expansion, node: Node) -> str:
    data, gamma, beta, mean, variance = node.inputs
    emit = expansion.emit
    deviation = emit("sqrt", emit("add", variance, expansion.scalar(node.attributes["epsilon"])))
    scale = emit("divide", gamma, deviation)
    offset = emit("subtract", beta, emit("multiply", mean, scale))
    trailing = len(expansion.shape(data)[node.attributes["axis"] :]) - 1
    scale, offset = (emit("reshape", v, shape=(-1,) + (1,) * trailing) for v in (scale, offset))
    return emit("add", emit("multiply", data, scale), offset)


def _lrn_shape(shapes: Sequence[Shape], attributes: Attributes) -> Shape:
    if not 1 <= attributes["size"] <= _MAX_LRN_SIZE:
        raise ValueError(f"size is {attributes['size']}; give 1 to {_MAX_LRN_SIZE}")
    if attributes["bias"] <= 0 or attributes["alpha"] < 0:
        raise ValueError("bias must be positive, and alpha not negative")
    return axis_shape(shapes, attributes)


def _lrn(expansion: Expansion, node: Node) -> str:
    (data,) = node.inputs
    emit, shape = expansion.emit, expansion.shape(data)
    size, bias, beta = (node.attributes[key] for key in ("size", "bias", "beta"))
    (along,) = resolve_axes([node.attributes["axis"]], len(shape))
    wide = fixed(16, 16)
    # Scaling before squaring keeps large activations from saturating.
    root_alpha = expansion.scalar(math.sqrt(node.attributes["alpha"]), _FACTOR)
    scaled = emit("multiply", data, root_alpha, dtype=wide)
    squares = emit("multiply", scaled, scaled, dtype=wide)
    column = emit("reshape", squares, shape=(math.prod(shape[:along]), 1, shape[along], -1))
    window = {"pool_size": (size, 1), "padding": ((size - 1) // 2, 0, size // 2, 0)}
    energy = emit("nn.avg_pool2d", column, dtype=wide, count_include_pad=True, **window)
    base = emit("add", energy, expansion.scalar(bias, wide), dtype=wide)
    # The fourth root brings the whole range of the base within one table.
    root = emit("sqrt", emit("sqrt", base, dtype=wide), dtype=wide)
    factor = expansion.tabulate(
        root, lambda x: x ** (-4 * beta), bias**0.25, 2 ** (15 / 4), _FACTOR
    )
    return emit("multiply", data, emit("reshape", factor, shape=shape))


def _leaky_relu(expansion: Expansion, node: Node) -> str:
    (data,), alpha = node.inputs, node.attributes["alpha"]
    leak = expansion.emit("multiply", data, expansion.scalar(alpha, _FACTOR))
    return expansion.emit("maximum" if alpha <= 1 else "minimum", data, leak)


def _hard_swish(expansion: Expansion, node: Node) -> str:
    (data,), emit = node.inputs, expansion.emit
    sixth = emit("multiply", data, expansion.scalar(1 / 6, _FACTOR), dtype=_FACTOR)
    ramp = emit("add", sixth, expansion.scalar(0.5, _FACTOR), dtype=_FACTOR)
    return emit("multiply", data, emit("clip", ramp, dtype=_FACTOR, min=0, max=1))


def _sigmoid(expansion: Expansion, node: Node) -> str:
    return expansion.tabulate(node.inputs[0], lambda x: 1 / (1 + np.exp(-x)), -EXP_RANGE, EXP_RANGE)


def _tanh(expansion: Expansion, node: Node) -> str:
    return expansion.tabulate(node.inputs[0], np.tanh, -EXP_RANGE / 2, EXP_RANGE / 2)


def _exp(expansion: Expansion, node: Node) -> str:
    dtype = expansion.dtype
    saturating = math.log(dtype.highest * dtype.step)
    return expansion.tabulate(node.inputs[0], np.exp, -EXP_RANGE, saturating)


def _tabulated(name: str, summary: str, expand: Callable[[Expansion, Node], str]) -> Op:
    return Op(name, "elementwise", summary, feature="table-function", expand=expand, integers=False)


OPS = (
    Op(
        "nn.softmax",
        "normalization",
        "softmax",
        feature="softmax",
        probabilities=True,
        defaults={"axis": -1},
        shape=axis_shape,
        expand=_softmax,
    ),
    Op(
        "nn.batch_norm",
        "normalization",
        "batch normalization for inference, from gamma, beta, mean and variance",
        feature="batch-norm",
        roles=("data", "scale", "bias", "bias", "variance"),
        defaults={"axis": 1, "epsilon": 1e-5},
        shape=_batch_norm_shape,
        expand=_batch_norm,
    ),
    Op(
        "nn.lrn",
        "normalization",
        "local response normalization, as ONNX defines it",
        feature="lrn",
        defaults={"size": 5, "axis": 1, "bias": 1.0, "alpha": 1e-4, "beta": 0.75},
        shape=_lrn_shape,
        expand=_lrn,
        integers=False,
    ),
    Op(
        "nn.leakyrelu",
        "elementwise",
        "leaky ReLU",
        defaults={"alpha": 0.01},
        expand=_leaky_relu,
        integers=False,
    ),
    Op(
        "nn.hardswish",
        "elementwise",
        "x * clip(x / 6 + 1 / 2, 0, 1)",
        expand=_hard_swish,
        integers=False,
    ),
    _tabulated("sigmoid", "logistic function", _sigmoid),
    _tabulated("tanh", "hyperbolic tangent", _tanh),
    _tabulated("exp", "exponential", _exp),
)
