"""Builds graphs that are valid by construction."""

import math
from typing import Any

from farm.errors import InputError, UnsupportedError
from farm.graph.dtypes import FLOAT, FLOAT_MAX, parse_dtype
from farm.graph.graph import Attributes, Graph, Node, Shape, Tensor
from farm.graph.ops import find_op
from farm.graph.ops.op import Op

MAX_ELEMENTS = 1 << 28
MAX_RANK = 8
MAX_NODES = 20_000
MAX_OPERANDS = 256
MAX_ATTRIBUTE = 1 << 31


class ShapeLimitError(UnsupportedError):
    """A tensor is empty, or too large."""


class GraphBuilder:
    """Adds tensors and nodes one at a time, checking each and inferring its shape."""

    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self._inputs: list[str] = []
        self._parameters: list[str] = []
        self._nodes: list[Node] = []

    def input(self, name: str, shape: Shape, dtype: str = FLOAT) -> str:
        self._inputs.append(self._declare(name, shape, dtype))
        return name

    def parameter(self, name: str, shape: Shape, dtype: str = FLOAT) -> str:
        self._parameters.append(self._declare(name, shape, dtype))
        return name

    def emit(
        self,
        op: str,
        *inputs: str,
        name: str | None = None,
        dtype: str | None = None,
        part_of: str | None = None,
        **attributes: Any,
    ) -> str:
        """Add a node and return its output's name. `dtype` defaults to the first input's."""
        name = name or self.fresh_name(op.removeprefix("nn."))
        if len(self._nodes) >= MAX_NODES:
            raise UnsupportedError(f"the graph has over {MAX_NODES} nodes; submit it in parts")
        if len(inputs) > MAX_OPERANDS:
            raise UnsupportedError(
                f"{op} {name!r}: it has {len(inputs)} inputs; join at most {MAX_OPERANDS} at a time"
            )
        entry = find_op(op)
        try:
            operands = self._operands(entry, inputs)
            complete = _complete(entry, attributes)
            shape = entry.shape([operand.shape for operand in operands], complete)
        except ValueError as error:
            raise InputError(f"{op} {name!r}: {error}") from None
        self._declare(name, shape, dtype or operands[0].dtype)
        self._nodes.append(Node(op, inputs, name, complete, part_of))
        return name

    def shape(self, name: str) -> Shape:
        return self.tensors[name].shape

    def fresh_name(self, stem: str) -> str:
        name, count = stem, 1
        while name in self.tensors:
            count += 1
            name = f"{stem}_{count}"
        return name

    def finish(self, *outputs: str) -> Graph:
        """The graph, without whatever the outputs do not depend on."""
        if not outputs:
            raise InputError("the graph has no output; name at least one")
        for name in outputs:
            if name not in self.tensors:
                raise InputError(f"output {name!r} is never computed; name a tensor of the graph")
        sources = tuple(self._inputs), tuple(self._parameters)
        whole = Graph(dict(self.tensors), *sources, tuple(self._nodes), outputs)
        return whole.slice(dict.fromkeys(outputs))

    def _operands(self, op: Op, inputs: tuple[str, ...]) -> list[Tensor]:
        if not inputs or (not op.variadic and len(inputs) != len(op.roles)):
            raise ValueError(f"takes {len(op.roles)} inputs, not {len(inputs)}")
        for name in inputs:
            if name not in self.tensors:
                raise ValueError(f"input {name!r} is not defined; define it before its use")
        if op.takes_indices and not self.tensors[inputs[1]].number.wraps:
            raise ValueError(f"the indices are {self.tensors[inputs[1]].dtype}; make them integers")
        return [self.tensors[name] for name in inputs]

    def _declare(self, name: str, shape: Shape, dtype: str) -> str:
        parse_dtype(dtype)
        shape = tuple(int(extent) for extent in shape)
        if name in self.tensors:
            raise InputError(f"tensor {name!r} is defined twice; give each its own name")
        if any(extent < 1 for extent in shape):
            raise ShapeLimitError(
                f"tensor {name!r} has shape {list(shape)}; every dimension must be at least 1"
            )
        if len(shape) > MAX_RANK or math.prod(shape) > MAX_ELEMENTS:
            raise ShapeLimitError(
                f"tensor {name!r} has shape {list(shape)}; the limits are {MAX_RANK} dimensions "
                f"and {MAX_ELEMENTS:,} elements"
            )
        self.tensors[name] = Tensor(shape, dtype)
        return name


def rebuild(graph: Graph) -> Graph:
    """Check a graph from outside, or a mutated one, and infer its shapes afresh."""
    builder = GraphBuilder()
    for name in graph.sources:
        if name not in graph.tensors:
            raise InputError(f"source {name!r} has no entry in tensors; give its shape and dtype")
        declare = builder.input if name in graph.inputs else builder.parameter
        declare(name, graph.tensors[name].shape, graph.tensors[name].dtype)
    for node in graph.nodes:
        if clashes := {"self", "op", "name", "dtype", "part_of"} & node.attributes.keys():
            raise InputError(f"{node.op} {node.output!r}: has no attribute {min(clashes)!r}")
        declared = graph.tensors.get(node.output)
        builder.emit(
            node.op,
            *node.inputs,
            name=node.output,
            dtype=declared.dtype if declared else None,
            part_of=node.part_of,
            **node.attributes,
        )
    return builder.finish(*graph.outputs)


def _complete(op: Op, given: Attributes) -> Attributes:
    """Fill in defaults, and give each value the type of its default."""
    if unknown := given.keys() - op.defaults.keys():
        known = ", ".join(op.defaults) or "none"
        raise ValueError(f"has no attribute {min(unknown)!r}; its attributes are: {known}")
    return {
        key: _coerce(key, given[key], default) if key in given else default
        for key, default in op.defaults.items()
    }


def _coerce(key: str, value: Any, default: Any) -> Any:
    if isinstance(default, tuple):
        if not isinstance(value, list | tuple):
            value = (value,) * max(len(default), 1)
        if default and len(value) != len(default):
            raise ValueError(f"{key} needs {len(default)} integers, not {list(value)}")
        return tuple(_coerce(key, item, 0) for item in value)
    kind = type(default)
    try:
        converted = kind(value)
        valid = not isinstance(value, str) and (kind is float or converted == value)
    except (TypeError, ValueError, OverflowError):
        valid = False
    if not valid or converted != converted or (kind is int and abs(converted) > MAX_ATTRIBUTE):
        raise ValueError(f"{key} cannot be {value!r}; give a value like {default!r}")
    if kind is float:
        # JSON has no infinity.
        return min(max(converted, -FLOAT_MAX), FLOAT_MAX)
    return converted


def find_storage(graph: Graph) -> dict[str, str]:
    """For each tensor, the one whose memory it is: itself, unless it is a view."""
    storage = {name: name for name in graph.tensors}
    for node in graph.nodes:
        base = storage[node.inputs[0]]
        # An output that is only a source's view is copied, so that it does come from hardware.
        if find_op(node.op).view and not (base in graph.sources and node.output in graph.outputs):
            storage[node.output] = base
    return storage
