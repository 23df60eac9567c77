"""Plans the check of a user's own design against the model that it claims to compute."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from farm.calyx import read_futil
from farm.design import Memory
from farm.errors import InputError, listing, located
from farm.frontend import Piece
from farm.graph import Graph, find_op, judged_tensors, must_vary
from farm.models import Model
from farm.plan.draft import Draft
from farm.plan.front_ends import CYCLE_SECONDS, CYCLES_PER_STEP
from farm.plan.keys import design_key
from farm.plan.pairings import (
    Pairing,
    as_input,
    as_output,
    as_spare,
    check_fit,
    first_gap,
    read_binds,
)
from farm.plan.records import Binding, Output, PlannedLayer, Tile
from farm.plan.request import Request
from farm.targets import traits_of


def plan_design(
    model: Model, graph: Graph, request: Request, target: str, draft: Draft
) -> tuple[str, ...]:
    """`graph` is the model's integer form. Returns the tensors that the reference must keep."""
    for option in ("layer", "whole", "lanes"):
        if getattr(request, option):
            raise InputError(f"--{option} is for the farm's own lowering; drop it, or --design")
    design = read_futil(Path(request.design or ""))
    with located(request.design):
        pairs = _pair(design.memories, model, request.bind)
        for memory in design.memories:
            if pairing := pairs.get(memory.name):
                check_fit(memory, pairing, graph.tensors[pairing.tensor])
        bound = tuple(dict.fromkeys(pairing.tensor for pairing in pairs.values()))
        for name in bound:
            gap = first_gap(name, graph.tensors[name].shape, pairs.values())
            if gap and name in graph.outputs:
                raise InputError(f"no memory holds {gap}; --bind every element of an output")
            if gap and name not in graph.sources:
                draft.notices.append(f"compared only in part, since no memory holds {gap}")
    if spare := [memory.name for memory in design.memories if memory.name not in pairs]:
        draft.notices.append(
            f"bound to no tensor, so neither filled nor compared: {listing(spare)}"
        )
    memories, bindings = [], []
    for memory in design.memories:
        memory, binding = _bind(memory, pairs.get(memory.name), graph, request)
        memories.append(memory)
        bindings.append(binding)

    pieces = [Piece.of(graph, node) for node in graph.nodes if not find_op(node.op).view]
    cycles = CYCLES_PER_STEP * sum(piece.steps for piece in pieces)
    program = design.store(draft.artifacts, tuple(memories))
    limit = request.cycle_limit or max(traits_of(request.target).cycle_limit, 10 * cycles)
    whole = design.path.name
    draft.add_tile(
        Tile(
            layer=whole,
            program=draft.add_program(program),
            bindings=tuple(bindings),
            cycle_limit=limit,
            estimated_cycles=cycles,
            seconds=cycles * CYCLE_SECONDS,
        )
    )
    _describe_tensors(model.graph, graph, set(bound), request, draft)
    key = design_key(program, draft.data_identity, target)
    macs = sum(piece.macs for piece in pieces)
    draft.layers.append(PlannedLayer(name=whole, macs=macs, baseline_key=key, request=request))
    return bound


def _bind(
    memory: Memory, pairing: Pairing | None, graph: Graph, request: Request
) -> tuple[Memory, Binding]:
    if pairing is None:
        return as_spare(memory)
    name, tensor = pairing.tensor, graph.tensors[pairing.tensor]
    if name in graph.sources:
        memory, binding = as_input(memory, pairing.window(tensor, name))
    else:
        # Another front end rounds in its own way, but integers have only one answer.
        tolerance = 0 if tensor.number.wraps else request.allowed_error
        memory, binding = as_output(memory, pairing.window(tensor, name), tolerance, name)
    # Front ends sum into memories that fud's data has zeroed. The harness still sees a word that
    # is never written.
    return memory, structs.replace(binding, zeroed=True)


def _describe_tensors(
    model: Graph, graph: Graph, bound: set[str], request: Request, draft: Draft
) -> None:
    judged, varying = judged_tensors(model), must_vary(model, draft.own_data)
    for node in model.nodes:
        name, tensor = node.output, graph.tensors[node.output]
        if name in bound:
            layer = PlannedLayer(
                name=name,
                ops=(node.op,),
                output=name,
                shape=tensor.shape,
                tensors=(name,),
                judged=(name,) if name in judged else (),
                must_vary=name in varying,
                request=request,
            )
            draft.layers.append(layer)
        if name in model.outputs:
            draft.outputs[name] = Output(name, tensor.shape, tensor.dtype)


def _pair(memories: Sequence[Memory], model: Model, binds: Sequence[str]) -> dict[str, Pairing]:
    """The tensor for each memory: as `--bind` says, else by name, else by a like name."""
    graph, names = model.graph, [memory.name for memory in memories]
    pairs = read_binds(binds, names, graph.tensors, "--bind")
    alike = defaultdict(list)
    for name in graph.tensors:
        alike[_identifier(name)].append(name)
    for memory in names:
        candidates = [memory] if memory in graph.tensors else alike[_identifier(memory)]
        if len(candidates) == 1:
            pairs.setdefault(
                memory, Pairing.whole(candidates[0], graph.tensors[candidates[0]].shape)
            )
    # A constant that the model spells out may be built into the design.
    fed = [name for name in graph.sources if name not in model.values or name in model.files]
    bound = {pairing.tensor for pairing in pairs.values()}
    if unbound := [name for name in (*fed, *graph.outputs) if name not in bound]:
        free = listing(name for name in names if name not in pairs)
        raise InputError(
            f"no memory is named after {listing(unbound)}; "
            f"pair each with --bind MEMORY=TENSOR (free memories: {free})"
        )
    return pairs


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name).lstrip("_")
