"""Other people's models and data, from the file to the outputs of the RTL."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from farm.errors import FarmError
from farm.graph import parse_dtype
from farm.models import load_model
from farm.models.onnx.tensors import read_tensor_file
from farm.plan import Request
from tests.checks import check
from tests.models.helpers import evaluate
from tests.quantized.helpers import compute
from tests.support import outside_data, unavailable

RESNET_WEIGHTS = "hf:timm/resnet18.a1_in1k"
ESPRESSO = 967
CALYX_CASES = """avg_pool2d batch_flatten-same-dimensions batch_matmul bias_add clip concatenate
constant-multiply conv2d conv2d_padding dense lrn max_pool2d relu reshape-no-infer softmax sqrt"""


def passing(workspace, model, **options):
    options = {key: str(value) for key, value in options.items()}
    checked = check(Request(model=str(model), runtime="native", **options), workspace)
    assert checked.result.verdict == "pass", checked.result.message
    assert all(layer.compared or layer.view for layer in checked.result.layers)
    return checked


@pytest.mark.parametrize(
    ("index", "digit"),
    [
        (0, 2),
        pytest.param(1, 0, marks=pytest.mark.full),
        pytest.param(2, 9, marks=pytest.mark.full),
    ],
)
def test_mnist_gives_its_published_digits(workspace, index, digit):
    data = outside_data(f"onnx/mnist/test_data_set_{index}")
    checked = passing(workspace, data.with_name("model.onnx"), input=data / "input_0.pb")
    scores = checked.outputs()["Plus214_Output_0"]
    assert scores.argmax() == checked.result.rankings[0].hardware[0].label == digit
    np.testing.assert_allclose(scores, read_tensor_file(data / "output_0.pb")[1], atol=0.5)


def exact_lrn(x):
    squares = np.pad(x * x, [(0, 0), (2, 2), (0, 0), (0, 0)])
    return x / (1 + 1e-4 / 5 * sliding_window_view(squares, 5, axis=1).sum(-1)) ** 0.75


def exact_softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


# Where Calyx's snapshot is not the op's value: the definition, and how far off the snapshot is.
INEXACT = {"lrn": (exact_lrn, 5e-3), "softmax": (exact_softmax, 5e-4)}


def assert_matches_calyx(program, model, result):
    (name,) = model.graph.outputs
    snapshot = json.loads(program.with_suffix(".expect").read_text())[name]
    snapshot = np.array(snapshot).astype(float).reshape(result.shape)
    if program.stem not in INEXACT:
        np.testing.assert_array_equal(result, snapshot)
        return
    definition, least_error = INEXACT[program.stem]
    exact = definition(model.values[model.graph.inputs[0]].astype(float))
    assert abs(result - exact).max() < least_error / 4 < least_error < abs(snapshot - exact).max()


@pytest.mark.parametrize("case", CALYX_CASES.split())
def test_calyxs_relay_cases_are_read_with_their_own_data(case):
    program = outside_data(f"relay/calyx/{case}.relay")
    model = load_model(str(program), f"{program}.data")
    assert (set(model.values), model.notices) == (set(model.graph.sources), ())


@pytest.mark.full
@pytest.mark.parametrize("case", CALYX_CASES.split())
def test_calyxs_relay_cases_match_their_snapshots_in_hardware(workspace, case):
    program = outside_data(f"relay/calyx/{case}.relay")
    (result,) = passing(workspace, program, input=f"{program}.data").outputs().values()
    assert_matches_calyx(program, load_model(str(program), f"{program}.data"), result)


@pytest.fixture(scope="module")
def photograph():
    import skimage

    path = str(Path(skimage.__file__).with_name("data") / "coffee.png")
    try:
        return path, load_model("resnet18", path, RESNET_WEIGHTS)
    except FarmError as error:
        unavailable(str(error))


def test_pretrained_resnet18_is_wired_and_fed_correctly(photograph):
    _, model = photograph
    assert (model.preprocessing.crop_fraction, model.preprocessing.interpolation) == (
        0.95,
        "bicubic",
    )
    assert evaluate(model)[0].argmax() == ESPRESSO


@pytest.mark.full
def test_pretrained_resnet18_is_exact_and_recognizes_a_photograph(workspace, photograph):
    result = passing(workspace, "resnet18", input=photograph[0], weights=RESNET_WEIGHTS).result
    (ranking,) = result.rankings
    assert ranking.hardware[0].label == ranking.reference[0].label == ESPRESSO


@pytest.mark.full
def test_pretrained_resnet18_is_within_the_tolerance_in_12_bits(workspace, photograph):
    path, model = photograph
    computed = compute("resnet18", workspace, model, input=path, format="fixed:12")
    assert {parse_dtype(dtype).width for pair in computed.factors for dtype in pair} == {12}
    assert computed.error < computed.plan.tolerance == 0.02


@pytest.mark.full
@pytest.mark.timeout(3600)
def test_the_integer_vgg_passes_at_full_size(workspace):
    result = passing(workspace, outside_data("relay/vgg13-bn-int32.relay")).result
    assert result.macs == 56_522_055_680
