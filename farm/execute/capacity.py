"""A worker's limits, and the sizes and times in which users write them."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from farm.errors import InputError
from farm.fpga import VIVADO_POOL, VivadoSetup
from farm.targets import BOARD_POOL

_MEMORY_SHARE = 0.8
_SIZE = re.compile(r"(\d{1,18}(?:\.\d+)?) *([kmgt]?)(?:i?b)?", re.ASCII | re.IGNORECASE)
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) *([smhd]?)", re.ASCII)
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True, kw_only=True)
class WorkerLimits:
    """How much a worker takes on, and how soon its silence counts as death."""

    slots: int
    memory_bytes: int
    """For the tasks of all of this host's workers together."""
    board_slots: int = 8
    """Board tasks mostly wait, so they take no slot and have a limit of their own."""
    vivado_slots: int = 0
    timeout: float = 20

    @property
    def pools(self) -> dict[str, int]:
        """The slots of each pool that it offers beside its cores."""
        slots = {BOARD_POOL: self.board_slots, VIVADO_POOL: self.vivado_slots}
        return {pool: count for pool, count in slots.items() if count}

    @classmethod
    def from_environment(cls) -> "WorkerLimits":
        slots = os.environ.get("FARM_SLOTS") or str(cores())
        if not re.fullmatch(r"[1-9][0-9]{0,3}", slots):
            raise InputError(f"FARM_SLOTS is {slots!r}; give a number of tasks, such as 4")
        memory = os.environ.get("FARM_MEMORY")
        timeout = os.environ.get("FARM_WORKER_TIMEOUT")
        return cls(
            slots=int(slots),
            memory_bytes=parse_size(memory, "FARM_MEMORY") if memory else _usable_memory(),
            vivado_slots=int(VivadoSetup.of_this_host().is_offered),
            timeout=parse_duration(timeout, "FARM_WORKER_TIMEOUT") if timeout else cls.timeout,
        )


def cores() -> int:
    return len(os.sched_getaffinity(0))


def parse_size(text: str, name: str) -> int:
    found = _SIZE.fullmatch(text.strip())
    if not found:
        raise InputError(f"{name} is {text!r}; give a size such as 500M or 20G")
    return int(float(found[1]) * (1 << 10 * " kmgt".index(found[2].lower() or " ")))


def parse_duration(text: str, name: str) -> float:
    found = _DURATION.fullmatch(text.strip())
    if not found or not float(found[1]):
        raise InputError(f"{name} is {text!r}; give a time such as 90s, 30m or 2h")
    return float(found[1]) * _UNIT_SECONDS[found[2]]


def _usable_memory() -> int:
    """The default budget: a share of the machine's memory, or of its cgroup's if that is less."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):
                limits.append(int(Path("/sys/fs/cgroup", level, "memory.max").read_text()))
    return int(min(limits) * _MEMORY_SHARE)
