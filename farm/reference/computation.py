"""TVM's float run and integer run of a model, side by side."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from farm.artifacts import Artifacts
from farm.graph import (
    FLOAT,
    FLOAT_MAX,
    Graph,
    Node,
    find_op,
    holds_scores,
    index_limits,
    is_quantized,
    maskable_tensors,
    parse_dtype,
)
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
from farm.reference.floats import as_floats, float_node
from farm.reference.integers import integer_node
from farm.reference.machine import CompiledNodes, count_terms
from farm.reference.originals import require_agreement, require_near, run_original
from farm.reference.records import Reference, ReferenceSpec, TensorFacts
from farm.reference.stress import StressRun


def compute_reference(spec: ReferenceSpec, artifacts: Artifacts) -> Reference:
    return _ReferenceRun(spec, artifacts).finish()


class _ReferenceRun:
    """Runs a model node by node, and frees each tensor after its last use.

    A quantized model's float run goes on from the codes of its integer run. Otherwise each tie
    that the two round apart would grow into an error that says nothing of the number format.
    """

    def __init__(self, spec: ReferenceSpec, artifacts: Artifacts) -> None:
        self._spec, self._artifacts, self._model = spec, artifacts, spec.graph
        self._quantized = quantize(spec.graph, parse_dtype(spec.format), spec.fold)
        self._graph, self._folded = self._quantized.graph, self._quantized.folded
        real_nodes = tuple(node for node in spec.graph.nodes if not spec.graph.is_integer(node))
        self._in_floats = structs.replace(as_floats(spec.graph), nodes=real_nodes)
        floats = [(graph, float_node) for graph in (self._in_floats, self._folded)]
        self._holds_floats = spec.format == FLOAT and self._model.is_float
        integers = [] if self._holds_floats else [(self._graph, integer_node)]
        self._machine = CompiledNodes([*floats, *integers])
        self._stress = StressRun(spec, self._graph, self._machine, artifacts)
        self._roles, self._limits = source_roles(self._model), index_limits(self._model)
        self._maskable = maskable_tensors(self._model)
        self._producers, self._consumers = self._model.producers(), self._model.consumers()
        self._folds = self._folded.producers()
        self._reals: dict[str, NDArray[Any]] = {}
        self._raws: dict[str, NDArray[Any]] = {}
        self._facts: dict[str, TensorFacts] = {}
        self._scores: dict[str, str] = {}
        self._has_codes = is_quantized(self._model)
        self._parts: dict[str, list[Node]] = {node.output: [] for node in self._model.nodes}
        for part in self._graph.nodes:
            self._parts[part.origin].append(part)

    def finish(self) -> Reference:
        uses = Counter(name for node in self._model.nodes for name in node.inputs)
        for node in self._model.nodes:
            parts = self._parts[node.output]
            if not self._model.is_integer(node):
                self._run_float(node)
            for part in parts:
                (self._keep_floats if self._holds_floats else self._run_integer)(part)
            if parts and self._model.tensors[node.output].number.wraps:
                self._reals[node.output] = self._raws[node.output]
            if self._model.has_reals and not self._has_codes:
                self._keep_scores(node.output, self._reals)
            uses.subtract(node.inputs)
            if not (self._spec.original or self._spec.expected):
                self._release(part.output for part in parts[:-1])
                self._release(name for name in node.inputs if not uses[name])
        self._check_reader()
        return Reference(self._facts, self._stress.stored, self._scores)

    def _keep_scores(self, name: str, tensors: Mapping[str, NDArray[Any]]) -> None:
        if name in self._model.outputs and holds_scores(self._model.tensors[name].shape):
            self._scores[name] = self._artifacts.put_array(tensors[name])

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
                self._reals[name] = self._compute(self._folded, node)
        return self._reals[name]

    def _floats(self, graph: Graph, node: Node) -> dict[str, NDArray[Any]]:
        """A node's operands in the float run, where only indices and codes are integers."""
        return {
            n: np.asarray(self._real(n), storage_type(graph.tensors[n].number)) for n in node.inputs
        }

    def _compute(self, graph: Graph, node: Node) -> NDArray[Any]:
        """A node's result in floats. Codes are not yet rounded."""
        return self._machine.run(graph, node, self._floats(graph, node))[-1]

    def _run_float(self, node: Node) -> None:
        result = self._compute(self._in_floats, node)
        if (weights := self._adjustable_weights(node)) and (gain := weight_gain(result)) != 1:
            result = result * np.float32(gain)
            for name in set(weights) & self._reals.keys():
                # Rearranged weights may share their memory, and must not be scaled twice.
                place = self._reals[name] if len(weights) == 1 else None
                self._reals[name] = np.multiply(self._reals[name], np.float32(gain), out=place)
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
        is_real = not self._model.tensors[chain[-1]].number.wraps
        return chain if private and generated and is_real else []

    def _keep_floats(self, node: Node) -> None:
        """Stores a node's tensors from the float run, for hardware that holds floats."""
        for name, values in self._floats(self._model, node).items():
            if name not in self._facts:
                self._record(name, values, peak=self._peak(name, None))
        result = self._reals[node.output]
        facts = {"commonest_share": commonest_share(result), "peak": self._peak(node.output, None)}
        self._record(node.output, result, **facts)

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
        if node.output == node.origin and self._is_reported(node):
            facts["error"] = self._error(self._producers[node.output], result, masked)
        if (terms := count_terms(self._graph, node)) > 1 and not tensor.number.wraps:
            data, weights = (self._raws[name] for name in node.inputs)
            facts["may_overflow"] = may_overflow(data, weights, terms)
        self._record(node.output, result, **facts)
        self._stress.follow(node, self._raws)

    def _error(
        self, node: Node, raw: NDArray[Any], masked: NDArray[np.bool_] | None
    ) -> float | None:
        if self._model.is_integer(node):
            return None
        real, kept = self._reals[node.output], ... if masked is None else ~masked
        if find_op(node.op).codes == "makes":
            # The model itself rounds, so only what is more than half a step off is an error.
            codes, zero = raw.astype(np.float64), node.attributes.get("zero_point", 0)
            return relative_error(codes - zero, codes.clip(real - 0.5, real + 0.5) - zero)
        return relative_error(raw[kept], real[kept], self._graph.tensors[node.output].number.step)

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
        op = find_op(self._producers[node.output].op)
        return node.output in self._spec.keep or find_op(node.op).view or op.codes == "makes"

    def _record(self, name: str, raw: NDArray[Any], **facts: Any) -> None:
        self._raws[name] = raw
        stored = self._artifacts.put_array(raw) if name in self._spec.keep else None
        self._facts[name] = TensorFacts(raw=stored, **facts)

    def _check_reader(self) -> None:
        """Compares with runs that do not depend on the farm's reading of the model."""
        spec, ours = self._spec, dict(self._reals)
        if spec.original:
            # The file's own weights and scales are values too, though they were folded away.
            sources = {name: self._real(name) for name in (*self._model.sources, *spec.values)}
            content = self._artifacts.path(spec.original).read_bytes()
            theirs = run_original(spec.runtime, content, sources)
            followed = self._follow(theirs) if self._has_codes else ours
            require_agreement(self._model, followed, theirs, spec.runtime)
            for name in self._model.outputs if self._has_codes else ():
                self._keep_scores(name, theirs)
        if spec.expected:
            theirs = {name: self._artifacts.array(one) for name, one in spec.expected.items()}
            advice = "check that the model was exported faithfully, and had these inputs"
            require = require_near if self._has_codes else require_agreement
            require(self._model, ours, theirs, "the expected result", advice)

    def _follow(self, theirs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """The float run again, but each node goes on from a witness's codes."""
        ours = {}
        for node in self._model.nodes:
            name, tensor = node.output, self._model.tensors[node.output]
            if self._model.is_integer(node):
                for part in self._parts[name]:
                    self._raws[part.output] = self._machine.run(self._graph, part, self._raws)[0]
                result = ours[name] = self._raws[name] if self._parts[name] else self._real(name)
            else:
                operands = self._floats(self._in_floats, node)
                results = self._machine.run(self._in_floats, node, operands)
                result, ours[name] = results[0], results[-1]
            if tensor.number.wraps:
                is_shown = name in theirs and theirs[name].shape == tensor.shape
                codes = theirs[name] if is_shown else result
                result = self._raws[name] = codes.astype(storage_type(tensor.number))
            self._reals[name] = result
        return ours
