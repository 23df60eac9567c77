"""Shares a board's block RAM among the caches of a design's memories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from farm.design import Memory
from farm.fpga.kinds import BoardKind

BLOCK_RAM_BYTES = 4096
_BURST_BEATS = 16
"""The longest burst that a Zynq-7000 takes whole."""
_SHORT_LINE_BITS = 512
_LUT_RAM_DEPTH = 64


def slot_bits(memory: Memory) -> int:
    """What a word takes in DDR. An output's word has a further bit, which says it was written."""
    return max(32, 1 << (memory.width + (memory.role == "output") - 1).bit_length())


def block_rams(width: int, depth: int) -> int:
    """A block is at most 72 bits wide, at a depth of 512. Shallow memories are made of LUTs."""
    if depth <= _LUT_RAM_DEPTH:
        return 0
    return max(-(-width // 72), -(-width * depth // (8 * BLOCK_RAM_BYTES)))


@dataclass(frozen=True)
class Cache:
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
    """Doubles the neediest cache for as long as one fits."""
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
    """Sizes are not known until a run, so width and role stand in for them."""
    return 1 / 8 if memory.role == "output" else max(1, slot_bits(memory) / 128)
