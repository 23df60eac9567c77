"""What the steps of blame share: the case, the reruns so far, and the best answer so far."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from farm.calyx import Calyx, discover_passes
from farm.diagnose.blame.stages import Stages
from farm.diagnose.cases import SCREENED_CYCLES, Case, observe
from farm.errors import UnsupportedError
from farm.execute import Context, Observation
from farm.toolchain import Compiler, resolve_compiler
from farm.verdict import Blame, Cause, Trial

_log = logging.getLogger(__name__)

# How many times longer a sound design may run when passes are switched off.
_SLOWDOWN = 20
_SPARE_CYCLES = 100_000
_SPARE_GLANCE_CYCLES = 1000


@dataclass(frozen=True)
class Remedy:
    """The compiler and the flags under which a failing case passes."""

    compiler: Compiler
    flags: str

    def applied(self, case: Case) -> Case:
        return case.compiled_by(self.compiler).with_flags(self.flags)


class Inquiry:
    """Its time may run out at any moment, so each step concludes as soon as it knows something."""

    def __init__(self, case: Case, context: Context) -> None:
        self.case, self.context = case, context
        self.trials: list[Trial] = []
        self.conclude("unknown", "the time ran out before a cause was found")

    def conclude(
        self, cause: Cause, summary: str, remedy: Remedy | None = None, **fields: Any
    ) -> None:
        self.remedy = remedy
        self.record = Blame(
            run=self.case.run,
            layer=self.case.layer,
            verdict=self.case.failure.symptom.verdict,
            cause=cause,
            summary=summary,
            **fields,
        )

    def attempt(self, change: str, case: Case) -> Observation:
        return self._note(change, observe(case, self.context))

    def cures(self, change: str, case: Case, doubtful: bool = False) -> bool:
        """Icarus may rule a change out, which saves a build. Only the run's target confirms one.

        A `doubtful` change may well break the design, so any failure in Icarus rules it out.
        """
        if self._glance_limit:
            seen = observe(case.screened(self._glance_limit), self.context)
            if seen.symptom == self.case.failure.symptom or (doubtful and not seen.passed):
                return self._note(f"{change}, in Icarus", seen).passed
        return self.attempt(change, case).passed

    @cached_property
    def _glance_limit(self) -> int:
        """Zero unless the case is brief, and fails in Icarus just as it does on its target."""
        case, failure = self.case, self.case.failure
        if case.program.ports or not failure.simulated or not 0 < failure.cycles <= SCREENED_CYCLES:
            return 0
        limit = _SLOWDOWN * failure.cycles + _SPARE_GLANCE_CYCLES
        seen = failure.simulated.status == "done" and observe(case.screened(limit), self.context)
        alike = seen and (seen.symptom, seen.cycles) == (failure.symptom, failure.cycles)
        return limit if alike else 0

    def _note(self, change: str, seen: Observation) -> Observation:
        verdict = seen.symptom.verdict
        self.trials.append(
            Trial(change=change, verdict=verdict, cycles=seen.cycles, message=seen.message)
        )
        _log.info("%s: %s", change, verdict)
        if seen.passed:
            self.expect_about(seen.cycles)
        return seen

    def expect_about(self, cycles: int) -> None:
        """Once the work's length is known, a rerun that hangs need not go on to the limit."""
        self.case = self.case.limited_to(_SLOWDOWN * cycles + _SPARE_CYCLES)

    def stages_of(self, case: Case) -> Stages | None:
        """None if nothing says which passes the case's compiler has."""
        compiler, runtime = case.build.compiler, self.context.runtime(case.build.target.runtime)
        try:
            catalog = discover_passes(compiler, runtime)
        except UnsupportedError:
            # A wrapper that appends flags cannot answer `pass-help`.
            if compiler.version != (pinned := resolve_compiler()).version:
                return None
            catalog = discover_passes(pinned, runtime)
        return Stages(case, Calyx(compiler, catalog, runtime, self.context.artifacts))

    @cached_property
    def stages(self) -> Stages | None:
        return self.stages_of(self.case)
