"""--format fixed:N, and --calibration."""

import numpy as np
import pytest
from onnx.helper import make_node
from rich.console import Console

from farm.errors import InputError
from farm.graph import holding, parse_dtype
from farm.plan import Request, make_plan
from farm.report import print_run
from tests.checks import check
from tests.models.helpers import noise, onnx_model, saved
from tests.quantized.helpers import compute
from tests.support import farm


@pytest.fixture
def normalized(tmp_path):
    """A classifier whose values are in the hundreds before its batch norm, and about 1 after."""
    nodes = [
        make_node("Gemm", ["x", "w1"], ["large"], transB=1),
        make_node("BatchNormalization", ["large", "gamma", "beta", "mean", "variance"], ["normal"]),
        make_node("Relu", ["normal"], ["hidden"]),
        make_node("Gemm", ["hidden", "w2"], ["y"], transB=1),
    ]
    gamma, beta, mean = noise(3, 12)
    weights = {"w1": noise(12, 8) * 100, "w2": noise(5, 12) / 64, "gamma": gamma, "beta": beta}
    weights |= {"mean": mean * 100, "variance": np.full(12, 9e4, np.float32)}
    np.save(tmp_path / "x.npy", noise(20, 8))
    return saved(onnx_model(nodes, {"x": [20, 8]}, ["y"], weights), tmp_path)


def test_each_tensor_has_its_own_point_and_batch_norm_is_folded(workspace, normalized, tmp_path):
    options = {"format": "fixed:12", "input": str(tmp_path / "x.npy"), "runtime": "native"}
    checked = check(Request(model=normalized, **options), workspace)
    result = checked.result
    assert (result.verdict, result.format) == ("pass", "fixed:12"), result.message
    assert "nn.batch_norm" not in {node.op for node in checked.plan.reference.graph.nodes}
    formats = [one for layer in result.layers for one in (*layer.factors, layer.format)]
    assert {parse_dtype(one).width for one in formats} == {12}
    assert len(set(formats)) > 2
    assert result.layers[-1].format == str(holding(abs(checked.outputs()["y"]).max(), 12))
    console = Console(record=True, width=120)
    print_run(result, console)
    text = console.export_text()
    assert f"{', '.join(result.layers[0].factors)} " in text
    assert f"  float     {result.rankings[0].witnessed[0].label} " in text
    assert "the top class of y agrees with the float run on 20 of 20 samples" in text


@pytest.mark.full
def test_too_few_bits_are_imprecise_and_change_top_classes(workspace, normalized, tmp_path):
    options = {"format": "fixed:3", "input": str(tmp_path / "x.npy"), "runtime": "native"}
    result = check(Request(model=normalized, **options), workspace).result
    assert result.verdict == "imprecise"
    assert result.message.endswith("try --format fixed:7")
    assert result.agreements[0].agreeing < 20


@pytest.mark.full
def test_no_sum_overflows_in_the_widest_format(workspace, normalized):
    computed = compute(normalized, workspace, format="fixed:32")
    assert not any(facts.may_overflow for facts in computed.reference.tensors.values())
    assert computed.error < 1e-5


@pytest.mark.full
def test_a_point_outside_the_word_is_emitted_as_a_test_that_passes(workspace, normalized, tmp_path):
    def run(*arguments):
        done = farm(*arguments, home=tmp_path, FARM_STORE=str(workspace.artifacts.root))
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    options = normalized, "--format", "fixed:12", "--layer", "y", "--runtime", "native"
    assert compute(normalized, workspace, format="fixed:12").factors[-1][1].startswith("q-")
    source, *_ = run("emit", *options, "--schedule", "sequential", "-o", tmp_path).split()
    assert "pass: " in run("submit", source, "--runtime", "native")


@pytest.mark.full
def test_calibration_data_sets_the_points(workspace, normalized, tmp_path):
    # The peak is in the second batch, which the file does not fill.
    samples = noise(25, 8) / 64
    samples[-1, 0] = 0.3
    np.save(tmp_path / "small.npy", samples)
    files = {"input": str(tmp_path / "x.npy"), "calibration": str(tmp_path / "small.npy")}
    computed = compute(normalized, workspace, format="fixed:12", **files)
    assert computed.factors[0][0] == "q0.12"
    assert computed.reference.tensors["x"].saturations > 50
    assert computed.error > 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "fixed:1"}, "fixed:N has 2 to 32 bits"),
        ({"format": "fixed:33"}, "fixed:N has 2 to 32 bits"),
        ({"format": "fixed:"}, "write it like q16.16 or fixed:12"),
        ({"format": "q8.8", "calibration": np.ones((2, 8))}, "give that, or drop it"),
        ({"calibration": np.ones((2, 7))}, r"give one or more samples of \[8\]"),
        ({"calibration": np.ones((0, 8))}, r"give one or more samples of \[8\]"),
        ({"calibration": np.full((2, 8), np.nan)}, r"at \[0, 0\] is NaN"),
        ({"calibration": np.ones((20_001, 8))}, "1,001 batches; give at most 1,000"),
    ],
)
def test_bad_options_are_refused(workspace, normalized, tmp_path, options, message):
    options = {"format": "fixed:12", **options}
    if "calibration" in options:
        np.save(tmp_path / "samples.npy", options["calibration"])
        options["calibration"] = str(tmp_path / "samples.npy")
    with pytest.raises(InputError, match=message):
        make_plan(Request(model=normalized, **options), workspace)
