"""The ops that make and read codes, in hardware, against exact fractions.

FARM_TEST_SEED draws other cases.
"""

import math
import os
from fractions import Fraction

import numpy as np
import pytest

from farm.graph import GraphBuilder, parse_dtype
from farm.models import Model
from farm.plan import Request
from tests.checks import check

SEED = int(os.environ.get("FARM_TEST_SEED", "0"))
SHAPE = (6, 40)


class Drawn:
    """Nodes on random data, each with what its definition gives."""

    def __init__(self):
        self.random, self.builder = np.random.default_rng(SEED), GraphBuilder()
        self.values, self.wanted = {}, {}

    def source(self, dtype, shape, low=-math.inf):
        number, name = parse_dtype(dtype), self.builder.fresh_name("x")
        raw = self.random.integers(number.lowest, number.highest, shape, endpoint=True)
        raw = np.maximum(raw >> self.random.integers(0, number.width, shape), low).astype(int)
        self.values[name] = raw if number.wraps else raw * number.step
        return self.builder.input(name, shape, dtype)

    def add(self, op, operands, definition, **attributes):
        exact = (np.vectorize(Fraction, [object])(self.values[n].tolist()) for n in operands)
        name = self.builder.emit(op, *operands, **attributes)
        self.wanted[name] = np.vectorize(definition, [float])(*exact)

    def requantize(self, types, dtype, zero_point=0, floor=False):
        low, high = parse_dtype(dtype).lowest, parse_dtype(dtype).highest

        def definition(x, factor, offset):
            code = (math.floor if floor else round)(x * factor + offset) + zero_point
            return min(max(code, low), high)

        operands = list(map(self.source, types, (SHAPE, (SHAPE[0], 1), SHAPE[1:])))
        given = {"min": low, "max": high, "zero_point": zero_point, "floor": floor}
        self.add("requantize", operands, definition, dtype=dtype, **given)


@pytest.mark.parametrize(
    "schedule", ["pipelined", pytest.param("sequential", marks=pytest.mark.full)]
)
def test_codes_of_1_to_16_bits_are_exact(workspace, schedule):
    drawn = Drawn()
    # With so few fraction bits, many of these are ties.
    drawn.requantize(["int6", "q2.1", "q3.1"], "int5", zero_point=-3)
    drawn.requantize(["uint3", "q2.2", "q2.2"], "uint1", floor=True)
    drawn.requantize(["int20", "q-2.24", "q16.16"], "uint16", zero_point=30_000)
    drawn.add(
        "dequantize",
        [drawn.source("uint4", SHAPE), drawn.source("q1.8", ()), drawn.source("uint4", SHAPE[1:])],
        lambda code, scale, zero: (code - zero) * scale,
        dtype="q8.8",
    )
    drawn.add(
        "quantize",
        [drawn.source("q8.2", SHAPE), drawn.source("q3.1", (6, 1), 1), drawn.source("int4", ())],
        lambda x, scale, zero: min(max(round(x / scale) + zero, -64), 63),
        dtype="int7",
        min=-64,
        max=63,
    )
    model = Model("roundings", drawn.builder.finish(*drawn.wanted), drawn.values)
    request = Request(model=model.name, runtime="native", schedule=schedule, whole=True)
    checked = check(request, workspace, model)
    assert checked.result.verdict == "pass", checked.result.message
    for name, values in checked.outputs().items():
        np.testing.assert_array_equal(values, drawn.wanted.pop(name), name)
    assert not drawn.wanted
