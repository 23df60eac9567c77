"""Small models for the readers' tests, and a quick way to evaluate what was read."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from farm.errors import InputError
from farm.models import load_model, to_onnx
from farm.models.feeds import Feed
from farm.models.relay.reader import translate_relay
from farm.reference.onnx_runtime import run_onnx


def relay(text):
    return translate_relay(text, "test", Feed())


def evaluate(model, **values):
    """The graph's outputs through onnxruntime, which needs no compilation."""
    results = run_onnx(to_onnx(model).SerializeToString(), model.values | values)
    return [results[name] for name in model.graph.outputs]


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def refusal(*arguments):
    with pytest.raises(InputError) as caught:
        load_model(*(None if one is None else str(one) for one in arguments))
    return str(caught.value)


def onnx_model(nodes, inputs, outputs, weights=None, opset=17):
    """`inputs` maps names to the shapes of float tensors."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(a), n) for n, a in (weights or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def saved(proto, folder, name="model.onnx"):
    (folder / name).write_bytes(proto.SerializeToString())
    return str(folder / name)
