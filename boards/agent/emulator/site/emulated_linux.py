"""What PYNQ asks of a Zynq UltraScale+'s Linux: the FPGA manager, /lib/firmware and /dev/mem.

Those paths lead into the board's own folder, and never to the host's files of the same names.
"""

from __future__ import annotations

import builtins
import io
import mmap
import os
import pathlib
from functools import partial

import numpy as np
from emulated_fabric import FOLDER, Fabric, configure, fabric, fault

_ROOT = FOLDER / "run/root"
_MANAGER = "/sys/class/fpga_manager/fpga0"
_FILES = {
    f"{_MANAGER}/firmware": "",
    f"{_MANAGER}/flags": "0",
    f"{_MANAGER}/state": "operating",
    "/proc/device-tree/chosen/pynq_board": "emulated",
    "/dev/mem": "",
}
_PROCESSOR_REGISTERS = 0xF000_0000
"""Addresses from here up are the processor's, and those below are the fabric's."""
_CLOCKS, _IO_PLL = 0xFF5E_0000, 0x20


class _FirmwareRequest(io.StringIO):
    """The FPGA manager's file, which takes the name of a bitstream to load."""

    def write(self, name: str) -> int:
        configure(_ROOT / "lib/firmware" / name)
        return len(name)


def install() -> None:
    (_ROOT / "lib/firmware").mkdir(parents=True, exist_ok=True)
    for name, text in _FILES.items():
        (_ROOT / name[1:]).parent.mkdir(parents=True, exist_ok=True)
        (_ROOT / name[1:]).write_text(text)
    # Python 3.10's pathlib keeps its own references to these functions.
    paths = pathlib._normal_accessor
    builtins.open = paths.open = partial(_redirected, builtins.open)
    os.stat = paths.stat = partial(_redirected, os.stat)
    os.open = partial(_redirected, os.open)
    machine = os.uname_result((*os.uname()[:4], "aarch64"))
    os.uname, os.geteuid = lambda: machine, lambda: 0
    mmap.mmap = partial(_map, mmap.mmap)
    np.frombuffer = partial(_view, np.frombuffer)


def _redirected(function, path, *arguments, **options):
    name = str(path)
    if name == f"{_MANAGER}/firmware" and arguments[:1] == ("w",):
        return _FirmwareRequest()
    if name in _FILES or name.startswith("/lib/firmware/"):
        path = _ROOT / name[1:]
    return function(path, *arguments, **options)


def _map(real, file, length, *arguments, offset=0, **options):
    if file < 0 or not os.path.samestat(os.fstat(file), (_ROOT / "dev/mem").stat()):
        return real(file, length, *arguments, offset=offset, **options)
    if offset < _PROCESSOR_REGISTERS:
        return fabric()
    with (_ROOT / f"registers-{offset:x}").open("a+b") as page:
        page.truncate(mmap.PAGESIZE)
        registers = real(page.fileno(), length)
    if offset == _CLOCKS:
        # The multiplier of the 33.333 MHz crystal.
        registers[_IO_PLL + 1] = 60 if fault() == "fast-clock" else 45
    return registers


def _view(real, buffer, *arguments, **options):
    """An array cannot tell the fabric of an access, so the fabric stands in for the array."""
    return buffer if isinstance(buffer, Fabric) else real(buffer, *arguments, **options)
