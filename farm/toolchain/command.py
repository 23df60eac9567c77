"""One invocation of a tool, and the limits on its time, memory and log in every runtime."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from farm.errors import InfrastructureError
from farm.toolchain.cancellation import raise_if_cancelled

POLL_SECONDS = 0.05
"""How long a cancellation or a deadline may go unnoticed."""

LOG_BYTES = 1 << 20


@dataclass(frozen=True)
class Command:
    """One tool invocation. Pinned tools are named bare: `verilator`, `c++`, `iverilog`."""

    argv: Sequence[str]
    folder: Path
    """The working directory, and the only place that the command may write."""
    readable: Sequence[Path] = ()
    """Files and folders that the command may read, under the same absolute paths."""
    stdout: str | None = None
    """A file in `folder` that takes standard output, which otherwise joins the log."""
    environment: Mapping[str, str] = field(default_factory=dict)
    seconds: float = 1800
    memory_bytes: int = 4 << 30
    name: str = ""
    """What messages call it, if not by its program."""


@dataclass(frozen=True)
class ProcessResult:
    """How a command ended."""

    exit_code: int
    """Negative for death by a signal."""
    log: str
    seconds: float


class LimitError(InfrastructureError):
    """A command passed its limit of time or of memory."""

    def __init__(self, message: str, *, is_of_time: bool = False) -> None:
        super().__init__(message)
        self.is_of_time = is_of_time
        self.log = ""
        """What a process on the host had printed by then."""


class BoundedLog:
    """A log of limited size. It keeps the start, for the first error, and the end."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._dropped = 0

    def append(self, chunk: bytes) -> None:
        self._data += chunk
        excess = len(self._data) - LOG_BYTES
        if excess > 0:
            del self._data[LOG_BYTES // 2 : LOG_BYTES // 2 + excess]
            self._dropped += excess

    def text(self) -> str:
        gap = f"\n[{self._dropped} bytes left out]\n".encode() if self._dropped else b""
        whole = self._data[: LOG_BYTES // 2] + gap + self._data[LOG_BYTES // 2 :]
        return whole.decode(errors="replace")


class Deadline:
    """The time limit of a command that starts now."""

    def __init__(self, command: Command) -> None:
        self._command = command
        self._start = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def check(self) -> None:
        """Raises when the command has to stop, for time or on request."""
        raise_if_cancelled()
        if self.elapsed > self._command.seconds:
            raise LimitError(
                f"{program_name(self._command)} passed its time limit of "
                f"{self._command.seconds:g} s; use a smaller design or a less busy machine",
                is_of_time=True,
            )


def out_of_memory(command: Command) -> LimitError:
    return LimitError(
        f"{program_name(command)} passed its memory limit of {command.memory_bytes >> 20} MiB; "
        "use a smaller design"
    )


def cannot_start(command: Command, reason: str | None) -> InfrastructureError:
    return InfrastructureError(
        f"cannot start {command.argv[0]} in {command.folder}: {reason}; "
        "check the path, and run `farm doctor`"
    )


def program_name(command: Command) -> str:
    return command.name or PurePath(command.argv[0]).name
