"""Everything that a run will do, as one record that any worker can act on."""

from collections.abc import Iterator

from msgspec import Struct

from farm.calyx import Program
from farm.graph import Shape
from farm.lowering import TensorSlice
from farm.plan.request import Request
from farm.plan.tasks import Task
from farm.reference import ReferenceSpec
from farm.toolchain import Compiler

REFERENCE_TASK = "reference"
BRIEF_CYCLES = 1_000_000
"""Up to this many, optimizing a simulator that serves one tile takes longer than it saves."""


class Bits(Struct, frozen=True, kw_only=True, tag="bits"):
    """A memory's contents as the user gave them."""

    image: str
    """An artifact."""
    shape: Shape
    signed: bool = False
    fraction: int = 0


class ConfigWords(Struct, frozen=True, tag="settings"):
    words: tuple[int, ...]


class Binding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one memory holds before a tile runs, and what it should hold afterwards."""

    words: int
    load: TensorSlice | Bits | ConfigWords | None = None
    zeroed: bool = False
    """With nothing to load, it starts as zeros and not as poison."""
    expect: TensorSlice | Bits | None = None
    tolerance: float = 0.0
    """A relative norm. Zero asks for the same bits."""
    layer: str = ""
    """The layer that answers for a difference here."""


class Tile(Struct, frozen=True, kw_only=True):
    """One simulation."""

    layer: str
    """The layer that its cycles count for, and that answers for a hang."""
    program: str
    """The id of its build task."""
    bindings: tuple[Binding, ...]
    """In the order of the program's memories."""
    cycle_limit: int
    seconds: float
    """The estimated time under Verilator."""
    estimated_cycles: int = 0
    expected_cycles: int | None = None


class PlannedLayer(Struct, frozen=True, kw_only=True):
    name: str
    ops: tuple[str, ...] = ()
    output: str = ""
    shape: Shape = ()
    view: bool = False
    macs: int = 0
    tensors: tuple[str, ...] = ()
    """What it computes and the parameters that it reads, whose saturations it reports."""
    judged: tuple[str, ...] = ()
    """Tensors whose error must be within the tolerance."""
    lively: bool = False
    """Whether a nearly constant output would make the check prove little."""
    baseline_key: str | None = None
    request: Request | None = None
    """What runs this layer alone, where that is not the plan's request with `layer` set."""
    refusal: str = ""
    """Why this test of a suite cannot run."""


class Output(Struct, frozen=True):
    storage: str
    """The tensor whose memory holds it."""
    shape: Shape
    dtype: str


class Plan(Struct, frozen=True, kw_only=True):
    request: Request
    model: str
    compiler: Compiler
    target: str
    """The class of target."""
    format: str = ""
    tolerance: float | None = None
    reference: ReferenceSpec | None = None
    programs: dict[str, Program]
    tiles: dict[str, Tile]
    """Both by the ids of their tasks."""
    stress_tiles: dict[str, Tile] = {}
    """Tiles that run a second time, on stress data. They add no cycles and give no outputs."""
    layers: tuple[PlannedLayer, ...]
    tasks: tuple[Task, ...]
    outputs: dict[str, Output] = {}
    cocotb_tests: dict[str, str] = {}
    """Artifacts by module name, so that every worker runs what was submitted."""
    own_data: bool = False
    """Whether the user gave data, so that a dead layer is not the farm's to mend."""
    notices: tuple[str, ...] = ()

    def artifacts(self) -> list[str]:
        return list(dict.fromkeys(self._artifacts()))

    def _artifacts(self) -> Iterator[str]:
        if self.reference:
            yield from self.reference.values.values()
            yield from filter(None, [self.reference.onnx])
        yield from self.cocotb_tests.values()
        for program in self.programs.values():
            yield from (program.source, *program.imports.values())
        for tile in self.tiles.values():
            for binding in tile.bindings:
                yield from (c.image for c in (binding.load, binding.expect) if isinstance(c, Bits))
