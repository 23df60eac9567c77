"""What blame, reduction and bisection found, as it is attached to a run and as `--json` prints it.

Stored records must keep opening, so a new field needs a default and an old one keeps its meaning.
"""

from typing import Literal

from msgspec import Struct

from farm.verdict.verdicts import Verdict

BLAME = "blame"
REDUCTION = "reduction"
BISECTION = "bisection"
"""The kinds under which the records are attached."""

Cause = Literal[
    "pass",
    "flags",
    "primitive",
    "compiler",
    "limit",
    "simulators",
    "design",
    "front-end",
    "unknown",
]


class Trial(Struct, frozen=True, kw_only=True):
    """One rerun of the failing case."""

    change: str
    verdict: Verdict
    cycles: int = 0
    message: str = ""


class PassEffect(Struct, frozen=True, kw_only=True):
    """What one run of a pass did to the program."""

    name: str
    position: int
    """In the pipeline, from 1. A pass may run several times."""
    before: str
    after: str | None = None
    """Artifacts that hold the IR. A pass that crashed has no `after`."""
    diff: str = ""
    """The start of a unified diff."""

    def excerpt(self, most: int) -> str:
        """The first lines of the diff."""
        lines = self.diff.splitlines()
        return "\n".join(lines[:most] + ["..."] * (len(lines) > most))


class Blame(Struct, frozen=True, kw_only=True):
    """The cause that `farm blame` found for a failure."""

    run: str = ""
    layer: str
    verdict: Verdict
    cause: Cause
    summary: str
    passes: tuple[str, ...] = ()
    """A set that is to blame, of which no member can be spared."""
    alternatives: tuple[str, ...] = ()
    """Other passes, each of whose removal also cures the failure."""
    divergence: str | None = None
    """The pass in which the user's compiler goes wrong, if others seemed to be to blame."""
    primitives: tuple[str, ...] = ()
    workaround: str | None = None
    """The `--calyx-flags` under which the case passed."""
    effects: tuple[PassEffect, ...] = ()
    trials: tuple[Trial, ...] = ()
    skipped: tuple[str, ...] = ()
    """The steps that could not run, each with its reason."""
    complete: bool = True
    """False if the time ran out. The cause is then `unknown`."""
    seconds: float = 0.0


class Size(Struct, frozen=True, kw_only=True):
    """The size of a case before or after reduction."""

    ops: tuple[str, ...] = ()
    """Empty for a user's own design."""
    elements: int
    """In all inputs and outputs together."""
    lines: int
    """Of Calyx."""


class Reduction(Struct, frozen=True, kw_only=True):
    """The small case that `farm reduce` made of a failure."""

    run: str = ""
    layer: str
    verdict: Verdict
    summary: str
    message: str = ""
    """How the reduced case fails."""
    before: Size
    after: Size
    passes: tuple[str, ...] = ()
    cause: str = ""
    """Both are what blame says of the reduced case."""
    files: dict[str, str] = {}
    """Artifacts, by the names that they are written under."""
    command: str = ""
    """Submits the test, from the folder that holds the files."""
    confirmed: bool = False
    """The written test was read back, and failed in the same way."""
    trials: int = 0
    complete: bool = True
    """False if the time ran out, so that a smaller case may exist."""
    seconds: float = 0.0


class Revision(Struct, frozen=True, kw_only=True):
    """One commit that a bisection tried."""

    commit: str
    subject: str
    outcome: Literal["good", "bad", "skipped"]
    message: str = ""


class Bisection(Struct, frozen=True, kw_only=True):
    """The commit that `farm bisect` found behind a failure."""

    run: str = ""
    layer: str
    verdict: Verdict
    summary: str
    commit: str | None
    """The first bad commit. None if skipped commits hide it, or the time ran out."""
    subject: str = ""
    """Of that commit."""
    candidates: tuple[str, ...]
    """Every commit that may be the first bad one, oldest first."""
    revisions: tuple[Revision, ...]
    """In the order in which they were tried."""
    complete: bool = True
    """False if the time ran out."""
    seconds: float = 0.0
