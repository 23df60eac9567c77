import numpy as np

from farm.graph import GraphBuilder
from farm.reference.floats import run_float


def test_a_padded_scalar_is_itself():
    builder = GraphBuilder()
    padded = builder.emit("nn.pad", builder.input("x", ()), pad_value=-1.5)
    assert run_float(builder.finish(padded), {"x": np.array(2.0)})[padded] == 2
