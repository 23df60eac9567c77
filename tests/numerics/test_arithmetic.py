"""Pins the arithmetic to values worked out by hand, which neither TVM nor the lowering chose."""

import numpy as np
import pytest

from farm.design import from_image, to_image
from farm.graph import GraphBuilder, parse_dtype
from farm.models import Model
from farm.numerics import to_raw
from tests.checks import check
from tests.execute.helpers import request


def in_hardware(workspace, dtype, cases, **options):
    builder, values = GraphBuilder(), {}
    for op, (*operands, _) in cases.items():
        for position, operand in enumerate(operands):
            values[builder.input(f"{op}{position}", np.shape(operand), dtype)] = np.array(operand)
        builder.emit(op, *(f"{op}{n}" for n in range(len(operands))), name=op)
    model = Model("pinned", builder.finish(*cases), values)
    checked = check(request(whole=True, lanes=1, **options), workspace, model)
    assert not any(layer.mismatches for layer in checked.result.layers)
    return {name: values.tolist() for name, values in checked.outputs().items()}


def test_fixed_point_rounds_once_and_saturates(workspace):
    cases = {
        "multiply": ([0.25, -0.25, 0.25, 7, -7], [0.5, 0.5, 0.25, 7, 7], [0.25, 0, 0, 7.75, -8]),
        "add": ([7, -8], [1, -0.25], [7.75, -8]),
        # Each product alone would round to 0, and the first two would saturate.
        "matmul": ([[0.25] * 4 + [7, 7, -7, -7]], [0.25] * 4 + [7] * 4, [0.25]),
        "divide": ([0.25, -0.25, 1, 1, 7], [2, 2, 3, 0, 0.25], [0.25, -0.25, 0.25, 0, 7.75]),
        "sqrt": ([4, 2, -1], [2, 1.25, 0]),
        "negative": ([-8], [7.75]),
    }
    expected = {op: case[-1] for op, case in cases.items()}
    assert in_hardware(workspace, "float32", cases, format="q4.2") == expected


@pytest.mark.parametrize("schedule", ["pipelined", "sequential"])
def test_integers_wrap_and_truncate(workspace, schedule):
    least = -(2**31)
    cases = {
        "multiply": ([50000], [50000], [-1794967296]),
        "divide": ([-7, 7, 5, least], [2, -2, 0, -1], [-3, -3, 0, least]),
        "sqrt": ([4097**2 - 1, 3, -4], [4096, 1, 0]),
        "mean": ([-7, 0, 0, 0], -1),
        "nn.softmax": ([[least, 2**31 - 1, 0], [1, 1, 1]], [[0, 1, 0], [0, 0, 0]]),
    }
    assert in_hardware(workspace, "int32", cases, schedule=schedule) == {
        op: case[-1] for op, case in cases.items()
    }


def test_conversion_counts_what_does_not_fit():
    raw, saturated = to_raw(np.array([0.3, -9, 8, np.nan]), parse_dtype("q4.2"))
    assert (raw.tolist(), saturated) == ([1, -32, 31, 0], 3)


@pytest.mark.parametrize("width", [2, 13, 32, 33, 64])
def test_images_hold_both_ends_of_a_width(width):
    values = np.array([-(1 << width - 1), -1, 0, (1 << width - 1) - 1])
    assert from_image(to_image(values, width), width, signed=True).tolist() == values.tolist()


@pytest.mark.parametrize("name", ["q16.16", "q1.31", "q4.2", "int32", "uint32"])
def test_float32_converts_as_its_exact_value_does(name):
    dtype = parse_dtype(name)
    ends = np.array([dtype.lowest, dtype.highest, 0.5, 1.5, -2.5], np.float64) * dtype.step
    for real in np.float32([*ends, 1e-45, 3e38, -3e38, np.inf, np.nan]):
        raw, saturated = to_raw(np.array([real]), dtype)
        assert (raw, saturated) == to_raw(np.array([real], np.float64), dtype), real
