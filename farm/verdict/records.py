"""A run's findings, as they are stored and as `--json` prints them.

Stored runs must keep opening, so a new field needs a default and an old one keeps its meaning.
"""

from msgspec import Struct

from farm.verdict.verdicts import Verdict


class Difference(Struct, frozen=True, kw_only=True):
    """The first element at which hardware and reference disagree."""

    tensor: str
    index: tuple[int, ...]
    expected: float | str
    actual: float | str
    """Of float data, `nan`, `inf` and `-inf` are strings, since JSON has no such numbers."""
    expected_raw: int
    actual_raw: int


class DifferenceMap(Struct, frozen=True, kw_only=True):
    """Where a tensor differs, as mismatch counts on a coarse grid."""

    tensor: str
    rows: str
    columns: str
    """What runs down and across the grid, in words."""
    counts: tuple[tuple[int, ...], ...]


class LayerResult(Struct, frozen=True, kw_only=True):
    """The result of one layer of a network, or of one test of a suite."""

    name: str
    verdict: Verdict
    cycles: int = 0
    mismatches: int = 0
    reused: bool = False
    """Every tile's outputs came from an earlier simulation of the same hardware and data."""
    ops: tuple[str, ...] = ()
    output: str = ""
    shape: tuple[int, ...] = ()
    format: str = ""
    """The element type of its result."""
    factors: tuple[str, ...] = ()
    """The element types of the two operands of its product, if it has one."""
    view: bool = False
    """The layer only renames memory, so it has no hardware."""
    macs: int = 0
    tiles: int = 0
    compared: int = 0
    """Elements compared with the reference."""
    stressed: bool = False
    """It also ran on stress data. If only that failed, the counts and the log are that run's."""
    error: float | None = None
    """Norm of the integer result's distance from the float one, over the float one's norm."""
    saturations: int = 0
    seconds: float = 0.0
    """Time that simulating took, when it was done."""
    message: str = ""
    difference: Difference | None = None
    difference_map: DifferenceMap | None = None
    log: str | None = None
    """The artifact that holds the log of a failure."""
    waves: tuple[str, ...] = ()
    """Artifacts in FST, one for each tile."""
    reproduce: str = ""
    baseline_key: str | None = None
    """What cycles depend on, apart from the compiler. None where they are not tracked."""
    baseline_cycles: int | None = None
    baseline_owner: str = ""
    """Empty for the shared baseline, else `provisional`, or a job with one of its compilers."""


class Guess(Struct, frozen=True):
    """A class and its score."""

    label: int
    score: float


class Ranking(Struct, frozen=True, kw_only=True):
    """The top classes of one sample."""

    output: str
    sample: int
    hardware: tuple[Guess, ...]
    reference: tuple[Guess, ...]
    """From TVM's integer run."""
    witness: str = ""
    """`float` for TVM's float run, or the runtime of a quantized file."""
    witnessed: tuple[Guess, ...] = ()


class Agreement(Struct, frozen=True):
    """On how many samples of a batch the hardware has the top class of a `Ranking`'s witness."""

    output: str
    witness: str
    samples: int
    agreeing: int

    def __str__(self) -> str:
        other = "the float run" if self.witness == "float" else self.witness
        return (
            f"the top class of {self.output} agrees with {other} "
            f"on {self.agreeing} of {self.samples} samples"
        )


class RunResult(Struct, frozen=True, kw_only=True):
    """The verdict of a run, with its layers and figures."""

    run: str = ""
    model: str
    verdict: Verdict
    message: str = ""
    """Why the verdict is not a pass."""
    cycles: int = 0
    macs: int = 0
    layers: tuple[LayerResult, ...] = ()
    error: float | None = None
    """The largest error among the tensors that the tolerance applies to."""
    tolerance: float | None = None
    format: str = ""
    target: str = ""
    """The class of target."""
    command: str = ""
    compiler: str = ""
    """A hash of the compiler and its primitives."""
    versions: dict[str, str] = {}
    reference_seconds: float = 0.0
    build_seconds: float = 0.0
    simulation_seconds: float = 0.0
    """The three times count only the work that this run did, summed over workers."""
    notices: tuple[str, ...] = ()
    rankings: tuple[Ranking, ...] = ()
    agreements: tuple[Agreement, ...] = ()
    not_run: dict[str, str] = {}
    """By name, why each test of a suite was left out. The notices say the same in words."""

    @property
    def has_mixed_formats(self) -> bool:
        """Whether some layer has an element type other than the run's `format`."""
        types = {one for layer in self.layers for one in (layer.format, *layer.factors)}
        return bool(types - {"", self.format})

    @property
    def failed_tests(self) -> list[LayerResult]:
        """The tests of a suite that did not pass. Unlike a network's layers, tests have no ops."""
        is_suite = not any(layer.ops for layer in self.layers)
        return [test for test in self.layers if is_suite and test.verdict is not Verdict.PASS]
