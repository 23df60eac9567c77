"""The area of a run's hardware: the synthesis task, and the report that gathers its results."""

import logging
from collections.abc import Sequence

from msgspec import structs

from farm.execute.build import compile_design
from farm.execute.executor import Executor
from farm.execute.runner import Context, Needs
from farm.fpga import KINDS, yosys
from farm.hashing import hash_fields
from farm.plan import Build, Plan, RecordResult, Synthesize, Task
from farm.verdict import Area, AreaReport, Failure, KernelArea, RunResult, Verdict

logger = logging.getLogger(__name__)

_NOT_REACHED = Failure(Verdict.INCOMPLETE, "the time ran out before every kernel was synthesized")


def synthesize(work: Synthesize, needs: Needs, context: Context) -> RecordResult:
    """Counts the cells of a kernel with yosys."""
    artifacts, design = context.artifacts, compile_design(work.build, context)
    sources = yosys.synthesis_sources(design, KINDS[work.shell] if work.shell else None)
    key = hash_fields("cells", sources, yosys.VERSION, yosys.FLOW)
    cells = artifacts.recall(key, dict[str, int]) if work.build.reuse else None
    reused = cells is not None
    if cells is None:
        with artifacts.scratch() as folder:
            cells = yosys.synthesize(sources, folder)
        artifacts.remember(key, cells)
    return RecordResult(artifacts.put_record(yosys.area_of(cells)), reused)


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
) -> list[AreaReport | Failure]:
    """The area of each run's hardware. With `shell`, each kernel is inside that kind of board's."""
    tasks: dict[str, Task] = {}
    kernels: list[list[tuple[str, tuple[str, ...]]]] = []
    for plan, _ in runs:
        kernels.append([])
        for build, layers in kernels_of(plan.with_compiler(executor.carry(plan.compiler))):
            # Runs that differ only in their data share their kernels.
            work = Synthesize(build=build, shell=shell)
            name, label = f"area-{hash_fields(work)[:12]}", f"area of {layers[0]}"
            tasks[name] = Task(id=name, work=work, label=label, seconds=60, memory_bytes=2 << 30)
            kernels[-1].append((name, layers))
    logger.info("synthesizing %d kernel(s)", len(tasks))
    results = {task.id: result for task, result in executor.run(list(tasks.values()), seconds)}

    def report(run: RunResult, own: list[tuple[str, tuple[str, ...]]]) -> AreaReport | Failure:
        cycles, measured = {layer.name: layer.cycles for layer in run.layers}, []
        for name, layers in own:
            if isinstance(result := results.get(name, _NOT_REACHED), Failure):
                return result
            area, total = (
                executor.context.record(result, Area),
                sum(map(cycles.__getitem__, layers)),
            )
            measured.append(
                KernelArea(layers=layers, cycles=total, area=area, reused=result.reused)
            )
        tool = f"yosys {yosys.VERSION} for Xilinx 7-series"
        return AreaReport(run=run.run, tool=tool, shell=shell, kernels=tuple(measured))

    return [report(run, own) for (_, run), own in zip(runs, kernels, strict=True)]
