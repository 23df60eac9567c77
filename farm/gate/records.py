"""What `farm gate` found, as its `--json` prints it."""

from msgspec import Struct

from farm.explore import Finding
from farm.verdict import Verdict


class CycleChange(Struct, frozen=True):
    """A test that is exact under both compilers, in other numbers of cycles."""

    name: str
    base: int
    change: int


class GateStage(Struct, kw_only=True):
    """How the tests of one kind fared. A test is a program, or a layer of a network."""

    name: str
    identical: int = 0
    """Both compilers gave the same Verilog, so nothing was simulated."""
    passed: int = 0
    broken: int = 0
    shared: int = 0
    """They fail under the base too."""
    seconds: float = 0.0


class GateReport(Struct, kw_only=True):
    """The result of `farm gate`."""

    verdict: Verdict = Verdict.INCOMPLETE
    change: str
    base: str
    """The two compilers, as reports name them."""
    seed: int
    findings: list[Finding] = []
    """The regressions, one for each cause."""
    broken: dict[str, str] = {}
    """How each layer, and each test of a suite, fails under the change and not under the base."""
    shared: dict[str, str] = {}
    """How each fails that the base gets wrong too. These do not count."""
    fixed: dict[str, str] = {}
    """How each fails under the base, and no longer does."""
    cycles: list[CycleChange] = []
    stages: list[GateStage] = []
    not_reached: dict[str, str] = {}
    """What the time or an early regression left untried, with the reasons."""
    not_run: dict[str, str] = {}
    """The suites and inputs that the farm cannot run, with the reasons."""
    faults: list[str] = []
    """What the infrastructure kept from running."""
    notices: list[str] = []
    seconds: float = 0.0

    @property
    def checked(self) -> int:
        """How many tests show that the change did no harm."""
        return sum(stage.identical + stage.passed for stage in self.stages)

    @property
    def summary(self) -> str:
        passed, count = sum(stage.passed for stage in self.stages), len(self.findings)
        regressions = f"{count or 'no'} regression{'s' * (count != 1)}"
        return (
            f"{regressions if count or self.checked else 'nothing could be checked'} "
            f"from {self.base} to {self.change}; {passed:,} tests passed, and "
            f"{self.checked - passed:,} more have the same Verilog (seed {self.seed})"
        )
