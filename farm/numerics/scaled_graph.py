"""A quantized model half way through its rewriting: some tensors emitted, others still `Scaled`."""

import math

import numpy as np

from farm.graph import DType, Graph, Node, holding, narrowest
from farm.numerics.constants import Array, Constants, compact
from farm.numerics.rewriting import REAL, Rewrite
from farm.numerics.scaled import ONE, Scaled

MOST_CODE_BITS = 17
# The scale of a sum of 16-bit products is about 2**-35.
_FINEST_SCALE = 56


class ScaledGraph:
    """The old graph and the new one. A scaled tensor is emitted only once an op needs it."""

    def __init__(self, model: Graph, constants: Constants) -> None:
        self.model, self.constants = model, constants
        self.producers, self._consumers = model.producers(), model.consumers()
        self.new = Rewrite(model, {name: self.real_type(name) for name in model.inputs})
        self.scaled: dict[str, Scaled] = {}
        self.ranges: dict[str, tuple[float, float]] = {}
        """For a new tensor, the values that it can have, where its type holds more."""
        roundings = (node for node in model.nodes if node.op == "quantize")
        self.computed_scales = {n.inputs[1] for n in roundings if n.inputs[1] not in constants}

    def are_constant(self, *names: str) -> bool:
        return all(n in self.constants and np.isfinite(self.constants[n]).all() for n in names)

    def value(self, name: str) -> Array:
        return compact(self.constants[name].astype(np.float64))

    def type_of(self, name: str) -> DType:
        return self.new.tensors[name].number

    def range_of(self, name: str) -> tuple[float, float]:
        if name in self.ranges:
            return self.ranges[name]
        if (dtype := self.type_of(name)) == REAL:
            return -math.inf, math.inf
        return dtype.lowest * dtype.step, dtype.highest * dtype.step

    def peak_of(self, name: str) -> float:
        return max(map(abs, self.range_of(name)))

    def integers(self, name: str, values: Array) -> str:
        low, high = self.ranges[name] = int(values.min()), int(values.max())
        return self.new.constant(name, values, narrowest(low, high))

    def constant(self, node: Node, word: str, values: Array, dtype: DType) -> str:
        return self.new.constant(self.new.fresh_name(f"{node.output}.{word}"), values, dtype)

    def computed(self, name: str, dtype: DType | None = None) -> str:
        """Makes sure that the new graph has a tensor of the old one."""
        if name in self.new.tensors:
            return name
        if name in self.constants:
            values, declared = self.constants[name], self.model.tensors[name].number
            if declared.wraps:
                return self.integers(name, values)
            return self.new.constant(name, values, declared)
        scaled, node = self.scaled[name], self.producers[name]
        width = min(32, 16 + max(self.type_of(term).width for term in scaled.terms))
        peak = scaled.peak(self.peak_of)
        dtype = dtype or (holding(peak, width) if peak < math.inf else REAL)
        if scaled.is_linear:
            return self.emit_sum(node, scaled, dtype, name)
        low, high = scaled.bounds
        total = self.emit_sum(node, scaled, dtype)
        return self.new.emit("clip", total, name=name, dtype=dtype, like=node, min=low, max=high)

    def emit_sum(
        self, node: Node, scaled: Scaled, dtype: DType, name: str = "", grain: int = 1
    ) -> str:
        """Emits the terms and the offset of a value that has the shape of the node's result."""
        shape, steps = self.model.tensors[node.output].shape, list[tuple[str, ...]]()
        for term, scale in scaled.terms.items():
            whole = (
                scale if self.new.tensors[term].shape == shape else np.broadcast_to(scale, shape)
            )
            held = holding(abs(scale).max(), 32, grain)
            if self.type_of(term).fraction <= 0 <= dtype.fraction:
                held = holding(abs(scale).max(), 32, grain, _FINEST_SCALE)
            factor = self.constant(node, "scale", whole, held)
            steps.append(("multiply", term, factor))
        if scaled.offset.any():
            steps.append(("add", self.constant(node, "offset", scaled.offset, dtype)))
        while len(steps) > 1:
            first, second, *rest = steps
            total = self.new.part(*first, dtype=dtype, like=node)
            other = (
                second[1] if second[0] == "add" else self.new.part(*second, dtype=dtype, like=node)
            )
            steps = [("add", total, other), *rest]
        name = name or self.new.fresh_name(f"{node.output}.sum")
        return self.new.emit(*steps[0], name=name, dtype=dtype, like=node)

    def only_reader(self, name: str, op: str) -> Node | None:
        readers = self._consumers[name]
        is_private = len(readers) == 1 and name not in self.model.outputs
        return readers[0] if is_private and readers[0].op == op else None

    def pending(self, name: str) -> Scaled | None:
        """The tensor in terms of codes, if it comes from any."""
        if name not in self.scaled and (factored := self.constants.factored(name)):
            codes = self.integers(self.new.fresh_name(f"{name}.codes"), factored[0])
            self.scaled[name] = Scaled({codes: factored[1]})
        return self.scaled.get(name)

    def linear(self, name: str) -> Scaled:
        scaled = self.pending(name)
        return scaled if scaled and scaled.is_linear else Scaled({self.computed(name): ONE})

    def single(self, name: str) -> tuple[str, Scaled] | None:
        """The one tensor of codes, of the same shape, that the values come from."""
        if (scaled := self.pending(name)) is None or len(scaled.terms) > 1:
            return None
        (codes,) = scaled.terms
        fits = self.new.tensors[codes].shape == self.model.tensors[name].shape
        return (codes, scaled) if fits and self.type_of(codes) != REAL else None

    def real_type(self, name: str) -> DType:
        """For real values that are only quantized, a format that just holds the codes' range."""
        declared = self.model.tensors[name].number
        if declared == REAL and (reader := self.only_reader(name, "quantize")):
            given = reader.attributes
            if self.are_constant(*reader.inputs[1:]):
                scale, zero = map(self.value, reader.inputs[1:])
                reach = np.maximum(abs(given["min"] - zero), abs(given["max"] - zero)) + 1
                return holding(2 * abs(reach * scale).max(), 32)
        return declared
