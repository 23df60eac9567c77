"""XRT's buffers: through its C library for PYNQ 3.0, and through `pyxrt` for PYNQ 3.1.

Processor and fabric each have their own copy of a buffer, so a missing flush or invalidate shows.
"""

from __future__ import annotations

import ctypes
import mmap
import sys
from functools import partial
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
from emulated_fabric import fabric, fault

_DDR_ADDRESS = 0x1680_0000
_TO_DEVICE, _FROM_DEVICE = 0, 1
_NO_BUFFER = 0xFFFF_FFFF
_DEVICE_FACTS = (
    "bdf dynamic_regions electrical host m2m max_clock_frequency_mhz mechanical memory name "
    "pcie_info thermal vmr"
)

_map_pages = ctypes.CDLL(None).mmap
_map_pages.restype = ctypes.c_void_p
_map_pages.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)


class Buffer:
    """Contiguous memory, with the interface of `pyxrt.bo`."""

    flags = SimpleNamespace(normal=0, cacheable=1 << 24)
    allocated: ClassVar[list[Buffer]] = []

    def __init__(self, device: object, size: int, flags: int, bank: int) -> None:
        if fault() == "no-memory":
            raise MemoryError("out of CMA")
        pages = sum(-(-each.size() // mmap.PAGESIZE) for each in self.allocated)
        self._address = _DDR_ADDRESS + pages * mmap.PAGESIZE
        self._ddr = np.full(size, 0xA5, dtype=np.uint8)
        # Not an object of Python's, since PYNQ unmaps it.
        access, kind = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        self.pointer = _map_pages(None, size, access, kind, -1, 0)
        fabric().map(self._address, self._ddr)
        self.allocated.append(self)

    def address(self) -> int:
        return self._address

    def size(self) -> int:
        return self._ddr.nbytes

    def map(self) -> memoryview:
        return memoryview((ctypes.c_char * self.size()).from_address(self.pointer))

    def sync(self, direction: int, size: int | None = None, offset: int = 0) -> None:
        cached, ddr = self.pointer + offset, self._ddr.ctypes.data + offset
        ends = (ddr, cached) if direction == _TO_DEVICE else (cached, ddr)
        ctypes.memmove(*ends, self.size() if size is None else size)


def install() -> None:
    device = SimpleNamespace(get_info=lambda _: "emulated", load_xclbin=lambda _: None)
    sys.modules["pyxrt"] = SimpleNamespace(
        device=lambda _: device,
        xrt_info_device=SimpleNamespace(**{fact: fact for fact in _DEVICE_FACTS.split()}),
        xclBOSyncDirection=SimpleNamespace(
            XCL_BO_SYNC_BO_TO_DEVICE=_TO_DEVICE, XCL_BO_SYNC_BO_FROM_DEVICE=_FROM_DEVICE
        ),
        bo=Buffer,
    )
    ctypes.CDLL = partial(_load, ctypes.CDLL)


def _load(real, name, *arguments, **options):
    if not str(name).endswith("/libxrt_core.so"):
        return real(name, *arguments, **options)
    idle = ("xclGetDeviceInfo2", "xclLockDevice", "xclLoadXclBin", "xclUnlockDevice", "xclFreeBO")
    return SimpleNamespace(
        xclOpen=lambda *_: 1,
        xclAllocBO=_allocate,
        xclMapBO=lambda _, number, __: Buffer.allocated[number].pointer,
        xclGetBOProperties=_describe,
        xclSyncBO=lambda _, number, *span: Buffer.allocated[number].sync(*span) or 0,
        **{function: lambda *_: 0 for function in idle},
    )


def _allocate(device, size, domain, flags):
    try:
        return Buffer.allocated.index(Buffer(device, size, flags, 0))
    except MemoryError:
        return _NO_BUFFER


def _describe(device, number, properties):
    buffer = Buffer.allocated[number]
    properties.size, properties.paddr = buffer.size(), buffer.address()
    return 0
