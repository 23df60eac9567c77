"""Runs models with each Calyx pass set differently, and with each Relax pass applied."""

import difflib
import logging
from collections.abc import Collection, Sequence
from contextlib import closing

from msgspec import structs

from farm.artifacts import Workspace
from farm.calyx import CALYX_FEATURES, Calyx, open_calyx
from farm.declarations import CALYX_PASSES, RELAX_FEATURES, RELAX_PASSES
from farm.errors import InputError
from farm.execute import in_parallel
from farm.explore.columns import CalyxColumn, RelaxColumn
from farm.explore.records import Breach, PassCell, PassMatrix, Tool, weigh
from farm.explore.settings import all_settings, skipped_settings
from farm.graph import FEATURES, detect_features
from farm.models import ZOO
from farm.plan import Plan, Request, is_snapshot, make_plan
from farm.reference import TvmProcess
from farm.toolchain import Budget, open_runtime, resolve_compiler

logger = logging.getLogger(__name__)

SCHEDULES = ("pipelined", "sequential")
TOOLS: tuple[Tool, ...] = ("calyx", "tvm")
# Every setting needs a build, whose time grows with the lanes.
LANES = 4


def run_matrix(
    workspace: Workspace,
    models: Sequence[str],
    seconds: float | None = None,
    *,
    base: Request | None = None,
    schedules: Sequence[str] = SCHEDULES,
    tools: Collection[str] = TOOLS,
    only: Collection[str] = (),
) -> PassMatrix:
    """`base` gives the other options of each run. `only` names the passes to try, if not all."""
    base = base or Request(model="", lanes=LANES, whole=True)
    compiler = resolve_compiler(base.calyx)
    calyx = open_calyx(compiler, open_runtime(base.runtime), workspace.artifacts)
    with workspace.artifacts.in_use(), TvmProcess(workspace.artifacts) as oracle:
        requests = dict.fromkeys(_request(base, m, s) for m in models for s in schedules)
        plans = [make_plan(request, workspace, compiler) for request in requests]
        run = _MatrixRun(calyx, oracle, workspace, tools, only)
        run.plan(plans)
        with Budget(seconds) as budget:
            run.fill()
    return run.result(budget.elapsed)


def _request(base: Request, model: str, schedule: str) -> Request:
    request = structs.replace(base, model=model, schedule=schedule)
    if model not in ZOO and is_snapshot(request):
        return structs.replace(base, model=model, lanes=None, whole=False)
    return request


class _MatrixRun:
    def __init__(
        self,
        calyx: Calyx,
        oracle: TvmProcess,
        workspace: Workspace,
        tools: Collection[str],
        only: Collection[str],
    ) -> None:
        self._calyx, self._oracle, self._workspace = calyx, oracle, workspace
        listed = list(calyx.catalog.passes) if "calyx" in tools else []
        needs_tvm = "tvm" in tools and not (only and set(only) <= set(listed))
        relax = oracle.relax_passes() if needs_tvm else {}
        _check_names(only, [*listed, *relax])
        self._names = [name for name in (*listed, *relax) if not only or name in only]
        self._settings = [s for s in all_settings(calyx.catalog) if s.name in self._names]
        self._relax_passes = [name for name in self._names if relax.get(name)]
        self._skipped = {
            **{
                option: reason
                for option, reason in skipped_settings(calyx.catalog).items()
                if option.partition(":")[0] in self._names
            },
            **{name: "needs arguments" for name in self._names if relax.get(name) is False},
        }
        if not self._settings and not self._relax_passes:
            raise InputError(
                f"there is nothing to vary in {', '.join(only)}; choose a pass that is optional, "
                "has options or needs no arguments"
            )
        self._calyx_columns: list[CalyxColumn] = []
        self._relax_columns: list[RelaxColumn] = []
        self._features: set[str] = set()
        self._cells: dict[tuple[str, str, str], PassCell] = {}

    def plan(self, plans: Sequence[Plan]) -> None:
        """Every cell starts as not run, so that a matrix that is cut short shows its gaps."""
        files: dict[str, str] = {}
        for plan in plans:
            if files.setdefault(plan.model, plan.request.model) != plan.request.model:
                raise InputError(f"two models are called {plan.model}; rename one")
            label = f"{plan.model} {plan.request.schedule}" if plan.reference else plan.model
            if plan.reference:
                self._features |= detect_features(plan.reference.graph)
            if self._settings:
                column = CalyxColumn(label, plan, self._calyx, self._oracle, self._workspace)
                self._calyx_columns.append(column)
                for setting in (None, *self._settings):
                    self._put(column.cell(setting, "not-run"))
            fresh = plan.model not in (c.label for c in self._relax_columns)
            if self._relax_passes and plan.reference and fresh:
                self._relax_columns.append(RelaxColumn(plan, self._oracle))
                for name in ("", *self._relax_passes):
                    self._put(self._relax_columns[-1].cell(name, "not-run"))

    def fill(self) -> None:
        """Relax passes go first, since they need no builds."""
        for relax in self._relax_columns:
            if self._put(relax.run()).outcome == "kept":
                for name in self._relax_passes:
                    self._put(relax.run(name))
        for column in self._calyx_columns:
            if self._put(column.run_default()).outcome == "kept":
                with closing(in_parallel(column.run, self._settings)) as cells:
                    for cell in cells:
                        self._put(cell)

    def _put(self, cell: PassCell) -> PassCell:
        self._cells[cell.tool, cell.program, cell.setting] = cell
        if cell.covers:
            logger.info("%s, %s: %s", cell.program, cell.setting, cell.verdict or cell.outcome)
        return cell

    def result(self, seconds: float) -> PassMatrix:
        cells = list(self._cells.values())
        breaches: list[Breach] = [b for column in self._calyx_columns for b in column.breaches()]
        breaches = list(
            dict.fromkeys(breaches + [b for c in self._relax_columns for b in c.breaches])
        )
        covered = {cell.name for cell in cells if cell.covers}
        tried = {cell.name for cell in cells}
        # A pass that cannot be left out is covered by any default run that it changes.
        covered.update(*(column.changing - tried for column in self._calyx_columns))
        # Of a pass that did not run everywhere, it is not known that it changes nothing.
        open_ended = {cell.name for cell in cells if cell.outcome == "not-run"}
        seen = self._features.union(*(column.features for column in self._calyx_columns))
        seen.update(*(column.features for column in self._relax_columns))
        features = [*FEATURES, *CALYX_FEATURES * bool(self._calyx_columns)]
        features += RELAX_FEATURES * bool(self._relax_columns)
        names = [name for name in self._names if name not in self._skipped]
        return PassMatrix(
            verdict=weigh(cells, breaches),
            cells=tuple(cells),
            breaches=tuple(breaches),
            undeclared_passes=tuple(n for n in names if n not in CALYX_PASSES | RELAX_PASSES),
            uncovered_passes=tuple(name for name in names if name not in covered | open_ended),
            uncovered_features=tuple(name for name in features if name not in seen),
            skipped=self._skipped,
            seconds=seconds,
        )


def _check_names(wanted: Collection[str], names: Sequence[str]) -> None:
    for name in wanted:
        if name not in names:
            close = difflib.get_close_matches(name, names, n=3)
            remedy = f"try {', '.join(close)}" if close else "see `calyx pass-help`"
            raise InputError(f"there is no pass {name!r}; {remedy}")
