"""Puts a design inside the shell, and shares the board's block RAM among its caches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

import jinja2

from farm.design import Design, Memory
from farm.fpga.kinds import BoardKind
from farm.hashing import hash_fields
from farm.resources import resource_folder
from farm.verilog import memory_ports, tie_off_undriven, without_comments

TOP = "farm_shell"
_RESET_SWEEP_BITS = 3
"""The core is in reset while the caches are cleared, which so takes at least eight cycles."""
BLOCK_RAM_BYTES = 4096
_BURST_BEATS = 16
"""The longest burst that a Zynq-7000 takes whole."""
_SHORT_LINE_BITS = 512
_LUT_RAM_DEPTH = 64


def design_identity(design: Design, kind: BoardKind) -> str:
    """What the shell's identity registers hold: a hash of all the hardware, in 32 digits."""
    return hash_fields(_sources(design, kind, "0"), kind.name)[:32]


def logic_identity(design: Design, kind: BoardKind) -> str:
    """The same hash, blind to comments and layout, which change no hardware."""
    sources = _sources(design, kind, "0")
    return hash_fields({name: without_comments(text) for name, text in sources.items()}, kind.name)


def wrap(design: Design, kind: BoardKind) -> dict[str, str]:
    """The Verilog files by name. The top module is `farm_shell`."""
    return _sources(design, kind, design_identity(design, kind))


def write_sources(design: Design, kind: BoardKind, folder: Path) -> list[str]:
    """Write the wrapped design's Verilog into `folder`, and return the files' names."""
    sources = wrap(design, kind)
    for name, text in sources.items():
        (folder / name).write_text(text)
    return list(sources)


def render(template: str, **values: object) -> str:
    """Fill in a template of Verilog from boards/."""
    text = (resource_folder("boards") / template).read_text()
    parsed: jinja2.Template = jinja2.Template(
        text, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    return parsed.render(values)


def _sources(design: Design, kind: BoardKind, identity: str) -> dict[str, str]:
    folder = resource_folder("boards") / "rtl"
    caches = plan_caches(design.memories, kind)
    top = render(
        f"rtl/{TOP}.v.j2",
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


def slot_bits(memory: Memory) -> int:
    """The bits that a word takes in DDR. An output's word has one more, to mark it written."""
    return max(32, 1 << (memory.width + (memory.role == "output") - 1).bit_length())


def block_rams(width: int, depth: int) -> int:
    """The block RAMs that a memory takes: each is 72 by 512 at most. A shallow one takes LUTs."""
    if depth <= _LUT_RAM_DEPTH:
        return 0
    return max(-(-width // 72), -(-width * depth // (8 * BLOCK_RAM_BYTES)))


@dataclass(frozen=True)
class Cache:
    """The geometry of one memory's cache."""

    slot_bits: int
    row_bits: int
    line_bits: int
    lines: int

    @property
    def bits(self) -> int:
        return self.line_bits * self.lines

    @property
    def block_rams(self) -> int:
        return block_rams(self.row_bits, self.bits // self.row_bits) + block_rams(32, self.lines)


def plan_caches(memories: Sequence[Memory], kind: BoardKind) -> list[Cache]:
    """A cache for each memory. The neediest is doubled for as long as one fits."""
    caches = [_smallest(memory, kind) for memory in memories]
    spare = kind.cache_bytes // BLOCK_RAM_BYTES
    growing = set(range(len(caches)))
    while growing:
        index = min(growing, key=lambda i: (caches[i].bits / _need(memories[i]), i))
        cache, shape = caches[index], memories[index].shape
        doubled = replace(cache, lines=2 * cache.lines)
        cost = doubled.block_rams - cache.block_rams
        if cost > spare or (shape and cache.bits >= prod(shape) * cache.slot_bits):
            growing.remove(index)
        else:
            caches[index], spare = doubled, spare - cost
    return caches


def _smallest(memory: Memory, kind: BoardKind) -> Cache:
    slot = slot_bits(memory)
    row = max(slot, kind.bus_bits)
    # Wide words are weights, which are read in order. Narrow ones are often read with a stride.
    line = _BURST_BEATS * kind.bus_bits if memory.width > 64 else _SHORT_LINE_BITS
    return Cache(slot, row, max(row, line), lines=2)


def _need(memory: Memory) -> float:
    """A memory's claim on cache, from its width and role, as sizes are not known until a run."""
    return 1 / 8 if memory.role == "output" else max(1, slot_bits(memory) / 128)
