"""Turns a request into a plan. Whatever can be refused is refused here, before any work."""

import math
import os
from collections.abc import Callable
from pathlib import Path

from msgspec import structs

from farm.artifacts import Workspace
from farm.calyx import check_flags, with_library
from farm.errors import InputError
from farm.frontend import with_paths_from
from farm.graph import Graph, maskable_tensors
from farm.lowering import WIDE_LANES
from farm.models import ZOO, Model, load_model
from farm.numerics import find_masked, first_outside, quantize
from farm.plan.designs import plan_design
from farm.plan.draft import Draft
from farm.plan.formats import (
    check_format,
    common_format,
    name_format,
    with_formats,
    with_own_formats,
)
from farm.plan.front_ends import FrontEndPlanner, check_front_end_options
from farm.plan.keys import data_key
from farm.plan.network import NetworkPlanner
from farm.plan.plan import Plan, target_spec
from farm.plan.request import MAX_LANES, Request
from farm.plan.snapshots import is_snapshot, plan_snapshots
from farm.plan.suites import is_runt_file, plan_runt_file
from farm.plan.tasks import Build, ComputeReference, Simulate
from farm.reference import ReferenceSpec
from farm.targets import TARGETS, Capacity, TargetSpec, TileSize, Traits, read_test_modules
from farm.toolchain import Compiler, open_runtime, resolve_compiler


def make_plan(
    request: Request,
    workspace: Workspace,
    compiler: Compiler | None = None,
    model: Model | None = None,
    internal_memories: bool = False,
    capacity: Capacity | None = None,
    ask_front_end: bool = True,
) -> Plan:
    """Plans a request. `compiler`, `model` and `capacity` stand in for those that it names.

    With `internal_memories`, every design holds its memories, as Calyx's own tools need.
    Without `ask_front_end`, a front end's programs are blanks, and only the estimates are of use.
    """
    _check_options(request)
    capacity = capacity or find_capacity(request, workspace)
    tests = read_test_modules(request.cocotb_tests)
    draft = Draft(workspace.artifacts)
    if model is None and is_runt_file(request):
        plan_runt_file(request, draft)
        name, reference, number_format = Path(request.model).name, None, ""
    elif model is None and request.model not in ZOO and is_snapshot(request):
        plan_snapshots(_with_absolute_paths(request), capacity.kind, draft)
        name, reference, number_format = Path(request.model).name, None, ""
    else:
        model = model or load_model(
            request.model, request.input, request.weights, request.supported_part, request.expect
        )
        options = internal_memories, ask_front_end
        reference, graph = _plan_model(model, request, capacity, draft, *options)
        name, number_format = model.name, name_format(reference.graph, graph, request)
    compiler = compiler or resolve_compiler(request.calyx)
    draft.programs = with_library(draft.programs, Path(compiler.library), draft.artifacts)
    if request.calyx_flags:
        check_flags(request.calyx_flags, compiler, open_runtime(request.runtime), draft.artifacts)
    modules = {name: draft.artifacts.put_bytes(text) for name, text in tests.items()}
    target = target_spec(request, modules, users_own=request.is_foreign or not reference)
    flags, reuse = request.calyx_flags, request.cache
    # Hardware that holds floats is compared within the tolerance, and has no format to judge.
    is_judged = reference and reference.graph.has_reals and not request.holds_floats
    plan = Plan(
        request=_with_absolute_paths(request),
        model=name,
        compiler=compiler,
        target=capacity.kind,
        format=number_format,
        tolerance=request.allowed_error if is_judged else None,
        tasks=draft.tasks(
            ComputeReference(spec=reference, reuse=reuse) if reference else None,
            lambda p: Build(program=p, compiler=compiler, flags=flags, target=target, reuse=reuse),
        ),
        layers=tuple(draft.layers),
        outputs=draft.outputs,
        own_data=draft.own_data,
        notices=tuple(draft.notices),
        not_run=draft.not_run,
    )
    sizes = list(map(_tile_size, plan.simulations.values()))
    target.implementation.check_size(target, workspace, sizes, sum(x.macs for x in plan.layers))
    return plan


def without_wide_lanes(request: Request, workspace: Workspace) -> Request:
    """The request, with lanes that can be synthesized if it would by default get wide ones."""
    capacity = find_capacity(request, workspace)
    if request.lanes is not None or not capacity.takes_wide_lanes:
        return request
    is_wide = any(tile.is_wide for tile in make_plan(request, workspace).tiles.values())
    return structs.replace(request, lanes=capacity.lanes) if is_wide else request


def find_capacity(request: Request, workspace: Workspace) -> Capacity:
    """The capacity of the request's target. Refuses options that the target does not take."""
    spec = TargetSpec(name=request.target)

    def able(trait: Callable[[Traits], bool]) -> str:
        return " or ".join(name for name, traits in TARGETS.items() if trait(traits))

    if request.cocotb_tests and not spec.traits.runs_tests:
        names = able(lambda traits: traits.runs_tests)
        raise InputError(
            f"--cocotb-tests run only under {names}; add --target {names}, or drop them"
        )
    if request.window and not spec.traits.records_waves:
        names = able(lambda traits: traits.records_waves)
        raise InputError(f"{request.target} records no waves; use --target {names}")
    return spec.implementation.capacity(spec, workspace)


def _tile_size(work: Simulate) -> TileSize:
    program, words = work.build.program, {memory.name: b.words for memory, b in work.bindings}
    cycles = work.tile.estimated_cycles
    return TileSize(work.tile.layer, program.memories, words, program.ports, cycles)


def _plan_model(
    model: Model,
    request: Request,
    capacity: Capacity,
    draft: Draft,
    internal_memories: bool,
    ask_front_end: bool,
) -> tuple[ReferenceSpec, Graph]:
    """Returns what TVM must compute, and the integer graph."""
    if request.bind and not request.design:
        raise InputError("--bind pairs the memories of a --design; give one, or drop --bind")
    # Another's hardware reads the model's own parameters, not what the farm would fold them into.
    number_format, fold = common_format(request), not request.is_foreign
    draft.own_data = bool(request.input or request.weights) or _has_own_weights(model)
    model = with_own_formats(model, request, draft.artifacts)
    graph = quantize(model.graph, number_format, fold).graph
    _check_ranges(model, graph)
    draft.notices += model.notices
    values = {name: draft.artifacts.put_array(value) for name, value in model.values.items()}
    draft.data_identity = data_key(model.graph, values, request.seed, str(number_format))
    stressed = {}
    if request.design:
        keep = plan_design(model, graph, _with_absolute_paths(request), capacity.kind, draft)
    else:
        planner: FrontEndPlanner | NetworkPlanner
        if request.front_end:
            given = _with_absolute_paths(request)
            planner = FrontEndPlanner(model.graph, graph, given, capacity, draft, ask_front_end)
        else:
            planner = NetworkPlanner(model.graph, graph, request, capacity, draft)
        if internal_memories:
            planner.with_internal_memories()
        planner.plan()
        keep = planner.keep
        if not model.values.keys() & set(model.graph.inputs):
            stressed = planner.add_stress()
    draft.layers[:] = with_formats(draft.layers, graph)
    reference = ReferenceSpec(
        graph=model.graph,
        values=values,
        format=str(number_format),
        seed=request.seed,
        keep=keep,
        fold=fold,
        stressed=stressed,
        expected={name: draft.artifacts.put_array(x) for name, x in model.expected.items()},
    )
    if model.original:
        original = draft.artifacts.put_bytes(model.original.content)
        reference = structs.replace(reference, original=original, runtime=model.original.runtime)
    return reference, graph


def _has_own_weights(model: Model) -> bool:
    """Whether the file holds most of the model's data, and not only scalars and small tables."""
    given = sum(value.size for value in model.values.values())
    return 2 * given > sum(model.graph.tensors[name].size for name in model.graph.sources)


def _check_options(request: Request) -> None:
    if request.lanes not in (None, WIDE_LANES, *range(1, MAX_LANES + 1)):
        raise InputError(
            f"--lanes {request.lanes} is out of range; use 1 to {MAX_LANES}, or {WIDE_LANES}"
        )
    if request.tolerance is not None and not 0 <= request.tolerance < math.inf:
        raise InputError(f"--tolerance {request.tolerance} is no relative error; try 0.02")
    if not 0 <= request.seed < 1 << 63:
        raise InputError(f"--seed {request.seed} is out of range; use 0 to {(1 << 63) - 1}")
    if request.cycle_limit is not None and not 1 <= request.cycle_limit < 1 << 62:
        raise InputError(f"--cycle-limit {request.cycle_limit} is out of range; try 1000000")
    if request.whole and request.layer:
        raise InputError("--whole runs every layer in one program; drop it, or drop --layer")
    _ = request.window
    check_front_end_options(request)
    check_format(request)


def _check_ranges(model: Model, graph: Graph) -> None:
    """Refuses data that the format cannot hold. Saturated, it would be another network's."""
    masks = maskable_tensors(model.graph)
    for name, file in model.files.items():
        if name not in graph.sources or name not in model.values or graph.is_float:
            continue
        if model.graph.tensors[name].number.kind == "fixed":
            # A format of the tensor's own is part of the network, and so is its saturation.
            continue
        dtype, values = graph.tensors[name].number, model.values[name]
        if name in masks:
            values = values.copy()
            values[find_masked(values, values)] = 0
        if (index := first_outside(values, dtype)) is not None:
            raise InputError(
                f"{file}: {name}{list(index)} is {values[index]:g}, which {dtype} cannot hold; "
                "choose a --format with more integer bits, or scale the data"
            )


def _with_absolute_paths(request: Request) -> Request:
    """The request with absolute paths, so that its stored command works from any folder."""

    def absolute(text: str | None) -> str | None:
        return str(Path(text).absolute()) if text and os.path.exists(text) else text  # noqa: PTH110

    fields = ["input", "weights", "calibration", "design", "expect", "calyx"]
    if request.model not in ZOO:
        fields.append("model")
    tests = tuple(map(absolute, request.cocotb_tests))
    paths = {field: absolute(getattr(request, field)) for field in fields}
    paths["front_end"] = request.front_end and with_paths_from(Path.cwd(), request.front_end)
    return structs.replace(request, cocotb_tests=tests, **paths)
