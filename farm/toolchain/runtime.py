"""The seam between the farm and the place where tools run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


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


@dataclass(frozen=True)
class ProcessResult:
    exit_code: int
    """Negative for death by a signal."""
    log: str
    seconds: float


class Runtime(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        """Changes with anything that a built simulator depends on: tools and CPU features."""

    @property
    def versions(self) -> Mapping[str, str]:
        """Tool names and versions, for people."""

    @property
    def verilator_root(self) -> Path:
        """The folder that holds Verilator's `include`, as commands see it."""

    def run(self, command: Command) -> ProcessResult:
        """Raises InfrastructureError at a time or memory limit, and CancelledError on request."""
