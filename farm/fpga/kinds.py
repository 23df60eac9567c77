"""The kinds of board that the shell is built for."""

from msgspec import Struct

_MIB = 1 << 20


class Device(Struct, frozen=True, kw_only=True):
    """An FPGA part, its board, and its resources."""

    part: str
    board_part: str
    """A pattern for Vivado's name of the board, whose version differs between installations."""
    processor: str
    luts: int
    flip_flops: int
    dsps: int
    block_rams: int
    """Of 36 Kibit each."""


class BoardKind(Struct, frozen=True, kw_only=True):
    """A kind of board: how the shell is built for it, and how large a tile it takes."""

    name: str
    lanes: int
    tile_bytes: int
    tile_macs: int
    arena_bytes: int
    """The most DDR that one run may take."""
    cache_bytes: int
    """The block RAM that the shell's caches share."""
    bus_bits: int
    clock_mhz: int
    control_address: int
    device: Device | None

    @property
    def emulated(self) -> bool:
        return self.device is None


_PYNQ_Z2 = BoardKind(
    name="pynq-z2",
    lanes=16,
    tile_bytes=32 * _MIB,
    tile_macs=1 << 31,
    arena_bytes=96 * _MIB,
    cache_bytes=448 << 10,
    bus_bits=64,
    clock_mhz=50,
    control_address=0x43C0_0000,
    device=Device(
        part="xc7z020clg400-1",
        board_part="tul.com.tw:pynq-z2:*",
        processor="processing_system7",
        luts=53_200,
        flip_flops=106_400,
        dsps=220,
        block_rams=140,
    ),
)
_KV260 = BoardKind(
    name="kv260",
    lanes=64,
    tile_bytes=128 * _MIB,
    tile_macs=1 << 33,
    arena_bytes=512 * _MIB,
    cache_bytes=448 << 10,
    bus_bits=128,
    clock_mhz=100,
    control_address=0xA000_0000,
    device=Device(
        part="xck26-sfvc784-2LV-c",
        board_part="xilinx.com:kv260_som:*",
        processor="zynq_ultra_ps_e",
        luts=117_120,
        flip_flops=234_240,
        dsps=1248,
        block_rams=144,
    ),
)
# Simulation time goes with bus beats, so this one has a wider bus and more cache than the others.
_EMULATED = BoardKind(
    name="emulated",
    lanes=64,
    tile_bytes=128 * _MIB,
    tile_macs=1 << 33,
    arena_bytes=512 * _MIB,
    cache_bytes=3 * _MIB,
    bus_bits=512,
    clock_mhz=100,
    control_address=0xA000_0000,
    device=None,
)

KINDS = {kind.name: kind for kind in (_PYNQ_Z2, _KV260, _EMULATED)}
