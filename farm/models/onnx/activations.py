"""ONNX's activation functions."""

from math import prod

from farm.errors import InputError
from farm.graph import FLOAT
from farm.models import idioms
from farm.models.translation import Converter, Translation
from farm.models.values import Value


def softmax(op: str, t: Translation, data: Value, axis: int | None, opset: int) -> Value:
    if opset >= 13:
        return t.emit(op, data, axis=-1 if axis is None else axis)
    # Before opset 13, it spans every dimension from `axis` on.
    rank = len(data.shape)
    first = idioms.position(min(1, rank - 1) if axis is None else axis, rank)
    if prod(data.shape[first + 1 :]) == 1:
        return t.emit(op, data, axis=first)
    return idioms.reshape(t, t.emit(op, idioms.flatten(t, data, first)), data.shape)


def _softmax(op: str) -> Converter:
    return lambda t, data, *, axis=None: softmax(op, t, data, axis, t.opset)


def _hard_sigmoid(t: Translation, data: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    line = t.emit("add", idioms.scaled(t, data, alpha), t.literal(beta, FLOAT))
    return t.emit("clip", line, min=0, max=1)


def _elu(t: Translation, data: Value, alpha: float, steepness: float = 1.0) -> Value:
    decay = t.emit("exp", idioms.scaled(t, t.emit("clip", data, max=0), steepness))
    below = idioms.scaled(t, t.emit("subtract", decay, t.literal(1, FLOAT)), alpha)
    return t.emit("add", below, t.emit("nn.relu", data))


def _selu(
    t: Translation, data: Value, *, alpha: float = 1.6732632423, gamma: float = 1.0507009873
) -> Value:
    return idioms.scaled(t, _elu(t, data, alpha), gamma)


def _gelu(t: Translation, data: Value, *, approximate: str = "none") -> Value:
    if approximate not in ("none", "tanh"):
        raise InputError(f"approximate is {approximate!r}; give none or tanh")
    return t.emit("nn.gelu" if approximate == "none" else "nn.gelu_tanh", data)


def _softsign(t: Translation, data: Value) -> Value:
    return t.emit("divide", data, t.emit("add", t.emit("abs", data), t.literal(1, FLOAT)))


def _thresholded_relu(t: Translation, data: Value, *, alpha: float = 1.0) -> Value:
    above = t.emit("less", t.literal(alpha, FLOAT), data)
    return t.emit("where", above, data, t.literal(0, FLOAT))


_UNARY = {
    "Relu": "nn.relu",
    "HardSwish": "nn.hardswish",
    "Softplus": "nn.softplus",
    "Sigmoid": "sigmoid",
    "Tanh": "tanh",
}

OPERATORS: dict[str, Converter] = {
    **{name: idioms.unary(op) for name, op in _UNARY.items()},
    "Softmax": _softmax("nn.softmax"),
    "LogSoftmax": _softmax("nn.log_softmax"),
    "LeakyRelu": lambda t, data, *, alpha=0.01: t.emit("nn.leakyrelu", data, alpha=alpha),
    "PRelu": idioms.prelu,
    "HardSigmoid": _hard_sigmoid,
    "Swish": lambda t, data, *, alpha=1.0: t.emit(
        "multiply", data, t.emit("sigmoid", idioms.scaled(t, data, alpha))
    ),
    "Mish": lambda t, data: t.emit("multiply", data, t.emit("tanh", t.emit("nn.softplus", data))),
    "Elu": lambda t, data, *, alpha=1.0: _elu(t, data, alpha),
    "Celu": lambda t, data, *, alpha=1.0: _elu(t, data, alpha, 1 / alpha),
    "Selu": _selu,
    "Gelu": _gelu,
    "Softsign": _softsign,
    "ThresholdedRelu": _thresholded_relu,
}
