"""Measures the Fmax of LeNet's convolution, and how far the tools alone move Fmax and area.

    python -m benchmarks.timing [--seeds 5] [--shell pynq-z2] [--schedule sequential]

Each seed places the same netlist again. For area, each gives the design's signals other names,
which reorders the logic that yosys maps, as a harmless change of the compiler does.
"""

import json
import resource
import tempfile
from pathlib import Path

import click

from farm.artifacts import Workspace
from farm.design import Design
from farm.execute import compile_design, kernels_of, open_context
from farm.fpga import KINDS, nextpnr, yosys
from farm.plan import Request, make_plan
from farm.verdict import Area


def convolution(schedule: str) -> Design:
    workspace = Workspace()
    request = Request(
        model="lenet", layer="conv2", lanes=nextpnr.LANES, schedule=schedule, runtime="native"
    )
    ((build, _),) = kernels_of(make_plan(request, workspace))
    with open_context(workspace) as context:
        return compile_design(build, context)


def renamed_area(design: Design, seed: int, folder: Path) -> Area:
    steps = ["hierarchy -top main", "proc", "flatten", f"rename -scramble-name -seed {seed}"]
    steps += [f"{yosys.FLOW} -top main", "tee -q -o cells.json stat -json"]
    yosys.run_script(yosys.synthesis_sources(design, None), steps, folder)
    statistics = json.loads((folder / "cells.json").read_text())
    return yosys.area_of(statistics["design"]["num_cells_by_type"])


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@click.command()
@click.option("--seeds", default=5)
@click.option("--shell", type=click.Choice(list(KINDS)))
@click.option("--schedule", default="pipelined")
def main(seeds: int, shell: str | None, schedule: str) -> None:
    design, clocks, luts = convolution(schedule), [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        nextpnr.synthesize(nextpnr.timing_sources(design, KINDS[shell] if shell else None), folder)
        for seed in range(1, seeds + 1):
            start, path = cpu_seconds(), nextpnr.place_and_route(folder, seed)
            clocks.append(path.fmax_mhz)
            print(f"seed {seed}: {path.fmax_mhz} MHz in {cpu_seconds() - start:.0f} s: {path}")
            if not shell:
                area = renamed_area(design, seed, folder)
                luts.append(area.luts)
                print(f"seed {seed}: {area}")
    print(f"the lowest Fmax is {1 - min(clocks) / max(clocks):.1%} below the highest")
    if luts:
        print(f"the most LUTs are {max(luts) / min(luts) - 1:.1%} above the fewest")


if __name__ == "__main__":
    main()
