"""Rewrites a model as an integer graph of ops that each have a loop nest.

Only structure is decided here, so a run can be planned before any weight exists.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from farm.errors import InputError, UnsupportedError
from farm.graph import (
    FLOAT,
    MAX_WIDTH,
    DType,
    Graph,
    GraphBuilder,
    Node,
    Shape,
    find_op,
    holding,
    stray_integers,
)
from farm.numerics.conversion import to_raw

_TABLE_BITS = 12
_EXACT_FLOAT_BITS = 24


@dataclass(frozen=True)
class Quantized:
    """A model as an integer graph, with what the host computes for it beforehand."""

    graph: Graph
    """Its tensors keep the model's names. Those that are new are called `NODE/...`."""
    folded: Graph
    """The float nodes that depend on parameters only. The host computes them, once."""
    constants: dict[str, NDArray[np.float64]]
    """Real values of the scalars and tables that either graph needs."""


def quantize(model: Graph, number_format: DType, fold: bool = True) -> Quantized:
    """The model with `number_format` in place of float32, and only ops that have a loop nest.

    A tensor with another type keeps it. Without `fold`, every tensor is in the integer graph.
    For hardware that holds floats, the model stays as it is.
    """
    _check_types(model)
    if number_format.kind == "float":
        return Quantized(model, Graph({}, (), (), (), ()), {})
    quantizer = _Quantizer(model, number_format, fold)
    for node in model.nodes:
        quantizer.add(node)
    return quantizer.finish()


def _check_types(model: Graph) -> None:
    for other in stray_integers(model):
        raise UnsupportedError(
            f"{other!r} is {model.tensors[other].dtype} in a float model; "
            "apart from indices and quantized codes, a model must be all float, or have none"
        )
    for name in set(model.outputs) & set(model.sources):
        raise UnsupportedError(f"output {name!r} is not computed, so there is nothing to check")
    for node in model.nodes:
        op, result = find_op(node.op), model.tensors[node.output]
        if op.reads_tables or (result.number.wraps and not op.integers and op.codes != "makes"):
            raise UnsupportedError(f"{node.op} {node.output!r} has no meaning on {result.dtype}")
        if op.view and result.dtype != model.tensors[node.inputs[0]].dtype:
            raise InputError(f"{node.op} {node.output!r} changes the element type; use astype")


class _Quantizer:
    """Sorts nodes into the integer graph and the folded one, expanding those without a nest."""

    def __init__(self, model: Graph, number_format: DType, fold: bool) -> None:
        self._model, self._format = model, number_format
        self._integers, self._floats = GraphBuilder(), GraphBuilder()
        self._constants: dict[str, NDArray[np.float64]] = {}
        self._types: dict[str, DType] = {}
        self._names = set(model.tensors)
        self._has_reals = model.has_reals
        self._folds = fold and self._has_reals
        for name in model.inputs:
            self._integers.input(name, self.shape(name), str(self.type_of(name)))
        for name in model.parameters:
            own = model.tensors[name]
            self._floats.parameter(name, own.shape, own.dtype if own.number.wraps else FLOAT)

    def shape(self, name: str) -> Shape:
        return (self._model.tensors.get(name) or self._floats.tensors[name]).shape

    def type_of(self, name: str) -> DType:
        if name in self._types:
            return self._types[name]
        own = self._model.tensors[name].number
        return self._format if own.kind == "float" else own

    def has_own_types(self, node: Node) -> bool:
        """Whether a node of a float model has a tensor whose type is not the number format."""
        tensors = (self._model.tensors[name] for name in (*node.inputs, node.output))
        return self._has_reals and any(tensor.dtype != FLOAT for tensor in tensors)

    def fresh_name(self, stem: str, dtype: DType) -> str:
        name, count = stem, 1
        while name in self._names:
            count += 1
            name = f"{stem}{count}"
        self._names.add(name)
        self._types[name] = dtype
        return name

    def constant(self, stem: str, values: NDArray[np.float64], dtype: DType) -> str:
        name = self._floats.parameter(self.fresh_name(stem, dtype), values.shape)
        self._constants[name] = values
        return name

    def add(self, node: Node) -> None:
        expand = find_op(node.op).expand
        if expand is None or self._is_foldable(node):
            self._place(structs.replace(node, part_of=None))
            return
        expansion = _Expansion(self, node)
        result = expand(expansion, node)
        if find_op(expansion.nodes[-1].op).view and self.type_of(result) != self.type_of(
            node.output
        ):
            # A view shares its operand's memory, and so its type.
            expansion.emit("astype", result)
        *inner, last = expansion.nodes
        for part in (*inner, structs.replace(last, output=node.output)):
            self._place(part)

    def finish(self) -> Quantized:
        graph = self._integers.finish(*self._model.outputs)
        needed = graph.parameters
        folded = self._floats.finish(*needed) if needed else Graph({}, (), (), (), ())
        return Quantized(graph, folded, self._constants)

    def _is_foldable(self, node: Node) -> bool:
        op, dtype = find_op(node.op), self.type_of(node.output)
        return (
            self._folds
            and not op.reads_tables
            and (not dtype.wraps or (op.kind == "layout" and dtype.width <= _EXACT_FLOAT_BITS))
            and node.output not in self._model.outputs
            and all(name in self._floats.tensors for name in node.inputs)
        )

    def _place(self, node: Node) -> None:
        placed = {"name": node.output, "part_of": node.part_of, **node.attributes}
        if self._is_foldable(node):
            self._floats.emit(node.op, *node.inputs, dtype=FLOAT, **placed)
            return
        for name in node.inputs:
            if name not in self._integers.tensors:
                self._integers.parameter(name, self.shape(name), str(self.type_of(name)))
        self._integers.emit(node.op, *node.inputs, dtype=str(self.type_of(node.output)), **placed)


class _Expansion:
    """Collects the nodes that stand for one, in a graph of its own that knows their shapes."""

    def __init__(self, quantizer: _Quantizer, node: Node) -> None:
        self.nodes: list[Node] = []
        self.dtype = quantizer.type_of(node.output)
        self._mixed = quantizer.has_own_types(node)
        if self._mixed and not self.dtype.wraps:
            # Steps on the way from the operands to the result need the range of both.
            types = map(quantizer.type_of, (*node.inputs, node.output))
            self.dtype = holding(max(one.highest * one.step for one in types) * 2, MAX_WIDTH)
        self._quantizer, self._origin = quantizer, node.output
        self._draft = GraphBuilder()
        for name in dict.fromkeys(node.inputs):
            self._draft.input(name, quantizer.shape(name))

    def shape(self, name: str) -> Shape:
        return self._draft.shape(name)

    def emit(self, op: str, *inputs: str, dtype: DType | None = None, **attributes: Any) -> str:
        if find_op(op).view or (self._mixed and find_op(op).kind == "layout"):
            dtype = self._quantizer.type_of(inputs[0])
        stem = f"{self._origin}/{op.removeprefix('nn.')}"
        name = self._quantizer.fresh_name(stem, dtype or self.dtype)
        self._draft.emit(op, *inputs, name=name, **attributes)
        self.nodes.append(Node(op, inputs, name, attributes, self._origin))
        return name

    def scalar(self, value: float, dtype: DType | None = None) -> str:
        return self._constant("scalar", np.array(value, np.float64), dtype or self.dtype)

    def tabulate(
        self,
        operand: str,
        function: Callable[[NDArray[np.float64]], NDArray[np.float64]],
        low: float,
        high: float,
        dtype: DType | None = None,
    ) -> str:
        domain, dtype = self._quantizer.type_of(operand), dtype or self.dtype
        first, last = domain.nearest(low), domain.nearest(max(low, high))
        step_bits = max((last - first).bit_length() - _TABLE_BITS, 0)
        grid = first + (np.arange(((last - first) >> step_bits) + 2) << step_bits)
        with np.errstate(over="ignore", divide="ignore"):
            levels, _ = to_raw(function(grid * domain.step), dtype)
        real = levels * dtype.step
        tables = (
            self._constant("levels", real[:-1], dtype),
            self._constant("slopes", np.diff(real), dtype),
        )
        return self.emit(
            "interpolate", operand, *tables, dtype=dtype, low=first, high=last, step_bits=step_bits
        )

    def _constant(self, stem: str, values: NDArray[np.float64], dtype: DType) -> str:
        name = self._quantizer.constant(f"{self._origin}/{stem}", values, dtype)
        return self._draft.parameter(name, values.shape)
