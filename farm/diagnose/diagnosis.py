"""The task that blames and reduces one failure of a run."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from msgspec import Struct, structs

from farm.diagnose.blame.search import blame_case, confirmed_blame
from farm.diagnose.cases import Case, case_of
from farm.diagnose.reduction.reducer import DEFAULT_SECONDS, reduce_case
from farm.execute import Context, Executor, JudgedRun, Needs, local_compiler
from farm.plan import Diagnose, RecordResult, Request, Task
from farm.reference import Reference
from farm.toolchain import Budget
from farm.verdict import Blame, Reduction

_log = logging.getLogger(__name__)

# Before a deadline, each search stops this far short of it, so that what it has found is kept.
_SHARE = 0.8


class Diagnosis(Struct, frozen=True):
    """What a `Diagnose` task found in its time."""

    blame: Blame | None = None
    reduction: Reduction | None = None
    request: Request | None = None
    """What runs the reduced case, from the folder of its files."""


def diagnosis_task(name: str, run: JudgedRun, executor: Executor, **options: Any) -> Task:
    """The task that diagnoses a run. `options` are fields of `Diagnose`."""
    run = structs.replace(run, plan=run.plan.with_compiler(executor.carry(run.plan.compiler)))
    if base := options.get("base"):
        options["base"] = executor.carry(base)
    work = Diagnose(run=executor.context.artifacts.put_record(run), **options)
    return Task(
        id=name,
        work=work,
        label=f"diagnosis of {run.plan.model}",
        seconds=min(work.seconds or math.inf, DEFAULT_SECONDS),
        # Reduction keeps TVM running beside the largest of the run's own tasks.
        memory_bytes=(500 << 20) + max(task.memory_bytes for task in run.plan.tasks),
    )


def diagnose(work: Diagnose, needs: Needs, context: Context) -> RecordResult:
    """Blames and reduces one failure, within the task's time."""
    found, blamed = Diagnosis(), None
    seconds = math.inf if work.seconds is None else work.seconds
    if work.deadline is not None:
        seconds = min(seconds, work.deadline - time.time())
    share = 1 if work.deadline is None else _SHARE
    run = context.artifacts.record(work.run, JudgedRun)
    with (
        Budget(None if work.deadline is None else seconds) as budget,
        open_case(run, work.layer, context) as case,
        local_compiler(work.base, context.artifacts) if work.base else nullcontext() as base,
    ):
        if work.blame:
            blamed = blame_case(case, context, share * (seconds - budget.elapsed), base)
            found = Diagnosis(blamed.record)
        elif work.known:
            blamed = confirmed_blame(case, context, work.known, base)
        if work.reduce:
            left = share * (seconds - budget.elapsed)
            reduced = reduce_case(case, context, left, blamed, base)
            found = Diagnosis(found.blame, reduced.record, reduced.request)
    return context.result(found)


@contextmanager
def open_case(run: JudgedRun, layer: str | None, context: Context) -> Iterator[Case]:
    """A run's smallest failing case, with its tensors and its compiler ready on this host."""
    plan = run.plan
    # From the cache, or anew if `farm gc` took the tensors.
    reference = context.tvm.reference(plan.reference) if plan.reference else Reference({})
    case = case_of(run, reference, layer)
    if case.run:
        _log.info("run %s, %s: %s", case.run, case.layer, case.failure.message)
    with local_compiler(plan.compiler, context.artifacts) as compiler:
        yield case.compiled_by(compiler)
