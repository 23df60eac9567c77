"""The judge of one simulation. A run's verdict and every rerun of a diagnosis come from it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from farm.plan import REFERENCE_TASK, Comparison, Simulate, SimulationResult, TaskResult, Tile
from farm.verdict import Difference, Failure, Verdict, worst

NOT_RUN = Failure(Verdict.INCOMPLETE, "not every tile ran")

_PARTICULARS = re.compile(r"`[^`\n]*[`']|'[^'\n]*'|\S*[\d/]\S*")
_VALUES, _CYCLES = "values", "cycles"


@dataclass(frozen=True)
class Symptom:
    """How something fails, in a form that tells the same failure from another."""

    verdict: Verdict
    detail: str = ""
    """The message, without the numbers and names that change as a case shrinks."""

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
class Defect:
    """One thing that is wrong with a simulation, and the layer that answers for it."""

    layer: str
    failure: Failure
    symptom: Symptom


@dataclass(frozen=True)
class Observation:
    """The judgement of a simulation, or of several in a row."""

    defects: tuple[Defect, ...] = ()
    """The most telling comes first."""
    cycles: int = 0
    tile: str = ""
    """The id of the simulation that failed, or else of the last."""
    simulated: SimulationResult | None = None
    compared: tuple[tuple[str, Comparison], ...] = ()
    """Each memory that was compared, with the layer that answers for it."""

    @property
    def passed(self) -> bool:
        return not self.defects

    @property
    def symptom(self) -> Symptom:
        return self.defects[0].symptom if self.defects else Symptom(Verdict.PASS)

    @property
    def message(self) -> str:
        return self.defects[0].failure.message if self.defects else ""


def judge_simulation(name: str, work: Simulate, result: TaskResult | None) -> Observation:
    """Judges the result of the simulation `name`, or the failure that kept it from running."""
    tile, simulated = work.tile, result if isinstance(result, SimulationResult) else None
    if tile.expected_error:
        unexpected = _judge_error(tile, result)
        return Observation((defect(tile.layer, unexpected),) if unexpected else (), tile=name)
    defects, compared = [], []
    if simulated is None:
        defects.append(defect(tile.layer, result if isinstance(result, Failure) else NOT_RUN))
    elif simulated.status == "fault":
        fault = Failure(Verdict.MISMATCH, f"the design {simulated.fault}", simulated.log)
        defects.append(defect(tile.layer, fault))
    elif simulated.status == "hang":
        message = f"not done after {simulated.cycles:,} cycles, the limit"
        defects.append(defect(tile.layer, Failure(Verdict.HANG, message, simulated.log), ""))

    comparisons = {c.memory: c for c in simulated.comparisons} if simulated else {}
    unproven = []
    for memory, binding in work.bindings:
        layer = binding.layer or tile.layer
        if binding.expect and simulated and (found := comparisons.get(memory.name)):
            compared.append((layer, found))
            if found.mismatches:
                message = describe_mismatch(found.difference, found.mismatches, found.elements)
                wrong = Failure(Verdict.MISMATCH, message, simulated.log)
                defects.append(defect(layer, wrong, _VALUES))
        elif binding.expect:
            # A pass needs proof: every memory that should have been compared, was.
            unproven.append(defect(layer, NOT_RUN))
    defects += unproven

    if simulated and simulated.status == "done" and tile.expected_cycles is not None:
        defects += judge_cycles(tile.layer, simulated.cycles, tile.expected_cycles, exact=True)
    cycles = simulated.cycles if simulated else 0
    return Observation(tuple(defects), cycles, name, simulated, tuple(compared))


def _judge_error(tile: Tile, result: TaskResult | None) -> Failure | None:
    """What is wrong with the result of a test that must fail, unless it failed in that way."""
    if isinstance(result, SimulationResult):
        message = f"the design {result.fault}" if result.fault else ""
        message = message or f"it was {'done' if result.status == 'done' else 'never done'}"
    elif isinstance(result, Failure) and result.verdict is Verdict.BUILD_ERROR:
        message = result.message
    else:
        return result if isinstance(result, Failure) else NOT_RUN
    failed = isinstance(result, Failure) or result.status == "fault"
    if failed and tile.expected_error in message:
        return None
    wanted = f"it should have failed with {tile.expected_error!r}"
    return Failure(Verdict.MISMATCH, f"{wanted}, but {message}", result.log)


def judge_cycles(layer: str, cycles: int, wanted: int, *, exact: bool) -> Iterator[Defect]:
    """Yields a defect for more cycles than `wanted` and, if `exact`, for fewer."""
    if cycles > wanted or (exact and cycles < wanted):
        verdict = Verdict.SLOWER if cycles > wanted else Verdict.MISMATCH
        message = f"took {cycles:,} cycles, not the {wanted:,} expected"
        yield defect(layer, Failure(verdict, message), _CYCLES)


def defect(layer: str, failure: Failure, detail: str | None = None) -> Defect:
    """A failure with its symptom, whose detail is by default the gist of the message."""
    if detail is None:
        detail = _PARTICULARS.sub("#", failure.message.partition("\n")[0])
    return Defect(layer, failure, Symptom(failure.verdict, detail))


def describe_mismatch(first: Difference | None, mismatches: int, compared: int) -> str:
    def value(real: float | str, raw: int) -> str:
        shown = real if isinstance(real, str) else f"{real:.10g}"
        return str(raw) if real == raw else f"{shown} (raw {raw})"

    if first is None:
        return f"{mismatches} elements differ"
    return (
        f"{mismatches:,} of {compared:,} elements differ; the first is "
        f"{first.tensor}{list(first.index)}, "
        f"expected {value(first.expected, first.expected_raw)}, "
        f"got {value(first.actual, first.actual_raw)}"
    )


def result_of(name: str, work: Simulate, results: Mapping[str, TaskResult]) -> TaskResult | None:
    """A simulation's result or, if it never ran, the gravest failure among those that it needs."""
    if isinstance(result := results.get(name), SimulationResult):
        return result
    causes = (results.get(task) for task in (work.tile.program, REFERENCE_TASK, name))
    failures = [cause for cause in causes if isinstance(cause, Failure)]
    gravest = worst(failure.verdict for failure in failures)
    return next((failure for failure in failures if failure.verdict is gravest), None)
