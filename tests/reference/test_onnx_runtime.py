"""Valid ONNX that onnxruntime cannot run, against values worked out by hand."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from onnx.reference import ReferenceEvaluator

from farm.errors import ReferenceRunError
from farm.models import load_model
from farm.plan import Request
from farm.reference.onnx_runtime import run_onnx
from tests.checks import check
from tests.models.helpers import evaluate, onnx_model, refusal, saved

ROW = np.float32([[[1, 2, 3, 4]]])


def node(op, *inputs, **attributes):
    return make_node(op, ["x", *inputs], ["y"], **attributes)


def pool(op, kernel, stride, **attributes):
    return node(f"{op}Pool", kernel_shape=[kernel], strides=[stride], **attributes)


def model_of(nodes, x, weights=None, opset=19):
    proto = onnx_model(nodes, {"x": x.shape}, ["y"], weights, opset)
    proto.graph.input[0].type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    return proto


WIDE_AVERAGE = pool("Average", 2, 2, pads=[2, 2], count_include_pad=1)
EVEN_LRN = node("LRN", size=2, alpha=2.0, beta=1.0)
CASES = {
    "even LRN": (EVEN_LRN, ROW.reshape(1, 4, 1, 1), {}, [1 / 6, 2 / 14, 3 / 26, 4 / 17]),
    "LRN of a matrix": (
        node("LRN", size=1, alpha=1.0, beta=1.0),
        ROW[0],
        {},
        [0.5, 0.4, 0.3, 4 / 17],
    ),
    "wide average": (WIDE_AVERAGE, ROW, {}, [0, 1.5, 3.5, 0]),
    "wide average that overhangs": (
        pool("Average", 3, 4, pads=[3, 0], ceil_mode=1, count_include_pad=1),
        ROW,
        {},
        [0, 3],
    ),
    "wide dilated maximum": (
        pool("Max", 2, 1, pads=[3, 0], dilations=[3]),
        -ROW,
        {},
        [-1, -2, -3, -1],
    ),
    "dilated SAME": (
        pool("Max", 2, 1, auto_pad="SAME_UPPER", dilations=[2]),
        ROW,
        {},
        [2, 3, 4, 3],
    ),
    "SAME with gaps": (pool("Average", 1, 2, auto_pad="SAME_LOWER"), ROW, {}, [1, 3]),
    "dilated convolution": (
        node("Conv", "w", auto_pad="SAME_LOWER", dilations=[3]),
        ROW,
        {"w": np.float32([[[10, 1]]])},
        [2, 3, 14, 20],
    ),
    "16-bit integers": (node("Relu"), np.int16([-300, 300]), {}, [0, 300]),
    "a zero point for each filter": (
        node("ConvInteger", "w", "", "zero"),
        np.uint8(ROW),
        {"w": np.uint8([[[5]], [[5]]]), "zero": np.uint8([4, 6])},
        [1, 2, 3, 4, -1, -2, -3, -4],
    ),
    "a zero point for each row": (
        node("MatMulInteger", "w", "zero"),
        np.uint8([[1, 2], [3, 4]]),
        {"w": np.uint8([[1, 0], [0, 1]]), "zero": np.uint8([1, 2])},
        [0, 1, 1, 2],
    ),
}


@pytest.mark.parametrize("opset", [19, 29])
@pytest.mark.parametrize(("one", "x", "weights", "expected"), CASES.values(), ids=CASES)
def test_the_file_and_the_farms_reading_give_what_onnx_defines(
    tmp_path, opset, one, x, weights, expected
):
    model = load_model(saved(model_of([one], x, weights, opset), tmp_path))
    np.testing.assert_allclose(
        run_onnx(model.original.content, model.values | {"x": x})["y"].ravel(), expected, 1e-6
    )
    if model.graph.is_float:
        np.testing.assert_allclose(evaluate(model, x=x)[0].ravel(), expected, 1e-6)


def test_the_evaluator_gets_only_the_nodes_that_onnxruntime_cannot_run(monkeypatch):
    given, start = [], ReferenceEvaluator.__init__

    def record(self, model):
        given.extend(one.op_type for one in model.graph.node)
        start(self, model)

    monkeypatch.setattr(ReferenceEvaluator, "__init__", record)
    nodes = [make_node("Relu", ["x"], ["r"]), make_node("LRN", ["r"], ["y"], size=2)]
    run_onnx(model_of(nodes, ROW, opset=29).SerializeToString(), {"x": ROW})
    assert given == ["LRN"]


def test_a_node_that_onnx_forbids_is_not_evaluated():
    x = np.int32([1])
    with pytest.raises(ReferenceRunError, match="runs the Sqrt node for 'y'"):
        run_onnx(model_of([node("Sqrt")], x).SerializeToString(), {"x": x})


@pytest.mark.parametrize(
    ("one", "limit"),
    [
        (pool("Max", 2, 2, pads=[2, 0]), "a window holds only padding"),
        (pool("Average", 2, 2, pads=[0, 2]), "a window holds only padding"),
        (node("Pad", "pads", mode="reflect"), "a reflection must be narrower than the axis"),
    ],
)
def test_what_has_no_defined_value_is_refused_before_any_work(tmp_path, one, limit):
    proto = model_of([one], ROW, {"pads": np.array([0, 0, 4, 0, 0, 0])})
    assert limit in refusal(saved(proto, tmp_path))


def test_such_a_model_passes_in_hardware(tmp_path, workspace):
    nodes = [make_node("LRN", ["x"], ["n"], size=4, alpha=0.5), onnx.NodeProto()]
    nodes[1].CopyFrom(WIDE_AVERAGE)
    nodes[1].input[0] = "n"
    path = saved(onnx_model(nodes, {"x": [1, 5, 4]}, ["y"]), tmp_path)
    result = check(Request(model=path, runtime="native"), workspace).result
    assert result.verdict == "pass", result.message
