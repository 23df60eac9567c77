"""ONNX's LSTM, GRU and RNN, unrolled over the length of the sequence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from farm.errors import InputError, UnsupportedError
from farm.graph import FLOAT
from farm.models import idioms
from farm.models.translation import Converter, Translation
from farm.models.values import Value

_ACTIVATIONS = {"sigmoid": "sigmoid", "tanh": "tanh", "relu": "nn.relu"}
_DIRECTIONS = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}
_JOINED_AT_ONCE = 16


@dataclass(frozen=True)
class _Cell:
    """What the steps of one direction share."""

    t: Translation
    weights: Value
    bias: Value | None
    """Both are those of the hidden state."""
    peepholes: Value | None
    activations: Sequence[str]
    clip: float | None
    linear_before_reset: bool

    def parts(self, data: Value, count: int, axis: int = -1) -> tuple[Value, ...]:
        return idioms.split(self.t, data, axis, [data.shape[axis] // count] * count)

    def activate(self, which: int, data: Value) -> Value:
        if self.clip is not None:
            data = self.t.emit("clip", data, min=-self.clip, max=self.clip)
        return self.t.emit(self.activations[which], data)


_Step = Callable[[_Cell, Value, Sequence[Value]], list[Value]]
"""From the input's share of the gates and the old states, the new states."""


def _dense(t: Translation, data: Value, weights: Value, bias: Value | None) -> Value:
    product = t.emit("linear", data, weights)
    return t.emit("add", product, bias) if bias else product


def _rnn_step(cell: _Cell, fed: Value, states: Sequence[Value]) -> list[Value]:
    recurrent = _dense(cell.t, states[0], cell.weights, cell.bias)
    return [cell.activate(0, cell.t.emit("add", recurrent, fed))]


def _lstm_step(cell: _Cell, fed: Value, states: Sequence[Value]) -> list[Value]:
    emit, (hidden, memory) = cell.t.emit, states
    gates = cell.parts(emit("add", _dense(cell.t, hidden, cell.weights, cell.bias), fed), 4)
    peepholes = cell.parts(cell.peepholes, 3) if cell.peepholes else ()

    def gate(which: int, seen: Value) -> Value:
        total = gates[which]
        if peepholes:
            total = emit("add", total, emit("multiply", seen, peepholes[which]))
        return cell.activate(0, total)

    # The gates are in the order input, output, forget, cell.
    written = emit("multiply", gate(0, memory), cell.activate(1, gates[3]))
    memory = emit("add", emit("multiply", gate(2, memory), memory), written)
    return [emit("multiply", gate(1, memory), emit(cell.activations[2], memory)), memory]


def _gru_step(cell: _Cell, fed: Value, states: Sequence[Value]) -> list[Value]:
    t, emit, (hidden,) = cell.t, cell.t.emit, states
    inputs, weights = cell.parts(fed, 3), cell.parts(cell.weights, 3, axis=0)
    biases = cell.parts(cell.bias, 3) if cell.bias else [None] * 3
    update, reset = (
        cell.activate(0, emit("add", _dense(t, hidden, weights[n], biases[n]), inputs[n]))
        for n in range(2)
    )
    if cell.linear_before_reset:
        recalled = emit("multiply", _dense(t, hidden, weights[2], biases[2]), reset)
    else:
        recalled = _dense(t, emit("multiply", reset, hidden), weights[2], biases[2])
    new = cell.activate(1, emit("add", recalled, inputs[2]))
    return [emit("add", emit("multiply", emit("subtract", hidden, new), update), new)]


def _join(t: Translation, parts: Sequence[Value], axis: int) -> Value:
    """A concatenation in rounds, since each operand of one is a memory of its kernel."""
    if len(parts) == 1:
        return parts[0]
    starts = range(0, len(parts), _JOINED_AT_ONCE)
    joined = [t.emit("concat", *parts[at : at + _JOINED_AT_ONCE], axis=axis) for at in starts]
    return _join(t, joined, axis)


def _unroll(
    step: _Step,
    gates: int,
    usual_activations: Sequence[str],
    t: Translation,
    data: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    initial_h: Value | None = None,
    initial_c: Value | None = None,
    peepholes: Value | None = None,
    *,
    activations: Sequence[bytes] = (),
    activation_alpha: Any = None,
    activation_beta: Any = None,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int = 0,
    input_forget: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> tuple[Value, ...]:
    def swapped(value: Value) -> Value:
        """With `layout`, the batch comes before the steps and the directions."""
        return idioms.permute(t, value, (1, 0, 2)) if layout else value

    data, ways, size = swapped(data), _DIRECTIONS[direction], recurrence.shape[-1]
    length, batch, _ = data.shape
    if recurrence.shape != (len(ways), gates * size, size) or hidden_size not in (0, size):
        raise InputError(f"R has shape {list(recurrence.shape)}, which does not fit the attributes")
    if lengths and set(t.static(lengths, "sequence_lens")) != {length}:
        raise UnsupportedError("every sequence must have the full length")
    names = [name.decode().lower() for name in activations] or [*usual_activations] * len(ways)
    if input_forget or not _ACTIVATIONS.keys() >= set(names):
        raise UnsupportedError("the activations must be Sigmoid, Tanh or Relu, and input_forget 0")
    initial = [swapped(one) if one else None for one in (initial_h, initial_c)]
    zeros = t.literal(np.zeros((batch, size)), FLOAT)

    sequences, finals = [], []
    for index, way in enumerate(ways):
        own = partial(idioms.take, t, axis=0, indices=index)
        biases = idioms.split(t, own(bias), 0, [gates * size] * 2) if bias else (None, None)
        ops = [_ACTIVATIONS[name] for name in names[index * len(usual_activations) :]]
        seeing = own(peepholes) if peepholes else None
        cell = _Cell(t, own(recurrence), biases[1], seeing, ops, clip, bool(linear_before_reset))
        fed = _dense(t, data, own(weights), biases[0])
        states = [own(one) if one else zeros for one in initial[: 1 + (step is _lstm_step)]]
        outputs = []
        for at in range(length)[::way]:
            states = step(cell, idioms.take(t, fed, 0, at), states)
            outputs.append(idioms.unsqueeze(t, states[0], [0, 1]))
        sequences.append(_join(t, outputs[::way], 0))
        finals.append([idioms.unsqueeze(t, state, [0]) for state in states])
    every = idioms.permute(t, _join(t, sequences, 1), (2, 0, 1, 3) if layout else range(4))
    return every, *(swapped(_join(t, states, 0)) for states in zip(*finals, strict=True))


OPERATORS: dict[str, Converter] = {
    "LSTM": partial(_unroll, _lstm_step, 4, ("sigmoid", "tanh", "tanh")),
    "GRU": partial(_unroll, _gru_step, 3, ("sigmoid", "tanh")),
    "RNN": partial(_unroll, _rnn_step, 1, ("tanh",)),
}
