"""A design as a target sees it: Verilog, memories and their bits, and how a run ended."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import Raw, Struct
from numpy.typing import NDArray

from farm.hashing import hash_fields, listed

Image = NDArray[np.uint32]
"""One row for each word, in 32-bit chunks, least significant first. Unused bits are zero."""


class Memory(Struct, frozen=True, forbid_unknown_fields=True):
    """An `@external` memory of a design's top component."""

    name: str
    width: int
    role: Literal["input", "output", "free"]
    """An input is never written; an output is written in full; a free memory promises nothing."""
    shape: tuple[int, ...] = ()
    """In words. Empty for a one-dimensional memory behind ports, whose image sets its size."""
    kind: Literal["seq", "comb"] = "seq"

    @property
    def chunks(self) -> int:
        return -(-self.width // 32)


def listed_memories(memories: Iterable[Memory]) -> list[Raw]:
    """Memories as lasting keys hold them."""
    return [listed(memory, "name", "width", "role", "shape", "kind") for memory in memories]


def to_image(values: NDArray[Any], width: int) -> Image:
    """Integers of up to 64 bits, one to a word, in two's complement."""
    if width == 32 and values.dtype.itemsize == 4:
        return np.ascontiguousarray(values).view(np.uint32).reshape(-1, 1)
    bits = values.reshape(-1).astype(np.uint64) & np.uint64((1 << width) - 1)
    return np.ascontiguousarray(bits.view(np.uint32).reshape(-1, 2)[:, : -(-width // 32)])


def from_image(image: Image, width: int, signed: bool) -> NDArray[np.int64]:
    """The inverse of `to_image`. Unsigned 64-bit values come back as their signed twins."""
    bits = image[:, 0].astype(np.uint64)
    if width > 32:
        bits |= image[:, 1].astype(np.uint64) << np.uint64(32)
    values = bits.view(np.int64)
    return (values << 64 - width) >> 64 - width if signed else values


def poison(memory: Memory, words: int) -> Image:
    """Arbitrary contents, so that a word that is never written is unlikely to look right."""
    image = np.random.default_rng(0).integers(1 << 32, size=(words, memory.chunks), dtype=np.uint32)
    image[:, -1] >>= np.uint32(-memory.width % 32)
    return image


class Design(Struct, frozen=True):
    """Verilog from Calyx, whose module `main` has `clk`, `reset`, `go` and `done`."""

    verilog: str
    memories: tuple[Memory, ...]
    ports: bool
    """Whether `-p external` turned the memories into ports such as `NAME_addr0`, which the target
    serves as `seq_mem_d1` would. If not, the design holds them, and loads them from `+DATA`."""
    quick_build: bool = False
    """A hint that it runs for so few cycles that a quick build beats a fast simulator."""
    data: dict[str, str] = {}
    """Files that the Verilog opens in its folder: artifacts, by names that hold their hash."""

    @property
    def key(self) -> str:
        """The lasting hash by which a lab's own script knows the design."""
        fields = "verilog", "memories", "ports", "brief"
        return hash_fields(
            listed(self, *fields, brief=self.quick_build, memories=listed_memories(self.memories))
        )


@dataclass(frozen=True)
class Stimulus:
    images: Mapping[str, Image]
    """The first contents of every memory. Outputs hold poison."""
    cycle_limit: int
    seconds: float
    """A generous guess at the time that reaching the cycle limit takes under Verilator."""
    waves: tuple[int, int] | None = None
    """The first and the last cycle to record."""


@dataclass(frozen=True)
class Execution:
    status: Literal["done", "hang", "fault"]
    """A fault is a bad address, a write to an input, a gap in an output or a failed assertion."""
    cycles: int
    """Counted as Calyx's own testbench counts them."""
    seconds: float
    images: Mapping[str, Image] = field(default_factory=dict)
    """The last contents of every memory that is not an input, as far as they are known."""
    fault: str = ""
    log: str = ""
    waves: Path | None = None
    """An FST file in the run's folder."""
    written: tuple[str, ...] = ()
    """The free memories that the design wrote, where the target can watch that."""
