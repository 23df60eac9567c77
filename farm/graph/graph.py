"""A network as plain data. Build one with `GraphBuilder`, which checks every node."""

from collections import defaultdict
from collections.abc import Iterable
from math import prod
from typing import Any

from msgspec import Struct

from farm.graph.dtypes import DType, parse_dtype

Shape = tuple[int, ...]
Attributes = dict[str, Any]
"""Numbers, booleans and tuples of integers, under the names that Relax gives them."""


class Tensor(Struct, frozen=True, forbid_unknown_fields=True):
    shape: Shape
    dtype: str

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def number(self) -> DType:
        return parse_dtype(self.dtype)


class Node(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One op, which is known by the name of its output."""

    op: str
    inputs: tuple[str, ...]
    output: str
    attributes: Attributes = {}
    part_of: str | None = None
    """The model's own node, where quantization split that into several."""

    @property
    def origin(self) -> str:
        return self.part_of or self.output


class Graph(Struct, frozen=True, forbid_unknown_fields=True):
    """Tensors, and nodes in execution order. Every tensor is row-major, and images are NCHW."""

    tensors: dict[str, Tensor]
    inputs: tuple[str, ...]
    parameters: tuple[str, ...]
    """Weights and constants: what stays the same from one inference to the next."""
    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]

    @property
    def sources(self) -> tuple[str, ...]:
        return self.inputs + self.parameters

    @property
    def is_float(self) -> bool:
        return any(tensor.number.kind == "float" for tensor in self.tensors.values())

    @property
    def has_reals(self) -> bool:
        """Whether a model has real values: float32, or fixed point of a tensor's own."""
        return any(not tensor.number.wraps for tensor in self.tensors.values())

    def is_integer(self, node: Node) -> bool:
        return all(self.tensors[name].number.wraps for name in (*node.inputs, node.output))

    def producers(self) -> dict[str, Node]:
        return {node.output: node for node in self.nodes}

    def consumers(self) -> dict[str, list[Node]]:
        """The nodes that read each tensor, once each; empty for a tensor that none reads."""
        readers: dict[str, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for name in dict.fromkeys(node.inputs):
                readers[name].append(node)
        return readers

    def downstream(self, names: Iterable[str]) -> set[str]:
        """The given tensors, and all that depend on them."""
        reached = set(names)
        for node in self.nodes:
            if reached.intersection(node.inputs):
                reached.add(node.output)
        return reached

    def slice(self, outputs: Iterable[str], cut_at: Iterable[str] = ()) -> "Graph":
        """The part that computes `outputs`. Tensors in `cut_at` become its inputs."""
        outputs, cuts = tuple(outputs), tuple(cut_at)
        needed, nodes = set(outputs), []
        for node in reversed(self.nodes):
            if node.output in needed and node.output not in cuts:
                nodes.append(node)
                needed.update(node.inputs)
        inputs = tuple(name for name in dict.fromkeys(self.inputs + cuts) if name in needed)
        return Graph(
            tensors={name: tensor for name, tensor in self.tensors.items() if name in needed},
            inputs=inputs,
            parameters=tuple(n for n in self.parameters if n in needed and n not in inputs),
            nodes=tuple(reversed(nodes)),
            outputs=outputs,
        )
