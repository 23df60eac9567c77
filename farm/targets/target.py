"""What a target is, and the table of those that there are. A target never sees expected values."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Literal, Self

from msgspec import Struct

from farm.artifacts import Workspace
from farm.design import Design, Execution, Memory, Stimulus
from farm.errors import InputError
from farm.toml_files import suggest
from farm.toolchain import Runtime

DEFAULT_LANES = 64
BOARD_POOL = "boards"
"""The workers' slots for tasks that wait on a board, and so need no core."""

SimulatorName = Literal["icarus", "verilator"]


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a kind of target can do. Other code asks this, and never tests a target's name."""

    implementation: str
    """Its `Target`, as `module:Class`. The module is imported only when it is needed."""
    argument: str = ""
    """What follows a colon in `--target`, as help shows it."""
    simulator: SimulatorName | None = None
    """The simulator that it always uses, if there is one."""
    compiled: bool = True
    """False for an interpreter, which starts at once and runs only thousands of cycles a second."""
    cycle_limit: int = 100_000_000
    """Where a user's program is taken to hang, if no `--cycle-limit` says otherwise."""
    records_waves: bool = True
    runs_tests: bool = False
    """Whether it takes `--cocotb-tests`."""
    pool: str = ""
    """The pool of the workers' slots that runs its simulations. Empty for the cores."""
    rerun_on: str | None = None
    """The target on which diagnosis repeats its failures, if not on itself."""
    second_opinion: str | None = None
    """The target that blame asks whether its simulator is to be believed."""


TARGETS = {
    "verilator": Traits(
        implementation="farm.targets.verilator.target:VerilatorTarget",
        simulator="verilator",
        second_opinion="icarus",
    ),
    "icarus": Traits(
        implementation="farm.targets.icarus:IcarusTarget",
        simulator="icarus",
        compiled=False,
        cycle_limit=1_000_000,
        second_opinion="verilator",
    ),
    "cocotb": Traits(implementation="farm.targets.cocotb.target:CocotbTarget", runs_tests=True),
    "board": Traits(
        implementation="farm.targets.board.target:BoardTarget",
        argument="NAME",
        records_waves=False,
        pool=BOARD_POOL,
        # Each rerun on a board would need a bitstream.
        rerun_on="verilator",
    ),
}

TARGET_NAMES = tuple(f"{name}:{t.argument}" if t.argument else name for name, t in TARGETS.items())
"""The values of `--target`, as help shows them."""


def traits_of(target: str) -> Traits:
    """The traits of a value of `--target`. Raises InputError if there is no such target."""
    name, colon, _ = target.partition(":")
    if name not in TARGETS or bool(colon) != bool(TARGETS[name].argument):
        raise InputError(f"unknown target {target!r}; {suggest(target, TARGET_NAMES)}")
    return TARGETS[name]


class TargetSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A target with its options, as a task stores it."""

    name: str = "verilator"
    """As `--target` gives it."""
    runtime: str = "auto"
    simulator: SimulatorName = "icarus"
    """For a target that has no simulator of its own."""
    tests: dict[str, str] = {}
    """The artifacts that hold the user's cocotb modules, by module name."""
    waves: tuple[int, int] | None = None
    """The first and the last cycle to record."""
    needs_reset: bool = False
    """True for users' programs, which may count on their registers starting at zero."""
    quick_build: bool = False
    """True if the design should run so few cycles that building it is most of the work."""

    @property
    def traits(self) -> Traits:
        return traits_of(self.name)

    @property
    def argument(self) -> str:
        return self.name.partition(":")[2]

    @property
    def simulator_used(self) -> SimulatorName:
        return self.traits.simulator or self.simulator

    @property
    def implementation(self) -> "type[Target]":
        found: type[Target] = resolve_name(self.traits.implementation)
        return found


@dataclass(frozen=True)
class Capacity:
    """What a planner must know of a target in order to lower a model for it."""

    kind: str
    """The class of target within which cycle counts are comparable. Baseline keys hold it."""
    lanes: int = DEFAULT_LANES
    tile_steps: int = 1 << 24
    tile_bytes: int = 64 << 20
    needs_ports: bool = False
    """Whether the target must serve the memories itself, so that the design cannot hold them."""
    takes_wide_lanes: bool = False
    """Whether a large model gets far more multipliers than `lanes`, to simulate it sooner."""


@dataclass(frozen=True)
class TileSize:
    """What one simulation asks of a target."""

    layer: str
    memories: Sequence[Memory]
    words: Mapping[str, int]
    ports: bool
    cycles: int


class Target(ABC):
    """A place where a design runs: a simulator, or a board."""

    repeatable = True
    """Whether an execution may answer for a later one with the same build and stimulus."""

    @classmethod
    @abstractmethod
    def open(cls, spec: TargetSpec, workspace: Workspace, runtime: Runtime) -> Self:
        """Makes the target that a task names."""

    @classmethod
    def capacity(cls, spec: TargetSpec, workspace: Workspace) -> Capacity:
        return Capacity(spec.name)

    @classmethod  # noqa: B027 (most targets take any size)
    def check_size(
        cls, spec: TargetSpec, workspace: Workspace, tiles: Sequence[TileSize], macs: int
    ) -> None:
        """Raises UnsupportedError if a run is too big for the target."""

    @abstractmethod
    def build_key(self, design: Design) -> str:
        """A hash of everything that `build` depends on."""

    def lacks_bitstream(self, design: Design) -> bool:
        """Whether it cannot run the design until Vivado has built that."""
        return False

    @abstractmethod
    def build(self, design: Design, folder: Path) -> Path:
        """Makes the one file that `run` needs, in an empty folder. Raises BuildError."""

    def build_part(self, design: Design, folder: Path) -> Path:
        """The share of `build` that no other design can take part in. Raises BuildError."""
        return self.build(design, folder)

    def join_parts(self, parts: Sequence[Path], folder: Path) -> list[Path]:
        """Finishes the parts, which lie in `folder`, together. Gives each what `build` would."""
        return list(parts)

    @abstractmethod
    def run(self, design: Design, built: Path, stimulus: Stimulus, folder: Path) -> Execution:
        """Runs the design in an empty folder. Raises InfrastructureError for faults of the lab."""

    def confirm_healthy(self, execution: Execution) -> None:  # noqa: B027 (a simulator always is)
        """Called after a mismatch. Raises InfrastructureError if the equipment is to blame."""
