"""The parts of a plan: tiles with their data, and the layers that they are reported under."""

from msgspec import Struct, field

from farm.graph import Shape
from farm.lowering import TensorSlice
from farm.plan.request import Request

QUICK_BUILD_CYCLES = 1_000_000
"""Up to this many, optimizing a simulator that serves one tile takes longer than it saves."""


class Bits(Struct, frozen=True, kw_only=True, tag="bits"):
    """A memory's contents as the user gave them."""

    image: str
    """An artifact."""
    shape: Shape
    signed: bool = False
    fraction: int = 0
    floating: bool = False
    """Whether its words are IEEE 754 floats."""


class ConfigWords(Struct, frozen=True, tag="settings"):
    """The bounds, strides and padding that a pipelined kernel loads before it runs."""

    words: tuple[int, ...]


class Binding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one memory holds before a tile runs, and what it should hold afterwards."""

    words: int
    load: TensorSlice | Bits | ConfigWords | None = None
    zeroed: bool = False
    """With nothing to load, it starts as zeros and not as poison."""
    expect: TensorSlice | Bits | None = None
    tolerance: float = 0.0
    """A relative error, of the norm and of each element. Zero asks for the same bits."""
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
    expected_error: str = ""
    """Words with which Calyx must refuse the program, or else its simulation must stop."""

    @property
    def is_wide(self) -> bool:
        """Whether it runs on wide lanes."""
        loads = (b.load for b in self.bindings if isinstance(b.load, TensorSlice))
        return any(load.packing and load.packing.terms > 1 for load in loads)


class PlannedLayer(Struct, frozen=True, kw_only=True):
    """A row of the report, with what it is judged by."""

    name: str
    ops: tuple[str, ...] = ()
    output: str = ""
    shape: Shape = ()
    format: str = ""
    factors: tuple[str, ...] = ()
    view: bool = False
    macs: int = 0
    tensors: tuple[str, ...] = ()
    """What it computes and the parameters that it reads, whose saturations it reports."""
    judged: tuple[str, ...] = ()
    """Tensors whose error must be within the tolerance."""
    must_vary: bool = field(default=False, name="lively")
    """Whether a nearly constant output would make the check prove little."""
    baseline_key: str | None = None
    request: Request | None = None
    """What runs this layer alone, where that is not the plan's request with `layer` set."""
    refusal: str = ""
    """Why this test of a suite, or this layer that a front end declined, cannot run."""
    filled_in: bool = False
    """Whether the farm lowered it, in place of the run's front end."""


class Output(Struct, frozen=True):
    """One of the model's outputs."""

    storage: str
    """The tensor whose memory holds it."""
    shape: Shape
    dtype: str
