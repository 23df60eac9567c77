"""Shrinks a network, and has each variant lowered anew. TVM says what it should give."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from farm.diagnose.cases import SCREENED_CYCLES, Case, Remedy, observe, simulations_to_rerun
from farm.diagnose.minimization import flatten_rows, minimize
from farm.diagnose.reduction import graphs
from farm.errors import InputError, ReferenceRunError, UnsupportedError
from farm.execute import Context
from farm.graph import Graph, parse_dtype
from farm.lowering import WIDE_LANES
from farm.models import Model
from farm.numerics import quantize, source_roles
from farm.plan import Request, make_plan
from farm.reference import Reference, ReferenceSpec, value_reader
from farm.targets import DEFAULT_LANES

_log = logging.getLogger(__name__)

# Zero there would be a division by zero, which is another subject.
_NEVER_ZERO = ("divisor", "variance", "positive")
_STEPWISE_EXTENT = 8
_FEW_ELEMENTS = 200
_SCREENED_LIMIT = 4 * SCREENED_CYCLES


@dataclass(frozen=True)
class Specimen:
    """A model with a value for every source, and how it is to be lowered."""

    model: Model
    request: Request


def count_elements(model: Model) -> int:
    """Those of a model's sources and outputs."""
    graph = model.graph
    return sum(graph.tensors[name].size for name in (*graph.sources, *graph.outputs))


def asked_again(case: Case, context: Context, front_end: str) -> Case:
    """The case's layer as another front end writes it. Raises UnsupportedError if it declines."""
    reducer = NetworkReducer(case, context, None, 0)
    request = structs.replace(reducer.first.request, front_end=front_end)
    return reducer.case_for(Specimen(reducer.first.model, request), internal_memories=False)


class NetworkReducer:
    """Shrinks a failing layer. `best` holds the smallest specimen so far, in case time runs out."""

    def __init__(self, case: Case, context: Context, remedy: Remedy | None, seconds: float) -> None:
        """Starts from a case. If its cycles are wrong, `remedy` says what a variant should take.

        After `seconds` it stops as soon as the model is small, to leave time for the Calyx text.
        """
        self._enough_at = time.monotonic() + seconds
        assert case.origin
        self._case, self._context, self._remedy = case, context, remedy
        self._origin, self._spec = case.origin, case.origin.spec
        self._internal_memories = False
        self.trials = 0
        request = structs.replace(case.request, layer=None, input=None, weights=None, expect=None)
        if request.front_end:
            request = structs.replace(request, fill_in=False, lanes=None, schedule="pipelined")
        elif case.tile.is_wide:
            # A smaller model would not get them by default.
            request = structs.replace(request, lanes=WIDE_LANES)
        self._cut = self._cutter(self._spec, case.reference)
        every = [node.origin for node in self._integer_graph(self._spec.graph).nodes]
        self.first = Specimen(self._cut(every if request.whole else self._layer_nodes()), request)
        self.best = self.first

    def shrink(self, internal_memories: bool = False) -> None:
        """Shrinks until no cut helps. With `internal_memories`, each shape needs its own build."""
        self._internal_memories = internal_memories
        if self.failing_case(self.first, internal_memories) is None:
            return
        self.best = self.first
        if self.best.request.whole and (nodes := self._layer_nodes()):
            self._accept(self._cut(nodes))
        self._shrink_lanes()
        # Most faults show at any size, and then all later trials are short.
        if (smallest := graphs.capped(self.best.model, 1)) is not self.best.model:
            self._accept(smallest)
        while True:
            before = self.best
            self._shrink_nodes()
            self._shrink_shapes()
            for place in graphs.unusual_attributes(self.best.model.graph):
                self._accept(graphs.with_default(self.best.model, *place))
            if self.best is before:
                break
        if self.best.request.whole:
            self._accept(self.best.model, whole=False)
        self._shrink_data()

    def case_for(self, specimen: Specimen, internal_memories: bool) -> Case:
        """Plans a specimen as a case. Raises InputError or ReferenceRunError if it cannot."""
        compiler, workspace = self._case.build.compiler, self._context.workspace
        request = specimen.request
        if request.schedule == "pipelined" and not request.front_end:
            # A large layer that failed on another target must not get Verilator's wide lanes.
            request = structs.replace(request, lanes=request.lanes or DEFAULT_LANES)
        plan = make_plan(request, workspace, compiler, specimen.model, internal_memories)
        assert plan.reference
        for refusal in filter(None, (layer.refusal for layer in plan.layers)):
            raise UnsupportedError(refusal)
        return replace(
            self._case,
            simulations=simulations_to_rerun(
                {n: w for n, w in plan.simulations.items() if not w.stress}
            ),
            request=plan.request,
            reference=self._context.tvm.reference(plan.reference),
            cycles=None,
        )

    def failing_case(
        self, specimen: Specimen, internal_memories: bool, *, screened: bool = False
    ) -> Case | None:
        """The specimen's case, or None unless it fails as the original does.

        If `screened`, Icarus may decide on a short case, which saves a build.
        """
        self.trials += 1
        try:
            case = self.case_for(specimen, internal_memories)
        except (InputError, ReferenceRunError):
            return None
        symptom = self._case.failure.symptom
        if symptom.is_about_cycles:
            assert self._remedy
            if not (sound := observe(self._remedy.applied(case), self._context)).passed:
                return None
            case = replace(case, cycles=sound.cycles)
        if screened and symptom.is_about_values and case.tile.estimated_cycles <= SCREENED_CYCLES:
            seen = observe(case.screened(_SCREENED_LIMIT), self._context)
            if seen.passed or seen.symptom == symptom:
                return None if seen.passed else replace(case, failure=seen)
        seen = observe(case, self._context)
        return replace(case, failure=seen) if seen.symptom == symptom else None

    def _accept(self, model: Model | None, **options: Any) -> bool:
        small = count_elements(self.best.model) <= _FEW_ELEMENTS
        if model is None or (small and time.monotonic() > self._enough_at):
            return False
        specimen = Specimen(model, structs.replace(self.best.request, **options))
        # The farm's own kernels serve any shape, but a front end writes a new program for each.
        screened = bool(self._case.front_end) and not self._internal_memories
        if self.failing_case(specimen, self._internal_memories, screened=screened) is None:
            return False
        if model.graph != self.best.model.graph:
            elements = sum(tensor.size for tensor in model.graph.tensors.values())
            _log.info("still fails with %d op(s), %d elements", len(model.graph.nodes), elements)
        self.best = specimen
        return True

    def _integer_graph(self, graph: Graph) -> Graph:
        return quantize(graph, parse_dtype(self._spec.format), self._spec.fold).graph

    def _layer_nodes(self) -> list[str]:
        parts = self._integer_graph(self._spec.graph).producers()
        return [parts[name].origin for name in self._origin.tensors if name in parts]

    def _cutter(self, spec: ReferenceSpec, reference: Reference) -> Callable[[list[str]], Model]:
        """Cuts nodes out of a model, and feeds them the very integers that `reference` holds."""
        model = Model(self._origin.model, spec.graph)
        known = {name for name, facts in reference.tensors.items() if facts.raw}
        value = value_reader(spec, reference, self._context.artifacts)
        return lambda names: graphs.with_nodes(model, dict.fromkeys(names), known, value)

    def _shrink_lanes(self) -> None:
        """Tries fewer lanes. This comes first, since narrow kernels build faster."""
        request = self.best.request
        if request.schedule == "pipelined" and not request.front_end:
            fewer = (lanes for lanes in (1, 2, 8) if lanes < (request.lanes or DEFAULT_LANES))
            any(self._accept(self.best.model, lanes=lanes) for lanes in fewer)

    def _shrink_nodes(self) -> None:
        model = self.best.model
        if len(model.graph.nodes) == 1:
            return
        integers, put = self._integer_graph(model.graph), self._context.artifacts.put_array
        everything = structs.replace(
            self._spec,
            graph=model.graph,
            values={name: put(values) for name, values in model.values.items()},
            keep=tuple(integers.tensors),
            original=None,
            expected={},
            stressed={},
        )
        cut = self._cutter(everything, self._context.tvm.reference(everything))

        def suffices(names: list[str]) -> bool:
            part = cut(names)
            return len(part.graph.nodes) < len(self.best.model.graph.nodes) and self._accept(part)

        minimize(list(dict.fromkeys(node.origin for node in integers.nodes)), suffices, least=1)

    def _shrink_shapes(self) -> None:
        for most in (1, 2, 4):
            smaller = graphs.capped(self.best.model, most)
            if smaller is not self.best.model and self._accept(smaller):
                break
        for axis, _ in graphs.axes(self.best.model):
            leaps = True
            while any(map(self._accept, self._shorter(*axis, leaps))):
                leaps = False

    def _shorter(self, source: str, axis: int, leaps: bool) -> Iterator[Model | None]:
        """Cuts an axis from either end, since a failure may depend on one value."""
        model = self.best.model
        extent = model.graph.tensors[source].shape[axis]
        steps = [-(-extent // 2), extent - max(extent // _STEPWISE_EXTENT, 1)]
        cuts = [(1, False)] * leaps + [(size, end) for size in steps for end in (False, True)]
        for size, keep_end in dict.fromkeys(cuts):
            if 0 < size < extent:
                yield graphs.resized(model, source, axis, size, keep_end)

    def _shrink_data(self) -> None:
        for name, role in source_roles(self.best.model.graph).items():
            accept = partial(self._accept_values, name)
            flatten_rows(self.best.model.values[name].reshape(-1), role in _NEVER_ZERO, accept)
            values = self.best.model.values[name]
            # Away from zero, so that no divisor vanishes.
            rounded = (np.sign(values) * np.ceil(np.abs(values))).astype(values.dtype)
            if (rounded != values).any():
                accept(rounded)

    def _accept_values(self, name: str, values: NDArray[Any]) -> bool:
        model = self.best.model
        shaped = np.asarray(values).reshape(model.graph.tensors[name].shape)
        return self._accept(replace(model, values={**model.values, name: shaped}))
