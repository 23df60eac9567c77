"""Runs the farm's shell through PYNQ. What the memories and the counters mean is the farm's job."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from typing import Any

import numpy as np
import pynq
import pynq.lib  # `Overlay` imports it, and here it is paid for once.
from pynq.pl_server import global_state

from farm_agent.job import Job
from farm_agent.site import JobError, write_json

CONTROL, ABORT, ARENA_BASE, CYCLES = 0x00, 0x04, 0x30, 0x48
START, IDLE = 1, 4
WINDOW_BYTES = 0x1000
PAGE_BYTES = 0x1000

_POLL_SECONDS = 0.01
_BOOT_UNITS = ("bootpy.service", "clear_pl_statefile.service")
_CLOCK_ROUNDING = 1.001


def run(job: Job) -> dict[str, Any]:
    job.fetch(os.symlink)
    _await_boot(job)
    _settle_earlier_job(job)
    overlay = _load(job)
    _limit_clock(job.spec["clock_mhz"])
    cells = [cell for name, cell in overlay.ip_dict.items() if name.startswith("farm_shell")]
    if len(cells) != 1:
        raise JobError("the bitstream's .hwh file does not describe the farm's shell")
    shell = pynq.MMIO(cells[0]["phys_addr"], WINDOW_BYTES)
    for offset, expected in job.spec["identity"]:
        found = shell.read(offset)
        if found != expected:
            raise JobError(
                f"the FPGA holds the wrong bitstream: register {offset:#x} reads {found:#010x}, "
                f"not {expected:#010x}"
            )
    if not shell.read(CONTROL) & IDLE:
        raise JobError("the shell is busy after its bitstream was loaded")
    arena = _allocate(job.spec["arena_bytes"])
    try:
        return _execute(job, shell, arena)
    finally:
        if job.pinned is None:
            arena.freebuffer()


def _await_boot(job: Job) -> None:
    """Waits for the image's boot scripts, which still use the FPGA once SSH answers."""
    end = time.monotonic() + job.spec["boot_seconds"]
    # Unlike a unit's state, the list of jobs also shows one that has yet to start.
    command = ["systemctl", "list-jobs", "--no-legend", "--full", *_BOOT_UNITS]
    while shutil.which(command[0]):
        jobs = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        pending = [unit for unit in _BOOT_UNITS if unit in jobs]
        if not pending:
            return
        if time.monotonic() > end:
            raise JobError(f"{pending[0]} has not ended in {job.spec['boot_seconds']:g} s")
        job.check()
        time.sleep(0.5)


def _load(job: Job) -> Any:
    """Loads the overlay, and leaves no record of it: PYNQ would fail once its file is gone."""
    try:
        # A sound record stays, since it says how to shut down someone else's overlay.
        global_state.load_global_state()
    except (OSError, ValueError):
        global_state.clear_global_state()
    # PYNQ 3.1 leaves a file in the working directory.
    os.chdir(job.work)
    try:
        return pynq.Overlay(str(job.work / "shell.bit"))
    finally:
        global_state.clear_global_state()


def _limit_clock(built_for: float) -> None:
    """PYNQ sets the bitstream's divisors, but the PLL before them is as the image booted it."""
    found = pynq.Clocks.fclk0_mhz
    if found <= built_for * _CLOCK_ROUNDING:
        return
    # The nearest frequency that the divisors give may be above the one that is asked for.
    for percent in range(100, 50, -5):
        pynq.Clocks.fclk0_mhz = built_for * percent / 100
        if pynq.Clocks.fclk0_mhz <= built_for * _CLOCK_ROUNDING:
            print(f"slowed the fabric from {found:.1f} to {pynq.Clocks.fclk0_mhz:.1f} MHz")
            return
    raise JobError(
        f"the fabric's clock stays at {pynq.Clocks.fclk0_mhz:g} MHz, "
        f"and the bitstream was built for {built_for:g}"
    )


def _allocate(size: int) -> Any:
    try:
        # XRT can place a buffer of one page beyond the addresses that the fabric reaches.
        arena = pynq.allocate((max(size, 2 * PAGE_BYTES),), dtype=np.uint8)
    except (RuntimeError, MemoryError) as error:
        raise JobError(f"there are no {size} bytes of contiguous memory ({error})") from error
    if arena.device_address % PAGE_BYTES:
        raise JobError(f"PYNQ gave a buffer at {arena.device_address:#x}, which starts no page")
    return arena


def _execute(job: Job, shell: Any, arena: Any) -> dict[str, Any]:
    for name, offset, size, _ in job.spec["segments"]:
        arena[offset : offset + size] = np.fromfile(job.work / name, dtype=np.uint8)
    arena.flush()
    base = int(arena.device_address)
    shell.write(ARENA_BASE, base & 0xFFFFFFFF)
    shell.write(ARENA_BASE + 4, base >> 32)
    for offset, value in job.spec["settings"]:
        shell.write(offset, value)
    job.check()
    write_json(job.site.unsettled, {"boot": job.site.boot, "address": shell.base_addr})
    job.pinned = arena
    start = time.monotonic()
    try:
        shell.write(CONTROL, START)
        _await_end(job, shell)
    finally:
        if shell.read(CONTROL) & IDLE or _abort(job, shell):
            job.pinned = None
            job.site.unsettled.unlink()
    seconds = time.monotonic() - start
    arena.invalidate()
    for _, offset, size, output in job.spec["segments"]:
        if output:
            # Through a copy: the kernel cannot always write a file from device memory.
            np.array(arena[offset : offset + size]).tofile(job.work / output)
    registers = [[offset, shell.read(offset)] for offset in job.spec["report"]]
    return {"registers": registers, "seconds": seconds}


def _await_end(job: Job, shell: Any) -> None:
    """A design that hangs still counts cycles, up to its limit. A stopped count is the board's."""
    cycles, moved = None, time.monotonic()
    while not shell.read(CONTROL) & IDLE:
        job.check()
        count = shell.read(CYCLES)
        if count != cycles:
            cycles, moved = count, time.monotonic()
        elif time.monotonic() - moved > job.stall_seconds:
            raise JobError(f"the core made no cycle for {job.stall_seconds:g} s")
        time.sleep(_POLL_SECONDS)


def _abort(job: Job, shell: Any) -> bool:
    """Whether the shell's transfers have drained."""
    shell.write(ABORT, 1)
    end = time.monotonic() + job.stall_seconds
    while not shell.read(CONTROL) & IDLE:
        if time.monotonic() > end:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _settle_earlier_job(job: Job) -> None:
    """Loading a bitstream in the middle of an AXI transfer can hang the processor."""
    earlier = job.site.read_since_boot(job.site.unsettled)
    if earlier:
        if not _abort(job, pynq.MMIO(earlier["address"], WINDOW_BYTES)):
            raise JobError("the memory bus is still hung from an earlier job")
        job.site.unsettled.unlink()
