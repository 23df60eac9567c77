"""Questions about a whole ONNX model: its opset, its order and its types."""

import heapq
from collections.abc import Collection, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    ValueInfoProto,
    checker,
    helper,
    numpy_helper,
    shape_inference,
)

from farm.errors import InputError, UnsupportedError
from farm.graph import Graph, Node, Shape
from farm.models.feeds import OpenShape
from farm.models.onnx.tensors import element_type

STANDARD = ("", "ai.onnx")
OLDEST_OPSET, NEWEST_OPSET = 7, 29
# From this version on, an initializer need not be an input too.
_IR_VERSION = 7
_SMALL_TENSOR_BYTES = 1024
# How often each of QONNX's ops quantizes and dequantizes.
_ROUNDINGS = {"Quant": 1, "IntQuant": 1, "BipolarQuant": 1, "Trunc": 2}


def opset_of(proto: ModelProto) -> int:
    versions = [entry.version for entry in proto.opset_import if entry.domain in STANDARD]
    if not proto.opset_import:
        raise InputError("it is truncated, or names no opset; export it again")
    opset = versions[0] if versions else NEWEST_OPSET
    if not OLDEST_OPSET <= opset <= NEWEST_OPSET:
        raise UnsupportedError(
            f"it uses opset {opset}; convert it to one from {OLDEST_OPSET} to {NEWEST_OPSET} "
            "with onnx.version_converter"
        )
    return opset


def check_text(proto: ModelProto) -> None:
    """Refuses names that are not UTF-8, for which Protobuf returns bytes."""
    graph = proto.graph
    words: list[Any] = [one.name for one in (*graph.input, *graph.output)]
    words += [tensor.name for tensor in graph.initializer]
    for node in graph.node:
        words += [node.name, node.op_type, node.domain, *node.input, *node.output]
        words += [attribute.name for attribute in node.attribute]
    for word in words:
        if not isinstance(word, str):
            raise InputError(f"the name {word!r:.80} is damaged; export the model again")


def tensor_type(info: ValueInfoProto) -> tuple[OpenShape | None, str]:
    """The declared shape, if there is one, and the element type."""
    tensor = info.type.tensor_type
    # Some exporters write an open dimension as -1.
    shape = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else str(dim.dim_param)
        for dim in tensor.shape.dim
    )
    return shape if tensor.HasField("shape") else None, element_type(tensor.elem_type)


def ordered_nodes(graph: GraphProto, sources: Collection[str]) -> list[NodeProto]:
    """The nodes that the outputs need, each after its operands, and else in the file's order."""
    nodes, producers = list(graph.node), dict[str, int]()
    for index, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in producers or name in sources:
                raise InputError(f"tensor {name!r} is defined twice; give each its own name")
            producers[name] = index
    needs: dict[int, list[int]] = {}
    pending = [(output.name, "an output") for output in graph.output]
    while pending:
        name, user = pending.pop()
        if name not in producers and name not in sources:
            raise InputError(f"{name!r} is {user}, but nothing defines it; correct the model")
        if name in producers and producers[name] not in needs:
            node = nodes[producers[name]]
            needs[producers[name]] = [producers[one] for one in node.input if one in producers]
            use = f"an input of node {node.name or name!r}"
            pending += [(source, use) for source in node.input if source]
    try:
        return [nodes[index] for index in _lowest_first(needs)]
    except CycleError as error:
        name = next(filter(None, nodes[error.args[1][0]].output))
        raise InputError(f"tensor {name!r} is part of a cycle; break the cycle") from None


def _lowest_first(needs: Mapping[int, Sequence[int]]) -> Iterator[int]:
    sorter, ready = TopologicalSorter(needs), list[int]()
    sorter.prepare()
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        index = heapq.heappop(ready)
        sorter.done(index)
        yield index


def inferred_types(proto: ModelProto, shapes: Mapping[str, Shape]) -> dict[str, tuple[Shape, str]]:
    """The shapes and types that ONNX's own inference can tell, given the inputs' shapes."""
    graph = proto.graph
    inputs = [
        helper.make_tensor_value_info(one.name, one.type.tensor_type.elem_type, shapes[one.name])
        for one in graph.input
        if one.name in shapes
    ]
    small = []
    for tensor in graph.initializer:
        inputs.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        if tensor.ByteSize() <= _SMALL_TENSOR_BYTES:
            small.append(tensor)
    light = helper.make_graph(graph.node, "light", inputs, [], small, value_info=graph.value_info)
    try:
        inferred = shape_inference.infer_shapes(
            helper.make_model(light, opset_imports=proto.opset_import)
        )
    except (shape_inference.InferenceError, checker.ValidationError, ValueError, RuntimeError):
        return {}
    types = {info.name: tensor_type(info) for info in inferred.graph.value_info}
    return {
        name: (tuple(map(int, shape)), dtype)
        for name, (shape, dtype) in types.items()
        if shape is not None and all(isinstance(extent, int) for extent in shape)
    }


def tapped(
    proto: ModelProto,
    nodes: Sequence[NodeProto],
    graph: Graph,
    sources: Mapping[str, NDArray[Any] | None],
) -> bytes:
    """The file's own nodes, fed by the graph's sources, with each shared tensor as an output."""
    inputs, initializers = [], []
    kept = [node for node in nodes if not sources.keys() & set(node.output)]
    read = {name for node in kept for name in node.input} | {o.name for o in proto.graph.output}
    declared = {source.name: source for source in proto.graph.input}
    for name, array in sources.items():
        if name in graph.sources:
            tensor = graph.tensors[name]
            code: int = helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype))
            # The graph holds int64 indices as int32.
            code = declared[name].type.tensor_type.elem_type if name in declared else code
            inputs.append(helper.make_tensor_value_info(name, code, tensor.shape))
        elif name in read and array is not None:
            initializers.append(numpy_helper.from_array(array, name))
        elif name in read and name in declared:
            inputs.append(declared[name])
    computed = graph.producers()
    kept = [_with_codes(node, computed) for node in kept]
    shared = [name for node in kept for name in node.output if name in computed]
    outputs = dict.fromkeys([*(output.name for output in proto.graph.output), *shared])
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    domains = {node.domain for node in kept} - set(STANDARD)
    model = helper.make_model(
        helper.make_graph(kept, "tapped", inputs, results, initializers),
        opset_imports=[
            helper.make_opsetid("", opset_of(proto)),
            *(helper.make_opsetid(domain, 1) for domain in sorted(domains)),
        ],
        ir_version=_IR_VERSION,
    )
    for node in model.graph.node:
        node.domain, node.name = node.domain if node.domain in domains else "", ""
    return model.SerializeToString(deterministic=True)


def _with_codes(node: NodeProto, computed: Mapping[str, Node]) -> NodeProto:
    """A QONNX node with the codes that it rounds to as more outputs, the last ones first."""
    if node.op_type not in _ROUNDINGS or node.output[0] not in computed:
        return node
    tapped, names = NodeProto(), [node.output[0]]
    tapped.CopyFrom(node)
    for _ in range(2 * _ROUNDINGS[node.op_type] - 1):
        names.append(computed[names[-1]].inputs[0])
    tapped.output.extend(names[1::2])
    return tapped
