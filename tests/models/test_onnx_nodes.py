"""ONNX's own node tests: each one passes or is refused."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from msgspec import structs

from farm.errors import InputError
from farm.graph import Graph
from farm.models import Model
from farm.models.feeds import Feed
from farm.models.model import bind
from farm.models.onnx.operators import OPERATORS
from farm.models.onnx.reader import translate_onnx
from farm.plan import Request
from tests.checks import check
from tests.models.helpers import evaluate


@dataclass
class Case:
    model: Model
    ops: set
    expected: dict


def as_array(given):
    return (
        onnx.numpy_helper.to_array(given)
        if isinstance(given, onnx.TensorProto)
        else np.asarray(given)
    )


@pytest.fixture(scope="module")
def cases():
    """Those that the reader accepts."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        collected = collect_testcases()
    accepted = {}
    for case in collected:
        graph, (inputs, outputs) = case.model.graph, case.data_sets[0]
        pairs = zip(graph.input, inputs, strict=True)
        feed = Feed(named={i.name: as_array(a) for i, a in pairs if i.type.HasField("tensor_type")})
        try:
            model = translate_onnx(case.model, Path(case.name), feed)
            model = bind(model, feed) if feed.named else model
        except InputError:
            continue
        expected = {o.name: as_array(a) for o, a in zip(graph.output, outputs, strict=True)}
        assert model.graph.outputs == tuple(expected), case.name
        ops = {node.op_type for node in graph.node}
        accepted[case.name.removeprefix("test_")] = Case(model, ops, expected)
    return accepted


def merged(cases):
    """One model, and so one compilation, and what its outputs should be."""
    tensors, inputs, parameters, nodes, values, expected = {}, [], [], [], {}, {}
    for label, case in cases.items():
        graph = case.model.graph
        names = {name: f"{label}:{name}" for name in graph.tensors}
        tensors |= {names[name]: tensor for name, tensor in graph.tensors.items()}
        inputs += map(names.get, graph.inputs)
        parameters += map(names.get, graph.parameters)
        for node in graph.nodes:
            operands = tuple(map(names.get, node.inputs))
            nodes.append(
                structs.replace(node, inputs=operands, output=names[node.output], part_of=None)
            )
        values |= {names[name]: array for name, array in case.model.values.items()}
        expected |= {names[name]: array for name, array in case.expected.items()}
    graph = Graph(tensors, tuple(inputs), tuple(parameters), tuple(nodes), tuple(expected))
    return Model("node tests", graph, values), expected


def wrong(results, expected, rtol=1e-3, atol=1e-5):
    def agrees(result, wanted):
        # The farm runs these as float32, so the case's own rounding is the difference.
        rounding = {"float16": 2**-9, "bfloat16": 2**-6}.get(wanted.dtype.name, 0)
        return np.allclose(result, wanted.astype(float), rtol + rounding, atol + rounding)

    return [
        name
        for name, wanted in expected.items()
        if results[name].shape != wanted.shape or not agrees(results[name], wanted)
    ]


def test_every_supported_op_has_accepted_cases(cases):
    covered = set().union(*(case.ops for case in cases.values()))
    # The cases of these have NaNs or only constants: see test_onnx_ops.py.
    assert OPERATORS.keys() - covered == {"IsNaN", "Xor"}


def test_every_accepted_case_is_read_correctly(cases):
    assert len(cases) > 950
    for name, case in cases.items():
        # ONNX has no Conv for integers, so that export cannot run. Hardware checks those cases.
        if "ConvInteger" not in case.ops:
            results = dict(zip(case.expected, evaluate(case.model), strict=True))
            assert wrong(results, case.expected) == [], name


@pytest.mark.parametrize("expanded", [False, pytest.param(True, marks=pytest.mark.full)])
def test_tvm_computes_every_float_case(cases, expanded):
    from farm.reference.floats import run_float

    model, expected = merged(
        {n: c for n, c in cases.items() if c.model.graph.is_float and ("expanded" in n) == expanded}
    )
    assert wrong(run_float(model.graph, model.values), expected) == []


def run_in_hardware(cases, workspace):
    model, expected = merged(cases)
    checked = check(Request(model=model.name, runtime="native"), workspace, model)
    assert checked.result.verdict == "pass", checked.result.message
    return checked.outputs(), expected


def test_a_sample_runs_in_hardware(cases, workspace):
    names = "conv_with_autopad_same", "maxpool_2d_ceil", "maxpool_2d_same_lower", "gemm_transposeB"
    assert wrong(*run_in_hardware({n: cases[n] for n in names}, workspace), atol=1e-3) == []


@pytest.mark.full
def test_integer_products_are_exact_in_hardware(cases, workspace):
    integers = {n: c for n, c in cases.items() if c.ops & {"ConvInteger", "MatMulInteger"}}
    assert wrong(*run_in_hardware(integers, workspace), rtol=0, atol=0) == []


@pytest.mark.full
def test_quantized_cases_are_exact_in_hardware(cases, workspace):
    names = (
        *("quantizelinear", "quantizelinear_int16", "dequantizelinear_axis"),
        *("qlinearconv", "qlinearmatmul_3D_int8_float32", "dynamicquantizelinear_min_adjusted"),
    )
    assert wrong(*run_in_hardware({n: cases[n] for n in names}, workspace), rtol=0) == []
