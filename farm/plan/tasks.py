"""Tasks, and the work that each carries. Both are stored as JSON."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from farm.calyx import Program
from farm.design import Memory
from farm.fpga import VivadoSetup
from farm.plan.records import Binding, Bits, Tile
from farm.plan.request import Request
from farm.reference import ReferenceSpec
from farm.targets import TargetSpec
from farm.toolchain import Compiler
from farm.verdict import Blame, Failure

REFERENCE_TASK = "reference"


class ComputeReference(Struct, frozen=True, kw_only=True, tag="reference"):
    """Run a model in TVM."""

    spec: ReferenceSpec
    reuse: bool = True
    """Whether a cached result may stand in for the work."""


class Build(Struct, frozen=True, kw_only=True, tag="build"):
    """Compile a program to Verilog, and build that for a target."""

    program: Program
    compiler: Compiler
    flags: str = ""
    target: TargetSpec = TargetSpec()
    verilog: str | None = None
    """An artifact that stands in for what the compiler would emit."""
    reuse: bool = True
    failure: Failure | None = None
    """How a front end failed to write the program, which is then a blank. It is the result."""


class Simulate(Struct, frozen=True, kw_only=True, tag="simulate"):
    """Run one tile on what `build` made, and compare the memories with what they should hold."""

    build: Build
    tile: Tile
    stress: bool = False
    """Whether it runs on the reference's stress data. It then adds no cycles or outputs."""

    @property
    def bindings(self) -> list[tuple[Memory, Binding]]:
        return list(zip(self.build.program.memories, self.tile.bindings, strict=True))


class RunTogether(Struct, frozen=True, kw_only=True, tag="together"):
    """Do what it can of several small tasks at once. Those that it finishes need not run."""

    builds: tuple[Build, ...]
    simulations: tuple[Simulate, ...]
    """Any build of theirs that is not in `builds` should be cached. All have one target."""


class Synthesize(Struct, frozen=True, kw_only=True, tag="synthesize"):
    """Measure the area of a kernel."""

    build: Build
    shell: str | None = None
    """The kind of board whose shell goes around it."""


class PlaceAndRoute(Struct, frozen=True, kw_only=True, tag="route"):
    """Find the critical path of a kernel."""

    build: Build
    shell: str | None = None


class BuildBitstream(Struct, frozen=True, kw_only=True, tag="bitstream"):
    """Have Vivado make the bundle of a design, for a kind of board."""

    design: str
    """An artifact."""
    kind: str
    clock_mhz: int | None = None
    """None takes the kind's, and then a slower one if the design misses that."""
    vivado: VivadoSetup | None = None
    """None takes that of the host that runs it."""
    reuse: bool = True


class Diagnose(Struct, frozen=True, kw_only=True, tag="diagnose"):
    """Blame or reduce one failure of a run."""

    run: str
    """The artifact that holds the run's plan and results."""
    layer: str | None = None
    blame: bool = True
    reduce: bool = False
    seconds: float | None = None
    deadline: float | None = None
    """The time, in seconds since the epoch, by which it stops, however late it starts."""
    base: Compiler | None = None
    """What blame compares the run's compiler with, in place of the pinned release."""
    known: Blame | None = None
    """An earlier answer of blame, whose cure reduction tries before it searches for one."""


class TryPasses(Struct, frozen=True, kw_only=True, tag="passes"):
    """Fill cells of the pass matrix, for one plan."""

    plan: str
    """An artifact."""
    label: str
    tool: Literal["calyx", "tvm"]
    settings: tuple[str, ...] = ()
    """With none, it runs the default pipeline, whose result the others need."""


class Explore(Struct, frozen=True, kw_only=True, tag="explore"):
    """Run one family of random networks, and narrow down those that fail."""

    base: Request
    compiler: Compiler
    settings: tuple[str, ...]
    """The Calyx flags that cases may draw."""
    seed: int
    family: int
    numbers: tuple[int, int]
    """The number of its first case, and the one before which it stops."""
    folder: str
    """Where the files of its findings will be put, which their commands name."""
    deadline: float | None = None


class RunPrograms(Struct, frozen=True, kw_only=True, tag="programs"):
    """Run one batch of generated Calyx programs."""

    compiler: Compiler
    base: Compiler | None = None
    """The compiler to compare with. Programs whose Verilog is the same are not simulated."""
    runtime: str
    settings: tuple[str, ...]
    """The Calyx flags that programs may draw."""
    seed: int
    numbers: tuple[int, int]
    """The number of its first program, and the one before which it stops."""
    catalog: str | None = None
    """An artifact with the compiler's passes, if it is to see which of them change a program."""
    deadline: float | None = None
    """The time after which it does not start."""


class ReduceProgram(Struct, frozen=True, kw_only=True, tag="reduce-program"):
    """Reduce, blame and confirm the failure of one generated program."""

    compiler: Compiler
    base: Compiler | None = None
    runtime: str
    failures: str
    """An artifact: that failure, and then others that may have the same cause."""
    seconds: float
    deadline: float | None = None
    reduce: bool = True
    """If not, the program is blamed as it is, and Verilator is not asked."""


Work = (
    ComputeReference
    | Build
    | Simulate
    | RunTogether
    | Synthesize
    | PlaceAndRoute
    | BuildBitstream
    | Diagnose
    | TryPasses
    | Explore
    | RunPrograms
    | ReduceProgram
)


class Task(Struct, frozen=True, kw_only=True):
    """A piece of work, with what a scheduler must know of it."""

    id: str
    """Unique in its run."""
    work: Work
    label: str
    needs: tuple[str, ...] = ()
    """Tasks whose results it takes. It is not run if one of them is a `Failure`."""
    seconds: float
    """Estimated time with empty caches, for ordering and progress."""
    memory_bytes: int
    """Estimated peak."""
    pool: str = ""
    """The pool of the workers' slots that runs it. Empty for the cores."""

    @property
    def kind(self) -> str:
        return str(self.work.__struct_config__.tag)


def inputs_of(work: Work) -> Iterator[str]:
    """The artifacts that were stored when a check was planned, and that no task can remake."""
    match work:
        case ComputeReference(spec=spec):
            yield from spec.artifacts()
        case Build(program=program, target=target, failure=failure):
            yield from filter(None, [failure and failure.log])
            yield from (*program.artifacts(), *target.tests.values())
        case Simulate(tile=tile):
            contents = (content for b in tile.bindings for content in (b.load, b.expect))
            yield from (content.image for content in contents if isinstance(content, Bits))
