"""Writes the Verilog that cocotb drives: the design, and the bench around it."""

from pathlib import Path

import jinja2

from farm.design import Design
from farm.errors import UnsupportedError
from farm.hashing import hash_fields
from farm.resources import resource_folder
from farm.verilog import loaded_arrays, memory_ports, with_clocked_assertions

TOP = "farm_bench"


def bench_edition() -> str:
    """A hash of the shipped tests and their bench."""
    files = sorted(resource_folder("cocotb_tests").glob("farm_*"))
    return hash_fields({file.name: file.read_text() for file in files})


def bench_sources(design: Design) -> dict[str, str]:
    if design.ports and (unclocked := [m.name for m in design.memories if m.kind != "seq"]):
        raise UnsupportedError(
            f"the memory {unclocked[0]} is read without a clock, so it cannot be behind ports; "
            "compile the design with its memories inside"
        )
    template = jinja2.Template(
        (resource_folder("cocotb_tests") / f"{TOP}.sv.j2").read_text(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    bench = template.render(
        design=design,
        ports=memory_ports(design),
        arrays=loaded_arrays(design.verilog),
        edition=bench_edition(),
    )
    return {"design.sv": with_clocked_assertions(design.verilog, TOP), "bench.sv": bench}


def copy_shipped_tests(folder: Path) -> None:
    for file in resource_folder("cocotb_tests").glob("farm_*.py"):
        (folder / file.name).write_bytes(file.read_bytes())
