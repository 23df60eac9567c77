import random
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from farm.errors import InputError
from farm.graph import parse_dtype, rebuild
from farm.models import load_model
from farm.models.feeds import Feed
from farm.models.onnx.reader import read_onnx
from farm.numerics import quantize
from farm.plan import Request
from farm.reference.onnx_runtime import run_onnx
from tests.checks import check
from tests.models.helpers import evaluate, noise, onnx_model, refusal, saved


def assert_agrees(model, **inputs):
    """The farm's reading against onnxruntime's run of the file's own nodes."""
    theirs = run_onnx(model.original.content, model.values | inputs)
    for name, ours in zip(model.graph.outputs, evaluate(model, **inputs), strict=True):
        assert ours.shape == theirs[name].shape
        np.testing.assert_allclose(ours, theirs[name], rtol=1e-4, atol=1e-5)
    return theirs


def test_an_attention_mask_that_is_not_given_hides_nothing(tmp_path):
    nodes = [
        make_node("Cast", ["attention_mask"], ["kept"], to=onnx.TensorProto.FLOAT),
        make_node("Mul", ["x", "kept"], ["masked"]),
        make_node("Erf", ["masked"], ["y"]),
    ]
    proto = onnx_model(nodes, {"x": [1, 3], "attention_mask": [1, 3]}, ["y"])
    proto.graph.input[1].type.tensor_type.elem_type = onnx.TensorProto.INT64
    model = load_model(saved(proto, tmp_path))
    assert "'attention_mask' counts as all ones; --input can give it" in model.notices
    assert assert_agrees(model, x=noise(1, 3))["y"].all()


def classifier(opset=17):
    """As PyTorch exports `x.view(x.size(0), -1)` with an open batch."""
    weights = {"w": noise(4, 3, 3, 3), "b": noise(4), "fc": noise(5, 36), "zero": np.int64(0)}
    weights |= {"rest": np.array([-1]), "axes": np.array([0])}
    axes = {"inputs": ["n", "axes"]} if opset >= 13 else {"inputs": ["n"], "axes": [0]}
    nodes = [
        make_node("Conv", ["x", "w", "b"], ["/conv/out"], auto_pad="SAME_LOWER", strides=[2, 2]),
        make_node("Shape", ["/conv/out"], ["shape"]),
        make_node("Gather", ["shape", "zero"], ["n"]),
        make_node("Unsqueeze", outputs=["batch"], **axes),
        make_node("Concat", ["batch", "rest"], ["flat_shape"], axis=0),
        make_node("Reshape", ["/conv/out", "flat_shape"], ["flat"]),
        make_node("Gemm", ["flat", "fc", "half"], ["logits"], transB=1, alpha=0.5),
        make_node("Dropout", ["logits"], ["scores", "mask"]),
    ]
    weights["half"] = noise(5)
    return onnx_model(nodes, {"x": ["N", 3, 6, 6]}, ["scores", "/conv/out"], weights, opset)


@pytest.mark.parametrize("opset", [7, 11, 13, 21, 29])
def test_an_open_batch_follows_the_input_and_shape_arithmetic_folds_away(tmp_path, opset):
    path = saved(classifier(opset), tmp_path)
    assert load_model(path).graph.tensors["scores"].shape == (1, 5)
    np.save(tmp_path / "x.npy", noise(3, 3, 6, 6))
    model = load_model(path, str(tmp_path / "x.npy"))
    assert model.graph.outputs == ("scores", "/conv/out")
    assert model.graph.tensors["scores"].shape == (3, 5)
    assert set(assert_agrees(model)) == {"scores", "/conv/out", "flat", "logits"}


def test_initializers_listed_as_inputs_are_parameters_and_nodes_may_be_unsorted(tmp_path):
    nodes = [make_node("Relu", ["sum"], ["y"]), make_node("Add", ["x", "b"], ["sum"])]
    proto = onnx_model(nodes, {"b": [3], "x": [3]}, ["y"], {"b": noise(3)})
    model = load_model(saved(proto, tmp_path, "M.ONNX"))
    assert (model.graph.inputs, model.graph.parameters) == (("x",), ("b",))
    assert_agrees(model, x=noise(3))


@pytest.mark.parametrize(
    ("opset", "node"),
    [
        (9, make_node("Softmax", ["x"], ["y"])),
        (11, make_node("Softmax", ["x"], ["y"], axis=-2)),
        (13, make_node("Softmax", ["x"], ["y"], axis=1)),
        (7, make_node("Clip", ["x"], ["y"], max=0.5)),
        (7, make_node("Pad", ["x"], ["y"], pads=[0, 0, 1, 2, 0, 0, 3, 0], value=1.5)),
        (9, make_node("Slice", ["x"], ["y"], starts=[1, -3], ends=[2**63 - 1, -1], axes=[1, 3])),
        (11, make_node("Split", ["x"], ["z", "y"], split=[1, 2], axis=1)),
        (11, make_node("ReduceSum", ["x"], ["y"], axes=[2, 3])),
        (17, make_node("ReduceMean", ["x"], ["y"], axes=[-1], keepdims=0)),
        (10, make_node("MaxPool", ["x"], ["y"], kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)),
        (7, make_node("AveragePool", ["x"], ["y"], kernel_shape=[2, 3], auto_pad="SAME_UPPER")),
    ],
    ids=lambda value: getattr(value, "op_type", value),
)
def test_older_opsets_keep_their_meaning(tmp_path, opset, node):
    proto = onnx_model([node], {"x": [2, 3, 4, 5]}, ["y"], opset=opset)
    assert_agrees(load_model(saved(proto, tmp_path)), x=noise(2, 3, 4, 5))


def test_external_data_is_read_from_beside_the_model_only(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(classifier(), path, save_as_external_data=True, location="w.bin", size_threshold=100)
    np.testing.assert_array_equal(load_model(str(path)).values["fc"], noise(5, 36))
    (tmp_path / "w.bin").write_bytes(b"short")
    assert (
        refusal(path)
        == f"{path}: tensor 'w': {tmp_path}/w.bin ends before byte 432; download it again"
    )
    proto = onnx.load(path, load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = "../w.bin"
    assert "outside the model's folder" in refusal(saved(proto, tmp_path))


def test_fills_in_place_of_weights_count_as_missing(tmp_path):
    nodes = [make_node("ConstantOfShape", ["shape"], [name]) for name in ("w1", "w2")]
    nodes += [make_node("MatMul", ["x", "w1"], ["h"]), make_node("MatMul", ["h", "w2"], ["y"])]
    proto = onnx_model(nodes, {"x": [1, 3]}, ["y"], {"shape": np.array([3, 3])})
    model = load_model(saved(proto, tmp_path))
    assert (model.graph.parameters, model.values) == (("w1", "w2"), {})
    assert "ConstantOfShape" in model.notices[0]
    assert assert_agrees(model, x=noise(1, 3), w1=noise(3, 3), w2=noise(3, 3))["y"].all()


@pytest.mark.parametrize(
    "first",
    [
        make_node("Gather", ["table", "ids"], ["x"]),
        make_node("Cast", ["ids"], ["x"], to=onnx.TensorProto.FLOAT),
    ],
    ids=["embedding", "cast"],
)
def test_an_input_that_must_be_fixed_leaves_the_layers_after_it_in_hardware(tmp_path, first):
    nodes = [first, make_node("MatMul", ["x", "w"], ["h"]), make_node("Relu", ["h"], ["y"])]
    proto = onnx_model(nodes, {"ids": [3]}, ["y"], {"table": noise(9, 3), "w": noise(3, 4)})
    proto.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.INT64
    np.savez(tmp_path / "ids.npz", ids=[7, 0, 2])
    model = load_model(saved(proto, tmp_path), str(tmp_path / "ids.npz"))
    assert model.graph.parameters == ("w",)
    assert "h" in quantize(model.graph, parse_dtype("q16.16")).graph.producers()
    assert_agrees(model)


def test_every_unsupported_node_is_listed_at_once(tmp_path):
    nodes = [
        make_node("Tan", ["x"], ["a"], name="first"),
        make_node("MaxPool", ["a"], ["b"], kernel_shape=[2, 2, 2]),
        make_node("Fancy", ["b"], ["c"], domain="com.example"),
        make_node("Tan", ["c"], ["d"]),
        make_node("If", ["d"], ["y"]),
        make_node("Cos", ["x"], ["never_used"]),
    ]
    proto = onnx_model(nodes, {"x": [1, 1, 4, 4, 4]}, ["y"])
    proto.opset_import.add(domain="com.example", version=1)
    assert refusal(saved(proto, tmp_path)).splitlines()[1:] == [
        "  op Tan (node 'first' for 'a', node 'd')",
        "  MaxPool: it has 3 spatial dimensions, and at most 2 are supported (node 'b')",
        "  op Fancy of domain com.example (node 'c')",
        "  control flow (If) (node 'y')",
    ]


@pytest.mark.parametrize("shape", [[1, 1, "depth", "height", "width"], None])
def test_unsupported_nodes_come_before_a_question_about_inputs(tmp_path, shape):
    nodes = [
        make_node("Slice", ["x"], ["late"], starts=[500], ends=[600], axes=[2]),
        make_node("MaxPool", ["x"], ["a"], kernel_shape=[2, 2, 2]),
        make_node("Fancy", ["a"], ["b"], domain="com.example"),
        make_node("Floor", ["b"], ["y"]),
    ]
    proto = onnx_model(nodes, {"x": shape}, ["late", "y"], opset=9)
    *listed, question = refusal(saved(proto, tmp_path)).splitlines()[1:]
    assert listed[-2:] == ["  op Fancy of domain com.example (node 'b')", "  op Floor (node 'y')"]
    assert [line[:9] for line in listed[:-2]] == (["  MaxPool"] if shape else [])
    assert question.startswith("after that: input 'x' ")


def test_a_large_model_is_refused_in_a_few_short_lines(tmp_path):
    weights = {f"w{n}": np.float64([n, 1]) for n in range(500)}
    nodes = [make_node("PRelu", [name, "x"], [f"{name}.out"]) for name in weights]
    nodes += [make_node("Tan", ["x"], [f"e{n}"], "block/" * 90 + str(n)) for n in range(1500)]
    proto = onnx_model(nodes, {"x": [2]}, [node.output[0] for node in nodes], weights)
    doubles, tans = refusal(saved(proto, tmp_path)).splitlines()[1:]
    assert doubles.startswith(
        "  PRelu: 'w0' is float64, not float32 or an integer of 8 to 32 bits (500 times"
    )
    assert tans.startswith("  op Tan (1,500 times, first at node 'block/")
    assert max(len(doubles), len(tans)) < 160


RELU = make_node("Relu", ["x"], ["y"])


@pytest.mark.parametrize(
    ("proto", "message"),
    [
        (onnx_model([RELU], {"x": [2]}, ["y"], opset=99), "it uses opset 99; convert it"),
        (
            onnx_model([RELU], {"x": [1, "width"]}, ["y"]),
            "input 'x' leaves dimension 1 open (width)",
        ),
        (onnx_model([RELU], {}, ["y"]), "'x' is an input of node 'y', but nothing defines it"),
        (onnx_model([RELU, make_node("Relu", ["y"], ["x"])], {}, ["y"]), "is part of a cycle"),
        (onnx_model([RELU], {}, ["y"], {"x": np.float32([1, np.nan])}), "'x' at [1] is NaN"),
        (
            onnx_model([make_node("ConstantOfShape", ["s"], ["y"])], {}, ["y"], {"s": [10**6] * 2}),
            "computed constants pass the limit of 268,435,456 elements",
        ),
        (
            onnx_model([make_node("MatMul", ["x", "x"], ["y"], "fc")], {"x": [2, 3]}, ["y"]),
            "node 'fc' for 'y': MatMul: cannot multiply [2, 3] by [2, 3]",
        ),
        (
            onnx_model([make_node("Conv", ["", "x"], ["y"])], {"x": [1, 1, 2, 2]}, ["y"]),
            "node 'y': Conv: an operand or an attribute is wrong",
        ),
        (
            onnx_model([make_node("Dropout", ["x", "", "t"], ["y"])], {"x": [2], "t": []}, ["y"]),
            "training_mode is the input 't'; give it by name with --input",
        ),
    ],
    ids=["opset", "open", "undefined", "cycle", "nan", "huge", "shapes", "omitted", "setting"],
)
def test_bad_models_are_refused_with_the_cause(tmp_path, proto, message):
    assert message in refusal(saved(proto, tmp_path))


def test_no_truncated_file_is_accepted(tmp_path):
    content = classifier().SerializeToString()
    for length in [*range(0, len(content), 41), *range(len(content) - 8, len(content))]:
        (tmp_path / "cut.onnx").write_bytes(content[:length])
        assert refusal(tmp_path / "cut.onnx").startswith(f"{tmp_path}/cut.onnx")


def test_damaged_bytes_give_a_valid_graph_or_a_refusal(tmp_path):
    content, accepted = classifier().SerializeToString(), 0
    for seed in range(600):
        rng, damaged = random.Random(seed), bytearray(content)
        for _ in range(rng.randint(1, 2)):
            # The nodes are at the start, and the inputs and outputs at the end.
            damaged[rng.randrange(-250, 450)] = rng.choice([0, 1, 7, 255, rng.randrange(256)])
        (tmp_path / "damaged.onnx").write_bytes(damaged)
        try:
            graph = read_onnx(tmp_path / "damaged.onnx", Feed()).graph
        except InputError:
            continue
        accepted += 1
        assert rebuild(graph).tensors == graph.tensors, f"seed {seed}"
    assert accepted > 10


def test_a_misreading_is_caught_by_onnxruntime(tmp_path, workspace):
    def read(op):
        return load_model(
            saved(onnx_model([make_node(op, ["x"], ["y"])], {"x": [4]}, ["y"]), tmp_path)
        )

    misread = replace(read("Relu"), original=read("Abs").original)
    result = check(Request(model="misread", runtime="native"), workspace, misread).result
    assert result.verdict == "reference-error"
    assert "onnxruntime disagree at 'y'" in result.message


def test_expected_outputs_are_compared_with_tvms(tmp_path, workspace):
    model = saved(onnx_model([make_node("Relu", ["x"], ["y"])], {"x": [4]}, ["y"]), tmp_path)
    x, data, expect = noise(4), tmp_path / "x.npz", tmp_path / "y.npz"
    np.savez(data, x=x)

    def expecting(**outputs):
        np.savez(expect, **outputs)
        request = Request(model=model, runtime="native", input=str(data), expect=str(expect))
        return check(request, workspace).result

    assert expecting(y=np.maximum(x, 0)).verdict == "pass"
    wrong = expecting(y=abs(x))
    assert wrong.verdict == "reference-error"
    assert "TVM and the expected result disagree at 'y'" in wrong.message
    with pytest.raises(InputError, match="it holds 'z'; give the outputs 'y'"):
        expecting(z=x)
    with pytest.raises(InputError, match="while 'x' come from the seed"):
        load_model(model, expect=str(expect))


def test_control_characters_in_a_file_do_not_reach_the_terminal(tmp_path):
    proto = onnx_model([make_node("\x1b[2J", ["x"], ["y"])], {"x": [4]}, ["y"])
    assert refusal(saved(proto, tmp_path)).endswith(r"op \x1b[2J (node 'y')")


def test_ceil_mode_drops_a_last_window_that_starts_in_the_padding(tmp_path):
    window = {"kernel_shape": [1, 2], "pads": [0, 1, 0, 2], "ceil_mode": 1}
    proto = onnx_model([make_node("AveragePool", ["x"], ["y"], **window)], {"x": [1] * 4}, ["y"])
    assert load_model(saved(proto, tmp_path)).graph.tensors["y"].shape == (1, 1, 1, 2)
