"""Rewrites of a whole ONNX model, before it is read: to a newer opset, and to float32."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from onnx import (
    ModelProto,
    NodeProto,
    TensorProto,
    checker,
    helper,
    numpy_helper,
    shape_inference,
    version_converter,
)

from farm.errors import UnsupportedError
from farm.models.onnx.structure import OLDEST_OPSET, STANDARD, tensor_type
from farm.models.onnx.tensors import to_array

_HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_CONVERTER_ERRORS = (
    RuntimeError,
    ValueError,
    IndexError,
    version_converter.ConvertError,
    checker.ValidationError,
    shape_inference.InferenceError,
)


def with_readable_opset(proto: ModelProto) -> ModelProto:
    """The model, after ONNX's own converter if it is older than onnxruntime and the farm read."""
    old = [
        e.version
        for e in proto.opset_import
        if e.domain in STANDARD and 0 < e.version < OLDEST_OPSET
    ]
    if not old:
        return proto
    try:
        return version_converter.convert_version(_with_aligned_operands(proto), OLDEST_OPSET)
    except _CONVERTER_ERRORS as error:
        reason = str(error).rpartition("failed: ")[2]
        raise UnsupportedError(
            f"it uses opset {old[0]}, which ONNX cannot convert to {OLDEST_OPSET} ({reason:.200}); "
            "export it again"
        ) from None


def _with_aligned_operands(proto: ModelProto) -> ModelProto:
    """The model with trailing axes on operands that broadcast from an `axis`, as they once did.

    ONNX's converter refuses some of those, and misplaces PRelu's slope for each channel.
    """
    proto = shape_inference.infer_shapes(proto)
    graph, nodes = proto.graph, list[NodeProto]()
    shapes = {one.name: tensor_type(one)[0] for one in (*graph.input, *graph.value_info)}
    shapes |= {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    for node in graph.node:
        given = {attribute.name: attribute for attribute in node.attribute}
        if node.op_type == "PRelu" or {"axis", "broadcast"} <= given.keys():
            data, operand = (shapes.get(name) for name in node.input)
            if data is None or operand is None:
                raise ValueError(f"the operands of {node.output[0]!r} have no known shapes")
            first = given["axis"].i if "axis" in given else 1
            if "axis" in given:
                node.attribute.remove(given["axis"])
            if operand and (axes := list(range(len(operand), len(data) - first))):
                aligned = f"{node.output[0]}/aligned"
                nodes.append(helper.make_node("Unsqueeze", [node.input[1]], [aligned], axes=axes))
                node.input[1] = aligned
        nodes.append(node)
    graph.CopyFrom(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    )
    return proto


def _tensors(proto: ModelProto) -> Iterator[TensorProto]:
    yield from proto.graph.initializer
    for node in proto.graph.node:
        yield from (one.t for one in node.attribute if one.HasField("t"))


def with_single_precision(proto: ModelProto, folder: Path) -> ModelProto | None:
    """A copy with float32 in place of float16 and bfloat16, or None if there are none."""
    wide, changed = ModelProto(), False
    wide.CopyFrom(proto)
    graph = wide.graph
    for tensor in _tensors(wide):
        if tensor.data_type in _HALVES:
            values = to_array(tensor, folder).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
            changed = True
    for info in (*graph.input, *graph.output, *graph.value_info):
        if info.type.tensor_type.elem_type in _HALVES:
            info.type.tensor_type.elem_type, changed = TensorProto.FLOAT, True
    for attribute in (one for node in graph.node for one in node.attribute):
        if attribute.name in ("to", "stash_type", "softmax_precision") and attribute.i in _HALVES:
            attribute.i, changed = TensorProto.FLOAT, True
    return wide if changed else None
