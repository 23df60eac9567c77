"""The search for a failure's cause, from the most to the least specific."""

from dataclasses import replace
from functools import partial

from msgspec import structs

from farm.diagnose.blame.compilers import CompilerSearch
from farm.diagnose.blame.passes import PassSearch
from farm.diagnose.blame.state import BlameResult, BlameState
from farm.diagnose.blame.uncured import explain_uncured
from farm.diagnose.cases import Case, Remedy, observe, patience_for
from farm.execute import Context
from farm.targets import TargetSpec
from farm.toolchain import Budget, Compiler, resolve_compiler
from farm.verdict import Blame, Verdict

# A higher cycle limit is this many times the run's own or the farm's estimate, and no less than:
_PATIENCE = 4
_LEAST_CYCLES = 1_000_000


def blame_case(
    case: Case, context: Context, seconds: float | None = None, base: Compiler | None = None
) -> BlameResult:
    """Finds why a case fails, or says that `seconds` were not enough.

    The case's compiler is compared with `base`, or else with the pinned release.
    """
    state = BlameState(case.rerunnable(), context)
    if failure := case.build.failure:
        state.conclude("front-end", f"Calyx never ran: {failure.message}")
        return state.result(Budget(None))
    own = case.build.compiler
    other = base or (own if own.is_release() else resolve_compiler())
    with Budget(seconds) as budget, patience_for(case, context, other):
        if _recurs(state, case.build.target):
            mixing = None if other.digest == own.digest else CompilerSearch(state, other)
            _search(state, mixing, is_change=base is not None)
    if case.front_end:
        _take_sides(state)
    return state.result(budget)


def blame_again(
    case: Case, context: Context, known: BlameResult | None, seconds: float, base: Compiler | None
) -> Blame | None:
    """Blames a smaller form of a case. If the known remedy cures it too, no search is needed."""
    if known and known.remedy and observe(known.remedy.applied(case), context).passed:
        stages = BlameState(case, context).stages
        effects = map(stages.effect, stages.active(known.record.passes)) if stages else ()
        return structs.replace(known.record, effects=tuple(effects))
    record = blame_case(case, context, seconds, base).record
    return None if record.cause == "unknown" else record


def confirmed_blame(
    case: Case, context: Context, known: Blame, base: Compiler | None
) -> BlameResult | None:
    """A stored answer with its remedy, if it is about this case and that remedy cures it."""
    remedy, build = None, case.build
    if known.cause in ("primitive", "compiler"):
        remedy = Remedy(base or resolve_compiler(), build.flags)
    elif known.cause in ("pass", "flags") and known.workaround is not None:
        remedy = Remedy(build.compiler, known.workaround)
    cures = (
        remedy
        and known.layer == case.layer
        and observe(remedy.applied(case.rerunnable()), context).passed
    )
    return BlameResult(known, remedy) if cures else None


def _take_sides(state: BlameState) -> None:
    """Says whether the cause that was found lies with the case's front end, or with Calyx."""
    case, record = state.case, state.record
    of_the_program = not (case.failure.symptom.is_about_cycles or case.request.cocotb_tests)
    if record.cause == "design" and of_the_program:
        summary = f"{case.front_end} is to blame: {record.summary}"
        state.record = structs.replace(record, cause="front-end", summary=summary)
    elif record.cause in ("pass", "primitive", "compiler"):
        summary = f"{record.summary}; so Calyx is at fault, and not {case.front_end}"
        state.record = structs.replace(record, summary=summary)


def _recurs(state: BlameState, target: TargetSpec) -> bool:
    seen = state.attempt("unchanged", state.case, patient=True)
    if not seen.passed:
        state.case = replace(state.case, failure=seen)
        if seen.cycles and seen.simulated and seen.simulated.status == "done":
            state.expect_about(seen.cycles)
    elif not target.traits.rerun_on:
        state.conclude("unknown", "the failure did not recur; submit it again with --no-cache")
    else:
        state.conclude(
            "simulators",
            f"no pass is to blame, but {target.name} and Verilator disagree: the same Verilog "
            "passes in simulation, so look at synthesis, timing and the board",
        )
    return not seen.passed


def _search(state: BlameState, mixing: CompilerSearch | None, is_change: bool) -> None:
    case = state.case
    # Under the farm's own estimate, a limit is suspect. Over it, a pass may have cost the cycles.
    short = not case.is_users_design and case.tile.cycle_limit < case.tile.estimated_cycles
    if short and _blame_limit(state):
        return
    # Primitives come first, since switching a pass off may merely avoid a faulty one.
    if mixing and mixing.blame_primitives():
        return
    passes = PassSearch(state, state.stages) if state.stages else None
    # Against a close base, the pass that differs is found sooner and more surely than a cure.
    if mixing and is_change and mixing.blame_compiler() and len(state.record.passes) == 1:
        if passes:
            passes.offer_workaround()
        return
    steps = [passes.blame_options, passes.blame_optional, passes.blame_flags] if passes else []
    if passes and case.failure.symptom.is_about_cycles:
        # Cycles are most often lost to a pass that the user switched off.
        steps = [passes.blame_flags, passes.blame_optional]
    if any(step() for step in steps):
        # The pass that was found may only lead up to a faulty one.
        if passes and mixing and state.record.cause == "pass" and not passes.blame_required():
            mixing.check_blamed_pass()
        return
    steps = [passes.blame_required] if passes else []
    steps += [mixing.blame_compiler] if mixing else []
    steps += [] if short else [partial(_blame_limit, state)]
    if not any(step() for step in steps):
        explain_uncured(state, passes)


def _blame_limit(state: BlameState) -> bool:
    """Whether a hang is only the run's own `--cycle-limit`."""
    case, limit = state.case, state.case.request.cycle_limit
    if limit is None or case.failure.symptom.verdict is not Verdict.HANG:
        return False
    longer = case.with_limits(
        lambda tile: max(_PATIENCE * limit, _PATIENCE * tile.estimated_cycles, _LEAST_CYCLES)
    )
    seen = state.attempt("a higher --cycle-limit", longer, patient=True)
    if seen.passed:
        state.conclude(
            "limit",
            f"no pass is to blame: --cycle-limit {limit} is too low, "
            f"and {case.layer} passes in {seen.cycles:,} cycles",
        )
    return seen.passed
