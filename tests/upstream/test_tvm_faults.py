"""Each test holds while the pinned TVM has the fault. When one fails, retire its entry."""

from importlib.metadata import version

import numpy as np
import pytest

from farm.explore.known_faults import explain_message
from farm.verdict import Verdict


def known(name, error):
    return explain_message(version("apache-tvm"), name, Verdict.REFERENCE_ERROR, str(error))


def test_fast_math_function_call():
    from tvm import relax

    builder = relax.BlockBuilder()
    x, y = (relax.Var(name, relax.TensorType([1], "float32")) for name in "xy")
    with builder.function("same", [x]):
        same = builder.emit_func_output(x)
    with builder.function("main", [y]):
        builder.emit_func_output(builder.emit(same(y)))
    with pytest.raises(AttributeError) as raised:
        relax.transform.FastMathTransform()(builder.get())
    assert known("FastMathTransform", raised.value) == "fast-math-function-call"


def test_parallel_matmul_constant():
    from tvm import relax

    builder = relax.BlockBuilder()
    x = relax.Var("x", relax.TensorType([2, 2], "float32"))
    weights = relax.const(np.ones((2, 2), np.float32))
    with builder.function("main", [x]):
        with builder.dataflow():
            product = builder.emit_output(relax.op.matmul(weights, x))
        builder.emit_func_output(product)
    with pytest.raises(TypeError) as raised:
        relax.transform.CombineParallelMatmul()(builder.get())
    assert known("CombineParallelMatmul", raised.value) == "parallel-matmul-constant"
