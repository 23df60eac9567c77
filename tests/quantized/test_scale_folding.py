"""Random quantized networks, with their scales folded, against onnxruntime's run of them unfolded.

FARM_TEST_SEED draws other cases.
"""

import os
from itertools import count
from random import Random

import numpy as np
import pytest
from onnx import helper

from farm.explore.recipes import build_network, random_recipe
from farm.graph import find_op
from farm.models import Model, to_onnx
from farm.models.model import Original
from farm.numerics import generate, has_scales, source_roles
from tests.quantized.helpers import compute

SEED = int(os.environ.get("FARM_TEST_SEED", "0"))
# Those that scales are carried past, and a few that stop them.
OPS = """add subtract multiply nn.relu clip concat nn.pad reshape permute_dims strided_slice mean
nn.max_pool2d nn.avg_pool2d nn.batch_norm matmul sigmoid""".split()  # noqa: SIM905
OPS += ["quantize", "dequantize"] * 6


def is_suitable(graph):
    """Scales that are inputs are not folded, and a window of padding alone has no value."""
    scales = {node.inputs[1] for node in graph.nodes if find_op(node.op).codes}
    pools = [node.attributes for node in graph.nodes if "pool_size" in node.attributes]
    return (
        has_scales(graph)
        and scales <= set(graph.parameters)
        and all(max(pool["padding"]) < min(pool["pool_size"]) for pool in pools)
        and all(max(pool["dilation"]) == 1 for pool in pools)
    )


def random_model(number):
    randoms = (Random(f"{SEED}/{number}/{attempt}") for attempt in count())
    graphs = (build_network(random_recipe(random, OPS)) for random in randoms)
    graph = next(filter(is_suitable, graphs))
    roles = source_roles(graph)
    values = {
        name: np.asarray(generate(name, tensor, roles[name], number), tensor.dtype)
        for name, tensor in graph.tensors.items()
        if name in graph.sources
    }
    proto = to_onnx(Model("random", graph, values))
    codes = (node.output for node in graph.nodes if find_op(node.op).codes == "makes")
    proto.graph.output.extend(map(helper.make_empty_tensor_value_info, codes))
    return Model(
        "random", graph, values, original=Original("onnxruntime", proto.SerializeToString())
    )


@pytest.mark.parametrize(
    "number", [0, *(pytest.param(n, marks=pytest.mark.full) for n in range(1, 4))]
)
def test_folding_changes_no_code(workspace, number):
    computed = compute("random", workspace, random_model(number))
    assert computed.error < 0.02
