"""Writes a graph as ONNX, for viewers and other runtimes."""

from collections.abc import Callable
from functools import partial
from math import pi, prod
from typing import Any

import numpy as np
from msgspec import structs
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from farm.errors import UnsupportedError
from farm.graph import FLOAT, OPS, Graph, Node, broadcast_shape, sliced_ranges
from farm.models.model import Model
from farm.models.onnx.tensors import MAX_PROTOBUF_BYTES
from farm.models.values import ELEMENT_TYPES

OPSET = 19
_IR_VERSION = 9
_PLAIN = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "maximum": "Max",
    "minimum": "Min",
    "negative": "Neg",
    "abs": "Abs",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "erf": "Erf",
    "log": "Log",
    "sin": "Sin",
    "cos": "Cos",
    "take": "Gather",
    "nn.softplus": "Softplus",
    "nn.log_softmax": "LogSoftmax",
    "matmul": "MatMul",
    "concat": "Concat",
    "astype": "Identity",
    "nn.relu": "Relu",
    "nn.softmax": "Softmax",
    "nn.hardswish": "HardSwish",
    "nn.leakyrelu": "LeakyRelu",
}


def to_onnx(model: Model) -> ModelProto:
    """The model as ONNX. Sources without values become inputs, as missing weights do in ONNX."""
    graph = model.graph
    if odd := {tensor.dtype for tensor in graph.tensors.values()} - set(ELEMENT_TYPES):
        raise UnsupportedError(f"ONNX has no element type {min(odd)}; export Graph JSON instead")
    stored = [name for name in graph.parameters if name in model.values]
    if sum(model.values[name].nbytes for name in stored) >= MAX_PROTOBUF_BYTES - (16 << 20):
        raise UnsupportedError("the weights pass ONNX's limit of 2 GiB; export Graph JSON instead")
    writer = _Writer(graph)
    for node in graph.nodes:
        writer.write(node)
    for name in stored:
        array = model.values[name].astype(graph.tensors[name].dtype)
        writer.constants.append(numpy_helper.from_array(array, name))

    def described(names: Any) -> list[ValueInfoProto]:
        tensors = [(name, graph.tensors[name]) for name in names]
        return [helper.make_tensor_value_info(n, _code(t.dtype), t.shape) for n, t in tensors]

    body = helper.make_graph(
        writer.nodes,
        model.name,
        described(name for name in graph.sources if name not in stored),
        described(graph.outputs),
        writer.constants,
        value_info=described(n.output for n in graph.nodes if n.output not in graph.outputs),
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(
        body, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="calyx-farm"
    )


def _code(dtype: str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class _Writer:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.taken = set(graph.tensors)
        self.stem = ""

    def write(self, node: Node) -> None:
        self.stem, dtype = node.output, self.graph.tensors[node.output].dtype
        types = [dtype, "int64"] if OPS[node.op].takes_indices else [dtype] * len(node.inputs)
        if OPS[node.op].codes:
            types = [self.graph.tensors[name].dtype for name in node.inputs]
        operands = [
            name
            if self.graph.tensors[name].dtype == wanted
            else self.add("Cast", name, to=_code(wanted))
            for name, wanted in zip(node.inputs, types, strict=True)
        ]
        if node.op in _PLAIN:
            self.add(_PLAIN[node.op], *operands, **node.attributes)
        elif node.op in _WRITERS:
            _WRITERS[node.op](self, node, *operands)
        else:
            raise UnsupportedError(
                f"ONNX has no counterpart of {node.op}; export Graph JSON instead"
            )
        self.nodes[-1].output[0] = self.nodes[-1].name = node.output

    def add(self, op: str, *operands: str, **attributes: Any) -> str:
        name = self.fresh(op.lower())
        self.nodes.append(helper.make_node(op, operands, [name], name, **attributes))
        return name

    def constant(self, contents: Any, dtype: str = "int64") -> str:
        name = self.fresh("constant")
        self.constants.append(numpy_helper.from_array(np.array(contents, dtype), name))
        return name

    def element(self, value: float, node: Node) -> str:
        tensor = self.graph.tensors[node.output]
        nearest = value if tensor.dtype == FLOAT else tensor.number.nearest(value)
        return self.constant(nearest, tensor.dtype)

    def shape(self, node: Node) -> tuple[int, ...]:
        return self.graph.tensors[node.inputs[0]].shape

    def fresh(self, word: str) -> str:
        name = f"{self.stem}/{word}"
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name


def _adaptive_pool(w: _Writer, node: Node, data: str) -> str:
    wanted = node.attributes["output_size"]
    if tuple(wanted) == (1, 1):
        return w.add("GlobalAveragePool", data)
    size = [side // count for side, count in zip(w.shape(node)[2:], wanted, strict=True)]
    return w.add("AveragePool", data, kernel_shape=size, strides=size)


def _linear(w: _Writer, node: Node, data: str, weight: str) -> str:
    if len(w.shape(node)) == 2 and w.graph.is_float:
        return w.add("Gemm", data, weight, transB=1)
    return w.add("MatMul", data, w.add("Transpose", weight))


def _channelwise(op: str, w: _Writer, node: Node, data: str, *others: str) -> str:
    """Writes a normalization. ONNX's is along axis 1, and onnxruntime's LRN needs four axes."""
    shape, attributes = w.shape(node), dict(node.attributes)
    axis = attributes.pop("axis") % len(shape)
    if axis == 1 and len(shape) == 4:
        return w.add(op, data, *others, **attributes)
    data = w.add("Reshape", data, w.constant([prod(shape[:axis]), shape[axis], -1, 1]))
    return w.add("Reshape", w.add(op, data, *others, **attributes), w.constant(shape))


def _reduction(op: str, w: _Writer, node: Node, data: str) -> str:
    axes = [w.constant(node.attributes["axis"])] if node.attributes["axis"] else []
    return w.add(op, data, *axes, keepdims=int(node.attributes["keepdims"]))


def _pad(w: _Writer, node: Node, data: str) -> str:
    widths = node.attributes["pad_width"]
    pads = w.constant([*widths[::2], *widths[1::2]])
    return w.add("Pad", data, pads, w.element(node.attributes["pad_value"], node))


def _slice(w: _Writer, node: Node, data: str) -> str:
    shape = w.shape(node)
    ranges = sliced_ranges(shape, node.attributes)
    starts, steps = [taken.start for taken in ranges], [taken.step for taken in ranges]
    ends = [r.stop if r.stop >= 0 else -n - 1 for r, n in zip(ranges, shape, strict=True)]
    return w.add("Slice", data, *map(w.constant, (starts, ends, range(len(shape)), steps)))


def _sliding(op: str, w: _Writer, node: Node, *operands: str) -> str:
    names = {"padding": "pads", "dilation": "dilations", "groups": "group"}
    names["pool_size"] = "kernel_shape"
    return w.add(op, *operands, **{names.get(k, k): value for k, value in node.attributes.items()})


def _clip(w: _Writer, node: Node, data: str) -> str:
    return w.add("Clip", data, *(w.element(node.attributes[key], node) for key in ("min", "max")))


def _reshape(w: _Writer, node: Node, data: str) -> str:
    return w.add("Reshape", data, w.constant(w.graph.tensors[node.output].shape))


def _transpose(w: _Writer, node: Node, data: str) -> str:
    axes = [axis % len(w.shape(node)) for axis in node.attributes["axes"]]
    return w.add("Transpose", data, perm=axes or None)


def _gelu(w: _Writer, node: Node, data: str) -> str:
    def times(operand: str, factor: float) -> str:
        return w.add("Mul", operand, w.element(factor, node))

    if node.op == "nn.gelu":
        curve = w.add("Erf", times(data, 0.5**0.5))
    else:
        cube = w.add("Pow", data, w.element(3, node))
        curve = w.add("Tanh", times(w.add("Add", data, times(cube, 0.044715)), (2 / pi) ** 0.5))
    return w.add("Mul", times(data, 0.5), w.add("Add", curve, w.element(1, node)))


def _root_mean_square(w: _Writer, node: Node, data: str) -> str:
    mean = _reduction("ReduceMean", w, node, w.add("Mul", data, data))
    return w.add("Sqrt", w.add("Add", mean, w.element(node.attributes["epsilon"], node)))


def _comparison(op: str, w: _Writer, node: Node, *operands: str) -> str:
    return w.add("Cast", w.add(op, *operands), to=_code(w.graph.tensors[node.output].dtype))


def _where(w: _Writer, node: Node, condition: str, *choices: str) -> str:
    return w.add("Where", w.add("Cast", condition, to=TensorProto.BOOL), *choices)


def _linear_operands(w: _Writer, node: Node, codes: str) -> tuple[list[str], int] | None:
    """The scale, zero point and axis of an 8-bit QuantizeLinear or its reverse, if it is one."""
    data, scale, zero_point = (w.graph.tensors[name] for name in node.inputs)
    shape = broadcast_shape([scale.shape, zero_point.shape])
    axes = [axis - len(shape) for axis, extent in enumerate(shape) if extent > 1]
    if len(axes) > 1 or data.shape != w.graph.tensors[node.output].shape:
        return None
    if not (zero_point.dtype == w.graph.tensors[codes].dtype in ("int8", "uint8")):
        return None
    flat = w.constant([prod(shape)] if axes else [])
    operands = [
        name if w.graph.tensors[name].shape == shape else w.add("Expand", name, w.constant(shape))
        for name in node.inputs[1:]
    ]
    return [w.add("Reshape", name, flat) for name in operands], axes[0] if axes else 0


def _quantize(w: _Writer, node: Node, data: str, scale: str, zero_point: str) -> str:
    given, dtype = node.attributes, w.graph.tensors[node.output].number
    bounds = given["min"], given["max"]
    if not (given["floor"] or given["zero_first"]) and (
        found := _linear_operands(w, node, node.output)
    ):
        codes = w.add("QuantizeLinear", data, *found[0], axis=found[1])
        is_full = bounds == (dtype.lowest, dtype.highest)
        return codes if is_full else _clip(w, node, codes)
    steps, zero = w.add("Div", data, scale), w.add("Cast", zero_point, to=TensorProto.FLOAT)
    rounding = "Floor" if given["floor"] else "Round"
    if given["zero_first"]:
        codes = w.add(rounding, w.add("Add", steps, zero))
    else:
        codes = w.add("Add", w.add(rounding, steps), zero)
    return _as_codes(w, node, codes)


def _requantize(w: _Writer, node: Node, *operands: str) -> str:
    given = node.attributes
    data, factor, offset = (w.add("Cast", name, to=TensorProto.FLOAT) for name in operands)
    steps = w.add("Add", w.add("Mul", data, factor), offset)
    whole = w.add("Floor" if given["floor"] else "Round", steps)
    return _as_codes(w, node, w.add("Add", whole, w.constant(given["zero_point"], FLOAT)))


def _as_codes(w: _Writer, node: Node, whole: str) -> str:
    bounds = (w.constant(node.attributes[key], FLOAT) for key in ("min", "max"))
    dtype = w.graph.tensors[node.output].dtype
    return w.add("Cast", w.add("Clip", whole, *bounds), to=_code(dtype))


def _dequantize(w: _Writer, node: Node, codes: str, scale: str, zero_point: str) -> str:
    if found := _linear_operands(w, node, codes):
        return w.add("DequantizeLinear", codes, *found[0], axis=found[1])
    reals = (w.add("Cast", name, to=TensorProto.FLOAT) for name in (codes, zero_point))
    return w.add("Mul", w.add("Sub", *reals), scale)


def _padded_convolution(w: _Writer, node: Node, data: str, weight: str) -> str:
    given = dict(node.attributes)
    top, left, bottom, right = given.pop("padding")
    pads = w.constant([0, 0, top, left, 0, 0, bottom, right])
    padded = w.add("Pad", data, pads, w.element(given.pop("pad_value"), node))
    return _sliding("Conv", w, structs.replace(node, attributes=given), padded, weight)


_WRITERS: dict[str, Callable[..., str]] = {
    "nn.gelu": _gelu,
    "nn.gelu_tanh": _gelu,
    "root_mean_square": _root_mean_square,
    "less": partial(_comparison, "Less"),
    "less_equal": partial(_comparison, "LessOrEqual"),
    "equal": partial(_comparison, "Equal"),
    "isnan": partial(_comparison, "IsNaN"),
    "where": _where,
    "quantize": _quantize,
    "requantize": _requantize,
    "dequantize": _dequantize,
    "padded_conv2d": _padded_convolution,
    "nn.conv2d": partial(_sliding, "Conv"),
    "nn.conv2d_transpose": partial(_sliding, "ConvTranspose"),
    "nn.max_pool2d": partial(_sliding, "MaxPool"),
    "nn.avg_pool2d": partial(_sliding, "AveragePool"),
    "nn.adaptive_avg_pool2d": _adaptive_pool,
    "linear": _linear,
    "nn.batch_norm": partial(_channelwise, "BatchNormalization"),
    "nn.lrn": partial(_channelwise, "LRN"),
    "sum": partial(_reduction, "ReduceSum"),
    "max": partial(_reduction, "ReduceMax"),
    "mean": partial(_reduction, "ReduceMean"),
    "clip": _clip,
    "reshape": _reshape,
    "permute_dims": _transpose,
    "nn.pad": _pad,
    "strided_slice": _slice,
}
