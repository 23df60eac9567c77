"""The area and Fmax of a run's hardware: their tasks, and the report that gathers the results."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from farm.design import Design
from farm.errors import UnsupportedError
from farm.execute.build import compile_design
from farm.execute.executor import Executor
from farm.execute.runner import Context, Needs
from farm.fpga import KINDS, nextpnr, yosys
from farm.hashing import hash_fields
from farm.lowering import WIDE_LANES
from farm.plan import Build, PlaceAndRoute, Plan, RecordResult, Synthesize, Task
from farm.verdict import Area, AreaReport, CriticalPath, Failure, KernelArea, RunResult, Verdict

logger = logging.getLogger(__name__)

_NOT_REACHED = Failure(Verdict.INCOMPLETE, "the time ran out before every kernel was synthesized")


class _Kernel(NamedTuple):
    """A kernel's layers, and the ids of the tasks that measure it."""

    layers: tuple[str, ...]
    memory_bits: int
    area: str
    route: str | None


def _synthesizable(build: Build, context: Context) -> Design:
    design = compile_design(build, context)
    if "module farm_dot" in design.verilog:
        raise UnsupportedError(f"{WIDE_LANES} lanes are too many to synthesize; use fewer --lanes")
    return design


def synthesize(work: Synthesize, needs: Needs, context: Context) -> RecordResult:
    """Counts the cells of a kernel with yosys."""
    artifacts, design = context.artifacts, _synthesizable(work.build, context)
    sources = yosys.synthesis_sources(design, KINDS[work.shell] if work.shell else None)
    key = hash_fields("cells", sources, yosys.VERSION, yosys.FLOW)
    cells = artifacts.recall(key, dict[str, int]) if work.build.reuse else None
    reused = cells is not None
    if cells is None:
        with artifacts.scratch() as folder:
            cells = yosys.synthesize(sources, folder)
        artifacts.remember(key, cells)
    return RecordResult(artifacts.put_record(yosys.area_of(cells)), reused)


def place_and_route(work: PlaceAndRoute, needs: Needs, context: Context) -> RecordResult:
    """Finds the critical path of a kernel with yosys and nextpnr."""
    artifacts, design = context.artifacts, _synthesizable(work.build, context)
    sources = nextpnr.timing_sources(design, KINDS[work.shell] if work.shell else None)
    tools = yosys.VERSION, nextpnr.FLOW, nextpnr.version(), nextpnr.OPTIONS
    key = hash_fields("critical path", sources, tools)
    path = artifacts.recall(key, CriticalPath) if work.build.reuse else None
    reused = path is not None
    if path is None:
        with artifacts.scratch() as folder:
            nextpnr.synthesize(sources, folder)
            path = nextpnr.place_and_route(folder)
        artifacts.remember(key, path)
    return RecordResult(artifacts.put_record(path), reused)


def kernels_of(plan: Plan) -> list[tuple[Build, tuple[str, ...]]]:
    """The distinct pieces of hardware in a plan, each with the layers that run on it.

    Their memories are behind ports, even where the plan simulates them inside.
    """
    return [
        (
            structs.replace(build, program=structs.replace(build.program, ports=True)),
            tuple(dict.fromkeys(t.layer for t in plan.tiles.values() if t.program == name)),
        )
        for name, build in plan.builds.items()
    ]


def measure_areas(
    runs: Sequence[tuple[Plan, RunResult]],
    executor: Executor,
    shell: str | None = None,
    seconds: float | None = None,
    *,
    timing: bool = False,
) -> list[AreaReport | Failure]:
    """The area of each run's hardware, and with `timing` its Fmax.

    With `shell`, each kernel is inside that kind of board's.
    """
    tasks: dict[str, Task] = {}

    def add(work: Synthesize | PlaceAndRoute, label: str, seconds: float) -> str:
        # Runs that differ only in their data share their kernels.
        name = f"area-{hash_fields(work)[:12]}"
        tasks[name] = Task(id=name, work=work, label=label, seconds=seconds, memory_bytes=2 << 30)
        return name

    def tasks_of(plan: Plan, build: Build, layers: tuple[str, ...]) -> _Kernel:
        area = add(Synthesize(build=build, shell=shell), f"area of {layers[0]}", 60)
        route = PlaceAndRoute(build=build, shell=shell)
        timed = add(route, f"Fmax of {layers[0]}", 300) if timing else None
        return _Kernel(layers, _memory_bits(plan, build), area, timed)

    carried = (plan.with_compiler(executor.carry(plan.compiler)) for plan, _ in runs)
    kernels = [[tasks_of(plan, *kernel) for kernel in kernels_of(plan)] for plan in carried]
    count = sum(isinstance(task.work, Synthesize) for task in tasks.values())
    logger.info("synthesizing %d kernel(s)%s", count, ", to place and route" if timing else "")
    results = {task.id: result for task, result in executor.run(list(tasks.values()), seconds)}
    return [
        _report(run, own, shell, results, executor.context)
        for (_, run), own in zip(runs, kernels, strict=True)
    ]


def _memory_bits(plan: Plan, build: Build) -> int:
    tiles = (w for w in plan.simulations.values() if w.build.program.source == build.program.source)
    sizes = (sum(memory.width * held.words for memory, held in tile.bindings) for tile in tiles)
    return max(sizes, default=0)


def _report(
    run: RunResult, kernels: list[_Kernel], shell: str | None, results: Needs, context: Context
) -> AreaReport | Failure:
    cycles, measured = {layer.name: layer.cycles for layer in run.layers}, []
    for layers, memory_bits, area, route in kernels:
        own = [results.get(name, _NOT_REACHED) for name in (area, route) if name]
        if failures := [result for result in own if isinstance(result, Failure)]:
            return failures[0]
        path = context.record(results[route], CriticalPath) if route else None
        kernel = KernelArea(
            layers=layers,
            cycles=sum(cycles[layer] for layer in layers),
            area=context.record(results[area], Area),
            memory_bits=memory_bits,
            reused=all(isinstance(result, RecordResult) and result.reused for result in own),
            fmax_mhz=path.fmax_mhz if path else None,
            critical_path=path,
        )
        measured.append(kernel)
    timed = any(kernel.route for kernel in kernels)
    return AreaReport(
        run=run.run,
        tool=f"yosys {yosys.VERSION} for Xilinx 7-series",
        shell=shell,
        kernels=tuple(measured),
        timing_tool=f"nextpnr {nextpnr.version()} for the {nextpnr.DEVICE}" if timed else None,
    )
