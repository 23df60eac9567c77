"""Explains a failure that no setting of the compiler cures."""

from msgspec import structs

from farm.calyx import parse_source
from farm.diagnose.blame.passes import PassSearch
from farm.diagnose.blame.state import BlameState
from farm.diagnose.cases import Case, observe
from farm.errors import BuildError
from farm.execute import Observation, compile_design
from farm.targets import TARGETS, UNSETTLED
from farm.toolchain import Budget
from farm.verdict import Cause, Verdict
from farm.verilog import generated_modules

# Icarus runs some thousands of cycles a second.
_ICARUS_CYCLES = 200_000
_ICARUS_HANG_CYCLES = 20_000
_ICARUS_SECONDS = 90
_REQUIRED = "a pass that Calyx cannot do without"


def explain_uncured(state: BlameState, passes: PassSearch | None) -> None:
    """Concludes from how far the case gets: in Calyx, in a simulator's build, or in a run."""
    case = state.case
    opening = "no optional pass cures it" if passes else "no pass was tried"
    try:
        verilog = compile_design(case.build, state.context).verilog
    except BuildError as error:
        _explain_calyx_error(state, passes, error)
        return
    if case.failure.symptom.verdict is Verdict.BUILD_ERROR:
        _explain_refused_verilog(state, verilog)
    elif case.failure.symptom.is_about_cycles:
        reason = "the design takes that many cycles, so its expected count may be out of date"
        state.conclude("design" if passes else "unknown", f"{opening}: {reason}")
    else:
        _compare_simulators(state, opening)


def _explain_calyx_error(state: BlameState, passes: PassSearch | None, error: BuildError) -> None:
    stages, reason = state.stages, str(error).removeprefix("Calyx refused the program: ")
    stop = stages.crashing if stages else None
    name = stages.pipeline[stop] if stages and stop is not None else None
    # Calyx prints `Error` when it refuses a program in good order.
    if "panicked at" in error.log or "Error" not in error.log:
        if stages and name and stop is not None:
            summary = f"{name} is to blame: Calyx crashes in it, and cannot do without it"
            state.conclude("pass", summary, passes=(name,), effects=(stages.effect(stop),))
        else:
            state.conclude("compiler", f"the compiler is to blame: it crashes; {reason}")
    elif not stages or not passes:
        state.conclude("unknown", f"no pass was tried, and Calyx refuses the design: {reason}")
    elif not stages.reaches(0):
        compiler = state.case.build.compiler.name
        summary = f"no pass is to blame: Calyx {compiler} cannot read the design; {reason}"
        state.conclude("design", summary)
    elif name and ("papercut" in name or name in stages.calyx.catalog.aliases.get("validate", ())):
        summary = f"no pass is to blame: {name} refuses the design"
        if workaround := passes.workaround_without(name):
            summary += ", although it runs correctly without that check"
        state.conclude("design", summary, workaround=workaround)
    else:
        state.conclude(
            "unknown",
            f"no optional pass cures it: Calyx's checks accept the design and "
            f"{name or 'its backend'} then refuses it, so either may be wrong; {reason}",
        )


def _explain_refused_verilog(state: BlameState, verilog: str) -> None:
    """Tells what Calyx wrote from what the user's externs added, by building the first alone."""
    case, context = state.case, state.context
    ours, other, seen = _ask_other_simulator(state)
    refusal = case.failure.message
    if seen and seen.simulated:
        state.conclude("simulators", f"{other} takes the Verilog, and {ours} does not: {refusal}")
        return
    if _has_own_verilog(state):
        alone = context.artifacts.put_bytes(generated_modules(verilog).encode())
        bare = case.on("icarus").with_builds(lambda build: structs.replace(build, verilog=alone))
        found = observe(bare, context)
        if found.simulated or "Unknown module type" in found.message:
            summary = "the design's own Verilog is wrong, or its declaration in Calyx"
            state.conclude("design", f"{summary}: {refusal}")
            return
    state.conclude("compiler", f"the compiler is to blame: it writes invalid Verilog; {refusal}")


def _has_own_verilog(state: BlameState) -> bool:
    texts = map(state.context.artifacts.text, state.case.program.files.values())
    sources = filter(None, map(parse_source, texts))
    return any(source.definitions("extern", "primitive") for source in sources)


def _ask_other_simulator(state: BlameState) -> tuple[str, str, Observation | None]:
    """The names of the run's simulator and the other, and what the other saw if it had time."""
    case, first = state.case, state.case.failure
    simulator = case.build.target.simulator_used
    target = TARGETS[simulator].second_opinion
    assert target
    second, slow, seen = case.on(target), not TARGETS[target].compiled, None
    hangs = first.symptom.verdict is Verdict.HANG
    if slow:
        second = second.limited_to(_ICARUS_HANG_CYCLES if hangs else 2 * _ICARUS_CYCLES)
    if not slow or hangs or first.cycles <= _ICARUS_CYCLES:
        with Budget(_ICARUS_SECONDS if slow else None):
            seen = state.attempt(target.title(), second)
    if seen is None:
        state.skip(f"the rerun in {target.title()}, which would take too long")
    return simulator.title(), target.title(), seen


def _compare_simulators(state: BlameState, opening: str) -> None:
    case, first = state.case, state.case.failure
    ours, other, seen = _ask_other_simulator(state)
    cause, suspects = _suspects(case)
    if not state.stages:
        cause, suspects = "unknown", "the design or any pass may be wrong"
    if seen is None or not seen.simulated:
        state.conclude(cause, f"{opening}, and {other} could not be asked: {suspects}")
    elif seen.passed and case.request.cocotb_tests:
        state.conclude("design", f"{opening}: only the run's own cocotb tests fail")
    elif _agree(first, seen):
        extent = f" for {seen.cycles:,} cycles" * (first.symptom.verdict is Verdict.HANG)
        state.conclude(cause, f"{opening}, and {other} agrees{extent}: {suspects}")
    else:
        state.conclude(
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
    return (UNSETTLED in first.message) == (UNSETTLED in second.message)


def _written(seen: Observation) -> list[str] | None:
    if seen.simulated is None or seen.simulated.status != "done":
        return None
    return [comparison.image for comparison in seen.simulated.comparisons]


def _suspects(case: Case) -> tuple[Cause, str]:
    symptom = case.failure.symptom
    if not (case.is_users_design or case.front_end):
        return "design", f"the farm's lowering, a primitive or {_REQUIRED} is wrong; report it"
    if UNSETTLED in case.failure.message:
        # Calyx makes loops of its own out of correct programs, as with `ref` cells.
        return "unknown", f"the loop is the design's own, or is made by {_REQUIRED}"
    subject = "the Calyx that it wrote" if case.front_end else "the design itself"
    reason = f"{subject} is wrong"
    if symptom.verdict is Verdict.HANG:
        reason = f"{subject} never finishes, or needs a higher --cycle-limit"
    elif symptom.is_about_values and not case.front_end:
        reason += ", or what is expected of it"
    return "design", f"{reason}, unless the fault is in {_REQUIRED}"
