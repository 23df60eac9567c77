"""Lays a run's memories out in DDR, and reads the outcome from what the board hands back."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from farm.design import Design, Execution, Image, Memory, Stimulus
from farm.errors import InfrastructureError, UnsupportedError
from farm.fpga import registers
from farm.fpga.registers import Status
from farm.fpga.wrapper import slot_bits

_PAGE = 4096
_LARGEST_ARENA = (1 << 32) - _PAGE
_LOW_HALF = (1 << 32) - 1

_LAB_FAULTS = {
    Status.NONE: "the shell has no result, so it was reset or reloaded during the run",
    Status.BUS_ERROR: "the board's memory answered the shell with an AXI error",
    Status.ABORTED: "the run was stopped at its deadline",
    Status.OUTSIDE_ARENA: "the shell refused a transfer outside its buffer",
}


@dataclass(frozen=True)
class Segment:
    """One memory's place in DDR."""

    name: str
    offset: int
    data: NDArray[np.uint8]
    read_back: bool


@dataclass(frozen=True)
class Arena:
    """All the memories of a run, laid out in DDR."""

    size: int
    segments: tuple[Segment, ...]
    settings: tuple[tuple[int, int], ...]
    """Registers and their values: all that a run needs but the arena's address."""


def arena_bytes(memory: Memory, words: int) -> int:
    """The DDR that a memory takes: whole pages, since a cache line is read whole."""
    return -(-words * slot_bits(memory) // 8 // _PAGE) * _PAGE


def check_room(size: int, capacity: int) -> None:
    """Refuse memories that need more DDR than the board has."""
    if size > capacity:
        raise UnsupportedError(
            f"the design's memories take {size / 2**20:.1f} MiB, and the board has "
            f"{capacity / 2**20:.1f} MiB; run it layer by layer, or on a larger board"
        )


def lay_out(design: Design, stimulus: Stimulus, capacity: int) -> Arena:
    """Place a run's memories, with their contents, in DDR."""
    sizes = (arena_bytes(memory, len(stimulus.images[memory.name])) for memory in design.memories)
    *offsets, size = accumulate(sizes, initial=0)
    check_room(size, min(capacity, _LARGEST_ARENA))
    limit = min(stimulus.cycle_limit, (1 << 64) - 1)
    settings = [
        (registers.ARENA_BYTES, size),
        (registers.CYCLE_LIMIT, limit & _LOW_HALF),
        (registers.CYCLE_LIMIT + 4, limit >> 32),
    ]
    segments = []
    for number, (memory, offset) in enumerate(zip(design.memories, offsets, strict=True)):
        image, entry = stimulus.images[memory.name], registers.MEMORY_TABLE + 8 * number
        settings += [(entry, offset), (entry + 4, len(image))]
        segments.append(Segment(memory.name, offset, _slots(memory, image), memory.role != "input"))
    return Arena(size, tuple(segments), tuple(settings))


def interpret(
    design: Design,
    arena: Arena,
    report: Mapping[int, int],
    contents: Mapping[str, bytes],
    seconds: float,
) -> Execution:
    """The outcome of a run, from the registers of `REPORT` and the segments read back."""
    status = report[registers.STATUS]
    faulted = status in (Status.OUT_OF_BOUNDS, Status.WROTE_INPUT)
    if status > max(Status) or (faulted and report[registers.FAULT_MEMORY] >= len(arena.segments)):
        raise InfrastructureError("the shell's registers make no sense; check the board")
    if reason := _LAB_FAULTS.get(Status(status)):
        raise InfrastructureError(f"{reason}; check the board")
    cycles, elapsed, stalls = (
        report[low] | report[low + 4] << 32
        for low in (registers.CYCLES, registers.ELAPSED, registers.STALLS)
    )
    images, gaps = {}, []
    for memory, segment in zip(design.memories, arena.segments, strict=True):
        if segment.read_back:
            images[memory.name], gap = _read_back(memory, segment, contents.get(memory.name, b""))
            gaps += [gap] if gap else []

    outcome: Literal["done", "hang", "fault"] = "done"
    fault = ""
    if faulted:
        outcome, fault = "fault", _access_fault(design, arena, report)
    elif status == Status.CYCLE_LIMIT:
        outcome = "hang"
    elif gaps:
        outcome, fault = "fault", gaps[0]
    log = f"{cycles} core cycles took {elapsed} shell cycles, {stalls} of them waiting for DDR\n"
    return Execution(outcome, cycles, seconds, images, fault, log)


def _slots(memory: Memory, image: Image) -> NDArray[np.uint8]:
    if padding := slot_bits(memory) // 32 - memory.chunks:
        image = np.pad(image, ((0, 0), (0, padding)))
    return np.ascontiguousarray(image, dtype="<u4").reshape(-1).view(np.uint8)


def _read_back(memory: Memory, segment: Segment, content: bytes) -> tuple[Image, str]:
    if len(content) != len(segment.data):
        raise InfrastructureError(
            f"the board returned {len(content)} of the {len(segment.data)} bytes of "
            f"{memory.name}; check the board"
        )
    slots = np.frombuffer(content, "<u4").reshape(-1, slot_bits(memory) // 32)
    image = slots[:, : memory.chunks].copy()
    image[:, -1] &= np.uint32(_LOW_HALF >> (-memory.width % 32))
    unwritten = np.flatnonzero(slots[:, -1] >> 31 == 0)
    if memory.role != "output" or not len(unwritten):
        return image, ""
    return image, (
        f"left {len(unwritten)} of the {len(slots)} words of {memory.name} unwritten, "
        f"the first at address {unwritten[0]}"
    )


def _access_fault(design: Design, arena: Arena, report: Mapping[int, int]) -> str:
    number, address = report[registers.FAULT_MEMORY], report[registers.FAULT_ADDRESS]
    memory = design.memories[number]
    if report[registers.STATUS] == Status.WROTE_INPUT:
        return f"wrote to address {address} of the input {memory.name}"
    words = len(arena.segments[number].data) * 8 // slot_bits(memory)
    if address < words:
        return f"used an index outside a dimension of {memory.name}"
    return f"used address {address} of {memory.name}, which has {words} words"
