"""Reduction from end to end: shrink, write the test, read it back, and report."""

from dataclasses import dataclass, replace

from msgspec import structs

from farm.calyx import parse_source
from farm.diagnose.blame.search import blame_again, blame_case
from farm.diagnose.blame.state import BlameResult
from farm.diagnose.cases import SCREENED_CYCLES, Case, describe_compiler, observe, patience_for
from farm.diagnose.reduction import files
from farm.diagnose.reduction.designs import DesignReducer
from farm.diagnose.reduction.files import describe_size, write_report
from farm.diagnose.reduction.networks import NetworkReducer, count_elements
from farm.diagnose.reduction.variants import Defined, Variants
from farm.errors import InputError
from farm.execute import Context
from farm.models import Model
from farm.plan import Request
from farm.toolchain import Budget, Compiler
from farm.verdict import Reduction, Size, Verdict

DEFAULT_SECONDS = 120

_NETWORK_SHARE = 0.2
# The rest is for writing the test, and for blaming it.
_SEARCH_SHARE = 0.8
# fud takes about 100 microseconds to read an element.
_MOST_ELEMENTS = 1 << 22

_OUT_OF_TIME = ", when the time ran out"
_ASSURANCES = {
    Defined.FULLY: "It gives the same with every optional pass off, in four states, "
    "and whatever its registers start with.",
    Defined.UNOPTIMIZED: "It gives the same with every optional pass off, "
    "but it may count on registers that start at zero.",
    Defined.CURED: "It was not shown to give the same with every optional pass off.",
}
_DOUBTS = {
    Defined.UNOPTIMIZED: " (like the original, it may count on registers that start at zero)",
    Defined.CURED: " (like the original, it was not shown to be well defined)",
}


@dataclass(frozen=True)
class Reduced:
    """What reduction found, and what submits it again."""

    record: Reduction
    request: Request
    """With `model`, what still fails. For a user's design, what submits the test."""
    model: Model | None = None


@dataclass(frozen=True)
class _Shrunk:
    """The smallest case that a search reached, before it is written as a test."""

    case: Case
    before: Size
    expectation: str = "Its snapshot is the run's own."
    trials: int = 0
    model: Model | None = None
    request: Request | None = None
    """How `model` is lowered."""
    remark: str = ""
    complete: bool = True


def reduce_case(
    case: Case,
    context: Context,
    seconds: float = DEFAULT_SECONDS,
    blamed: BlameResult | None = None,
    base: Compiler | None = None,
) -> Reduced:
    """Shrinks a case and stores it as a test. Past `seconds`, only that test is still checked."""
    clock, origin = Budget(seconds), case.request.command()

    def left(share: float) -> float:
        return share * seconds - clock.elapsed

    case = case.rerunnable()
    if (seen := observe(case, context)).passed:
        raise InputError(
            f"{case.layer} does not fail again in simulation, so there is nothing to reduce; "
            f"see `farm blame {case.run or 'RUN'}`"
        )
    case = replace(case, failure=seen)
    if case.build.failure:
        return _reduce_unwritten(case, context, seconds)
    if blamed is None and (case.is_users_design or seen.symptom.is_about_cycles):
        blamed = blame_case(case, context, left(_SEARCH_SHARE), base)
    shrunk = _Shrunk(case, _size(case, context, None))
    if not case.is_users_design:
        search = Budget(left(_SEARCH_SHARE))
        shrunk = _shrink_network(case, context, blamed, search, left(_NETWORK_SHARE))
        blamed = _blame_layer(shrunk.case, context, blamed, left(_SEARCH_SHARE), base)
    assert blamed
    shrunk = _shrink_design(shrunk, context, blamed, Budget(left(_SEARCH_SHARE)))
    small, after = shrunk.case, _size(shrunk.case, context, shrunk.model)
    stored = files.store_test(small, context.artifacts, shrunk.model)
    if shrunk.model and small.front_end:
        stored |= files.store_handover(shrunk.model, small, context.artifacts)
    again = files.read_back(small, stored, context)
    confirmed = again.symptom.verdict is seen.symptom.verdict
    blame = blamed.record
    if confirmed and blamed.remedy:
        blame = blame_again(small, context, blamed, left(1), base) or blame

    summary = f"reduced to {describe_size(after)}" if shrunk.trials else "not reduced"
    summary += shrunk.remark + _OUT_OF_TIME * (not shrunk.complete)
    if not confirmed:
        summary += f"; as a Calyx test it gives {again.symptom.verdict}, not {seen.symptom.verdict}"
    record = Reduction(
        run=case.run,
        layer=case.layer,
        verdict=seen.symptom.verdict,
        summary=summary,
        message=again.message if confirmed else small.failure.message,
        before=shrunk.before,
        after=after,
        passes=blame.passes,
        cause=blame.summary,
        command=files.snapshot_request(small).command(),
        confirmed=confirmed,
        trials=shrunk.trials,
        complete=shrunk.complete,
        seconds=round(clock.elapsed, 3),
    )
    request = files.snapshot_request(small)
    if shrunk.request:
        request = structs.replace(shrunk.request, model=files.MODEL)
        origin += f"\n{request.command()}  # the reduced network"
        if blame.cause == "front-end":
            record = structs.replace(record, command=request.command())
    report = write_report(record, small, blame, shrunk.expectation, origin)
    stored[files.REPORT] = context.artifacts.put_bytes(report.encode())
    return Reduced(structs.replace(record, files=stored), request, shrunk.model)


def _reduce_unwritten(case: Case, context: Context, seconds: float) -> Reduced:
    """Shrinks a layer for which a front end gives no program, and so no test can be written."""
    clock = Budget(seconds)
    shrunk = _shrink_network(case, context, None, Budget(_SEARCH_SHARE * seconds), seconds)
    assert shrunk.model
    small, request = shrunk.case, structs.replace(shrunk.case.request, model=files.MODEL)
    seen, blame = observe(small, context), blame_case(small, context).record
    before, after = (
        structs.replace(size, lines=0)
        for size in (shrunk.before, _size(small, context, shrunk.model))
    )
    record = Reduction(
        run=case.run,
        layer=case.layer,
        verdict=case.failure.symptom.verdict,
        summary=f"reduced to {describe_size(after)}" + _OUT_OF_TIME * (not shrunk.complete),
        message=seen.message,
        before=before,
        after=after,
        cause=blame.summary,
        command=request.command(),
        confirmed=seen.symptom == case.failure.symptom,
        trials=shrunk.trials,
        complete=shrunk.complete,
        seconds=round(clock.elapsed, 3),
    )
    stored = files.store_handover(shrunk.model, small, context.artifacts)
    if small.build.failure and small.build.failure.log:
        stored[files.LOG] = small.build.failure.log
    report = write_report(record, small, blame, "", case.request.command())
    stored[files.REPORT] = context.artifacts.put_bytes(report.encode())
    return Reduced(structs.replace(record, files=stored), request, shrunk.model)


def _blame_layer(
    case: Case, context: Context, known: BlameResult | None, seconds: float, base: Compiler | None
) -> BlameResult:
    """Finds the cure of a reduced network, in Icarus if it can, unless the known one works."""
    screened = case.screened(SCREENED_CYCLES)
    with Budget(seconds) as budget:
        if case.failure.cycles <= SCREENED_CYCLES:
            case = screened if observe(screened, context).symptom == case.failure.symptom else case
        if known and known.remedy and observe(known.remedy.applied(case), context).passed:
            return known
    found = blame_case(case, context, seconds - budget.elapsed, base)
    return known if known and found.record.cause == "unknown" else found


def _shrink_design(start: _Shrunk, context: Context, blamed: BlameResult, time: Budget) -> _Shrunk:
    remedy = blamed.remedy
    variants = Variants(start.case, context, remedy)
    first = variants.proven
    start = start if start.model else replace(start, case=first)
    # Without a compiler that gets it right, nothing says what a changed program should do.
    if not remedy and start.case.failure.symptom.verdict is not Verdict.BUILD_ERROR:
        whole = ", and its Calyx is left whole" if start.model else ""
        return replace(start, remark=f"{whole}, since {blamed.record.summary}")
    sound = remedy.compiler if remedy else start.case.build.compiler
    with time, patience_for(first, context, sound):
        DesignReducer(variants, context.artifacts).shrink()
    variants.settle()
    start = replace(start, complete=start.complete and not time.expired)
    if variants.proven is first or variants.defined is None:
        return start
    expectation, remark = "Its snapshot is a placeholder, since no compiler setting builds it.", ""
    if remedy:
        flags = f" with `{remedy.flags}`" if remedy.flags else ""
        own = remedy.compiler == start.case.build.compiler
        under = "" if own else f" under {describe_compiler(remedy.compiler)}"
        expectation = f"Its snapshot is what it gives{under}{flags}. "
        expectation += _ASSURANCES[variants.defined]
        remark = _DOUBTS.get(variants.defined, "")
    trials = start.trials + variants.trials
    return replace(
        start, case=variants.proven, trials=trials, expectation=expectation, remark=remark
    )


def _shrink_network(
    case: Case, context: Context, blamed: BlameResult | None, time: Budget, enough: float
) -> _Shrunk:
    if case.failure.symptom.is_about_cycles and not (blamed and blamed.remedy):
        raise InputError(
            f"no flag and no other compiler gives {case.layer} its cycles back, so a smaller case "
            "has nothing to be compared with; try `farm bisect`, or allow more --time"
        )
    reducer = NetworkReducer(case, context, blamed.remedy if blamed else None, enough)
    failing = None
    with time:
        reducer.shrink()
        if count_elements(reducer.best.model) <= _MOST_ELEMENTS:
            failing = reducer.failing_case(reducer.best, internal_memories=True)
            if failing is None:
                # Memories behind ports were part of the failure, and a test has none.
                reducer.shrink(internal_memories=True)
    best = reducer.best
    if (elements := count_elements(best.model)) > _MOST_ELEMENTS:
        raise InputError(
            f"{case.layer} still has {elements:,} elements, too many for a test; allow more --time"
        )
    small = failing or reducer.failing_case(best, True) or reducer.case_for(best, True)
    # Of a layer's tiles, a test holds the one that fails.
    name = small.failure.tile if small.failure.tile in small.simulations else ""
    small = replace(small, simulations={name or next(iter(small.simulations)): small.simulation})
    before, expectation = _size(case, context, reducer.first.model), "Its snapshot is TVM's result."
    return _Shrunk(
        small, before, expectation, reducer.trials, best.model, small.request, "", not time.expired
    )


def _size(case: Case, context: Context, model: Model | None) -> Size:
    text = context.artifacts.text(case.program.source)
    # One statement to a line, however the author laid it out.
    lines = (source.write() if (source := parse_source(text)) else text).count("\n")
    if model is None:
        return Size(elements=sum(binding.words for binding in case.tile.bindings), lines=lines)
    return Size(
        ops=tuple(n.op for n in model.graph.nodes), elements=count_elements(model), lines=lines
    )
