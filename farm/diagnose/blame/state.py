"""The state of one blame search: the case, the reruns so far, and the best answer so far."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec import structs

from farm.calyx import Calyx, check_flags, discover_passes
from farm.diagnose.blame.stages import Stages
from farm.diagnose.cases import SCREENED_CYCLES, Case, Remedy, observe
from farm.errors import InputError, UnsupportedError
from farm.execute import Context, Observation, Symptom
from farm.toolchain import Budget, resolve_compiler
from farm.verdict import Blame, Cause, Trial, Verdict

_log = logging.getLogger(__name__)

# How many times longer a correct design may run when passes are switched off.
_SLOWDOWN = 20
_SPARE_CYCLES = 100_000
_SPARE_SCREENED_CYCLES = 1000
_OUT_OF_TIME = "the time ran out before a cause was found"


@dataclass(frozen=True)
class BlameResult:
    """What blame found and, if any setting cures the case, that setting."""

    record: Blame
    remedy: Remedy | None


class BlameState:
    """Reruns a case for the steps of blame, and records what they try, skip and conclude."""

    def __init__(self, case: Case, context: Context) -> None:
        self.case, self.context = case, context
        self._trials: list[Trial] = []
        self._skipped: list[str] = []
        self._not_run: dict[Symptom, list[Trial]] = {}
        self._most_cycles: int | None = None
        """The cycle limit of reruns, once one has passed."""
        self._cut_short = 0
        self.conclude("unknown", _OUT_OF_TIME)

    def conclude(
        self, cause: Cause, summary: str, remedy: Remedy | None = None, **fields: Any
    ) -> None:
        """Sets the answer, as "claim: evidence". A later step may replace it with a better one."""
        self.remedy = remedy
        self.record = Blame(
            run=self.case.run,
            layer=self.case.layer,
            verdict=self.case.failure.symptom.verdict,
            cause=cause,
            summary=summary,
            **fields,
        )

    def skip(self, reason: str) -> None:
        """Records a step that could not run."""
        self._skipped.append(reason)

    def result(self, budget: Budget) -> BlameResult:
        """The answer. If the time ran out, its evidence is kept and its claim is dropped."""
        if budget.expired and self.record.cause != "unknown":
            summary = f"{_OUT_OF_TIME}; so far: {self.record.summary.partition(': ')[2]}"
            self.conclude("unknown", summary, self.remedy, workaround=self.record.workaround)
        skipped = list(dict.fromkeys(self._skipped))
        for first, *others in self._not_run.values():
            more = f" (and {len(others)} more like it)" if others else ""
            skipped.append(f"the rerun {first.change!r}{more}: {first.message}")
        if self._cut_short:
            skipped.append(
                f"{self._cut_short} reruns beyond {self._hang_cycles:,} cycles, "
                "so a cure that needs more would be missed"
            )
        record = structs.replace(
            self.record,
            trials=tuple(self._trials),
            skipped=tuple(skipped),
            complete=not budget.expired,
            seconds=round(budget.elapsed, 3),
        )
        return BlameResult(record, self.remedy)

    def attempt(self, change: str, case: Case, *, patient: bool = False) -> Observation:
        """Reruns a changed case on its target.

        Only a `patient` rerun of a hang goes on to the full limit, and only until one has passed.
        """
        limit = self._most_cycles
        hangs = self.case.failure.symptom.verdict is Verdict.HANG
        if limit is None and hangs and not patient and self._hang_cycles < case.tile.cycle_limit:
            limit = self._hang_cycles
        seen = observe(case.limited_to(limit) if limit else case, self.context)
        if limit and self._most_cycles is None and seen.symptom.verdict is Verdict.HANG:
            self._cut_short += 1
        return self._note(change, seen)

    def cures(self, change: str, case: Case, *, patient: bool = False) -> bool:
        """Whether a changed case passes. Icarus may rule it out first, which saves a build."""
        if self._screen_limit:
            seen = observe(case.screened(self._screen_limit), self.context)
            if seen.symptom == self.case.failure.symptom:
                return self._note(f"{change}, in Icarus", seen).passed
        return self.attempt(change, case, patient=patient).passed

    def expect_about(self, cycles: int) -> None:
        """Limits later reruns, now that the length of the work is known."""
        self._most_cycles = _SLOWDOWN * cycles + _SPARE_CYCLES

    @cached_property
    def stages(self) -> Stages | None:
        return self.stages_of(self.case)

    def stages_of(self, case: Case) -> Stages | None:
        """The case's way through its compiler's passes, or None if nothing says what they are."""
        compiler, runtime = case.build.compiler, self.context.runtime(case.build.target.runtime)
        artifacts = self.context.artifacts
        try:
            catalog = discover_passes(compiler, runtime)
        except UnsupportedError:
            # A wrapper that appends flags cannot answer `pass-help`, but it refuses unknown passes.
            catalog = discover_passes(pinned := resolve_compiler(), runtime)
            try:
                check_flags(f"-d {' -d '.join(catalog.passes)}", compiler, runtime, artifacts)
            except InputError:
                self.skip("every step that names a pass: the compiler does not answer `pass-help`")
                return None
            self.skip(f"`pass-help`, so the compiler is taken to run the passes of {pinned.name}")
        return Stages(case, Calyx(compiler, catalog, runtime, artifacts))

    @property
    def _hang_cycles(self) -> int:
        """Where reruns of a hang stop while nothing shows how long the work is."""
        tile = self.case.tile
        return max(_SLOWDOWN * tile.estimated_cycles + _SPARE_CYCLES, tile.cycle_limit // 100)

    @cached_property
    def _screen_limit(self) -> int:
        """Icarus's cycle limit. Zero unless the case is short, and fails there as on its target."""
        case, failure = self.case, self.case.failure
        if case.program.ports or not failure.simulated or not 0 < failure.cycles <= SCREENED_CYCLES:
            return 0
        limit = _SLOWDOWN * failure.cycles + _SPARE_SCREENED_CYCLES
        seen = failure.simulated.status == "done" and observe(case.screened(limit), self.context)
        alike = seen and (seen.symptom, seen.cycles) == (failure.symptom, failure.cycles)
        return limit if alike else 0

    def _note(self, change: str, seen: Observation) -> Observation:
        verdict = seen.symptom.verdict
        trial = Trial(change=change, verdict=verdict, cycles=seen.cycles, message=seen.message)
        self._trials.append(trial)
        _log.info("%s: %s", change, verdict)
        if seen.passed:
            self.expect_about(seen.cycles)
        elif not seen.simulated and verdict is not self.case.failure.symptom.verdict:
            self._not_run.setdefault(seen.symptom, []).append(trial)
        return seen
