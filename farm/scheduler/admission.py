"""Shares one host's cores and memory among all the workers that use one FARM_HOME."""

import fcntl
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from farm.execute import WorkerLimits, cores
from farm.holds import Hold, held, hold
from farm.toolchain import raise_if_cancelled

_POLL_SECONDS = 0.05


class Admission:
    """The line of tasks that wait for a host's cores and memory.

    Each task holds a file whose name sorts by state, priority and arrival.
    """

    def __init__(self, home: Path, settings: WorkerLimits) -> None:
        self._folder = home / "admission" / socket.gethostname()
        self._slots = max(settings.slots, cores())
        self._memory_bytes = settings.memory_bytes
        self._changed = threading.Condition()

    @contextmanager
    def admit(self, priority: int, memory_bytes: int) -> Iterator[None]:
        """Waits until the task is first in line and fits. One that never could runs alone."""
        name = f"{priority:03}-{time.time_ns()}-{secrets.token_hex(4)}-{memory_bytes}"
        try:
            with hold(self._folder, f"waiting-{name}") as claim:
                with self._changed:
                    while not self._enter(claim):
                        raise_if_cancelled()
                        self._changed.wait(_POLL_SECONDS)
                    self._changed.notify_all()
                yield
        finally:
            with self._changed:
                self._changed.notify_all()

    def _enter(self, claim: Hold) -> bool:
        with (self._folder / ".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            claims = held(self._folder)
            ahead = [path for path in claims if path.name < claim.path.name]
            memory = sum(int(path.name.rpartition("-")[2]) for path in (*ahead, claim.path))
            if ahead and (len(ahead) >= self._slots or memory > self._memory_bytes):
                return False
            claim.rename(claim.path.name.replace("waiting", "running"))
            return True
