"""What is sent to a board to run a design, and how its answer is read."""

import hashlib
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farm.design import Design, Execution, Stimulus
from farm.errors import InfrastructureError
from farm.fpga import (
    BITSTREAM,
    DESCRIPTION,
    KINDS,
    design_identity,
    interpret,
    lay_out,
    logic_identity,
    read_manifest,
    registers,
)
from farm.targets.board.config import Board

_SETUP_SECONDS = 300
_SHELL_CYCLES_PER_CORE_CYCLE = 100
"""Room for a design that misses its caches all the time."""
_EMULATION_SLOWDOWN = 20


@dataclass(frozen=True)
class Work:
    """One run of a design, for any board of the kind that it was built for."""

    design: Design
    built: Path
    stimulus: Stimulus


@dataclass(frozen=True)
class BoardJob:
    """Work as one board's agent takes it."""

    files: Mapping[str, bytes | memoryview]
    outputs: tuple[str, ...]
    seconds: float
    settings: Mapping[str, object]
    read: Callable[[Mapping[str, Any], Mapping[str, bytes]], Execution]
    """Takes the agent's result and the output files."""


def sha256(data: bytes | memoryview) -> str:
    """The SHA-256 of an upload, which unlike the farm's own hash is in every board's Python."""
    return hashlib.sha256(data).hexdigest()


def shell_job(board: Board, work: Work) -> BoardJob:
    """The job for a board that runs the farm's shell."""
    kind = KINDS[board.kind]
    hashes = design_identity(work.design, kind), logic_identity(work.design, kind)
    manifest = read_manifest(work.built)
    if not manifest.is_of(*hashes) or manifest.emulated != kind.emulated:
        raise InfrastructureError(
            f"{work.built} is no {kind.name} bitstream of this design; submit with --no-cache"
        )
    with zipfile.ZipFile(work.built) as bundle:
        files: dict[str, bytes | memoryview] = {n: bundle.read(n) for n in (BITSTREAM, DESCRIPTION)}
    arena = lay_out(work.design, work.stimulus, board.memory_bytes)
    files |= {f"{segment.name}.in": segment.data.data for segment in arena.segments}
    outputs = {
        segment.name: f"{segment.name}.out" for segment in arena.segments if segment.read_back
    }
    expected = {registers.MAGIC: registers.MAGIC_VALUE, registers.VERSION: registers.VERSION_VALUE}
    for index, word in enumerate(registers.identity_words(manifest.identity)):
        expected[registers.IDENTITY + 4 * index] = word

    def read(result: Mapping[str, Any], returned: Mapping[str, bytes]) -> Execution:
        report = dict(result["registers"])
        if any(report[offset] != word for offset, word in expected.items()):
            raise InfrastructureError(
                "another bitstream was loaded during the run; find out who else uses the board"
            )
        contents = {name: returned.get(file, b"") for name, file in outputs.items()}
        return interpret(work.design, arena, report, contents, result["seconds"])

    if kind.emulated:
        seconds = work.stimulus.seconds * _EMULATION_SLOWDOWN
    else:
        seconds = work.stimulus.cycle_limit * _SHELL_CYCLES_PER_CORE_CYCLE / (kind.clock_mhz * 1e6)
    settings = {
        "driver": "pynq",
        "identity": list(expected.items()),
        "clock_mhz": manifest.highest_mhz,
        "boot_seconds": board.timeouts.boot,
        "arena_bytes": arena.size,
        "segments": [
            (f"{segment.name}.in", segment.offset, len(segment.data), outputs.get(segment.name))
            for segment in arena.segments
        ],
        "settings": arena.settings,
        "report": list(registers.REPORT),
    }
    return BoardJob(files, tuple(outputs.values()), _SETUP_SECONDS + seconds, settings, read)
