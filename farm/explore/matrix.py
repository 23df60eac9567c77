"""The pass matrix: models with each Calyx pass set differently, and each Relax pass applied."""

import difflib
import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from msgspec import Struct, structs

from farm.calyx import CALYX_FEATURES, Stepper, discover_passes, open_calyx, trace
from farm.declarations import CALYX_PASSES, RELAX_FEATURES, RELAX_PASSES
from farm.errors import InputError
from farm.execute import Context, Executor, error_of, local_compiler
from farm.explore.columns import ColumnPart, calyx_cell, relax_cell
from farm.explore.records import Breach, PassCell, PassMatrix, Tool, weigh
from farm.explore.settings import all_settings, skipped_settings
from farm.graph import FEATURES, detect_features
from farm.models import ZOO
from farm.plan import Plan, Request, Simulate, Task, TryPasses, Work, is_snapshot, make_plan
from farm.toolchain import resolve_compiler
from farm.verdict import Failure, Verdict

logger = logging.getLogger(__name__)

SCHEDULES = ("pipelined", "sequential")
TOOLS: tuple[Tool, ...] = ("calyx", "tvm")
# Every setting needs a build, whose time grows with the lanes.
LANES = 4
# On a worker, each task starts TVM and lowers the model anew.
_RELAX_PASSES_PER_TASK = 15


def run_matrix(
    executor: Executor,
    models: Sequence[str],
    seconds: float | None = None,
    *,
    base: Request | None = None,
    schedules: Sequence[str] = SCHEDULES,
    tools: Collection[str] = TOOLS,
    only: Collection[str] = (),
) -> PassMatrix:
    """Runs the matrix. `base` gives each run's other options, and `only` the passes, if not all."""
    base, context = base or Request(model="", lanes=LANES, whole=True), executor.context
    compiler = executor.carry(resolve_compiler(base.calyx))
    requests = dict.fromkeys(_request(base, m, s) for m in models for s in schedules)
    plans = [make_plan(request, context.workspace, compiler) for request in requests]
    catalog = discover_passes(compiler, context.runtime(base.runtime))

    listed = list(catalog.passes) if "calyx" in tools else []
    needs_tvm = "tvm" in tools and not (only and set(only) <= set(listed))
    relax = context.tvm.relax_passes() if needs_tvm else {}
    _check_names(only, [*listed, *relax])
    names = [name for name in (*listed, *relax) if not only or name in only]
    settings = [setting for setting in all_settings(catalog) if setting.name in names]
    relax_passes = [name for name in names if relax.get(name)]
    if not settings and not relax_passes:
        raise InputError(
            f"there is nothing to vary in {', '.join(only)}; choose a pass that is optional, "
            "has options or needs no arguments"
        )
    skipped = {
        o: why for o, why in skipped_settings(catalog).items() if o.partition(":")[0] in names
    }
    skipped |= {name: "needs arguments" for name in names if relax.get(name) is False}

    table, files = _MatrixTasks(context), dict[str, str]()
    for plan in plans:
        fresh = plan.model not in files
        if files.setdefault(plan.model, plan.request.model) != plan.request.model:
            raise InputError(f"two models are called {plan.model}; rename one")
        if plan.reference:
            table.features |= detect_features(plan.reference.graph)
        if settings:
            label = f"{plan.model} {plan.request.schedule}" if plan.reference else plan.model
            table.add_column(plan, [calyx_cell(label, s, "not-run") for s in (None, *settings)], 1)
        if relax_passes and plan.reference and fresh:
            cells = [relax_cell(plan.model, name, "not-run") for name in ("", *relax_passes)]
            table.add_column(plan, cells, _RELAX_PASSES_PER_TASK)
    started = time.monotonic()
    table.fill(executor, seconds)
    return table.result([n for n in names if n not in skipped], skipped, time.monotonic() - started)


@dataclass
class _MatrixTasks:
    """The cells of a matrix, and the tasks that fill them."""

    context: Context
    tasks: list[Task] = field(default_factory=list)
    cells: dict[str, list[PassCell]] = field(default_factory=dict)
    """By task. Each starts as not run, so that a matrix that is cut short shows its gaps."""
    breaches: dict[str, list[Breach]] = field(default_factory=dict)
    features: set[str] = field(default_factory=set)
    changing: set[str] = field(default_factory=set)

    def add_column(self, plan: Plan, cells: list[PassCell], per_task: int) -> None:
        """Adds the tasks for a column's cells, of which the first is the default."""
        stored = self.context.artifacts.put_record(plan.with_work(_with_any_cycles))
        (default, *others), first = cells, f"passes-{len(self.tasks)}"
        batches = (others[at : at + per_task] for at in range(0, len(others), per_task))
        for batch in ([default], *batches):
            name, label = f"passes-{len(self.tasks)}", default.program
            settings = tuple(cell.setting for cell in batch if cell is not default)
            self.cells[name], self.breaches[name] = batch, []
            self.tasks.append(
                Task(
                    id=name,
                    work=TryPasses(plan=stored, label=label, tool=default.tool, settings=settings),
                    label=f"{label}, {batch[0].setting}",
                    needs=(first,) if settings else (),
                    seconds=sum(task.seconds for task in plan.tasks),
                    memory_bytes=max((task.memory_bytes for task in plan.tasks), default=0),
                )
            )

    def fill(self, executor: Executor, seconds: float | None) -> None:
        # Relax passes go first, since they need no builds.
        tasks = sorted(self.tasks, key=lambda task: self.cells[task.id][0].tool != "tvm")
        for task, result in executor.run(tasks, seconds):
            if isinstance(result, Failure):
                if result.verdict is Verdict.UNSUPPORTED:
                    raise error_of(result)
                fault = {"verdict": result.verdict, "message": result.message}
                self.cells[task.id] = [structs.replace(c, **fault) for c in self.cells[task.id]]
                continue
            part = self.context.record(result, ColumnPart)
            self.cells[task.id] = part.cells or self.cells[task.id]
            self.breaches[task.id] = part.breaches
            self.features |= part.features
            self.changing |= part.default.changing if part.default else set()
            for cell in (cell for cell in part.cells if cell.covers):
                logger.info("%s, %s: %s", cell.program, cell.setting, cell.verdict or cell.outcome)

    def result(self, names: list[str], skipped: dict[str, str], seconds: float) -> PassMatrix:
        cells = [cell for batch in self.cells.values() for cell in batch]
        breaches = list(dict.fromkeys(b for batch in self.breaches.values() for b in batch))
        # A pass that cannot be left out is covered by any default run that it changes.
        covered = {c.name for c in cells if c.covers} | self.changing - {c.name for c in cells}
        # Of a pass that did not run everywhere, it is not known that it changes nothing.
        open_ended = {cell.name for cell in cells if cell.outcome == "not-run"}
        tools = {cell.tool for cell in cells}
        features = [*FEATURES, *CALYX_FEATURES * ("calyx" in tools)]
        features += RELAX_FEATURES * ("tvm" in tools)
        return PassMatrix(
            verdict=weigh(cells, breaches),
            cells=tuple(cells),
            breaches=tuple(breaches),
            undeclared_passes=tuple(n for n in names if n not in CALYX_PASSES | RELAX_PASSES),
            uncovered_passes=tuple(name for name in names if name not in covered | open_ended),
            uncovered_features=tuple(name for name in features if name not in self.features),
            skipped=skipped,
            seconds=seconds,
        )


def _request(base: Request, model: str, schedule: str) -> Request:
    request = structs.replace(base, model=model, schedule=schedule)
    if model not in ZOO and is_snapshot(request):
        return structs.replace(base, model=model, lanes=None, whole=False)
    return request


def _with_any_cycles(work: Work) -> Work:
    """A snapshot's cycle count holds under one setting only, so here a change is no failure."""
    if not isinstance(work, Simulate):
        return work
    return structs.replace(work, tile=structs.replace(work.tile, expected_cycles=None))


def _check_names(wanted: Collection[str], names: Sequence[str]) -> None:
    for name in wanted:
        if name not in names:
            close = difflib.get_close_matches(name, names, n=3)
            remedy = f"try {', '.join(close)}" if close else "see `calyx pass-help`"
            raise InputError(f"there is no pass {name!r}; {remedy}")


class PassChanges(Struct, frozen=True, kw_only=True):
    """Which Calyx passes changed the programs of a run, as `farm passes --run` prints it."""

    run: str
    programs: int
    passes: dict[str, int]
    """Each pass that ran, in order, with the number of programs that it changed."""


def changing_passes(run: str, plan: Plan, context: Context) -> PassChanges:
    counts: dict[str, int] = {}
    with local_compiler(plan.compiler, context.artifacts) as compiler:
        calyx = open_calyx(compiler, context.runtime(plan.request.runtime), context.artifacts)
        for build in plan.builds.values():
            steps = trace(Stepper(calyx, build.program, build.flags))
            changing = {step.name for step in steps if step.changed}
            for name in dict.fromkeys(step.name for step in steps):
                counts[name] = counts.get(name, 0) + (name in changing)
    return PassChanges(run=run, programs=len(plan.builds), passes=counts)
