"""What a rerun showed, in a form that tells the same failure from another."""

import re
from dataclasses import dataclass

from farm.plan import SimulationResult
from farm.verdict import Failure, Verdict

_PARTICULARS = re.compile(r"`[^`\n]*[`']|'[^'\n]*'|\S*[\d/]\S*")
_VALUES, _CYCLES = "values", "cycles"


@dataclass(frozen=True)
class Symptom:
    verdict: Verdict
    detail: str = ""
    """Without the numbers and names that change as a case shrinks."""

    @property
    def kind(self) -> tuple[Verdict, bool, bool]:
        """What two simulators can agree on, although each words a fault in its own way."""
        return self.verdict, self.is_about_values, self.is_about_cycles

    @property
    def is_about_cycles(self) -> bool:
        return self.detail == _CYCLES

    @property
    def is_about_values(self) -> bool:
        return self.detail == _VALUES


@dataclass(frozen=True)
class Observation:
    symptom: Symptom
    message: str = ""
    cycles: int = 0
    tile: str = ""
    """The one that failed, or else the last."""
    simulated: SimulationResult | None = None

    @property
    def passed(self) -> bool:
        return self.symptom.verdict is Verdict.PASS


def read_outcome(tile: str, result: Failure | SimulationResult) -> Observation:
    """Cycle counts are not judged here, since switching a pass off changes them."""
    if isinstance(result, Failure):
        return Observation(_general(result.verdict, result.message), result.message, tile=tile)
    symptom, message = Symptom(Verdict.PASS), ""
    if result.status == "hang":
        symptom, message = Symptom(Verdict.HANG), f"not done after {result.cycles:,} cycles"
    elif result.status == "fault":
        message = f"the design {result.fault}"
        symptom = _general(Verdict.MISMATCH, message)
    elif wrong := [comparison for comparison in result.comparisons if comparison.mismatches]:
        symptom, first = Symptom(Verdict.MISMATCH, _VALUES), wrong[0]
        message = f"{first.mismatches:,} of {first.elements:,} words of {first.memory} differ"
        if found := first.difference:
            message += f"; the first should be {found.expected:.10g}, and is {found.actual:.10g}"
    return Observation(symptom, message, result.cycles, tile, result)


def weigh_cycles(seen: Observation, wanted: int, exact: bool) -> Observation:
    if not seen.passed or seen.cycles == wanted or (seen.cycles < wanted and not exact):
        return seen
    symptom = Symptom(Verdict.SLOWER if seen.cycles > wanted else Verdict.MISMATCH, _CYCLES)
    message = f"took {seen.cycles:,} cycles, not {wanted:,}"
    return Observation(symptom, message, seen.cycles, seen.tile, seen.simulated)


def _general(verdict: Verdict, message: str) -> Symptom:
    return Symptom(verdict, _PARTICULARS.sub("#", message.partition("\n")[0]))
