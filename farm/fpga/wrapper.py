"""Puts a design inside the shell."""

from pathlib import Path

import jinja2

from farm.design import Design
from farm.fpga.caches import plan_caches
from farm.fpga.kinds import BoardKind
from farm.hashing import hash_fields
from farm.resources import resource_folder
from farm.verilog import memory_ports, tie_off_undriven

TOP = "farm_shell"
_RESET_SWEEP_BITS = 3
"""The core is in reset while the caches are cleared, which so takes at least eight cycles."""


def design_identity(design: Design, kind: BoardKind) -> str:
    """What the shell's identity registers hold: a hash of all the hardware, in 32 digits."""
    return hash_fields(_sources(design, kind, "0"), kind.name)[:32]


def wrap(design: Design, kind: BoardKind) -> dict[str, str]:
    """The Verilog files by name. The top module is `farm_shell`."""
    return _sources(design, kind, design_identity(design, kind))


def write_sources(design: Design, kind: BoardKind, folder: Path) -> list[str]:
    sources = wrap(design, kind)
    for name, text in sources.items():
        (folder / name).write_text(text)
    return list(sources)


def _sources(design: Design, kind: BoardKind, identity: str) -> dict[str, str]:
    folder = resource_folder("boards") / "rtl"
    caches = plan_caches(design.memories, kind)
    template = jinja2.Template(
        (folder / f"{TOP}.v.j2").read_text(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    top = template.render(
        kind=kind,
        identity=identity,
        memories=list(zip(memory_ports(design), caches, strict=True)),
        sweep_bits=max(_RESET_SWEEP_BITS, *(cache.lines.bit_length() - 1 for cache in caches)),
        connect=_connect,
    )
    parts = {file.name: file.read_text() for file in sorted(folder.glob("*.v"))}
    return {"design.sv": tie_off_undriven(design.verilog), **parts, f"{TOP}.v": top}


def _connect(ports: str, prefix: str = "") -> str:
    return ", ".join(f".{port}({prefix}{port})" for port in ports.split())
