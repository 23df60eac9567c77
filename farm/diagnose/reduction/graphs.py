"""Smaller variants of a model. They know no op by name: an op's own shape rule says what fits."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, combinations, islice
from typing import Any

from msgspec import structs
from numpy.typing import NDArray

from farm.errors import InputError
from farm.graph import Attributes, Graph, Node, Shape, find_op, rebuild
from farm.models import Model

_MOST_REPAIRS = 2000

_Repair = tuple[bool, str, int | None, int]
"""One changed number: in an attribute or a source, its name, its position, and its new value."""


def with_nodes(
    model: Model,
    names: Collection[str],
    known: Collection[str],
    value: Callable[[str], NDArray[Any]],
) -> Model:
    """The named nodes, fed with the values that the others gave, as far as those are `known`."""
    graph, consumers = model.graph, model.graph.consumers()
    outputs = [n for n in names if not any(reader.output in names for reader in consumers[n])]
    cuts = [
        node.output for node in graph.nodes if node.output in known and node.output not in names
    ]
    part, activations = graph.slice(outputs, cuts), graph.downstream(graph.inputs)
    part = structs.replace(
        part,
        inputs=tuple(name for name in part.sources if name in activations),
        parameters=tuple(name for name in part.sources if name not in activations),
    )
    return Model(model.name, part, {name: value(name) for name in part.sources})


def resized(
    model: Model, source: str, axis: int, extent: int, keep_end: bool = False
) -> Model | None:
    """The model with one axis cut down, and whatever else must follow. The data is cropped."""
    shapes = {name: model.graph.tensors[name].shape for name in model.graph.sources}
    shapes[source] = _put(shapes[source], axis, extent)
    if (graph := _refit(model.graph, shapes)) is None:
        return None

    def crop(values: NDArray[Any], shape: Shape) -> NDArray[Any]:
        box = tuple(slice(-n, None) if keep_end else slice(n) for n in shape)
        return values[box].copy() if shape else values

    values = {name: crop(model.values[name], graph.tensors[name].shape) for name in graph.sources}
    return replace(model, graph=graph, values=values)


def capped(model: Model, most: int) -> Model:
    """The model with every axis of every source cut to `most`, wherever the ops allow that."""
    while True:
        smaller = (resized(model, *axis, most) for axis, extent in axes(model) if extent > most)
        if (found := next(filter(None, smaller), None)) is None:
            return model
        model = found


def axes(model: Model) -> list[tuple[tuple[str, int], int]]:
    """Each source's axes with their extents, longest first."""
    graph = model.graph
    found = [((n, at), e) for n in graph.sources for at, e in enumerate(graph.tensors[n].shape)]
    return sorted(found, key=lambda entry: -entry[1])


def with_default(model: Model, output: str, key: str) -> Model | None:
    """The model with one attribute of one node back at its default, such as no padding."""
    nodes = tuple(
        structs.replace(node, attributes={k: v for k, v in node.attributes.items() if k != key})
        if node.output == output
        else node
        for node in model.graph.nodes
    )
    try:
        return replace(model, graph=rebuild(structs.replace(model.graph, nodes=nodes)))
    except InputError:
        return None


def unusual_attributes(graph: Graph) -> list[tuple[str, str]]:
    return [
        (node.output, key)
        for node in graph.nodes
        for key, default in find_op(node.op).defaults.items()
        if node.attributes.get(key, default) != default
    ]


def _refit(graph: Graph, shapes: dict[str, Shape]) -> Graph | None:
    """Node by node, makes the fewest further cuts under which the node takes its operands."""
    free, nodes = set(graph.sources), []
    for node in graph.nodes:
        repairs = list(_repairs(graph, node, shapes, free))
        choices = chain.from_iterable(combinations(repairs, n) for n in range(len(repairs) + 1))
        for chosen in islice(choices, _MOST_REPAIRS):
            operands, attributes = _repaired(node, shapes, chosen)
            try:
                result = find_op(node.op).shape([operands[n] for n in node.inputs], attributes)
            except ValueError:
                continue
            shapes |= {**operands, node.output: result}
            nodes.append(structs.replace(node, attributes=attributes))
            break
        else:
            return None
        free -= set(node.inputs)
    tensors = {name: structs.replace(t, shape=shapes[name]) for name, t in graph.tensors.items()}
    try:
        return rebuild(structs.replace(graph, tensors=tensors, nodes=tuple(nodes)))
    except InputError:
        return None


def _repairs(
    graph: Graph, node: Node, shapes: Mapping[str, Shape], free: Collection[str]
) -> Iterator[_Repair]:
    """Numbers that could shrink in step with the operands that already have."""
    pairs = (zip(graph.tensors[n].shape, shapes[n], strict=False) for n in node.inputs)
    ratios = sorted({(old, new) for pair in pairs for old, new in pair if new < old})

    def in_step(number: Any) -> list[int]:
        whole = type(number) is int and number > 1
        return [number * new // old for old, new in ratios if whole and not number * new % old]

    for name in dict.fromkeys(node.inputs):
        for at, extent in enumerate(shapes[name] if name in free else ()):
            if extent == graph.tensors[name].shape[at]:
                yield from ((False, name, at, new) for new in in_step(extent))
    for key, value in node.attributes.items():
        if not isinstance(value, tuple):
            yield from ((True, key, None, new) for new in in_step(value))
            continue
        for at, number in enumerate(value):
            # A shape may leave one extent for the op to work out.
            inferred = [-1] * bool(ratios and key == "shape" and number > 1)
            yield from ((True, key, at, new) for new in in_step(number) + inferred)


def _repaired(
    node: Node, shapes: Mapping[str, Shape], repairs: Sequence[_Repair]
) -> tuple[dict[str, Shape], Attributes]:
    operands, attributes = {name: shapes[name] for name in node.inputs}, dict(node.attributes)
    for is_attribute, name, at, number in repairs:
        changed: dict[str, Any] = attributes if is_attribute else operands
        changed[name] = number if at is None else _put(changed[name], at, number)
    return operands, attributes


def _put(numbers: Shape, at: int, number: int) -> Shape:
    return *numbers[:at], number, *numbers[at + 1 :]
