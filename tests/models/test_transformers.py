"""Embeddings, masks and norms, from the file to the verdict."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from farm.graph import FLOAT_MAX, parse_dtype
from farm.models import load_model
from farm.numerics import find_masked, to_raw
from farm.plan import Request
from tests.checks import check
from tests.models.helpers import evaluate, noise, onnx_model, refusal, relay, saved

TABLE, IDS = noise(40_000, 2), np.array([[39_999, 0, 7]])


def run(workspace, path, **options):
    return check(Request(model=path, runtime="native", **options), workspace)


def embedding(folder, activation):
    nodes = [
        make_node("Reshape", ["ids", "flat"], ["row"]),
        make_node("Gather", ["table", "row"], ["x"]),
        make_node(activation, ["x"], ["y"]),
    ]
    proto = onnx_model(nodes, {"ids": IDS.shape}, ["y"], {"table": TABLE, "flat": [-1]})
    proto.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.INT64
    np.savez(folder / "ids.npz", ids=IDS)
    return saved(proto, folder), str(folder / "ids.npz")


def test_an_embedding_is_looked_up_in_hardware(tmp_path, workspace):
    path, ids = embedding(tmp_path, "Sin")
    given, generated = run(workspace, path, input=ids), run(workspace, path)
    assert given.result.verdict == generated.result.verdict == "pass"
    assert given.result.layers[0].ops[0] == "take"
    np.testing.assert_allclose(given.outputs()["y"], np.sin(TABLE[IDS[0]]), atol=1e-4)


def test_an_index_outside_the_table_is_refused(tmp_path):
    path, ids = embedding(tmp_path, "Sin")
    np.savez(ids, ids=IDS + 1)
    assert refusal(path, ids).endswith("at [0, 0] is 40000, outside its table; give 0 to 39999")


def test_relay_takes_ids_as_the_input_and_the_table_as_a_weight():
    model = relay("""fn (%ids: Tensor[(1, 3), int64], %table: Tensor[(40000, 2), float32]) {
        take(%table, cast(%ids, dtype="int32"), axis=0) }""")
    assert (model.graph.inputs, model.graph.parameters) == (("ids",), ("table",))
    np.testing.assert_array_equal(evaluate(model, ids=IDS, table=TABLE)[0], TABLE[IDS])


def spelled_out_norm(folder, activation):
    nodes = [
        make_node("Pow", ["x", "two"], ["square"]),
        make_node("ReduceMean", ["square"], ["mean"], axes=[-1]),
        make_node("Add", ["mean", "epsilon"], ["sum"]),
        make_node("Sqrt", ["sum"], ["root"]),
        make_node("Reciprocal", ["root"], ["inverse"]),
        make_node("Mul", ["x", "inverse"], ["unit"]),
        make_node(activation, ["unit"], ["y"]),
    ]
    constants = {"two": np.float32(2), "epsilon": np.float32(1e-6)}
    np.save(folder / "x.npy", noise(3, 24) * np.float32([[0.05], [1], [8000]]))
    return saved(onnx_model(nodes, {"x": [3, 24]}, ["y"], constants), folder), str(folder / "x.npy")


def test_the_squares_of_a_norm_do_not_overflow(tmp_path, workspace):
    path, x = spelled_out_norm(tmp_path, "Erf")
    result = run(workspace, path, input=x, tolerance=1e-3).result
    assert result.verdict == "pass", result.message
    assert not any(layer.saturations for layer in result.layers)


def test_a_model_of_the_first_releases_ops_is_read_as_it_was(tmp_path):
    ops = [node.op for node in load_model(*spelled_out_norm(tmp_path, "Relu")).graph.nodes]
    assert ops == ["multiply", "mean", "add", "sqrt", "divide", "multiply", "nn.relu"]
    assert [node.op for node in load_model(*embedding(tmp_path, "Relu")).graph.nodes] == ["nn.relu"]


def test_imprecise_names_the_first_layer_and_a_format_that_passes(tmp_path, workspace):
    nodes = [make_node("Mul", ["x", "x"], ["square"]), make_node("Add", ["square", "x"], ["sum"])]
    nodes.append(make_node("Abs", ["sum"], ["y"]))
    path = saved(onnx_model(nodes, {"x": [2]}, ["y"]), tmp_path)
    np.save(tmp_path / "x.npy", np.float32([3, 1000]))
    options = {"input": str(tmp_path / "x.npy"), "fuse": False}
    result = run(workspace, path, **options).result
    assert result.verdict == "imprecise"
    assert result.message.endswith("1e+06 saturate, first in layer square; try --format q21.11")
    assert run(workspace, path, format="q21.11", **options).result.verdict == "pass"


def masked_softmax(folder, mask, scale=1.0):
    nodes = [
        make_node("Mul", ["x", "scale"], ["scores"]),
        make_node("Add", ["scores", "mask"], ["logits"]),
    ]
    nodes.append(make_node("Softmax", ["logits"], ["y"]))
    constants = {"mask": np.triu(np.full((5, 5), mask, np.float32), 1), "scale": np.float32(scale)}
    return saved(onnx_model(nodes, {"x": [5, 5]}, ["y"], constants), folder)


@pytest.mark.parametrize("mask", [-np.inf, -FLOAT_MAX])
def test_a_mask_is_no_loss_of_precision(tmp_path, workspace, mask):
    checked = run(workspace, masked_softmax(tmp_path, mask))
    assert checked.result.verdict == "pass", checked.result.message
    assert not any(layer.saturations for layer in checked.result.layers)
    assert not np.triu(checked.outputs()["y"], 1).any()


def test_a_mask_hides_no_error_in_the_logits_beside_it(tmp_path, workspace):
    result = run(workspace, masked_softmax(tmp_path, -10_000, scale=2e-5)).result
    assert result.verdict == "imprecise"


def test_logits_that_are_all_too_low_are_no_mask():
    dtype, real = parse_dtype("q16.16"), np.float32([-1e5, -2e5])
    assert not find_masked(to_raw(real, dtype)[0], real, dtype).any()


def test_minus_infinity_is_refused_outside_a_mask(tmp_path):
    nodes, weights = [make_node("Add", ["x", "w"], ["y"])], {"w": np.float32([0, -np.inf])}
    assert "is -inf" in refusal(saved(onnx_model(nodes, {"x": [2]}, ["y"], weights), tmp_path))


def test_a_product_of_activations_uses_the_lanes(tmp_path, workspace):
    nodes = [make_node("Tanh", ["x"], ["h"]), make_node("MatMul", ["h", "h"], ["y"])]
    path = saved(onnx_model(nodes, {"x": [2, 16, 16]}, ["y"]), tmp_path)
    result = run(workspace, path, lanes=4, layer="y").result
    assert result.verdict == "pass", result.message
    assert result.cycles < 16**3


@pytest.mark.full
def test_the_zoos_transformer_passes(workspace):
    result = run(workspace, "transformer-tiny", lanes=4).result
    assert result.verdict == "pass", result.message
