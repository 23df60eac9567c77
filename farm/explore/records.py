"""What the pass matrix and an exploration found, as their `--json` prints it."""

from collections import Counter
from typing import Literal

from msgspec import Struct

from farm.plan import Request
from farm.verdict import Verdict, worst

Tool = Literal["calyx", "tvm"]
CellStatus = Literal["kept", "cycles-changed", "no-effect", "unsupported", "failed", "not-run"]
DEFAULT = "default"
"""The setting of the run that all others are compared with."""


class PassCell(Struct, frozen=True, kw_only=True):
    """One setting of one pass, on one program."""

    tool: Tool
    name: str
    """The pass; empty under the default setting."""
    setting: str
    program: str
    outcome: CellStatus
    verdict: Verdict | None = None
    """Set where it failed."""
    cycles: int | None = None
    default_cycles: int | None = None
    message: str = ""
    command: str = ""
    """Repeats a failure."""
    known: str | None = None
    """The name of the known upstream fault that the failure is."""

    @property
    def covers(self) -> bool:
        """Whether the setting changed the program, and the result was checked."""
        return self.outcome in ("kept", "cycles-changed", "failed")


class Breach(Struct, frozen=True, kw_only=True):
    """A pass whose output contradicts its declaration."""

    name: str
    program: str
    message: str


class PassMatrix(Struct, frozen=True, kw_only=True):
    """The result of `farm passes`."""

    verdict: Verdict
    """Known upstream faults do not count against it."""
    cells: tuple[PassCell, ...]
    breaches: tuple[Breach, ...]
    undeclared_passes: tuple[str, ...]
    uncovered_passes: tuple[str, ...]
    """Those that had no effect on any model, or could run on none."""
    uncovered_features: tuple[str, ...]
    skipped: dict[str, str]
    """Passes and options that are not tried, with the reasons."""
    seconds: float

    @property
    def summary(self) -> str:
        counts = Counter(
            "known faults" if cell.known else cell.outcome.replace("-", " ")
            for cell in self.cells
            if cell.setting != DEFAULT or cell.outcome != "kept"
        )
        counts["against a declaration"] = len(self.breaches)
        return ", ".join(f"{n} {what}" for what, n in counts.most_common() if n) or "nothing ran"


def weigh(cells: list[PassCell], breaches: list[Breach]) -> Verdict:
    """A matrix's verdict. One in which no setting changed a program has proved nothing."""
    verdicts = [cell.verdict for cell in cells if cell.verdict and not cell.known]
    verdicts += [Verdict.MISMATCH for _ in breaches]
    verdicts += [Verdict.INCOMPLETE for cell in cells if cell.outcome == "not-run"]
    covered = any(cell.covers and cell.setting != DEFAULT for cell in cells)
    return worst([*verdicts, Verdict.PASS if covered else Verdict.VACUOUS])


class Finding(Struct, frozen=True, kw_only=True):
    """The failures that share a signature."""

    signature: str
    verdict: Verdict
    message: str
    cases: tuple[int, ...]
    """Their numbers under the exploration's seed."""
    settings: tuple[str, ...] = ()
    """The Calyx flags that the failure cannot do without."""
    known: str | None = None
    """The name of the known upstream fault that it is."""
    folder: str
    command: str
    """Repeats the failure, on the smallest case that was found."""
    reduced: bool = False
    passes: tuple[str, ...] = ()
    """The Calyx passes that are to blame."""
    request: Request | None = None
    """The options of `command`."""


class ProgramCycles(Struct, frozen=True):
    """The cycles of one generated program under two compilers."""

    case: int
    base: int
    change: int


class Exploration(Struct, frozen=True, kw_only=True):
    """The result of `farm explore`."""

    seed: int
    verdict: Verdict
    """Known upstream faults do not count against it."""
    cases: int
    passed: int
    """Cases in which hardware gave the right answer exactly. Precision is not judged."""
    builds: int
    """Distinct designs that were simulated."""
    compared: int
    """Elements."""
    seconds: float
    findings: tuple[Finding, ...]
    uncovered_ops: tuple[str, ...]
    uncovered_features: tuple[str, ...]
    faults: tuple[str, ...] = ()
    """The cases that the infrastructure kept from running, with the reasons."""
    uncovered_passes: tuple[str, ...] = ()
    """The default passes that changed none of the generated programs that were traced."""
    shared: tuple[Finding, ...] = ()
    """Failures that a base compiler has too. They have no folder, and do not count."""
    unchanged: int = 0
    """Programs that were not simulated, since a base compiler gives the same Verilog."""
    cycles: tuple[ProgramCycles, ...] = ()
    """Of the other programs, where they pass under both."""
    declined: int = 0
    """Cases of which a front end took no layer."""

    @property
    def summary(self) -> str:
        new = sum(not finding.known for finding in self.findings)
        declined = f" and {self.declined:,} declined" * bool(self.declined)
        return (
            f"{self.passed:,} of {self.cases:,} cases exact{declined}, on {self.builds:,} designs; "
            f"{new} new and {len(self.findings) - new} known kinds of failure (seed {self.seed})"
        )
