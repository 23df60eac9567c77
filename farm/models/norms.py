"""Layer, RMS, group and L2 norms, built on `root_mean_square`, whose squares cannot overflow."""

from collections.abc import Mapping, Sequence
from math import prod, sqrt
from typing import TYPE_CHECKING, Any

from msgspec import structs
from numpy.typing import NDArray

from farm.errors import InputError
from farm.graph import Graph, Node
from farm.models.values import Value

if TYPE_CHECKING:
    from farm.models.translation import Translation


def standardize(
    t: "Translation", data: Value, axes: Sequence[int], epsilon: float
) -> tuple[Value, Value, Value]:
    """The data at a mean of 0 and a variance of 1 over the axes, its mean and its deviation."""
    mean = t.emit("mean", data, axis=tuple(axes), keepdims=True)
    centred = t.emit("subtract", data, mean)
    deviation = t.emit(
        "root_mean_square", centred, axis=tuple(axes), keepdims=True, epsilon=epsilon
    )
    return t.emit("divide", centred, deviation), mean, deviation


def standardize_groups(t: "Translation", data: Value, groups: int, epsilon: float) -> Value:
    """Standardizes each sample over each group of the channels in axis 1."""
    batch, channels, *_ = data.shape
    if groups < 1 or channels % groups:
        raise InputError(f"{channels} channels do not form {groups} equal groups")
    grouped = t.emit("reshape", data, shape=(batch, groups, -1))
    return t.emit("reshape", standardize(t, grouped, [2], epsilon)[0], shape=data.shape)


def scale_and_shift(
    t: "Translation", data: Value, scale: Value | None, bias: Value | None
) -> Value:
    result = t.emit("multiply", data, scale) if scale else data
    result = t.emit("add", result, bias) if bias else result
    if result.shape != data.shape:
        raise InputError(f"the scale or the bias does not broadcast to {list(data.shape)}")
    return result


def length(t: "Translation", data: Value, axes: Sequence[int], keep: bool) -> Value:
    """The L2 norm over the axes."""
    typical = t.emit("root_mean_square", data, axis=tuple(axes), keepdims=keep)
    count = prod(data.shape) // prod(typical.shape)
    return t.emit("multiply", typical, t.literal(sqrt(count), data.dtype))


def gather_norms(graph: Graph, values: Mapping[str, NDArray[Any]]) -> Graph:
    """The graph with `root_mean_square` wherever an exporter spelled that out."""
    made: dict[str, Node] = {}

    def scalar(name: str) -> float | None:
        return values[name].item() if name in values and values[name].size == 1 else None

    def producer(name: str, op: str) -> Node | None:
        return made[name] if name in made and made[name].op == op else None

    def as_root(node: Node) -> Node:
        """From sqrt(mean(x * x) + epsilon)."""
        (radicand,), epsilon = node.inputs, 0.0
        if total := producer(radicand, "add"):
            radicand, constant = sorted(total.inputs, key=lambda name: name in values)
            if (found := scalar(constant)) is None or found < 0:
                return node
            epsilon = found
        mean = producer(radicand, "mean")
        square = producer(mean.inputs[0], "multiply") if mean else None
        if not (mean and square) or len(set(square.inputs)) > 1:
            return node
        if graph.tensors[radicand] != graph.tensors[node.output]:
            return node
        attributes = {**mean.attributes, "epsilon": epsilon}
        return Node("root_mean_square", square.inputs[:1], node.output, attributes, node.part_of)

    def as_quotient(node: Node) -> Node:
        """From x * (1 / root), since the reciprocal of a large root has few digits."""
        for data, factor in (node.inputs, node.inputs[::-1]):
            if (inverse := producer(factor, "divide")) and scalar(inverse.inputs[0]) == 1:
                root = inverse.inputs[1]
                if (
                    producer(root, "root_mean_square")
                    and graph.tensors[root] == graph.tensors[factor]
                ):
                    return structs.replace(node, op="divide", inputs=(data, root))
        return node

    rules = {"sqrt": as_root, "multiply": as_quotient}
    for node in graph.nodes:
        made[node.output] = rules[node.op](node) if node.op in rules else node
    return structs.replace(graph, nodes=tuple(made.values())).slice(graph.outputs)
