"""The last step of blame: if no part of the compiler is at fault, asks a second simulator."""

from farm.diagnose.blame.inquiry import Inquiry
from farm.diagnose.cases import Case
from farm.execute import Observation
from farm.targets import TARGETS
from farm.toolchain import Budget
from farm.verdict import Verdict

# Icarus runs some thousands of cycles a second.
_ICARUS_CYCLES = 200_000
_ICARUS_HANG_CYCLES = 20_000
_ICARUS_SECONDS = 90


def blame_rest(inquiry: Inquiry, opening: str) -> None:
    case, first = inquiry.case, inquiry.case.failure
    verdict, suspects = first.symptom.verdict, _suspects(case)
    if first.symptom.is_about_cycles:
        inquiry.conclude("design", f"{opening}: {suspects}")
        return
    simulator = case.build.target.simulator_used
    target = TARGETS[simulator].second_opinion
    assert target
    ours, other, second = simulator.title(), target.title(), case.on(target)
    slow = not TARGETS[target].compiled
    if slow and verdict is Verdict.HANG:
        second = second.limited_to(_ICARUS_HANG_CYCLES)
    inquiry.conclude("design", f"{opening}, and {other} would take too long to ask: {suspects}")
    if slow and verdict is not Verdict.HANG and first.cycles > _ICARUS_CYCLES:
        return
    with Budget(_ICARUS_SECONDS if slow else None):
        seen = inquiry.attempt(other, second)
        if seen.passed and case.request.cocotb_tests:
            inquiry.conclude("design", f"{opening}: only the run's own cocotb tests fail")
        elif _agree(first, seen):
            extent = f" for {seen.cycles:,} cycles" if verdict is Verdict.HANG else ""
            inquiry.conclude("design", f"{opening}, and {other} agrees{extent}: {suspects}")
        else:
            inquiry.conclude(
                "simulators",
                f"{opening}, but the simulators disagree: under {ours}, {first.message}; "
                f"under {other}, {seen.message or 'it passes'}; "
                "look for a signal that is undriven, never reset or in a race",
            )


def _agree(first: Observation, second: Observation) -> bool:
    if first.symptom.verdict is not second.symptom.verdict:
        return False
    if first.symptom.is_about_values or second.symptom.is_about_values:
        return _written(first) == _written(second)
    return True


def _written(seen: Observation) -> list[str] | None:
    if seen.simulated is None or seen.simulated.status != "done":
        return None
    return [comparison.image for comparison in seen.simulated.comparisons]


def _suspects(case: Case) -> str:
    symptom = case.failure.symptom
    if symptom.is_about_cycles:
        return "the design takes that many cycles, so its expected count may be out of date"
    if not case.is_users_design:
        return "the farm's lowering, a primitive or a required pass is wrong; please report it"
    if symptom.verdict is Verdict.HANG:
        return "the design itself never finishes, or needs a higher --cycle-limit"
    if symptom.is_about_values:
        return "the design itself is wrong, or what is expected of it"
    return "the design itself is wrong"
