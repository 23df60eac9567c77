"""The pinned CIRCT as a front end. Its first use installs it."""

import pytest

from farm.frontend import Piece, replies
from farm.plan import make_plan
from tests.checks import check
from tests.execute.helpers import by_name
from tests.frontend.helpers import one_op, request
from tests.lowering.cases import Cases

pytestmark = pytest.mark.full


def small_cases(ops, dtype, extreme):
    """An instance of each op that Icarus runs in a moment."""
    cases = Cases(1, dtype)
    for op in ops:
        while True:
            graph = cases.add(op).builder.finish(cases.outputs[-1])
            if 4 <= Piece.of(graph, graph.nodes[-1]).steps <= 80:
                break
            cases.outputs.pop()
    return cases.model(extreme)


@pytest.mark.parametrize(
    ("ops", "dtype", "number_format"),
    [
        (("nn.conv2d", "nn.max_pool2d", "linear", "add", "nn.relu"), "int32", None),
        (("matmul", "nn.avg_pool2d", "divide", "nn.softmax", "concat"), "float32", "q8.8"),
    ],
)
def test_layers_through_circt_are_exact_on_extreme_data(workspace, ops, dtype, number_format):
    model = small_cases(ops, dtype, number_format or dtype)
    result = check(request("circt", format=number_format), workspace, model).result
    assert {layer.verdict for layer in result.layers} <= {"pass", "imprecise"}, result.message
    assert all(layer.compared for layer in result.layers)


def test_its_replies_are_cached_since_it_is_pinned(workspace, monkeypatch):
    model = one_op("nn.relu", (3,))
    first = make_plan(request("circt"), workspace, model=model)
    monkeypatch.setattr(replies, "run_process", None)
    assert make_plan(request("circt"), workspace, model=model).programs == first.programs


def test_it_declines_what_it_cannot_lower(workspace):
    for number_format, reason in (("q16.16", "MLIR has no tanh"), ("float32", "math.tanh")):
        given, model = request("circt", format=number_format), one_op("tanh", (3,), dtype="float32")
        assert reason in by_name(check(given, workspace, model).result)["y"].message
