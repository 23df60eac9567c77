import numpy as np

from farm.graph import GraphBuilder
from farm.reference import machine
from farm.reference.floats import run_float


def test_a_batch_computed_by_sample_equals_one_computed_at_once(monkeypatch):
    builder = GraphBuilder()
    x = builder.input("x", (3, 3, 4, 4))
    # Each of these has a first axis as long as the batch, and only `other` is a batch.
    other, weights, by_channel = (
        builder.parameter(name, shape)
        for name, shape in [("other", (3, 1, 4, 1)), ("w", (3, 3, 1, 1)), ("c", (3, 1, 1))]
    )
    y = builder.emit("nn.conv2d", x, weights)
    y = builder.emit("add", by_channel, builder.emit("multiply", y, other))
    y = builder.emit("nn.conv2d", y, y)
    graph = builder.finish(builder.emit("nn.relu", y))
    random = np.random.default_rng(0)
    values = {name: random.integers(-5, 6, graph.tensors[name].shape) for name in graph.sources}

    at_once = run_float(graph, values)
    monkeypatch.setattr(machine, "_LARGE", 1)
    split = [sorted(machine.batched_operands(graph, node)) for node in graph.nodes]
    assert list(map(len, split)) == [1, 2, 1, 0, 1]
    for name, tensor in run_float(graph, values).items():
        assert np.array_equal(tensor, at_once[name]), name
