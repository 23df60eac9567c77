"""The search for a failure's cause, from the most to the least specific."""

from dataclasses import dataclass, replace
from functools import partial

from msgspec import structs

from farm.diagnose.blame.compilers import CompilerSearch
from farm.diagnose.blame.inquiry import Inquiry, Remedy
from farm.diagnose.blame.limits import blame_limit
from farm.diagnose.blame.passes import PassSearch
from farm.diagnose.blame.simulators import blame_rest
from farm.diagnose.cases import Case, observe
from farm.execute import Context
from farm.targets import TargetSpec
from farm.toolchain import Budget, resolve_compiler
from farm.verdict import Blame


@dataclass(frozen=True)
class BlameResult:
    record: Blame
    remedy: Remedy | None


def blame_case(case: Case, context: Context, seconds: float | None = None) -> BlameResult:
    inquiry = Inquiry(case.rerunnable(), context)
    with Budget(seconds) as budget:
        if _recurs(inquiry, case.build.target):
            _search(inquiry)
    record = structs.replace(
        inquiry.record,
        trials=tuple(inquiry.trials),
        complete=not budget.expired,
        seconds=round(budget.elapsed, 3),
    )
    return BlameResult(record, inquiry.remedy)


def blame_again(
    case: Case, context: Context, known: BlameResult | None, seconds: float
) -> Blame | None:
    """For a smaller form of a case. If the known remedy cures it too, no search is needed."""
    if known and known.remedy and observe(known.remedy.applied(case), context).passed:
        stages = Inquiry(case, context).stages
        effects = map(stages.effect, stages.active(known.record.passes)) if stages else ()
        return structs.replace(known.record, effects=tuple(effects))
    record = blame_case(case, context, seconds).record
    return None if record.cause == "unknown" else record


def _recurs(inquiry: Inquiry, target: TargetSpec) -> bool:
    seen = inquiry.attempt("unchanged", inquiry.case)
    if not seen.passed:
        inquiry.case = replace(inquiry.case, failure=seen)
    elif not target.traits.rerun_on:
        inquiry.conclude("unknown", "the failure did not recur; submit it again with --no-cache")
    else:
        inquiry.conclude(
            "simulators",
            f"no pass is to blame, but {target.name} and Verilator disagree: the same Verilog "
            "passes in simulation, so look at synthesis, timing and the board",
        )
    return not seen.passed


def _search(inquiry: Inquiry) -> None:
    case, pinned = inquiry.case, resolve_compiler()
    mixing = (
        CompilerSearch(inquiry, pinned) if pinned.digest != case.build.compiler.digest else None
    )
    # Under the farm's own estimate, a limit is suspect. Over it, a pass may have cost the cycles.
    short = not case.is_users_design and case.tile.cycle_limit < case.tile.estimated_cycles
    if short and blame_limit(inquiry):
        return
    # Primitives come first, since switching a pass off may merely avoid a faulty one.
    if mixing and mixing.blame_primitives():
        return
    passes = PassSearch(inquiry, inquiry.stages) if inquiry.stages else None
    steps = [passes.blame_options, passes.blame_optional, passes.blame_flags] if passes else []
    if passes and case.failure.symptom.is_about_cycles:
        # Cycles are most often lost to a pass that the user switched off.
        steps = [passes.blame_flags, passes.blame_optional]
    steps += [mixing.blame_compiler] if mixing else []
    steps += [] if short else [partial(blame_limit, inquiry)]
    steps += [passes.blame_required] if passes else []
    if not any(step() for step in steps):
        unlisted = "no pass was tried, since the compiler does not list them"
        blame_rest(inquiry, "no pass is to blame" if passes else unlisted)
    elif mixing and inquiry.record.cause == "pass":
        mixing.check_blamed_pass()
