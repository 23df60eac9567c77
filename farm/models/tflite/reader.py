"""Walks a TFLite model to build a graph.

An op on quantized tensors is read as in ONNX: dequantize, compute on real values, quantize.
"""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from farm.errors import InputError, UnsupportedError, located
from farm.graph import FLOAT, Graph, parse_dtype
from farm.models import idioms
from farm.models.feeds import Feed
from farm.models.model import Model, Original
from farm.models.tflite.operators import ACTIVATIONS, OPERATORS, SHAPE_ARITHMETIC
from farm.models.tflite.subgraph import Subgraph, TfliteOperator, TfliteTensor, read_subgraph
from farm.models.tflite.translation import TfliteTranslation
from farm.models.values import ELEMENT_TYPES, Value, constant, stand_in, unusable
from farm.text import read_bytes

# The limit of a flatbuffer.
MAX_TFLITE_BYTES = 2 << 30
_CODE_TYPES = ("int8", "uint8", "int16")
_CONSTANT_TYPES = (*ELEMENT_TYPES, "float16", "int64", "int4")
_PRODUCTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL")


def read_tflite(path: Path, feed: Feed, part: bool = False) -> Model:
    content = read_bytes(path, MAX_TFLITE_BYTES)
    with located(path):
        return _TfliteReader(read_subgraph(content), content).read(path.name, feed, part)


class _TfliteReader:
    """Translates the operators of one file in order."""

    def __init__(self, graph: Subgraph, content: bytes) -> None:
        self.graph, self.content, self.names = graph, content, _tensor_names(graph)
        self.t = TfliteTranslation()
        self.values: dict[int, Value] = {}
        """The tensors as the file has them: a quantized one is its codes."""
        self.reals: dict[int, Value] = {}
        self.shown: dict[Value, int] = {}
        """The results that LiteRT has too, each with its tensor."""

    def read(self, name: str, feed: Feed, part: bool) -> Model:
        tensors, t = self.graph.tensors, self.t
        declared = {
            self.names[at]: tuple("" if n < 0 else n for n in one.signature or one.shape)
            for at, one in ((at, tensors[at]) for at in self.graph.inputs)
        }
        shapes = t.input_shapes(declared, feed)
        for at in self.graph.inputs:
            held = shapes[self.names[at]], tensors[at].dtype
            self.values[at] = Value(self.names[at], "argument", held)
        arguments = list(self.values.values())
        for number, operator in enumerate(self.graph.operators):
            self.convert(operator, number)
        if self.graph.problem:
            t.refusals.defer(InputError(self.graph.problem))
        outputs = [(self.names[at], self.value(at)) for at in self.graph.outputs]
        model = t.finish(name, outputs, arguments, part)
        return replace(model, original=Original("LiteRT", self.original(model.graph)))

    def original(self, graph: Graph) -> bytes:
        """The file, and where in it the graph's tensors are."""
        tensors, computed = self.graph.tensors, graph.producers()
        sources = {at: v for at, v in self.values.items() if v.name in graph.sources}
        return msgspec.msgpack.encode(
            {
                "model": self.content,
                "inputs": {v.name: at for at, v in sources.items() if v.kind == "argument"},
                "constants": {
                    value.name: (tensors[at].place[0], value.dtype)
                    for at, value in sources.items()
                    if value.kind == "constant" and value.dtype == tensors[at].dtype
                    if tensors[at].place[1]
                },
                "results": {
                    value.name: (at, value in self.t.transposed)
                    for value, at in self.shown.items()
                    if value.name in computed
                },
            }
        )

    def value(self, at: int) -> Value:
        if at not in self.values:
            tensor, name = self.graph.tensors[at], self.names[at]
            if not tensor.is_plain or tensor.dtype not in _CONSTANT_TYPES:
                kind = tensor.dtype if tensor.is_plain else "sparse, blockwise or a variable"
                return unusable(f"{name!r} is {kind}")
            if not tensor.place[1] and 0 not in tensor.shape:
                raise InputError(f"tensor {name!r} has no values; convert the model again")
            array = tensor.contents(self.content)
            self.values[at] = constant(name, array.astype(FLOAT) if array.dtype == "f2" else array)
        return self.values[at]

    def convert(self, operator: TfliteOperator, number: int) -> None:
        names = [self.names[at] for at in operator.outputs]
        place = f"operator {number}" + "".join(f" for {name!r}" for name in names[:1])
        operands = [self.value(at) for at in operator.inputs if at >= 0]
        results = None
        if operator.op not in OPERATORS.keys() | SHAPE_ARITHMETIC.keys():
            self.t.refusals.add(f"op {operator.op}", place)
        elif not any(operand.kind == "failed" for operand in operands):
            converter = partial(self.translate, operator)
            results = self.t.convert(converter, [], {}, "".join(names[:1]), operator.op, place)
        for position, at in enumerate(operator.outputs):
            if results is None:
                tensor = self.graph.tensors[at]
                self.values[at] = stand_in(self.names[at], (tensor.shape, tensor.dtype))
            else:
                self.values[at] = results[position]

    def translate(self, operator: TfliteOperator, t: TfliteTranslation) -> tuple[Value, ...]:
        tensors, options = self.graph.tensors, dict(operator.options)
        if operator.op in _PRODUCTS and tensors[operator.outputs[0]].dtype == FLOAT:
            _require_float_weights(tensors[operator.inputs[1]])
        if (fused := options.pop("fused_activation_function", 0)) not in range(len(ACTIVATIONS)):
            raise UnsupportedError(f"the fused activation {fused} is not supported")
        operands = [self.real(at) if at >= 0 else None for at in operator.inputs]
        arrays = [x.array for x in operands if x and x.array is not None and x.dtype == "int32"]
        if operator.op in SHAPE_ARITHMETIC and len(arrays) == len(operands):
            idioms.require_size([array.size for array in arrays[:2]])
            results = t.literal(SHAPE_ARITHMETIC[operator.op](*arrays, **options), "int32")
        elif operator.op in OPERATORS:
            results = OPERATORS[operator.op](t, *operands, **options)
        else:
            raise UnsupportedError("it is supported only in shape arithmetic")
        if activation := ACTIVATIONS[fused]:
            results = OPERATORS[activation](t, results)
        parts: Any = results if isinstance(results, tuple) else (results,)
        return tuple(self.result(*pair) for pair in zip(operator.outputs, parts, strict=True))

    def real(self, at: int) -> Value:
        """A tensor's real values."""
        value, tensor, t = self.value(at), self.graph.tensors[at], self.t
        if not tensor.scales or value.dtype == FLOAT:
            return value
        if at not in self.reals:
            scale, zero_point = self.scale_of(tensor, value)
            if value.array is not None and (value.dtype == "int64" or value.array.size == 1):
                # A bias too wide for the graph, or a scalar that an op may need as an attribute.
                steps = value.array.astype(np.float64) - t.static(zero_point, "the zero point")
                self.reals[at] = t.literal(steps * t.static(scale, "the scale"), FLOAT)
            else:
                real = t.emit("dequantize", value, scale, zero_point, dtype=FLOAT)
                self.reals[at] = t.like(value, real)
        return self.reals[at]

    def scale_of(self, tensor: TfliteTensor, value: Value) -> tuple[Value, Value]:
        """The scales and the zero points, shaped to broadcast."""
        t, count = self.t, len(tensor.scales)
        if not all(0 < scale < np.inf for scale in tensor.scales):
            raise InputError(f"tensor {tensor.name!r} has a scale that is not positive")
        zeros = tensor.zero_points or [0]
        codes = parse_dtype(tensor.dtype if tensor.dtype in _CODE_TYPES else "int32")
        if not codes.lowest <= min(zeros) <= max(zeros) <= codes.highest:
            raise InputError(f"tensor {tensor.name!r} has a zero point outside {codes}")
        pairs = (tensor.scales, FLOAT), (zeros, str(codes))
        shape: Any = ()
        if count > 1:
            # Converters give a bias the axis of its weights.
            axis = t.axis(value, tensor.axis if len(value.shape) > 1 else 0)
            if value.shape[axis] != count:
                raise InputError(f"tensor {tensor.name!r} has {count} scales, not one a channel")
            shape = (-1,) + (1,) * (len(value.shape) - axis - 1)
        scale, zero_point = (t.literal(np.reshape(given, shape), kind) for given, kind in pairs)
        return scale, zero_point

    def result(self, at: int, value: Value) -> Value:
        """The value as the file has it: quantized, named, and channels last if it is an output."""
        tensor, name, t = self.graph.tensors[at], self.names[at], self.t
        if value.dtype == FLOAT and tensor.dtype not in (FLOAT, "float16"):
            if not tensor.scales or tensor.dtype not in _CODE_TYPES:
                raise UnsupportedError(f"the result is {tensor.dtype}, not float32 or quantized")
            held = parse_dtype(tensor.dtype)
            codes: Any = {"dtype": tensor.dtype, "min": held.lowest, "max": held.highest}
            value = t.like(value, t.emit("quantize", value, *self.scale_of(tensor, value), **codes))
        if at in self.graph.outputs:
            if value in t.transposed:
                self.show(value, at, f"{name}.nchw")
            value = t.plain(value)
            if value.named or value.kind != "computed":
                value = idioms.reshape(t, value, value.shape)
        return self.show(value, at, name)

    def show(self, value: Value, at: int, name: str) -> Value:
        if not value.named:
            value.name, value.named, self.shown[value] = name, True, at
        return value


def _require_float_weights(weights: TfliteTensor) -> None:
    if weights.scales and weights.dtype != FLOAT:
        raise UnsupportedError(
            "it is quantized for a dynamic range; convert with a representative dataset, "
            "or without optimizations"
        )


def _tensor_names(graph: Subgraph) -> list[str]:
    """A distinct name for each tensor. That of a fused op lists every part, and keeps the first."""
    ends = {*graph.inputs, *graph.outputs}
    names = [
        t.name if at in ends else t.name.partition(";")[0] for at, t in enumerate(graph.tensors)
    ]
    names = [name if name.isprintable() else "" for name in names]
    for stem, places in (("input", graph.inputs), ("output", graph.outputs)):
        for number, at in enumerate(places):
            names[at] = names[at] or (f"{stem}_{number}" if len(places) > 1 else stem)
    # Inputs and outputs keep their names first.
    taken = Counter[str]()
    for at in sorted(range(len(names)), key=lambda at: at not in ends):
        stem = name = names[at] or f"tensor_{at}"
        while name in taken:
            taken[stem] += 1
            name = f"{stem}_{taken[stem]}"
        names[at], taken[name] = name, 1
    return names
