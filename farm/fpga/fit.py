"""Refuses, before any synthesis, a design that a board cannot hold or the shell cannot serve."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from math import prod

from farm.design import Design
from farm.errors import UnsupportedError
from farm.fpga.kinds import BoardKind
from farm.fpga.registers import MOST_MEMORIES
from farm.fpga.wrapper import block_rams, plan_caches, slot_bits
from farm.verilog import instances, memory_ports, module_bodies

_DSP_OPERANDS = (25, 18)
_LONGEST_BURST_BEATS = 256
_PAGE_BITS = 4096 * 8


def check_fit(design: Design, kind: BoardKind) -> None:
    """Refuse a design whose cells plainly exceed the board. `farm area` measures the rest."""
    _check_memories(design, kind)
    memory_ports(design)
    if kind.device is None:
        return
    needs = estimate_needs(design, kind)
    for resource, capacity in (
        ("DSP slices", kind.device.dsps),
        ("block RAMs", kind.device.block_rams),
        ("flip-flops", kind.device.flip_flops),
    ):
        if needs[resource] > capacity:
            raise UnsupportedError(
                f"the design needs about {needs[resource]} {resource}, and a {kind.name} has "
                f"{capacity}; use fewer --lanes, a narrower --format, or no --whole"
            )


def check_ports(ports: bool) -> None:
    """Refuse a design whose memories are not behind ports."""
    if not ports:
        raise UnsupportedError(
            "a board cannot run a design that holds its own memories; "
            "use --target verilator or cocotb"
        )


def estimate_needs(design: Design, kind: BoardKind) -> Counter[str]:
    """The resources that a design and its caches need, counted from Calyx's cells."""
    bodies = module_bodies(design.verilog)

    @cache
    def needs_of(module: str) -> Counter[str]:
        total: Counter[str] = Counter()
        for name, parameters in instances(bodies.get(module, "")):
            total.update(_primitive_needs(name, parameters) if parameters else needs_of(name))
        return total

    caches = plan_caches(design.memories, kind)
    return needs_of("main") + Counter({"block RAMs": sum(c.block_rams for c in caches)})


def _primitive_needs(name: str, parameters: Mapping[str, int]) -> dict[str, int]:
    width = parameters.get("WIDTH", 0)
    if name == "std_reg":
        return {"flip-flops": width}
    if "_mem_d" in name:
        sizes = [n for key, n in parameters.items() if key.endswith("SIZE") and "IDX" not in key]
        # A memory that is read without a clock is made of LUTs.
        return {"block RAMs": block_rams(width, prod(sizes))} if name.startswith("seq") else {}
    if name == "farm_dot":
        return {"DSP slices": parameters["LEFT"] // 32 * 4}
    if "mult" in name:
        # A wide multiplier mostly holds 32-bit operands that were extended, which synthesis sees.
        operands = [parameters.get(side, min(width, 32)) for side in ("LEFT", "RIGHT")]
        pairs = zip(sorted(operands, reverse=True), _DSP_OPERANDS, strict=True)
        return {"DSP slices": prod(-(-bits // most) for bits, most in pairs) * (min(operands) > 8)}
    return {}


def _check_memories(design: Design, kind: BoardKind) -> None:
    check_ports(design.ports)
    if not 1 <= len(design.memories) <= MOST_MEMORIES:
        raise UnsupportedError(
            f"the design has {len(design.memories)} external memories, and the shell serves from 1 "
            f"to {MOST_MEMORIES}; run it layer by layer, or use --target verilator"
        )
    widest = min(_LONGEST_BURST_BEATS * kind.bus_bits, _PAGE_BITS)
    for memory in design.memories:
        if memory.kind != "seq":
            raise UnsupportedError(
                f"the memory {memory.name} is read without a clock, which DDR cannot do; "
                "make it a seq_mem, or use --target verilator"
            )
        if slot_bits(memory) > widest:
            raise UnsupportedError(
                f"a word of {memory.name} takes {slot_bits(memory)} bits, and a {kind.name} moves "
                f"at most {widest} at once; use fewer --lanes"
            )
