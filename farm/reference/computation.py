"""TVM's float run and integer run of a model, side by side."""

from collections import ChainMap, Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.artifacts import Artifacts
from farm.graph import FLOAT, FLOAT_MAX, Node, find_op, index_limits, maskable_tensors, parse_dtype
from farm.numerics import (
    commonest_share,
    find_masked,
    generate,
    may_overflow,
    quantize,
    relative_error,
    source_roles,
    storage_type,
    to_raw,
    weight_gain,
)
from farm.reference.floats import float_node
from farm.reference.integers import integer_node
from farm.reference.machine import CompiledNodes, count_terms
from farm.reference.originals import require_agreement, run_original
from farm.reference.records import Reference, ReferenceSpec, TensorFacts
from farm.reference.stress import StressRun


def compute_reference(spec: ReferenceSpec, artifacts: Artifacts) -> Reference:
    return _ReferenceRun(spec, artifacts).finish()


class _ReferenceRun:
    """Runs a model node by node, and frees each tensor after its last use."""

    def __init__(self, spec: ReferenceSpec, artifacts: Artifacts) -> None:
        self._spec, self._artifacts, self._model = spec, artifacts, spec.graph
        self._quantized = quantize(spec.graph, parse_dtype(spec.format), spec.fold)
        self._graph, self._folded = self._quantized.graph, self._quantized.folded
        floats = [(g, float_node) for g in (self._model, self._folded) if self._model.is_float]
        self._holds_floats = spec.format == FLOAT and self._model.is_float
        integers = [] if self._holds_floats else [(self._graph, integer_node)]
        self._machine = CompiledNodes([*floats, *integers])
        self._stress = StressRun(spec, self._graph, self._machine, artifacts)
        self._roles, self._limits = source_roles(self._model), index_limits(self._model)
        self._maskable = maskable_tensors(self._model) if self._model.is_float else set()
        self._producers, self._consumers = self._model.producers(), self._model.consumers()
        self._folds = self._folded.producers()
        self._reals: dict[str, NDArray[Any]] = {}
        self._raws: dict[str, NDArray[Any]] = {}
        self._facts: dict[str, TensorFacts] = {}

    def finish(self) -> Reference:
        parts: dict[str, list[Node]] = {node.output: [] for node in self._model.nodes}
        for part in self._graph.nodes:
            parts[part.origin].append(part)
        uses = Counter(name for node in self._model.nodes for name in node.inputs)
        for node in self._model.nodes:
            if self._model.is_float:
                self._run_float(node)
            for part in parts[node.output]:
                (self._keep_floats if self._holds_floats else self._run_integer)(part)
            uses.subtract(node.inputs)
            if not (self._spec.original or self._spec.expected):
                self._release(part.output for part in parts[node.output][:-1])
                self._release(name for name in node.inputs if not uses[name])
        self._check_reader()
        return Reference(self._facts, self._stress.stored)

    def _release(self, names: Iterable[str]) -> None:
        for name in names:
            self._raws.pop(name, None)
            self._reals.pop(name, None)

    def _real(self, name: str) -> NDArray[Any]:
        """A tensor's float values. Sources and folded nodes are computed when first needed."""
        if name not in self._reals:
            if name in self._spec.values:
                self._reals[name] = self._artifacts.array(self._spec.values[name])
            elif name in self._quantized.constants:
                self._reals[name] = self._quantized.constants[name]
            elif name in self._roles:
                tensor, limit = self._model.tensors[name], self._limits.get(name, 0)
                role, seed = self._roles[name], self._spec.seed
                self._reals[name] = generate(name, tensor, role, seed, limit)
            else:
                node = self._folds[name]
                (self._reals[name],) = self._machine.run(self._folded, node, self._floats(node))
        return self._reals[name]

    def _floats(self, node: Node) -> dict[str, NDArray[Any]]:
        """A node's operands in the float run, where only indices are integers."""
        tensors = ChainMap(self._model.tensors, self._folded.tensors)
        return {n: np.asarray(self._real(n), storage_type(tensors[n].number)) for n in node.inputs}

    def _run_float(self, node: Node) -> None:
        (result,) = self._machine.run(self._model, node, self._floats(node))
        if (weights := self._adjustable_weights(node)) and (gain := weight_gain(result)) != 1:
            result = result * np.float32(gain)
            for name in set(weights) & self._reals.keys():
                self._reals[name] = self._reals[name] * np.float32(gain)
        self._reals[node.output] = result

    def _adjustable_weights(self, node: Node) -> list[str]:
        """A generated operand that only this product uses, and what it was rearranged from."""
        if not find_op(node.op).multiplies or node.inputs[0] == node.inputs[1]:
            return []
        chain = [node.inputs[1]]
        while (producer := self._producers.get(chain[-1])) and find_op(producer.op).rearranges:
            chain.append(producer.inputs[0])
        private = all(len(self._consumers[n]) == 1 and n not in self._facts for n in chain)
        generated = chain[-1] in self._roles and chain[-1] not in self._spec.values
        return chain if private and generated else []

    def _keep_floats(self, node: Node) -> None:
        """Stores a node's tensors from the float run, for hardware that holds floats."""
        for name, values in self._floats(node).items():
            if name not in self._facts:
                self._record(name, values)
        result = self._reals[node.output]
        self._record(node.output, result, commonest_share=commonest_share(result))

    def _run_integer(self, node: Node) -> None:
        for name in node.inputs:
            if name not in self._raws:
                raw, saturations = to_raw(self._real(name), self._graph.tensors[name].number)
                masked = self._masked(name, raw)
                if masked is not None and saturations:
                    dtype = self._graph.tensors[name].number
                    saturations = to_raw(self._real(name)[~masked], dtype)[1]
                self._record(name, raw, saturations=saturations, peak=self._peak(name, masked))
        result, *unsaturated = self._machine.run(self._graph, node, self._raws)
        tensor = self._graph.tensors[node.output]
        masked = self._masked(node.output, result)
        facts: dict[str, Any] = {"peak": self._peak(node.output, masked)}
        for wide in unsaturated:
            saturated = wide != result
            # A softmax takes its maximum from masked logits too.
            operand = self._masked(node.inputs[0], self._raws[node.inputs[0]])
            for harmless in (masked, operand if node.part_of else None):
                if harmless is not None and harmless.shape == saturated.shape:
                    saturated &= ~harmless
            facts["saturations"] = int(np.count_nonzero(saturated))
        if node.output in self._spec.keep:
            facts["commonest_share"] = commonest_share(result)
        if self._model.is_float and node.output == node.origin and self._is_reported(node):
            real, kept = self._reals[node.output], ... if masked is None else ~masked
            facts["error"] = relative_error(result[kept], real[kept], tensor.number.step)
        if (terms := count_terms(self._graph, node)) > 1 and not tensor.number.wraps:
            data, weights = (self._raws[name] for name in node.inputs)
            facts["may_overflow"] = may_overflow(data, weights, terms)
        self._record(node.output, result, **facts)
        self._stress.follow(node, self._raws)

    def _masked(self, name: str, raw: NDArray[Any]) -> NDArray[np.bool_] | None:
        """The places of a mask in both runs, whose difference there is no loss of precision."""
        if name not in self._maskable:
            return None
        return find_masked(raw, self._real(name), self._graph.tensors[name].number)

    def _peak(self, name: str, masked: NDArray[np.bool_] | None) -> float | None:
        if name not in self._model.tensors or self._model.tensors[name].number.wraps:
            return None
        real = self._real(name) if masked is None else self._real(name)[~masked]
        peak = float(max(real.max(initial=0), -real.min(initial=0)))
        return peak if peak < FLOAT_MAX else FLOAT_MAX

    def _is_reported(self, node: Node) -> bool:
        return node.output in self._spec.keep or find_op(node.op).view

    def _record(self, name: str, raw: NDArray[Any], **facts: Any) -> None:
        self._raws[name] = raw
        stored = self._artifacts.put_array(raw) if name in self._spec.keep else None
        self._facts[name] = TensorFacts(raw=stored, **facts)

    def _check_reader(self) -> None:
        """Compares with runs that do not depend on the farm's reading of the model."""
        spec, ours = self._spec, self._reals if self._model.is_float else self._raws
        if spec.original:
            sources = {name: self._real(name) for name in self._model.sources}
            content = self._artifacts.path(spec.original).read_bytes()
            theirs = run_original(spec.runtime, content, sources)
            require_agreement(self._model, ours, theirs, spec.runtime)
        if spec.expected:
            theirs = {name: self._artifacts.array(one) for name, one in spec.expected.items()}
            advice = "check that the model was exported faithfully, and had these inputs"
            require_agreement(self._model, ours, theirs, "the expected result", advice)
