"""What a front end is given: pieces of layers, in formats that all mean the same."""

import json

import numpy as np
import pytest

from farm.frontend import Handover, Piece, cut_node
from farm.graph import index_limits, parse_dtype
from farm.models import ZOO, Model, load_model
from tests.lowering.cases import RECIPES, Cases
from tests.models.helpers import evaluate

NOT_IN_RELAY = {"isnan", "root_mean_square", "nn.gelu", "nn.gelu_tanh", "nn.hardswish"}
NOT_IN_RELAY |= {"nn.softplus", "padded_conv2d"}


def instances(op, count):
    graph = Cases(7).add(op, count).model().graph
    return [(graph, node) for node in graph.nodes if node.output in graph.outputs]


def handover(graph, node, piece):
    return Handover.of(piece, [graph.tensors[name].number for name in (*node.inputs, node.output)])


def operands_for(graph, node):
    random, limits = np.random.default_rng(0), index_limits(graph)
    return [
        random.integers(limits[name], size=graph.tensors[name].shape, dtype=np.int32)
        if name in limits
        else np.asarray(random.uniform(0.5, 2, graph.tensors[name].shape), np.float32)
        for name in node.inputs
    ]


def run(graph, operands):
    return evaluate(Model("layer", graph), **dict(zip(graph.inputs, operands, strict=True)))[0]


def box(ranges):
    return tuple(slice(part.start, part.stop) for part in ranges)


@pytest.mark.parametrize("op", RECIPES)
def test_the_pieces_of_a_layer_compute_each_of_its_elements_once(op):
    for graph, node in instances(op, 6 if "2d" in op else 2):
        whole, operands = Piece.of(graph, node), operands_for(graph, node)
        expected = run(handover(graph, node, whole).graph, operands)
        pieced, times = np.zeros_like(expected), np.zeros(expected.shape, int)
        for piece in cut_node(graph, node, max(whole.steps // 13, 1), 1 << 20):
            parts = [np.array(x[box(at)]) for x, at in zip(operands, piece.operands, strict=True)]
            pieced[box(piece.result)] = run(handover(graph, node, piece).graph, parts)
            times[box(piece.result)] += 1
        assert (times == 1).all()
        np.testing.assert_allclose(pieced, expected, rtol=1e-4, atol=1e-6)


def test_vgg16_is_cut_into_few_distinct_layers_within_the_limit():
    graph, types = ZOO["vgg16"](), [parse_dtype("q16.16")] * 3
    products = [node for node in graph.nodes if node.op in ("nn.conv2d", "linear")]
    for node in products:
        pieces = cut_node(graph, node, 1 << 21, 1 << 24)
        assert sum(piece.macs for piece in pieces) == Piece.of(graph, node).macs
        assert max(piece.steps for piece in pieces) <= 1 << 21
        assert len({Handover.of(piece, types).key for piece in pieces}) <= 4


@pytest.mark.parametrize("op", RECIPES)
def test_each_format_reads_back_as_the_same_function(op, tmp_path):
    written = set()
    for number, (graph, node) in enumerate(instances(op, 4)):
        layer, operands = handover(graph, node, Piece.of(graph, node)), operands_for(graph, node)
        (folder := tmp_path / str(number)).mkdir()
        layer.write(folder)
        left_out = json.loads((folder / "job.json").read_text())["left_out"]
        expected = run(layer.graph, operands)
        for name in {"layer.json", "layer.relay", "layer.onnx"} - set(left_out):
            again = load_model(str(folder / name))
            values = dict(zip(layer.graph.inputs, operands, strict=True))
            (result,) = evaluate(again, **values)
            np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-6, err_msg=name)
            written.add(name)
    assert ("layer.relay" in written) == (op not in NOT_IN_RELAY)
