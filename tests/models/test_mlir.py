"""MLIR files go through MLIR's own parser, and are compared with what its JIT computes."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from farm.models import load_model
from farm.models.mlir.upgrades import upgraded
from farm.plan import Request, make_plan
from farm.reference.mlir_runtime import run_mlir
from tests.checks import check
from tests.models.helpers import evaluate, noise, refusal
from tests.support import farm, outside_data

SAMPLES = Path(__file__).with_name("mlir_samples")
# A dense layer in bfloat16, in the syntax of 2024, which accumulates into an undefined tensor.
DENSE = """
func.func @entry(%x: tensor<4x6xbf16>, %w: tensor<9x6xbf16>) -> tensor<1x4x9xbf16> {
  %empty = tensor.empty() : tensor<4x9xbf16>
  %dense = linalg.matmul_transpose_b ins(%x, %w : tensor<4x6xbf16>, tensor<9x6xbf16>)
    outs(%empty : tensor<4x9xbf16>) -> tensor<4x9xbf16>
  %bias = arith.constant dense<[0.5, -1.0, 2.0, 0.25]> : tensor<4xbf16>
  %rows = linalg.broadcast ins(%bias : tensor<4xbf16>) outs(%empty : tensor<4x9xbf16>)
    dimensions = [1]
  %0 = linalg.elemwise_binary {fun = #linalg.binary_fn<add>}
    ins(%dense, %rows : tensor<4x9xbf16>, tensor<4x9xbf16>)
    outs(%empty : tensor<4x9xbf16>) -> tensor<4x9xbf16>
  %1 = tensor.expand_shape %0 [[0, 1], [2]] : tensor<4x9xbf16> into tensor<1x4x9xbf16>
  return %1 : tensor<1x4x9xbf16>
}
"""


def written(folder, text):
    (folder / "case.mlir").write_text(text)
    return str(folder / "case.mlir")


def tensor(shape, element="f32"):
    return f"tensor<{''.join(f'{n}x' for n in shape)}{element}>"


class Case:
    """A function that returns the result of each op that is added, so that MLIR starts once."""

    def __init__(self, element):
        self.element, self.arguments, self.lines, self.results = element, {}, [], {}

    def argument(self, shape, element=None):
        name = f"%a{len(self.arguments)}"
        self.arguments[name] = tensor(shape, element or self.element)
        return name

    def add(self, text, shape):
        name = f"%r{len(self.results)}"
        self.lines.append(f"{name} = {text}")
        self.results[name] = tensor(shape, self.element)

    def structured(self, op, inputs, shape, body="", element=None):
        """An op on new arguments. Its result starts as an argument too."""
        names = [self.argument(one, element) for one in inputs]
        ins = f"ins({', '.join(names)} : {', '.join(map(self.arguments.get, names))})"
        kind = tensor(shape, self.element)
        self.add(f"linalg.{op} {ins} outs({self.argument(shape)} : {kind}) {body} -> {kind}", shape)

    def generic(self, maps, inputs, shape, steps):
        loops = sorted(set(re.findall(r"\b[i-l]\b", " ".join(maps))))
        listed = ", ".join(f"affine_map<({', '.join(loops)}) -> ({one})>" for one in maps)
        kinds = ", ".join('"parallel"' if n in maps[-1] else '"reduction"' for n in loops)
        names = ", ".join(f"%{n}: {self.element}" for n in [*"xyz"[: len(inputs)], "o"])
        lines = "\n".join(f"{step} : {self.element}" for step in steps.split(";"))
        body = f"{{ ^bb0({names}):\n{lines}\nlinalg.yield %v : {self.element} }}"
        op = f"generic {{indexing_maps = [{listed}], iterator_types = [{kinds}]}}"
        self.structured(op, inputs, shape, body)

    def text(self):
        arguments = ", ".join(f"{name}: {kind}" for name, kind in self.arguments.items())
        kinds = ", ".join(self.results.values())
        end = f"return {', '.join(self.results)} : {kinds}"
        return "\n".join([f"func.func @main({arguments}) -> ({kinds}) {{", *self.lines, end, "}"])


def window(strides, dilations=1, rank=2):
    kind = f"tensor<{rank}xi64>"
    return f"{{strides = dense<{strides}> : {kind}, dilations = dense<{dilations}> : {kind}}}"


def loop_nests(element):
    case, letter = Case(element), element[0]
    add, mul = f"arith.add{letter}", f"arith.mul{letter}"
    product = f"%p = {mul} %x, %y; %v = {add} %o, %p"
    narrow = "i8" if letter == "i" else element
    case.structured("matmul", [(3, 5), (5, 4)], (3, 4), element=narrow)
    case.structured("batch_matmul_transpose_a", [(2, 5, 3), (2, 5, 4)], (2, 3, 4))
    case.structured("batch_reduce_matmul", [(2, 3, 5), (2, 5, 4)], (3, 4))
    case.structured("vecmat", [(5,), (5, 4)], (4,))
    case.structured("dot", [(5,), (5,)], ())
    case.structured("mmt4d", [(2, 3, 2, 2), (2, 3, 4, 2)], (2, 2, 2, 4))
    case.structured(
        f"conv_2d_nhwc_fhwc {window([2, 1], [1, 2])}", [(2, 8, 7, 3), (4, 3, 2, 3)], (2, 3, 5, 4)
    )
    case.structured(f"conv_2d_nchw_fchw {window(2)}", [(1, 3, 5, 6), (4, 3, 1, 1)], (1, 4, 3, 3))
    case.structured(f"conv_2d_nchw_fchw {window(1)}", [(1, 3, 3, 9), (4, 3, 3, 2)], (1, 4, 1, 6))
    case.structured(f"conv_1d_nwc_wcf {window(2, rank=1)}", [(2, 9, 3), (3, 3, 4)], (2, 4, 4))
    case.structured("conv_3d", [(3, 4, 4), (2, 2, 3)], (2, 3, 2))
    case.structured(
        f"depthwise_conv_2d_nhwc_hwcm {window(1)}", [(1, 4, 5, 3), (2, 2, 3, 2)], (1, 3, 4, 3, 2)
    )
    for kind in ("sum", "max", "min"):
        case.structured(f"pooling_nhwc_{kind} {window(2)}", [(2, 6, 5, 3), (2, 3)], (2, 3, 2, 3))
    case.generic(["k, i, j", "j, l, k", "l, i"], [(2, 3, 4), (4, 5, 2)], (5, 3), product)
    case.generic(["i, j", "k", "i"], [(3, 4), (5,)], (3,), product)
    case.generic(["i, i", "i"], [(4, 4)], (4,), f"%v = {add} %x, %o")
    case.generic(["j floordiv 2, i mod 3", "i, j"], [(2, 3)], (6, 4), f"%v = {mul} %x, %x")
    case.generic(
        ["i + j", "j", "i", "i"],
        [(6,), (3,), (4,)],
        (4,),
        f"%q = {mul} %x, %z; %p = {mul} %q, %y; %v = {add} %p, %o",
    )
    less = "cmpf olt" if letter == "f" else "cmpi slt"
    case.generic(
        ["i, j", "j"], [(3, 4)], (4,), f"%c = arith.{less}, %o, %x; %v = arith.select %c, %x, %o"
    )
    piece, whole = case.argument((2, 2)), case.argument((3, 4, 5))
    small, large = case.arguments[piece], case.arguments[whole]
    place = "[1, 0, 1] [1, 2, 2] [1, 3, 2]"
    case.add(f"tensor.insert_slice {piece} into {whole}{place} : {small} into {large}", (3, 4, 5))
    case.add(f"tensor.extract_slice {whole}{place} : {large} to {small}", (2, 2))
    return case


def assert_read_as_mlir_runs_it(model, values):
    theirs = run_mlir(model.original.content, model.values | values)
    for name, ours in zip(model.graph.outputs, evaluate(model, **values), strict=True):
        np.testing.assert_allclose(ours, theirs[name], 1e-4, 1e-5, err_msg=name, strict=True)


def test_loop_nests_become_the_ops_that_they_are(tmp_path):
    model = load_model(written(tmp_path, loop_nests("f32").text()))
    graph = model.graph
    assert_read_as_mlir_runs_it(
        model, {n: noise(*graph.tensors[n].shape) for n in graph.sources if n not in model.values}
    )
    for position, op in {0: "matmul", 6: "nn.conv2d", 11: "nn.conv2d", 13: "nn.max_pool2d"}.items():
        assert op in [node.op for node in graph.slice([f"output_{position}"]).nodes]


@pytest.mark.full
def test_integers_agree_with_mlir_exactly(tmp_path, workspace, context):
    case = loop_nests("i32")
    for op in (
        "shrsi %x, %k",
        "shrui %x, %k",
        "shli %x, %k",
        "remsi %x, %k",
        "divui %x, %k",
        "andi %x, %k",
        "ori %x, %k",
        "maxui %x, %k",
    ):
        case.generic(["i", "i"], [(40,)], (40,), f"%k = arith.constant 3; %v = arith.{op}")
    graph = (model := load_model(written(tmp_path, case.text()))).graph
    plan = make_plan(Request(model="integers", runtime="native"), workspace, model=model)
    assert context.tvm.reference(plan.reference).tensors.keys() >= set(graph.outputs)


@pytest.mark.parametrize(
    ("name", "ops"),
    [
        ("jax-cnn", {"nn.conv2d", "nn.max_pool2d", "nn.avg_pool2d", "nn.relu"}),
        ("jax-transformer", {"take", "nn.softmax", "root_mean_square", "erf", "sigmoid"}),
        ("jax-lstm", {"matmul", "sigmoid", "tanh"}),
        ("jax-open-batch", {"matmul", "nn.softmax"}),
        ("torch-cnn", {"nn.conv2d", "nn.max_pool2d", "mean", "linear", "nn.softmax"}),
        ("torch-attention", {"take", "nn.softmax", "root_mean_square", "linear"}),
        ("torch-open-batch", {"nn.conv2d", "nn.max_pool2d", "linear"}),
    ],
)
def test_an_export_is_read_as_its_framework_ran_it(name, ops):
    model = load_model(str(SAMPLES / f"{name}.mlir"), str(SAMPLES / f"{name}.inputs.npz"))
    expected = np.load(SAMPLES / f"{name}.outputs.npz")["output"]
    np.testing.assert_allclose(evaluate(model)[0], expected, 1e-3, 1e-5, strict=True)
    assert ops <= {node.op for node in model.graph.nodes}


@pytest.mark.full
def test_attention_passes_in_hardware_with_generated_tokens_and_no_mask(workspace):
    result = check(
        Request(model=str(SAMPLES / "torch-attention.mlir"), runtime="native"), workspace
    ).result
    assert result.verdict == "pass", result.message
    assert "'arg1' counts as all ones; --input can give it" in result.notices


def test_a_case_passes_and_a_misreading_is_caught_by_mlir(tmp_path, workspace):
    model = load_model(written(tmp_path, DENSE))
    assert (model.graph.inputs, model.graph.parameters) == (("x",), ("w", "bias"))
    assert model.notices[:2] == (
        "line 4 reads an undefined tensor.empty, which counts as zeros",
        "the file's 16-bit floats are read and run as float32",
    )
    request = Request(model="dense", runtime="native")
    result = check(request, workspace, model).result
    assert (result.verdict, result.layers[0].name) == ("pass", "dense")
    other = load_model(written(tmp_path, DENSE.replace("fn<add>", "fn<sub>")))
    result = check(request, workspace, replace(model, original=other.original)).result
    assert result.verdict == "reference-error"
    assert "TVM and MLIR disagree at '%0'" in result.message


def test_the_llama_block_of_benchgc_is_read():
    graph = load_model(str(outside_data("benchgc/llama2.mlir"))).graph
    assert graph.inputs == ("arg0", "arg2")
    assert [node.op for node in graph.nodes].count("linear") == 4


def test_a_case_exports_to_onnx(tmp_path):
    done = farm("export", written(tmp_path, DENSE), tmp_path / "dense.onnx", home=tmp_path)
    assert done.returncode == 0, done.stderr
    x, w = noise(4, 6), noise(9, 6)
    (result,) = evaluate(load_model(str(tmp_path / "dense.onnx")), x=x, w=w)
    np.testing.assert_allclose(result[0], x @ w.T + [[0.5], [-1], [2], [0.25]], atol=1e-5)


def test_unsupported_ops_are_listed_together_and_no_call_is_ever_run(tmp_path):
    case = written(
        tmp_path,
        """func.func private @abort() -> tensor<8xf32>
        func.func private @outside(tensor<8xf32>) -> tensor<8xf32>
        func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
          %e = call @abort() : () -> tensor<8xf32>
          %0 = linalg.tanh ins(%x : tensor<8xf32>) outs(%e : tensor<8xf32>) -> tensor<8xf32>
          %1 = stablehlo.floor %0 : tensor<8xf32>
          %2 = call @outside(%1) : (tensor<8xf32>) -> tensor<8xf32>
          %3 = stablehlo.atan2 %2, %2 : tensor<8xf32>
          return %3 : tensor<8xf32>
        }""",
    )
    assert refusal(case).splitlines()[1:] == [
        "  op call (line 4, line 7)",
        "  stablehlo.floor: it is computed only for constants (line 6)",
        "  op stablehlo.atan2 (line 8)",
        f"to check the part before them, run: farm submit {case} --supported-part",
    ]
    part = load_model(case, part=True)
    assert part.graph.outputs == ("%0",)
    assert_read_as_mlir_runs_it(part, {"x": noise(8)})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DENSE.replace("[1]\n", "[0]\n"), "line 7: 'linalg.broadcast' op input dim 0 should match"),
        (DENSE[:330], "line 6: "),
        ("func.func @f(%x: memref<4xf32>) { return }", "line 1: @f has a value of type memref"),
        ("module {" * 101, "it has over 100 levels of nesting"),
    ],
    ids=["invalid", "truncated", "memref", "nested"],
)
def test_bad_mlir_is_refused_with_its_line(tmp_path, text, message):
    assert f"case.mlir: {message}" in refusal(written(tmp_path, text))


def test_locations_are_dropped_and_lines_stay():
    text = '#loc = loc("a(")\n%0 = memref.alloc() loc(callsite(#loc\nat "b"("c":1:2))) // loc(\n'
    text += '"x loc("'
    assert upgraded(text) == '\n%0 = memref.alloc() \n // loc(\n"x loc("'
