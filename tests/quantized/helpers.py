"""Quantized models as onnxruntime's own quantizer makes them, and a check without hardware."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper
from onnx.helper import make_node
from onnxruntime import quantization

from farm.graph import find_op, judged_tensors, parse_dtype
from farm.numerics import quantize
from farm.plan import Plan, Request, make_plan
from farm.reference import Reference
from farm.reference.computation import compute_reference
from tests.models.helpers import noise, onnx_model, saved


def cnn():
    """Padded and depthwise convolutions, a residual, a join, both pools and a dense layer."""
    nodes = [
        make_node("Conv", ["x", "w1", "b1"], ["c1"], pads=[1, 1, 1, 1]),
        make_node("Relu", ["c1"], ["r1"]),
        make_node("Conv", ["r1", "w2"], ["c2"], pads=[1, 1, 1, 1], group=4),
        make_node("Add", ["c2", "r1"], ["sum"]),
        make_node("MaxPool", ["sum"], ["pool"], kernel_shape=[2, 2], strides=[2, 2]),
        make_node("AveragePool", ["r1"], ["mean"], kernel_shape=[2, 2], strides=[2, 2]),
        make_node("Concat", ["pool", "mean"], ["both"], axis=1),
        make_node("Flatten", ["both"], ["flat"]),
        make_node("Gemm", ["flat", "w3", "b3"], ["y"], transB=1),
    ]
    shapes = {"w1": (4, 3, 3, 3), "b1": (4,), "w2": (4, 1, 3, 3), "w3": (5, 72), "b3": (5,)}
    return _network(nodes, (2, 3, 6, 6), shapes)


def dense():
    nodes = [
        make_node("MatMul", ["x", "w1"], ["m1"]),
        make_node("Add", ["m1", "b1"], ["a1"]),
        make_node("Relu", ["a1"], ["r1"]),
        make_node("MatMul", ["r1", "w2"], ["y"]),
    ]
    return _network(nodes, (4, 32), {"w1": (32, 16), "b1": (16,), "w2": (16, 10)})


def attention():
    """Products of two activations, and functions that have no integer form."""
    nodes = [
        *(make_node("MatMul", ["x", f"w{name}"], [name]) for name in "qk"),
        make_node("Transpose", ["k"], ["t"], perm=[0, 2, 1]),
        make_node("MatMul", ["q", "t"], ["scores"]),
        make_node("Softmax", ["scores"], ["p"]),
        make_node("MatMul", ["p", "x"], ["mixed"]),
        make_node("LayerNormalization", ["mixed", "gain"], ["normal"]),
        make_node("Sigmoid", ["normal"], ["gate"]),
        make_node("Mul", ["gate", "normal"], ["gated"]),
        make_node("LeakyRelu", ["gated"], ["y"]),
    ]
    return _network(nodes, (1, 6, 8), {"wq": (8, 4), "wk": (8, 4), "gain": (8,)})


def _network(nodes, shape, shapes):
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.3, s).astype(np.float32) for name, s in shapes.items()}
    proto = onnx_model(nodes, {"x": shape}, ["y"], weights, opset=21)
    proto.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", TensorProto.FLOAT, None))
    proto.ir_version = 10
    return proto


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, shape):
        self._left = list(noise(4, *shape))

    def get_next(self):
        return {"x": self._left.pop()} if self._left else None


def export(network, folder, form="QDQ", codes="Int8", weights="Int8", per_channel=False, **extra):
    """The path of the network as quantized in a form: QDQ, QOperator or dynamic."""
    proto, path = network(), str(folder / "quantized.onnx")
    options = {
        "weight_type": quantization.QuantType[f"Q{weights}"],
        "per_channel": per_channel,
        "extra_options": extra,
    }
    if form == "dynamic":
        quantization.quantize_dynamic(saved(proto, folder), path, **options)
    else:
        shape = [axis.dim_value for axis in proto.graph.input[0].type.tensor_type.shape.dim]
        options["quant_format"] = quantization.QuantFormat[form]
        options["activation_type"] = quantization.QuantType[f"Q{codes}"]
        quantization.quantize_static(saved(proto, folder), path, _Samples(shape), **options)
    return path


@dataclass
class Computed:
    plan: Plan
    reference: Reference

    @property
    def error(self):
        facts = map(self.reference.tensors.get, judged_tensors(self.plan.reference.graph))
        return max(one.error or 0 for one in facts if one)

    @property
    def factors(self):
        """The element types of each product's operands."""
        graph = quantize(self.plan.reference.graph, parse_dtype("q16.16")).graph
        products = (node for node in graph.nodes if find_op(node.op).kind == "product")
        return [tuple(graph.tensors[name].dtype for name in node.inputs) for node in products]


def compute(name, workspace, model=None, **options):
    """TVM's two runs. It raises if the file's own runtime disagrees with them."""
    plan = make_plan(Request(model=str(name), runtime="native", **options), workspace, model=model)
    return Computed(plan, compute_reference(plan.reference, workspace.artifacts))
