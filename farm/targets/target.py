"""The seam between the farm and whatever runs a design. A target never sees expected values."""

from pathlib import Path
from typing import Protocol

from farm.design import Design, Execution, Stimulus


class Target(Protocol):
    @property
    def kind(self) -> str:
        """The class of target, within which cycle counts are comparable."""

    @property
    def repeatable(self) -> bool:
        """Whether an execution may answer for a later one with the same build and stimulus."""

    def build_key(self, design: Design) -> str:
        """A hash of everything that `build` depends on."""

    def build(self, design: Design, folder: Path) -> Path:
        """Make the one file that `run` needs, in an empty folder. Raises BuildError."""

    def run(self, design: Design, built: Path, stimulus: Stimulus, folder: Path) -> Execution:
        """Run in an empty folder. Raises InfrastructureError for what is not the design's fault."""

    def confirm_healthy(self, execution: Execution) -> None:
        """Called after a mismatch. Raises InfrastructureError if the equipment is to blame."""
