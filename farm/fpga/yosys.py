"""Measures a design by synthesizing it for Xilinx 7-series with yosys."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from farm.design import Design
from farm.errors import InfrastructureError
from farm.fpga.fit import check_fit
from farm.fpga.kinds import BoardKind
from farm.fpga.wrapper import TOP, wrap
from farm.toolchain import Command, optional_environment, require_success, run_process
from farm.verdict import Area

VERSION = "0.69"
FLOW = "synth_xilinx -family xc7 -flatten -noiopad -noclkbuf"

_LUTS_OF = {f"LUT{inputs}": 1 for inputs in range(1, 7)} | {
    **dict.fromkeys(("INV", "SRL16E", "SRLC32E", "RAM32X1S", "RAM64X1S"), 1),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D", "RAM128X1S"), 2),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), 4),
}


class _Totals(msgspec.Struct):
    num_cells_by_type: dict[str, int] = {}


class _Statistics(msgspec.Struct):
    design: _Totals


def synthesis_sources(design: Design, shell: BoardKind | None) -> dict[str, str]:
    """The design alone, with its memories outside, or inside the shell of a board."""
    if shell is None:
        return {"design.sv": design.verilog}
    check_fit(design, msgspec.structs.replace(shell, device=None))
    return wrap(design, shell)


def run_script(sources: Mapping[str, str], steps: Sequence[str], folder: Path) -> None:
    """Have yosys read the sources and take these steps, in `folder`."""
    for name, text in sources.items():
        (folder / name).write_text(text)
    script = [f"read_verilog -sv -defer {' '.join(sources)}", *steps]
    yosys = optional_environment("yosys", [f"yosys={VERSION}"]) / "bin/yosys"
    command = Command(
        [str(yosys), "-q", "-p", "; ".join(script)],
        folder,
        # ABC is handed its scratch folder through a shell, which a space in the path would break.
        environment={"TMPDIR": "."},
        seconds=4 * 3600,
        memory_bytes=16 << 30,
    )
    require_success("yosys", run_process(command))


def synthesize(sources: Mapping[str, str], folder: Path) -> dict[str, int]:
    """The cells of the netlist, counted by type."""
    top = TOP if f"{TOP}.v" in sources else "main"
    run_script(sources, [f"{FLOW} -top {top}", "tee -q -o cells.json stat -json"], folder)
    try:
        statistics = msgspec.json.decode((folder / "cells.json").read_bytes(), type=_Statistics)
    except (OSError, msgspec.DecodeError) as error:
        raise InfrastructureError(f"yosys left no statistics: {error}; check the disk") from error
    return statistics.design.num_cells_by_type


def area_of(cells: Mapping[str, int]) -> Area:
    """The resources that a netlist's cells take."""
    return Area(
        luts=sum(_LUTS_OF.get(cell, 0) * count for cell, count in cells.items()),
        flip_flops=sum(count for cell, count in cells.items() if cell.startswith("FD")),
        dsps=cells.get("DSP48E1", 0),
        block_rams=cells.get("RAMB36E1", 0) + cells.get("RAMB18E1", 0) / 2,
    )
