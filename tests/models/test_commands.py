import json

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from farm.cli.main import farm
from farm.errors import InputError
from farm.graph import FEATURES, OPS, detect_features
from farm.models import ZOO, Model, load_model
from farm.models.onnx import writer
from farm.numerics import generate, source_roles
from tests.models.helpers import evaluate, noise, refusal, relay, saved
from tests.models.test_onnx import classifier
from tests.support import farm as real_farm


def invoke(*arguments):
    return CliRunner().invoke(farm, list(map(str, arguments)), catch_exceptions=False).stdout


def test_inspect_counts_what_a_run_would_do():
    summary = json.loads(invoke("inspect", "lenet", "--json"))
    layers = {layer["name"]: layer for layer in summary["layers"]}
    assert (layers["conv2"]["shape"], layers["conv2"]["macs"]) == ([1, 16, 10, 10], 1600 * 6 * 25)
    assert (summary["macs"], summary["parameter_count"]) == (416_520, 61_706)
    assert "max-pooling" in summary["features"]
    assert summary["predicted_seconds"] > 0
    assert "416,520" in invoke("inspect", "lenet")


def test_a_refusal_has_exit_code_2_and_no_traceback(tmp_path, workspace):
    (tmp_path / "m.relay").write_text("fn (%x: int32) {")
    done = real_farm("inspect", "m.relay", home=workspace.home, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (
        2,
        "farm: m.relay: line 1, column 17: the file ends early; give Relay text as TVM prints it\n",
    )


def test_features_name_what_a_network_has():
    mobilenet, squeezenet = (detect_features(ZOO[n]()) for n in ("mobilenet-v2", "squeezenet"))
    assert mobilenet - squeezenet == {
        "grouped-convolution",
        "depthwise-convolution",
        "batch-norm",
        "matrix-product",
    }
    assert squeezenet - mobilenet == {"max-pooling", "ceil-mode", "concatenation", "broadcasting"}
    pair = relay("fn (%a: Tensor[(2, 2, 2), int8], %b: int8) { (%a * %a, maximum(%a, %b)) }")
    assert [name for name in FEATURES if name in detect_features(pair.graph)] == [
        "product-of-activations",
        "broadcasting",
        "branches",
        "batch",
        "several-inputs",
        "several-outputs",
        "integers",
    ]


def test_graph_json_loads_back_with_its_values(tmp_path):
    source = saved(classifier(), tmp_path)
    written = invoke("export", source, tmp_path / "g.json").splitlines()
    assert written == [f"{tmp_path}/g.json", f"{tmp_path}/g.values.npz"]
    first, second = load_model(source), load_model(written[0])
    assert first.graph == second.graph
    np.testing.assert_equal(first.values, second.values)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda g: g.update(version=2), "it has version 2, not 1; upgrade the farm"),
        (lambda g: g.update(values="../w.npz"), "name an .npz file in the same folder"),
        (lambda g: g.update(values=""), "name an .npz file in the same folder"),
        (lambda g: g["nodes"][0].update(attributes={"self": 1}), "has no attribute 'self'"),
        (
            lambda g: g["nodes"][-1].update(output="\ud800") or g.update(outputs=["\ud800"]),
            "cannot be printed",
        ),
        (lambda g: g.update(outputs=["input"]), "output 'input' is a source"),
        (lambda g: g["nodes"][0].update(op="tan"), "op tan (node 'fc1')"),
        (lambda g: g["nodes"][0].update(inputs=3), "at `$.nodes[0].inputs`"),
        (lambda g: g["nodes"][0].update(attributes={"a": 1}), "linear 'fc1': has no attribute 'a'"),
        (lambda g: g["tensors"]["fc1"].update(shape=[1]), "'fc1' is listed with shape [1]"),
        (lambda g: g["tensors"]["fc1"].update(dtype="int8"), "'fc1' is int8 in a float model"),
    ],
)
def test_bad_graph_json_is_refused(tmp_path, change, message):
    path = tmp_path / "g.json"
    invoke("export", "mlp", "-o", path)
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))
    assert message in refusal(path)


@pytest.mark.parametrize("name", ["lenet", "squeezenet", "mobilenet-v2"])
def test_an_onnx_export_is_valid_and_reads_back_as_the_same_function(tmp_path, name):
    invoke("export", name, tmp_path / "m.onnx")
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    graph, again = ZOO[name](), load_model(str(tmp_path / "m.onnx"))
    assert again.graph.inputs == graph.inputs
    values = {n: generate(n, graph.tensors[n], r, 0) for n, r in source_roles(graph).items()}
    values["input"] = noise(*graph.tensors["input"].shape)
    expected = evaluate(Model(name, graph), **values)
    np.testing.assert_allclose(evaluate(again, **values), expected, atol=1e-6)


def test_an_export_to_an_impossible_name_is_refused(tmp_path):
    with pytest.raises(InputError, match="File name too long; choose another place"):
        invoke("export", "mlp", tmp_path / f"{'a' * 300}.json")


def test_every_op_that_a_model_can_use_has_an_onnx_form():
    assert OPS.keys() - writer._PLAIN.keys() - writer._WRITERS.keys() == {"interpolate"}
