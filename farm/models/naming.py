"""Gives a translated graph the names that its file has."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

from farm.graph import Graph, Node
from farm.models.values import Value


def unique_names(values: Mapping[str, Value], outputs: Set[Value]) -> dict[str, str]:
    """Where names clash, arguments keep theirs, then outputs, then the file's other tensors."""

    def claim(key: str) -> tuple[bool, ...]:
        value = values[key]
        return value.kind != "argument", value not in outputs, not value.named

    names: dict[str, str] = {}
    taken: set[str] = set()
    repeats: dict[str, int] = defaultdict(lambda: 1)
    for key in sorted(values, key=claim):
        name = stem = values[key].name
        while name in taken:
            repeats[stem] += 1
            name = f"{stem}_{repeats[stem]}"
        names[key] = name
        taken.add(name)
    return names


def renamed(graph: Graph, names: Mapping[str, str], wholes: Mapping[str, str]) -> Graph:
    """`wholes` has, for each helper node, the one that it is part of."""

    def each(keys: Sequence[str]) -> tuple[str, ...]:
        return tuple(names[key] for key in keys)

    def rename(node: Node) -> Node:
        whole = names.get(wholes.get(node.output, ""))
        return Node(node.op, each(node.inputs), names[node.output], node.attributes, whole)

    return Graph(
        tensors={names[key]: tensor for key, tensor in graph.tensors.items()},
        inputs=each(graph.inputs),
        parameters=each(graph.parameters),
        nodes=tuple(map(rename, graph.nodes)),
        outputs=each(graph.outputs),
    )
