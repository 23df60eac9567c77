"""Measures the hardware of a run."""

import logging
from dataclasses import dataclass

from msgspec import structs

from farm.artifacts import Artifacts
from farm.calyx import compile_program, parse_flags
from farm.design import Design
from farm.fpga import BoardKind, yosys
from farm.hashing import hash_fields
from farm.plan import Plan
from farm.toolchain import open_runtime
from farm.verdict import AreaReport, KernelArea, RunResult

logger = logging.getLogger(__name__)


def measure_area(
    plan: Plan, result: RunResult, artifacts: Artifacts, shell: BoardKind | None = None
) -> AreaReport:
    """`result` is the plan's, and gives the cycles. With `shell`, each kernel is inside one."""
    cycles = {layer.name: layer.cycles for layer in result.layers}
    measured = []
    for kernel in compile_kernels(plan, artifacts):
        sources = yosys.synthesis_sources(kernel.design, shell)
        key = hash_fields("cells", sources, yosys.VERSION, yosys.FLOW)
        cells = artifacts.recall(key, dict[str, int]) if plan.request.cache else None
        reused = cells is not None
        if cells is None:
            logger.info("synthesizing the kernel of %r", kernel.layers[0])
            with artifacts.scratch() as folder:
                cells = yosys.synthesize(sources, folder)
            artifacts.remember(key, cells)
        total = sum(cycles.get(layer, 0) for layer in kernel.layers)
        measured.append(
            KernelArea(layers=kernel.layers, cycles=total, area=yosys.area_of(cells), reused=reused)
        )
    return AreaReport(
        run=result.run,
        tool=f"yosys {yosys.VERSION} for Xilinx 7-series",
        shell=shell.name if shell else None,
        kernels=tuple(measured),
    )


@dataclass(frozen=True)
class CompiledKernel:
    design: Design
    """With its memories behind ports, even where the plan simulates them inside."""
    layers: tuple[str, ...]


def compile_kernels(plan: Plan, artifacts: Artifacts) -> list[CompiledKernel]:
    request = plan.request
    runtime, flags = open_runtime(request.runtime), parse_flags(request.calyx_flags)
    kernels = []
    for task_id, program in plan.programs.items():
        with_ports = structs.replace(program, ports=True)
        design = compile_program(with_ports, plan.compiler, flags, runtime, artifacts)
        layers = (tile.layer for tile in plan.tiles.values() if tile.program == task_id)
        kernels.append(CompiledKernel(design, tuple(dict.fromkeys(layers))))
    return kernels
