"""The time and the memory of one command of the farm."""

import contextlib
import json
import os
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Timed:
    """What one command took, and what it printed."""

    seconds: float
    cpu_seconds: float
    """Its own and its children's. What runs in a container is no child."""
    peak_bytes: int
    output: str

    @property
    def result(self) -> dict:
        return json.loads(self.output)


def children_cpu(work: Callable[[], object]) -> float:
    """The CPU time of the processes that `work` starts and waits for."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    work()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def timed(program: Path | str, home: Path, *arguments: str) -> Timed:
    """Runs a command of the farm, which must succeed."""
    environment = {**os.environ, "FARM_HOME": str(home), "FARM_STORE": "", "FARM_DATABASE": ""}
    peaks = [0]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.monotonic()
        farm = subprocess.Popen(
            [program, *arguments], env=environment, stdout=output, stderr=errors
        )

        def follow() -> None:
            while farm.returncode is None:
                try:
                    farm.wait(timeout=0.5)
                except subprocess.TimeoutExpired:
                    peaks.append(_resident_bytes(psutil.Process(farm.pid), home))

        cpu_seconds = children_cpu(follow)
        seconds = time.monotonic() - started
        output.seek(0)
        errors.seek(0)
        text = output.read()
        assert farm.returncode == 0, text[-2000:] + errors.read()[-2000:]
    return Timed(seconds, cpu_seconds, max(peaks), text)


def _resident_bytes(farm: psutil.Process, home: Path) -> int:
    """The farm's processes, and those in its containers, which are not its children.

    Each counts with its own peak so far, since a sample would miss a short one.
    """
    total = 0
    family = {farm.pid, *(child.pid for child in farm.children(recursive=True))}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.pid in family or Path(process.cwd()).is_relative_to(home):
                status = Path(f"/proc/{process.pid}/status").read_text()
                total += sum(int(kib) << 10 for kib in re.findall(r"VmHWM:\s+(\d+)", status))
    return total
