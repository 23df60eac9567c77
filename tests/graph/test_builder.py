import msgspec
import pytest

from farm.errors import InputError
from farm.graph import Graph, GraphBuilder, rebuild
from farm.models import ZOO


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("add", [(2, 3), (2,)], {}, "add 'y': shapes [2, 3] and [2] do not broadcast"),
        ("add", [(2,)], {}, "add 'y': takes 2 inputs, not 1"),
        ("nn.conv2d", [(1, 4, 8, 8), (2, 3, 3, 3)], {}, "does not fit 4 input channels in 1 group"),
        (
            "nn.conv2d",
            [(1, 3, 2, 2), (2, 3, 3, 3)],
            {},
            "a window of [3, 3] does not fit in [2, 2]",
        ),
        ("nn.max_pool2d", [(1, 1, 4, 4)], {"stride": 2}, "has no attribute 'stride'"),
        ("nn.max_pool2d", [(1, 1, 4, 4)], {"strides": 0}, "must be positive"),
        ("nn.max_pool2d", [(1, 1, 4, 4)], {"strides": 1.5}, "strides cannot be 1.5"),
        ("nn.max_pool2d", [(1, 1, 4, 4)], {"padding": (1, 1)}, "padding needs 4 integers"),
        ("reshape", [(2, 3)], {"shape": (4, -1)}, "cannot reshape [2, 3] into [4, -1]"),
        ("sum", [(2, 3)], {"axis": (1, -1)}, "do not name distinct dimensions out of 2"),
        ("clip", [(2,)], {"min": float("nan")}, "min cannot be nan"),
        ("matmul", [(1 << 15, 1), (1, 1 << 15)], {}, "the limits are 8 dimensions and 268,435,456"),
        ("gelu", [(2,)], {}, "unknown op 'gelu'; the ops are: "),
    ],
)
def test_a_node_that_does_not_fit_is_refused(op, shapes, attributes, message):
    builder = GraphBuilder()
    inputs = [builder.input(f"x{n}", shape) for n, shape in enumerate(shapes)]
    with pytest.raises(InputError) as refusal:
        builder.emit(op, *inputs, name="y", **attributes)
    assert message in str(refusal.value)


@pytest.mark.parametrize("name", ZOO)
def test_a_graph_survives_json(name):
    graph = ZOO[name]()
    assert rebuild(msgspec.json.decode(msgspec.json.encode(graph), type=Graph)) == graph


def test_a_slice_keeps_only_what_lies_between_its_ends():
    part = ZOO["lenet"]().slice(["conv2"], cut_at=["pool1"])
    assert (part.inputs, part.parameters, part.outputs) == (
        ("pool1",),
        ("conv2.weight",),
        ("conv2",),
    )
    assert rebuild(part) == part
