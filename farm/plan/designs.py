"""Plans the check of a user's own design against the model that it claims to compute."""

import re
from collections import defaultdict
from math import prod
from pathlib import Path

from msgspec import structs

from farm.calyx import read_futil
from farm.design import Memory
from farm.errors import InputError, listing, located
from farm.graph import Graph, Tensor, judged_tensors, must_vary
from farm.lowering import TensorSlice, count_macs, find_stages
from farm.models import Model
from farm.plan.draft import Draft
from farm.plan.keys import design_key
from farm.plan.records import Binding, Output, PlannedLayer, Tile
from farm.plan.request import Request
from farm.targets import traits_of

# Calyx's own Relay front end takes about 30 cycles for each step of a loop nest.
_CYCLES_PER_STEP = 30


def plan_design(
    model: Model, graph: Graph, request: Request, target: str, draft: Draft
) -> tuple[str, ...]:
    """`graph` is the model's integer form. Returns the tensors that the reference must keep."""
    for option in ("layer", "whole", "lanes"):
        if getattr(request, option):
            raise InputError(f"--{option} is for the farm's own lowering; drop it, or --design")
    design = read_futil(Path(request.design or ""))
    with located(request.design):
        tensors = _pair(design.memories, model, request.bind)
        for memory in design.memories:
            if memory.name in tensors:
                _check_fit(memory, tensors[memory.name], graph.tensors[tensors[memory.name]])
    if spare := [memory.name for memory in design.memories if memory.name not in tensors]:
        draft.notices.append(
            f"bound to no tensor, so neither filled nor compared: {listing(spare)}"
        )

    memories, bindings = [], []
    for memory in design.memories:
        # Front ends sum into memories that fud's data has zeroed. The harness still sees a word
        # that is never written.
        binding = Binding(words=prod(memory.shape), zeroed=True)
        if name := tensors.get(memory.name):
            tensor = graph.tensors[name]
            window = TensorSlice(
                name, tensor.dtype, tensor.shape, (0,) * len(tensor.shape), tensor.shape
            )
            if name in graph.sources:
                memory, binding = (
                    structs.replace(memory, role="input"),
                    structs.replace(binding, load=window),
                )
            else:
                # Another front end rounds in its own way, but integers have only one answer.
                tolerance = 0 if tensor.number.wraps else request.allowed_error
                memory = structs.replace(memory, role="output")
                binding = structs.replace(binding, expect=window, tolerance=tolerance, layer=name)
        memories.append(memory)
        bindings.append(binding)

    nests = [stage.nest for stage in find_stages(graph, fuse=False)]
    cycles = _CYCLES_PER_STEP * sum(nest.steps for nest in nests)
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
            seconds=cycles * 100e-9,
        )
    )
    _describe_tensors(model.graph, graph, set(tensors.values()), request, draft)
    key = design_key(program, draft.data_identity, target)
    macs = sum(map(count_macs, nests))
    draft.layers.append(PlannedLayer(name=whole, macs=macs, baseline_key=key, request=request))
    return tuple(dict.fromkeys(tensors.values()))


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


def _pair(memories: tuple[Memory, ...], model: Model, binds: tuple[str, ...]) -> dict[str, str]:
    """The tensor for each memory: as `--bind` says, else by name, else by a like name."""
    graph, names = model.graph, [memory.name for memory in memories]
    pairs: dict[str, str] = {}
    for bind in binds:
        memory, _, tensor = bind.partition("=")
        tensor = tensor if tensor in graph.tensors else tensor.removeprefix("%")
        if memory not in names:
            raise InputError(f"--bind {bind} names no @external memory; there are {listing(names)}")
        if tensor not in graph.tensors:
            raise InputError(
                f"--bind {bind} names no tensor; the model has {listing(graph.tensors)}"
            )
        if pairs.setdefault(memory, tensor) != tensor:
            raise InputError(f"--bind gives {memory} two tensors; keep one")
    alike = defaultdict(list)
    for name in graph.tensors:
        alike[_identifier(name)].append(name)
    for memory in names:
        candidates = [memory] if memory in graph.tensors else alike[_identifier(memory)]
        if len(candidates) == 1:
            pairs.setdefault(memory, candidates[0])
    # A constant that the model spells out may be built into the design.
    fed = [name for name in graph.sources if name not in model.values or name in model.files]
    bound = set(pairs.values())
    if unbound := [name for name in (*fed, *graph.outputs) if name not in bound]:
        free = listing(name for name in names if name not in pairs)
        raise InputError(
            f"no memory is named after {listing(unbound)}; "
            f"pair each with --bind MEMORY=TENSOR (free memories: {free})"
        )
    return pairs


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name).lstrip("_")


def _check_fit(memory: Memory, name: str, tensor: Tensor) -> None:
    extents = [[extent for extent in shape if extent > 1] for shape in (memory.shape, tensor.shape)]
    if prod(memory.shape) != tensor.size or (len(extents[0]) > 1 and extents[0] != extents[1]):
        raise InputError(
            f"memory {memory.name} has shape {list(memory.shape)}, but {name!r} has "
            f"{list(tensor.shape)}; give it that shape, or one dimension of {tensor.size}"
        )
    if memory.width != tensor.number.width:
        remedy = "change one of them" if tensor.number.wraps else "give the design's --format"
        raise InputError(
            f"memory {memory.name} is {memory.width} bits wide, but {name!r} is {tensor.dtype}; "
            f"{remedy}"
        )
