"""Drives an emulated bundle through its C interface, as a board's agent drives the registers."""

import ctypes
import time
import zipfile

import numpy as np

from farm.fpga import BITSTREAM, interpret, lay_out, registers

BASE = 0x8_4000_0000
SLAVE_ERROR, SILENCE, FLIPPED_BIT = 1, 2, 3


class Emulated:
    def __init__(self, design, bundle, folder, seed=0):
        with zipfile.ZipFile(bundle) as archive:
            bitstream = archive.read(BITSTREAM)
        folder.mkdir(exist_ok=True)
        (folder / "shell.so").write_bytes(bitstream[bitstream.index(b"\x7fELF") :])
        self._library = ctypes.CDLL(folder / "shell.so")
        self._library.farm_shell_open.restype = ctypes.c_void_p
        self._library.farm_shell_read.restype = ctypes.c_uint32
        self._shell = ctypes.c_void_p(self._library.farm_shell_open(ctypes.c_uint64(seed)))
        self.design = design

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call("close")

    def call(self, name, *arguments):
        function = getattr(self._library, f"farm_shell_{name}")
        return function(self._shell, *map(ctypes.c_uint64, arguments))

    def start(self, stimulus, settings=()):
        self.arena = lay_out(self.design, stimulus, 1 << 30)
        # The page after the arena stands for the rest of the board's memory.
        self.ddr = np.zeros(self.arena.size + 4096, np.uint8)
        for segment in self.arena.segments:
            self._view(segment)[:] = segment.data
        self.call("map", BASE, self.ddr.ctypes.data, len(self.ddr))
        base = (registers.ARENA_BASE, BASE % 2**32), (registers.ARENA_BASE + 4, BASE >> 32)
        for offset, value in (*base, *self.arena.settings, *settings):
            self.call("write", offset, value)
        self.call("write", registers.CONTROL, registers.START)

    def idle(self):
        return bool(self.call("read", registers.CONTROL) & registers.IDLE)

    def finish(self):
        while not self.idle():
            time.sleep(0.002)
        self.report = {offset: self.call("read", offset) for offset in registers.REPORT}
        contents = {s.name: self._view(s).tobytes() for s in self.arena.segments if s.read_back}
        return interpret(self.design, self.arena, self.report, contents, 0)

    def run(self, stimulus, settings=()):
        self.start(stimulus, settings)
        return self.finish()

    def _view(self, segment):
        return self.ddr[segment.offset : segment.offset + len(segment.data)]
