"""Reduction from end to end: shrink, write the test, read it back, and report."""

from dataclasses import dataclass, replace

from msgspec import structs

from farm.calyx import parse_source
from farm.diagnose.blame.search import blame_again, blame_case
from farm.diagnose.blame.state import BlameResult
from farm.diagnose.cases import Case, observe
from farm.diagnose.reduction import files
from farm.diagnose.reduction.designs import DesignReducer
from farm.diagnose.reduction.files import describe_size, write_report
from farm.diagnose.reduction.networks import NetworkReducer
from farm.diagnose.reduction.variants import Variants
from farm.errors import InputError
from farm.execute import Context
from farm.models import Model
from farm.plan import Request
from farm.toolchain import Budget, Compiler
from farm.verdict import Reduction, Size, Verdict

DEFAULT_SECONDS = 120

# The rest is for writing the test, and for blaming it.
_SEARCH_SHARE = 0.8
# fud takes about 100 microseconds to read an element.
_MOST_ELEMENTS = 1 << 22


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
    trials: int
    expectation: str
    model: Model | None = None
    remark: str = ""


def reduce_case(
    case: Case,
    context: Context,
    seconds: float = DEFAULT_SECONDS,
    blamed: BlameResult | None = None,
    base: Compiler | None = None,
) -> Reduced:
    """Shrinks a case and stores it as a test. Past `seconds`, only that test is still checked."""
    clock, origin = Budget(seconds), case.request.command()
    case = case.rerunnable()
    if (seen := observe(case, context)).passed:
        raise InputError(
            f"{case.layer} does not fail again in simulation, so there is nothing to reduce; "
            f"see `farm blame {case.run or 'RUN'}`"
        )
    case = replace(case, failure=seen)
    if blamed is None and (case.is_users_design or seen.symptom.is_about_cycles):
        blamed = blame_case(case, context, _SEARCH_SHARE * seconds, base)
    search = Budget(_SEARCH_SHARE * seconds - clock.elapsed)
    shrink = _shrink_design if case.is_users_design else _shrink_network
    shrunk = shrink(case, context, blamed, search)
    small, after = shrunk.case, _size(shrunk.case, context, shrunk.model)
    stored = files.store_test(small, context.artifacts, shrunk.model)
    again = files.read_back(small, stored, context)
    confirmed = again.symptom.verdict is seen.symptom.verdict
    blame = blamed.record if blamed else None
    if confirmed and not shrunk.remark:
        blame = blame_again(small, context, blamed, seconds - clock.elapsed, base) or blame

    summary = shrunk.remark or f"reduced to {describe_size(after)}"
    if search.expired:
        summary += ", when the time ran out"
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
        passes=blame.passes if blame else (),
        cause=blame.summary if blame else "",
        command=files.snapshot_request(small).command(),
        confirmed=confirmed,
        trials=shrunk.trials,
        complete=not search.expired,
        seconds=round(clock.elapsed, 3),
    )
    request = files.snapshot_request(small)
    if shrunk.model:
        request = structs.replace(small.request, model=files.MODEL)
        origin += f"\n{request.command()}  # the reduced network"
    report = write_report(record, small, blame, shrunk.expectation, origin)
    stored[files.REPORT] = context.artifacts.put_bytes(report.encode())
    return Reduced(structs.replace(record, files=stored), request, shrunk.model)


def _shrink_design(
    case: Case, context: Context, blamed: BlameResult | None, search: Budget
) -> _Shrunk:
    assert blamed
    variants, remedy = Variants(case, context, blamed.remedy), blamed.remedy
    first, before = variants.proven, _size(case, context, None)
    own = "Its snapshot is the run's own."
    # Without a compiler that gets it right, nothing says what a changed program should do.
    if not remedy and case.failure.symptom.verdict is not Verdict.BUILD_ERROR:
        return _Shrunk(first, before, 0, own, remark=f"not reduced, since {blamed.record.summary}")
    with search:
        DesignReducer(variants, context.artifacts).shrink()
    variants.settle()
    if variants.proven is first:
        return _Shrunk(first, before, variants.trials, own, remark="left as it was")
    expectation = "Its snapshot is a placeholder, since no compiler setting builds it."
    if remedy:
        flags = f" with `{remedy.flags}`" if remedy.flags else ""
        expectation = f"Its snapshot is what it gives under Calyx {remedy.compiler.name}{flags}."
    return _Shrunk(variants.proven, before, variants.trials, expectation)


def _shrink_network(
    case: Case, context: Context, blamed: BlameResult | None, search: Budget
) -> _Shrunk:
    if case.failure.symptom.is_about_cycles and not (blamed and blamed.remedy):
        raise InputError(
            f"no flag and no other compiler gives {case.layer} its cycles back, so a smaller case "
            "has nothing to be compared with; try `farm bisect`, or allow more --time"
        )
    reducer = NetworkReducer(case, context, blamed.remedy if blamed else None)
    failing = None
    with search:
        reducer.shrink()
        if _elements(reducer.best.model) <= _MOST_ELEMENTS:
            failing = reducer.failing_case(reducer.best, internal_memories=True)
            if failing is None:
                # Memories behind ports were part of the failure, and a test has none.
                reducer.shrink(internal_memories=True)
    best = reducer.best
    if (elements := _elements(best.model)) > _MOST_ELEMENTS:
        raise InputError(
            f"{case.layer} still has {elements:,} elements, too many for a test; allow more --time"
        )
    small = (
        failing
        or reducer.failing_case(best, internal_memories=True)
        or reducer.case_for(best, True)
    )
    before = _size(case, context, reducer.first.model)
    return _Shrunk(small, before, reducer.trials, "Its snapshot is what TVM computes.", best.model)


def _elements(model: Model) -> int:
    graph = model.graph
    return sum(graph.tensors[name].size for name in (*graph.sources, *graph.outputs))


def _size(case: Case, context: Context, model: Model | None) -> Size:
    text = context.artifacts.text(case.program.source)
    # One statement to a line, however the author laid it out.
    lines = (source.write() if (source := parse_source(text)) else text).count("\n")
    if model is None:
        return Size(elements=sum(binding.words for binding in case.tile.bindings), lines=lines)
    return Size(ops=tuple(n.op for n in model.graph.nodes), elements=_elements(model), lines=lines)
