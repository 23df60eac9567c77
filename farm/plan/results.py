"""The results of tasks. They are stored as JSON, so their tags and fields must stay."""

from typing import Literal

from msgspec import Struct

from farm.verdict import Difference, DifferenceMap, Failure


class ReferenceResult(Struct, frozen=True, kw_only=True, tag="referenced"):
    """The result of `ComputeReference`."""

    reference: str
    """The artifact that holds a `Reference`."""
    seconds: float
    reused: bool


class BuildResult(Struct, frozen=True, kw_only=True, tag="built"):
    """The result of `Build`."""

    verilog: str
    binary: str
    """Both are artifacts."""
    key: str = ""
    """A hash of the hardware and of the tools that built it."""
    seconds: float
    reused: bool
    versions: dict[str, str] = {}


class Comparison(Struct, frozen=True, kw_only=True):
    """How one memory compares with what it should hold."""

    memory: str
    image: str
    """The artifact that holds the memory's last contents."""
    elements: int
    mismatches: int
    tolerated: int = 0
    """Further elements that differ, but are within the tolerance."""
    difference: Difference | None = None
    difference_map: DifferenceMap | None = None


class SimulationResult(Struct, frozen=True, kw_only=True, tag="simulated"):
    """The result of `Simulate`: how the design ended, and how its memories compare."""

    status: Literal["done", "hang", "fault"]
    cycles: int
    seconds: float
    reused: bool
    comparisons: tuple[Comparison, ...] = ()
    fault: str = ""
    log: str | None = None
    waves: str | None = None
    written: tuple[str, ...] = ()
    """The free memories that the design wrote."""


class SharedResult(Struct, frozen=True, kw_only=True, tag="shared"):
    """The result of `RunTogether`."""

    results: dict[str, BuildResult | SimulationResult]
    """By the hash of the work that each is for, so that no changed task can take one."""
    reused: bool


class RecordResult(Struct, frozen=True, tag="record"):
    """The result of a search or a synthesis, whose type only its own package knows."""

    record: str
    """An artifact."""
    reused: bool = False


TaskResult = (
    Failure | ReferenceResult | BuildResult | SimulationResult | SharedResult | RecordResult
)
