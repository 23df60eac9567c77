"""Runs an ONNX file's own nodes, since hardware and TVM share the farm's reading of it.

onnxruntime runs all that it can, and ONNX's reference evaluator, which is slower, the single nodes
that are left. Where the evaluator fails too, this module follows the text of ONNX's operators.
Nothing here comes from the farm's reader.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, helper

from farm.errors import ReferenceRunError
from farm.reference import qonnx

Arrays = dict[str, NDArray[Any]]
_FATAL_ONLY = 4
_OLDEST_OPSET = 7
_FOUR_BIT_OPSET = 21
# For each integer product, the positions of its second factor and of that one's zero point.
_SECOND_FACTORS = {
    "MatMulInteger": (1, 3),
    "ConvInteger": (1, 3),
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QGemm"), (3, 5)),
}


def run_onnx(model_bytes: bytes, feeds: Mapping[str, NDArray[Any]]) -> Arrays:
    """The results of an ONNX `Original` on the graph's sources, under the graph's tensor names."""
    model = ModelProto.FromString(model_bytes)
    tensors = {source.name: _input(source, feeds) for source in model.graph.input}
    # Neither runtime has a common base class for its errors.
    if not any(_has_unusual_auto_pad(n) or _runs_apart(n) for n in model.graph.node):
        with suppress(Exception):
            return _in_onnxruntime(model, tensors)
    tensors |= {one.name: onnx.numpy_helper.to_array(one) for one in model.graph.initializer}
    for node in model.graph.node:
        try:
            tensors |= _run_node(node, model, {name: tensors[name] for name in node.input if name})
        except Exception as error:  # noqa: BLE001
            raise ReferenceRunError(
                f"neither onnxruntime nor ONNX's evaluator runs the {node.op_type} node for "
                f"{node.output[0]!r} ({error!s:.300}); check the model with onnx.checker"
            ) from None
    return {output.name: tensors[output.name] for output in model.graph.output}


def _input(source: onnx.ValueInfoProto, feeds: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    tensor = source.type.tensor_type
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if source.name in feeds:
        return np.asarray(feeds[source.name], dtype)
    # The graph left it out because no output depends on its values.
    return np.zeros([max(dim.dim_value, 1) for dim in tensor.shape.dim], dtype)


def _in_onnxruntime(model: ModelProto, inputs: Arrays) -> Arrays:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    # It returns 8-bit floats as plain bytes, which the next node would misread.
    if any("float8" in output.type for output in session.get_outputs()):
        raise NotImplementedError
    return _named(model, session.run(None, inputs))


def _named(model: ModelProto, results: Any) -> Arrays:
    names = (output.name for output in model.graph.output)
    return dict(zip(names, map(np.asarray, results), strict=True))


def _runs_apart(node: NodeProto) -> bool:
    return node.op_type in _SECOND_FACTORS or node.op_type in qonnx.OPERATORS


def _run_node(node: NodeProto, whole: ModelProto, operands: Arrays) -> Arrays:
    if rounding := qonnx.OPERATORS.get(node.op_type):
        results = rounding(*(operands[name] for name in node.input), **_attributes(node))
        return dict(zip(node.output, map(np.asarray, results), strict=False))
    if node.op_type in _SECOND_FACTORS:
        node, operands = _with_unsigned_factors(node, operands)
    if _has_unusual_auto_pad(node):
        node = _with_explicit_pads(node, [operands[name].shape for name in node.input[:2]])
    model = _alone(node, whole, operands)
    with suppress(Exception):
        return _in_onnxruntime(model, operands)
    # The evaluator would also run much that ONNX forbids.
    onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    if node.op_type in ("MaxPool", "AveragePool"):
        return {node.output[0]: _pool(node, operands[node.input[0]])}
    from onnx.reference import ReferenceEvaluator

    if node.op_type in ("ConvInteger", "MatMulInteger"):
        operands = _without_zero_points(model.graph.node[0], operands)
    with np.errstate(all="ignore"):
        return _named(model, ReferenceEvaluator(model).run(None, operands))


def _alone(node: NodeProto, whole: ModelProto, operands: Arrays) -> ModelProto:
    """A model of one node, in the oldest opset that gives the op the same meaning."""
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in operands.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    opsets = list(whole.opset_import)
    if node.domain and node.op_type in ("QuantizeLinear", "DequantizeLinear"):
        # onnxruntime's own, which ONNX later adopted. Only the evaluator takes 4-bit arrays.
        node = helper.make_node(node.op_type, node.input, node.output, **_attributes(node))
        opsets = [helper.make_opsetid("", _FOUR_BIT_OPSET)]
    elif not node.domain:
        since = onnx.defs.get_schema(node.op_type, opsets[0].version).since_version
        opsets = [helper.make_opsetid("", max(since, _OLDEST_OPSET))]
    return helper.make_model(
        helper.make_graph([node], "node", inputs, outputs),
        opset_imports=opsets,
        ir_version=whole.ir_version,
    )


def _with_unsigned_factors(node: NodeProto, operands: Arrays) -> tuple[NodeProto, Arrays]:
    """The same product with a signed second factor raised by 128, if the first is unsigned.

    On x86 without VNNI, onnxruntime saturates pairs of such mixed products at 16 bits.
    """
    names = [*node.input, "", ""]
    factor, zero = _SECOND_FACTORS[node.op_type]
    if (operands[names[0]].dtype.name, operands[names[factor]].dtype.name) != ("uint8", "int8"):
        return node, operands
    operands = dict(operands)
    for position in (factor, zero):
        signed = operands.get(names[position], np.array(0, np.int8))
        names[position] = f"{node.output[0]}/unsigned{position}"
        operands[names[position]] = np.asarray(signed.view(np.uint8) ^ np.uint8(128))
    raised = NodeProto()
    raised.CopyFrom(node)
    raised.input[:] = names[: max(len(node.input), zero + 1)]
    return raised, {name: operands[name] for name in raised.input if name}


def _attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _has_unusual_auto_pad(node: NodeProto) -> bool:
    """Whether onnxruntime may refuse the node's `auto_pad`, or pad otherwise than ONNX says."""
    given = _attributes(node)
    if given.get("auto_pad", b"") in (b"", b"NOTSET"):
        return False
    pairs = zip(given.get("strides", ()), given.get("kernel_shape", ()), strict=False)
    skips = any(stride > size for stride, size in pairs)
    return skips or bool(given.get("ceil_mode")) or max(given.get("dilations", [1])) > 1


def _window(given: Mapping[str, Any], kernel: Sequence[int]) -> tuple[Any, Any, Any]:
    """For each spatial axis, the stride, the dilation and how far a window reaches."""
    strides, dilations = (
        np.array(given.get(key) or [1] * len(kernel)) for key in ("strides", "dilations")
    )
    return strides, dilations, (np.array(kernel) - 1) * dilations + 1


def _with_explicit_pads(node: NodeProto, shapes: Sequence[tuple[int, ...]]) -> NodeProto:
    given, sides = _attributes(node), np.array(shapes[0][2:])
    strides, _, reach = _window(given, given.get("kernel_shape") or shapes[1][2:])
    mode = given.pop("auto_pad")
    needed = (-(-sides // strides) - 1) * strides + reach - sides
    total = np.maximum(needed, 0) * (mode != b"VALID")
    before = (total + (mode == b"SAME_LOWER")) // 2
    given["pads"] = [*before.tolist(), *(total - before).tolist()]
    given.pop("ceil_mode", None)
    return helper.make_node(node.op_type, node.input, node.output, **given)


def _pool(node: NodeProto, data: NDArray[Any]) -> NDArray[Any]:
    """Pooling with explicit pads. The evaluator misplaces them, and loops over every element."""
    given, sides, axes = _attributes(node), np.array(data.shape[2:]), tuple(range(2, data.ndim))
    strides, dilations, reach = _window(given, given["kernel_shape"])
    before, after = np.reshape(given.get("pads", [0, 0] * len(axes)), (2, -1))
    room = before + sides + after - reach
    counts = room // strides + 1
    if given.get("ceil_mode"):
        counts = -(-room // strides) + 1
        counts -= (counts - 1) * strides >= before + sides
    pads = [(0, 0), (0, 0), *zip(before, after, strict=True)]
    taps = tuple(range(-len(axes), 0))

    def windows(padded: NDArray[Any], fill: Any = 0) -> Any:
        # The last window of ceil_mode may hang over the padding.
        overhang = [(0, 0), (0, 0), *((0, stride) for stride in strides)]
        every: Any = sliding_window_view(
            np.pad(padded, overhang, constant_values=fill), reach, axes
        )
        starts = (slice(0, n * stride, stride) for n, stride in zip(counts, strides, strict=True))
        return every[..., *starts, *(slice(None, None, dilation) for dilation in dilations)]

    if node.op_type == "MaxPool":
        lowest = (np.finfo if data.dtype.kind == "f" else np.iinfo)(data.dtype).min
        return np.asarray(windows(np.pad(data, pads, constant_values=lowest), lowest).max(taps))
    counted = np.pad(
        np.ones((1, 1, *sides)), pads, constant_values=bool(given.get("count_include_pad"))
    )
    total = windows(np.pad(data, pads)).sum(taps, np.float64)
    return np.asarray(total / np.maximum(windows(counted).sum(taps), 1), data.dtype)


def _without_zero_points(node: NodeProto, operands: Arrays) -> Arrays:
    """Takes the zero points out of an integer product, and returns operands that lack them.

    The evaluator subtracts one for each row or filter along the wrong axis.
    """
    axes = (1, 0) if node.op_type == "ConvInteger" else (-2, -1)
    centred = {}
    for position, zero in enumerate((*node.input[2:], "", "")[:2]):
        values = operands[node.input[position]].astype(np.int32)
        if zero:
            shape = [1] * values.ndim
            shape[axes[position] % values.ndim] = -1
            point = operands[zero]
            values = values - (point.reshape(shape) if point.ndim == 1 else point)
        centred[f"operand{position}"] = values
    node.input[:] = centred
    return centred
