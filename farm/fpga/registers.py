"""The shell's AXI-Lite registers, as boards/rtl/farm_shell_control.v has them."""

from enum import IntEnum

CONTROL = 0x00
ABORT = 0x04
STATUS = 0x08
FAULT_MEMORY = 0x0C
MAGIC = 0x10
VERSION = 0x14
MEMORIES = 0x18
FAULT_ADDRESS = 0x1C
IDENTITY = 0x20
ARENA_BASE = 0x30
ARENA_BYTES = 0x38
CYCLE_LIMIT = 0x40
CYCLES = 0x48
ELAPSED = 0x50
STALLS = 0x58
MEMORY_TABLE = 0x100

REPORT = range(0, 0x60, 4)
"""The registers that describe a finished run."""

START = BUSY = 1
FINISHED = 2
IDLE = 4
MAGIC_VALUE = 0x43414C58
VERSION_VALUE = 1
MOST_MEMORIES = 256


class Status(IntEnum):
    """How a run ended, as the STATUS register has it."""

    NONE = 0
    DONE = 1
    CYCLE_LIMIT = 2
    OUT_OF_BOUNDS = 3
    WROTE_INPUT = 4
    BUS_ERROR = 5
    ABORTED = 6
    OUTSIDE_ARENA = 7


def identity_words(identity: str) -> tuple[int, ...]:
    """A design's identity as the four IDENTITY registers hold it."""
    return tuple(int(identity[at : at + 8], 16) for at in range(0, 32, 8))
