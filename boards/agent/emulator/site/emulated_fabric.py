"""The emulated board's FPGA, which is the Verilated shell, and the faults that it can be given.

The file `fault` in FARM_BOARD_FOLDER can name one of `BUS_FAULTS`, or:

- `no-memory`: no buffer can be allocated.
- `stale-bitstream`: a download leaves the earlier design in place.
- `stuck-driver`: the write that starts the core does not return until the file changes.
- `fast-clock`: the PLL runs a third faster than the bitstream was built for.
- `booting`: the image's boot script is still running, with its own bitstream in the FPGA.
"""

from __future__ import annotations

import ctypes
import functools
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

BUS_FAULTS = {"bus-error": 1, "bus-hang": 2, "flipped-bit": 3}
SEED = 1
"""Fixed: a design that reads state which it never set must fail alike when it is run again."""

FOLDER = Path(os.environ["FARM_BOARD_FOLDER"])
_CONFIGURATION = FOLDER / "run/fabric.so"


def fault() -> str:
    try:
        return (FOLDER / "fault").read_text().strip()
    except FileNotFoundError:
        return ""


class Fabric:
    """The configured FPGA. Indexing it reads or writes the shell's registers, by the word."""

    def __init__(self) -> None:
        # Under a new name, or the loader would hand back a design that it has loaded before.
        with tempfile.TemporaryDirectory(dir=_CONFIGURATION.parent) as folder:
            self._library = ctypes.CDLL(str(shutil.copy(_CONFIGURATION, folder)))
        self._library.farm_shell_open.restype = ctypes.c_void_p
        self._library.farm_shell_read.restype = ctypes.c_uint32
        self._shell = ctypes.c_void_p(self._library.farm_shell_open(ctypes.c_uint64(SEED)))
        first_burst = ctypes.c_uint64(1)
        self._library.farm_shell_inject(self._shell, BUS_FAULTS.get(fault(), 0), first_burst)

    def __getitem__(self, word: int) -> int:
        return 0 if fault() == "booting" else self._library.farm_shell_read(self._shell, 4 * word)

    def __setitem__(self, word: int, value: int) -> None:
        self._library.farm_shell_write(self._shell, 4 * word, ctypes.c_uint32(int(value)))
        while word == 0 and fault() == "stuck-driver":
            time.sleep(0.02)

    def map(self, address: int, memory: np.ndarray) -> None:
        pointer, size = ctypes.c_void_p(memory.ctypes.data), ctypes.c_uint64(memory.nbytes)
        self._library.farm_shell_map(self._shell, ctypes.c_uint64(address), pointer, size)


@functools.lru_cache(maxsize=None)
def fabric() -> Fabric:
    """As in an FPGA, the configuration outlasts the process that loaded it."""
    return Fabric()


def configure(firmware: Path) -> None:
    """Load a bitstream, whose words PYNQ has swapped for the FPGA manager."""
    if fault() != "stale-bitstream" or not _CONFIGURATION.exists():
        partial = _CONFIGURATION.with_suffix(".partial")
        np.fromfile(firmware, np.uint32).byteswap().tofile(partial)
        partial.replace(_CONFIGURATION)
        fabric.cache_clear()
