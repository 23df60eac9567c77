"""Walks an ONNX model to build a graph."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import AttributeProto, ModelProto, NodeProto, helper

from farm.errors import InputError, UnsupportedError, located
from farm.graph import FLOAT, MAX_NODES, Shape, has_later_ops
from farm.models.feeds import Feed, OpenShape
from farm.models.model import Model, Original
from farm.models.onnx import resize
from farm.models.onnx.constants import ALWAYS_FOLDED, FOLDABLE, Folder
from farm.models.onnx.operators import OPERATORS
from farm.models.onnx.quantization import CODE_TYPES, DOMAINS, is_quantized_file
from farm.models.onnx.structure import (
    STANDARD,
    check_text,
    inferred_types,
    opset_of,
    ordered_nodes,
    tapped,
    tensor_type,
)
from farm.models.onnx.tensors import MAX_PROTOBUF_BYTES, to_array
from farm.models.onnx.translation import OnnxTranslation
from farm.models.onnx.upgrades import with_readable_opset, with_single_precision
from farm.models.translation import Translation
from farm.models.values import INDEX_TYPES, INTEGER_TYPES, Value, constant, stand_in, unusable
from farm.text import read_bytes

_CONTROL_FLOW = ("If", "Loop", "Scan")
_PRODUCTS = ("Conv", "Gemm", "MatMul")
# How many operands an op takes the values of, where it takes only the shape or type of others.
_VALUES_READ = {"Shape": 0, "Size": 0, "CastLike": 1}
_VIEWS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Cast")
_FIRST_RELEASE_OPS = """
Abs Add And AveragePool BatchNormalization Cast CastLike Ceil Clip Concat Constant ConstantOfShape
Conv ConvInteger DepthToSpace DequantizeLinear Div Dropout Equal Exp Expand Flatten Floor Gather
Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual HardSigmoid HardSwish Identity LRN
LeakyRelu Less LessOrEqual MatMul MatMulInteger Max MaxPool Mean Min Mod Mul Neg Not Or PRelu Pad
Pow Range Reciprocal ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Shape
Sigmoid Size Slice Softmax SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tanh Transpose Unsqueeze
Where
"""


def read_onnx(path: Path, feed: Feed, part: bool = False) -> Model:
    content = read_bytes(path, MAX_PROTOBUF_BYTES)
    with located(path):
        try:
            proto = ModelProto.FromString(content)
        except DecodeError:
            raise InputError(
                f"its {len(content):,} bytes are truncated, or not ONNX; export it again"
            ) from None
        return translate_onnx(proto, path, feed, part)


def translate_onnx(proto: ModelProto, path: Path, feed: Feed, part: bool = False) -> Model:
    """The model, or with `part`, as much of it as comes before its unsupported nodes."""
    if not proto.graph.output:
        raise InputError("it is truncated, or holds no graph with outputs; export it again")
    if len(proto.graph.node) > MAX_NODES:
        raise UnsupportedError(f"the graph has over {MAX_NODES} nodes; submit it in parts")
    check_text(proto)
    proto = with_readable_opset(proto)
    wide = with_single_precision(proto, path.parent)
    stored = {tensor.name for tensor in proto.graph.initializer}
    types = {tensor_type(one)[1] for one in proto.graph.input if one.name not in stored}
    is_quantized = is_quantized_file(proto.graph)
    if not (wide or is_quantized) and types <= {FLOAT}:
        return _Reader(proto, path, feed).read(part)
    # What can be read as it is, with its indices built in, must keep that hardware: see LATER_OPS.
    with suppress(InputError):
        first = _Reader(proto, path, feed)
        if {node.op_type for node in first.nodes} <= set(_FIRST_RELEASE_OPS.split()):
            model = first.read()
            if not has_later_ops(model.graph):
                return model
    reader = _Reader(wide or proto, path, feed, looks_up=True, is_quantized=is_quantized)
    if wide:
        reader.translation.notices.append("the file's 16-bit floats are read and run as float32")
    return reader.read(part)


class _Reader:
    """Translates the nodes of one file in order, folding those that are constant."""

    def __init__(
        self,
        proto: ModelProto,
        path: Path,
        feed: Feed,
        looks_up: bool = False,
        is_quantized: bool = False,
    ) -> None:
        self.proto, self.path, self.feed, self.looks_up = proto, path, feed, looks_up
        self.translation = OnnxTranslation(opset_of(proto), looks_up, is_quantized)
        self.folder = Folder(self.translation.opset)
        self.values: dict[str, Value] = {}
        self.arguments: list[Value] = []
        self.weights: set[Value] = set()
        """Constants that the user may replace, which therefore are never folded here."""
        self.varying: set[str] = set()
        """Tensors that depend on the values of an input, so that they cannot be folded."""

    def read(self, part: bool = False) -> Model:
        self.declare()
        nodes = self.nodes
        fills = {
            name for node in nodes if node.op_type == "ConstantOfShape" for name in node.output
        }
        products = [node for node in nodes if node.op_type in _PRODUCTS]
        stripped = sum(bool(fills.intersection(node.input[1:2])) for node in products) > 1
        if stripped:
            self.translation.notices.append(
                "the file's weights are ConstantOfShape fills, which would prove little; "
                "they count as missing"
            )
        for node in nodes:
            results = self.convert(node, stripped) or self.stand_ins(node)
            for name, value in zip(node.output, results, strict=False):
                if name and not value.named:
                    value.name, value.named = name, True
                self.values[name] = value
        outputs = [(output.name, self.values[output.name]) for output in self.proto.graph.output]
        model = self.translation.finish(self.path.name, outputs, self.arguments, part)
        if part:
            del self.proto.graph.output[:]
            self.proto.graph.output.extend(
                map(helper.make_empty_tensor_value_info, model.graph.outputs)
            )
            nodes = self.nodes
        unused = model.unused | (self.values.keys() - model.graph.tensors.keys())
        known = {name: self.values[name].array for name in self.source_names()}
        for node in nodes:
            if node.op_type == "Constant":
                known.update({name: self.values[name].array for name in node.output})
            elif stripped and node.op_type == "ConstantOfShape":
                known.update({n: None for n in node.output if self.values[n].array is None})
        original = Original("onnxruntime", tapped(self.proto, nodes, model.graph, known))
        return replace(model, unused=unused, original=original)

    @property
    def nodes(self) -> list[NodeProto]:
        """Those that the outputs need, in order."""
        sparse = (one.values.name for one in self.proto.graph.sparse_initializer)
        return ordered_nodes(self.proto.graph, {*self.source_names(), *sparse})

    def source_names(self) -> Iterator[str]:
        yield from (source.name for source in self.proto.graph.input)
        yield from (source.name for source in self.proto.graph.initializer)

    def declare(self) -> None:
        graph = self.proto.graph
        for tensor in graph.initializer:
            self.values[tensor.name] = constant(tensor.name, to_array(tensor, self.path.parent))
        for sparse in graph.sparse_initializer:
            self.values[sparse.values.name] = unusable("sparse initializers are not supported")
        declared: dict[str, tuple[OpenShape, str]] = {}
        for source in graph.input:
            if source.name in self.values:
                continue
            if not source.type.HasField("tensor_type"):
                self.values[source.name] = unusable(f"input {source.name!r} is not a tensor")
                continue
            shape, dtype = tensor_type(source)
            given = self.feed.named.get(source.name, self.feed.single)
            if shape is None and given is not None:
                shape = given.shape
            if dtype != "int64":
                self.varying.add(source.name)
            if shape is not None:
                declared[source.name] = shape, dtype
                continue
            self.values[source.name] = stand_in(source.name, None)
            self.translation.refusals.defer(
                UnsupportedError(f"input {source.name!r} has no shape; give --input")
            )
        shapes = self.translation.input_shapes({n: s for n, (s, _) in declared.items()}, self.feed)
        is_float = not declared or any(dtype == FLOAT for _, dtype in declared.values())
        is_float |= self.looks_up and any(v.type and v.dtype == FLOAT for v in self.values.values())
        computed = (FLOAT,) if is_float else INTEGER_TYPES
        self.weights = {
            value
            for value in self.values.values()
            if value.array is not None and value.dtype in computed and value.array.size > 1
        }
        scales = {
            n for node in graph.node if node.op_type in resize.OPERATORS for n in node.input[1:]
        }
        data = (FLOAT, *CODE_TYPES) if self.translation.is_quantized else computed
        for name, (_, dtype) in declared.items():
            value = self.values[name] = Value(name, "argument", (shapes[name], dtype))
            self.arguments.append(value)
            if dtype not in data or prod(shapes[name]) == 1 or name in scales:
                self.translation.settable.add(value)
                if name in self.feed.named:
                    value.array = _setting(self.feed.named[name], shapes[name], dtype)
                elif name.endswith("attention_mask") and dtype not in data:
                    self.translation.assume_ones(value)

    def convert(self, node: NodeProto, stripped: bool) -> tuple[Value, ...] | None:
        op, name = node.op_type, next(filter(None, node.output), "")
        place = f"node {node.name or name!r}"
        if node.name and node.name != name:
            place += f" for {name!r}"
        operands = [self.values[source] if source else None for source in node.input]
        given = [operand for operand in operands if operand]
        converter = (OPERATORS if node.domain in STANDARD else DOMAINS.get(node.domain, {})).get(op)
        if varies := not self.varying.isdisjoint(node.input[: _VALUES_READ.get(op)]):
            self.varying.update(filter(None, node.output))
        foldable = op in FOLDABLE and node.domain in STANDARD
        foldable &= not (op == "DequantizeLinear" and self.translation.is_quantized)
        may_be_read = converter or (foldable and not varies)
        if may_be_read and any(operand.kind == "failed" for operand in given):
            return None
        if op == "Gather" and len(given) == 2 and given[0].type:
            foldable &= not self.translation.is_lookup(*given)
        only_way = converter is None or op in ALWAYS_FOLDED
        if foldable and all(self.is_fixed(operand, only_way) for operand in given):
            return self.fold(node, operands, name, place, stripped)
        if converter is None:
            kind = f"control flow ({op})" if op in _CONTROL_FLOW else f"op {op}"
            domain = "" if node.domain in STANDARD else f" of domain {node.domain}"
            self.translation.refusals.add(kind + domain, place)
            return None
        with located(place):
            attributes = {one.name: self.attribute(one) for one in node.attribute}
        while operands and operands[-1] is None:
            operands.pop()
        self.translation.outputs = len(
            node.output if op == "Split" else list(filter(None, node.output))
        )
        result = self.translation.convert(converter, operands, attributes, name, op, place)
        if result is None:
            return None
        results = result if isinstance(result, tuple) else (result,)
        if any(node.output[len(results) :]):
            raise InputError(f"{place}: {op} has too many outputs; correct the model")
        return tuple(results)

    def is_fixed(self, value: Value, only_way: bool) -> bool:
        if value.kind == "argument":
            fixable = value.dtype != FLOAT if self.looks_up else value.dtype == "int64"
            return value.array is not None and fixable
        return value.array is not None and (only_way or value not in self.weights)

    def fold(
        self, node: NodeProto, operands: list[Value | None], name: str, place: str, stripped: bool
    ) -> tuple[Value, ...] | None:
        def compute(t: Translation) -> tuple[Value, ...]:
            arrays = self.folder.fold(node, [one.array if one else None for one in operands])
            if len(arrays) != len(node.output):
                raise InputError("it has the wrong number of outputs")
            if stripped and node.op_type == "ConstantOfShape" and arrays[0].dtype == FLOAT:
                return (Value(name, "constant", (arrays[0].shape, FLOAT)),)
            results = tuple(constant("", array, named=False) for array in arrays)
            if (
                node.op_type in _VIEWS
                and operands[0]
                and {operands[0].dtype, results[0].dtype} <= INDEX_TYPES
            ):
                results[0].view_of = operands[0].origin
            return results

        results = self.translation.convert(compute, [], {}, name, node.op_type, place)
        return None if results is None else tuple(results)

    def attribute(self, attribute: AttributeProto) -> Any:
        if attribute.type == AttributeProto.TENSOR:
            return to_array(attribute.t, self.path.parent)
        try:
            value = helper.get_attribute_value(attribute)
        except ValueError:
            raise InputError(f"attribute {attribute.name!r} has no value; give it one") from None
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    @cached_property
    def inferred(self) -> dict[str, tuple[Shape, str]]:
        return inferred_types(self.proto, {value.name: value.shape for value in self.arguments})

    def stand_ins(self, node: NodeProto) -> tuple[Value, ...]:
        return tuple(stand_in(name, self.inferred.get(name)) for name in node.output)


def _setting(given: NDArray[Any], shape: Shape, dtype: str) -> NDArray[Any] | None:
    """The user's array as a constant shape, axis or bound, or None if its type cannot hold it."""
    if dtype not in np.sctypeDict or given.dtype.kind not in "biuf" or given.size != prod(shape):
        return None
    with np.errstate(all="ignore"):
        array = given.astype(dtype).reshape(shape)
    faithful = (
        np.isfinite(array).all() if dtype == FLOAT else np.array_equal(array, given.reshape(shape))
    )
    return array if faithful else None
