"""Writes the Verilog that cocotb drives: the design, and the bench around it."""

import re
from pathlib import Path

import jinja2

from farm.design import Design
from farm.errors import UnsupportedError
from farm.hashing import hash_fields
from farm.resources import resource_folder
from farm.verilog import memory_ports

TOP = "farm_bench"

_LOADED_ARRAY = re.compile(r'\$readmemh\(\{DATA, "/(\w+)\.dat"\}, ([\w.]+)\);')
_PRIMITIVE_CHECK = re.compile(r"`ifdef VERILATOR(\s+)always_comb\b")
_DRIVER_CHECK = re.compile(r"\balways_comb( begin\s+if\s*)\(~\$onehot0\((\{.*?\})\)\)")
_REPORT = re.compile(r"\$(?:error\(|fatal\(\d, )(.*?)\);", re.DOTALL)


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
        arrays=dict(_LOADED_ARRAY.findall(design.verilog)),
        edition=bench_edition(),
    )
    return {"design.sv": _with_clocked_assertions(design.verilog), "bench.sv": bench}


def copy_shipped_tests(folder: Path) -> None:
    for file in resource_folder("cocotb_tests").glob("farm_*.py"):
        (folder / file.name).write_bytes(file.read_bytes())


def _with_clocked_assertions(verilog: str) -> str:
    """Calyx's assertions are combinational, so in Icarus a glitch would trip them.

    They are checked at clock edges instead, and report to the bench. No line moves.
    """
    clocked = f"always @(posedge {TOP}.clk)"
    verilog = _PRIMITIVE_CHECK.sub(rf"`ifndef SYNTHESIS\1{clocked}", verilog)
    # Icarus 13 miscounts the bits of a concatenation in `$onehot0`.
    verilog = _DRIVER_CHECK.sub(rf"{clocked}\1((\2 & (\2 - 1)) != 0)", verilog)
    report = rf'$fdisplay({TOP}.faults, "failed an assertion: ", \1); {TOP}.fail;'
    return _REPORT.sub(f"begin if ({TOP}.checking) begin {report} end end", verilog)
