"""A model as one Relax function, so that passes can work across nodes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tvm
from numpy.typing import NDArray
from tvm import relax

from farm.artifacts import Artifacts
from farm.graph import Graph, find_op, find_storage, is_quantized, judged_tensors, parse_dtype
from farm.numerics import quantize, relative_error
from farm.reference.computation import compute_reference
from farm.reference.floats import as_floats, float_node, run_float
from farm.reference.integers import integer_node
from farm.reference.machine import Expression, Translate
from farm.reference.records import ReferenceSpec, value_reader

Arrays = Mapping[str, NDArray[Any]]

TARGET = tvm.target.Target({"kind": "llvm", "opt-level": 0})
# A pass may reorder the float run's sums, which moves a tensor by less than this relative norm.
_FLOAT_DRIFT = 1e-4


class _Half:
    """The integer graph or the float one, with what it gives when it is run node by node."""

    def __init__(self, graph: Graph, translate: Translate, known: Arrays, results: Iterable[str]):
        self.graph, self.translate = graph, translate
        self.sources = {name: known[name] for name in graph.sources}
        self.expected = {name: known[name] for name in sorted(results)}

    def emit(self, builder: Any, sources: Mapping[str, Expression]) -> list[Expression]:
        graph, made = self.graph, dict(sources)
        for node in graph.nodes:
            operands, result = [made[name] for name in node.inputs], graph.tensors[node.output]
            if find_op(node.op).view:
                value = relax.op.reshape(operands[0], result.shape)
            else:
                types = [graph.tensors[name] for name in node.inputs]
                value = self.translate(node, operands, types, result)[0]
            made[node.output] = builder.emit(value)
        return [made[name] for name in self.expected]


class WholeGraph:
    """A Relax module that computes a model's outputs and logits, in integers and in floats."""

    def __init__(self, spec: ReferenceSpec, artifacts: Artifacts) -> None:
        model, reference = spec.graph, compute_reference(spec, artifacts)
        graph = quantize(model, parse_dtype(spec.format), spec.fold).graph
        raws = {name: artifacts.array(f.raw) for name, f in reference.tensors.items() if f.raw}
        judged, storage = judged_tensors(model), find_storage(graph)
        stored = {storage[name] for name in judged & storage.keys()}
        self._halves = [_Half(graph, integer_node, raws, stored)]
        if model.has_reals and not is_quantized(model):
            read, model = value_reader(spec, reference, artifacts), as_floats(model)
            reals = run_float(model, {name: read(name) for name in model.sources})
            self._halves.append(_Half(model, float_node, reals, judged))
        self._inputs = [(half, name) for half in self._halves for name in half.graph.inputs]
        self._weights = [(half, name) for half in self._halves for name in half.graph.parameters]

    def module(self, constant_weights: bool) -> Any:
        builder, variables = relax.BlockBuilder(), []
        sources: dict[_Half, dict[str, Expression]] = {half: {} for half in self._halves}
        for at, (half, name) in enumerate(self._inputs + self._weights):
            array = half.sources[name]
            if constant_weights and at >= len(self._inputs):
                sources[half][name] = relax.const(array, str(array.dtype))
            else:
                variables.append(
                    relax.Var(f"x{at}", relax.TensorType(array.shape, str(array.dtype)))
                )
                sources[half][name] = variables[-1]
        with builder.function("main", variables, {"num_input": len(self._inputs)}):
            with builder.dataflow():
                results = [r for half in self._halves for r in half.emit(builder, sources[half])]
                output = builder.emit_output(relax.Tuple(results))
            builder.emit_func_output(output)
        return builder.get()

    def find_difference(self, lowered: Any, constant_weights: bool) -> str | None:
        """Compiles and runs a module on which Relax's passes are all done."""
        machine = relax.VirtualMachine(tvm.compile(lowered, TARGET, relax_pipeline=None), tvm.cpu())
        weights = [] if constant_weights else _tensors(self._weights)
        if "main_transform_params" in lowered:
            weights = list(machine["main_transform_params"](weights))
        if any(isinstance(p.ty, relax.TupleType) for p in lowered["main"].params):
            weights = [weights]
        results = machine["main"](*_tensors(self._inputs), *weights)
        wanted = [entry for half in self._halves for entry in half.expected.items()]
        differences = (
            describe_difference(name, expected, actual.numpy())
            for (name, expected), actual in zip(wanted, results, strict=True)
        )
        return next(filter(None, differences), None)


def describe_difference(name: str, expected: NDArray[Any], actual: NDArray[Any]) -> str | None:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"the type of {name} changed"
    if expected.dtype.kind != "f":
        return None if np.array_equal(actual, expected) else f"the integers of {name} changed"
    finite = np.isfinite(expected)
    if np.array_equal(actual[~finite], expected[~finite], equal_nan=True) and (
        relative_error(actual[finite], expected[finite]) <= _FLOAT_DRIFT
    ):
        return None
    return f"the floats of {name} changed"


def _tensors(sources: Sequence[tuple[_Half, str]]) -> list[Any]:
    return [tvm.runtime.tensor(np.asarray(half.sources[name], order="C")) for half, name in sources]
