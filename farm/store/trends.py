"""Cycles, area and Fmax over time, for `farm history` and the history pages."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import msgspec
import sqlalchemy as sa
from msgspec import Struct

from farm.store.areas import load_areas
from farm.store.runs import IS_CHECK, LIVE, Run, of_model, select_runs, series_label
from farm.store.schema import layers, runs
from farm.toolchain import CONTENT_DIGITS
from farm.verdict import EXACT, Area, AreaReport, Verdict

_RECORDED = IS_CHECK & ~LIVE
_MOST_CHOICES = 200


class Point(Struct, frozen=True, kw_only=True):
    """One run in a series."""

    run: str
    created: float
    verdict: Verdict
    cycles: int | None
    """None unless everything ran exactly."""
    baseline_cycles: int | None
    """What it was judged by, if every layer had a baseline."""
    error: float | None
    target: str
    seed: int
    job: str | None
    compiler: str
    compiler_name: str
    compiler_version: str
    compiler_commit: str
    compiler_flags: str
    compiler_changed: bool
    """The compiler or its flags differ from the point before."""
    area: Area | None
    fmax_mhz: float | None
    """That of the slowest kernel."""


class Series(Struct, frozen=True, kw_only=True):
    """Runs that differ only in compiler, seed and the like."""

    series: str
    model: str
    label: str
    points: tuple[Point, ...]
    """Oldest first."""


class Totals(Struct, frozen=True):
    """The sums over those layers of a run that ran exactly."""

    cycles: int
    baseline: int | None
    """None unless each of them had a baseline."""
    error: float | None
    """The largest."""


def known_models(connection: sa.Connection) -> list[str]:
    """The models that have a finished check."""
    query = sa.select(runs.c.model).where(_RECORDED).distinct().order_by(runs.c.model)
    return list(connection.scalars(query))


def filter_choices(
    connection: sa.Connection, column: Literal["model", "job", "cell"], series: str | None = None
) -> list[str]:
    """The first values, in order, that checks have in a column, in one series or in all."""
    values = runs.c[column]
    query = sa.select(values).where(IS_CHECK, values.is_not(None)).distinct()
    if series is not None:
        query = query.where(runs.c.series == series, _RECORDED)
    return list(connection.scalars(query.order_by(values).limit(_MOST_CHOICES)))


def latest_of_series(connection: sa.Connection, model: str, limit: int) -> list[tuple[Run, int]]:
    """The newest finished check of each series, with its number of them. `model` may be empty."""
    newest = sa.func.max(runs.c.number)
    query = (
        sa.select(newest, sa.func.count())
        .where(_RECORDED, runs.c.model == model if model else sa.true())
        .group_by(runs.c.series)
        .order_by(newest.desc())
        .limit(limit)
    )
    counts = {row[0]: row[1] for row in connection.execute(query)}
    return [(run, counts[run.number]) for run in select_runs(connection, runs.c.number.in_(counts))]


def series_runs(connection: sa.Connection, series: str, cell: str, limit: int) -> list[Run]:
    """The last finished checks of a series, oldest first. `cell` may be empty."""
    of_cell = runs.c.cell == cell if cell else sa.true()
    return select_runs(connection, _RECORDED, runs.c.series == series, of_cell, limit=limit)[::-1]


def layer_names(connection: sa.Connection, ids: Sequence[str]) -> list[str]:
    """The layers that took cycles in any of these runs, in the model's order."""
    query = sa.select(layers.c.name).where(layers.c.run.in_(ids), layers.c.cycles > 0)
    ordered = query.group_by(layers.c.name).order_by(sa.func.min(layers.c.position))
    return list(connection.scalars(ordered))


def exact_totals(connection: sa.Connection, ids: Sequence[str], layer: str) -> dict[str, Totals]:
    """The totals of each run, or of one layer of it. `layer` may be empty."""
    query = (
        sa.select(
            layers.c.run,
            sa.func.sum(layers.c.cycles),
            sa.func.sum(layers.c.baseline_cycles),
            sa.func.count().filter(layers.c.baseline_cycles.is_(None)),
            sa.func.max(layers.c.error),
        )
        .where(layers.c.run.in_(ids), layers.c.cycles > 0, layers.c.verdict.in_(EXACT))
        .where(layers.c.name == layer if layer else sa.true())
        .group_by(layers.c.run)
    )
    return {
        run: Totals(int(cycles), None if unjudged else int(baseline), error)
        for run, cycles, baseline, unjudged, error in connection.execute(query)
    }


def model_history(
    connection: sa.Connection, model: str, limit: int = 100, layer: str | None = None
) -> list[Series]:
    """The last `limit` runs of each series of a model, or one layer's part in them."""
    wanted = [of_model(model), _RECORDED]
    if layer is not None:
        wanted.append(sa.exists().where(layers.c.run == runs.c.id, layers.c.name == layer))
    names = sa.select(runs.c.series).where(*wanted).group_by(runs.c.series)
    found = []
    for series in connection.scalars(names.order_by(sa.func.max(runs.c.number))).all():
        # One more, to tell whether the first has a new compiler.
        chosen = select_runs(connection, runs.c.series == series, *wanted, limit=limit + 1)
        points = _points(connection, chosen[::-1], layer)[-limit:]
        label = series_label(chosen[0].command)
        found.append(Series(series=series, model=chosen[0].model, label=label, points=points))
    return found


def compiler_changes(chosen: Sequence[Run]) -> list[int]:
    """The places at which the compiler or its flags differ from the last that were known."""
    changes, last = [], None
    for at, run in enumerate(chosen):
        # The rest of a wrapper's digest is new each time.
        if compiler := run.compiler_commit + run.compiler[:CONTENT_DIGITS]:
            if last not in (None, (compiler, run.compiler_flags)):
                changes.append(at)
            last = compiler, run.compiler_flags
    return changes


def baseline_totals(connection: sa.Connection, ids: Sequence[str]) -> dict[str, int]:
    """The sum of the baselines that a run was judged by, for runs with one for every layer."""
    query = (
        sa.select(layers.c.run, sa.func.sum(layers.c.baseline_cycles))
        .where(layers.c.run.in_(ids), layers.c.cycles > 0)
        .group_by(layers.c.run)
        .having(sa.func.count(layers.c.baseline_cycles) == sa.func.count())
    )
    return {run: int(total) for run, total in connection.execute(query)}


def _points(connection: sa.Connection, chosen: list[Run], layer: str | None) -> tuple[Point, ...]:
    ids = [run.id for run in chosen]
    areas = load_areas(connection, ids)
    totals = baseline_totals(connection, ids)
    parts: dict[str, dict[str, object]] = defaultdict(dict)
    if layer is not None:
        query = sa.select(layers).where(layers.c.run.in_(ids), layers.c.name == layer)
        for row in connection.execute(query):
            parts[row.run] = {
                "verdict": Verdict(row.verdict),
                "cycles": row.cycles if row.verdict in EXACT else None,
                "baseline_cycles": row.baseline_cycles,
                "error": row.error,
            }
    points, changes = [], compiler_changes(chosen)
    for at, run in enumerate(chosen):
        measured = _kernels_of(areas.get(run.id), layer)
        point = Point(
            run=run.id,
            created=run.created,
            verdict=run.verdict or Verdict.INCOMPLETE,
            cycles=run.cycles if run.verdict in EXACT else None,
            baseline_cycles=totals.get(run.id),
            error=run.error,
            target=run.target,
            seed=int(run.seed),
            job=run.job,
            compiler=run.compiler,
            compiler_name=run.compiler_name,
            compiler_version=run.compiler_version,
            compiler_commit=run.compiler_commit,
            compiler_flags=run.compiler_flags,
            compiler_changed=at in changes,
            area=measured.total if measured else None,
            fmax_mhz=measured.fmax_mhz if measured else None,
        )
        points.append(msgspec.structs.replace(point, **parts[run.id]))
    return tuple(points)


def _kernels_of(report: AreaReport | None, layer: str | None) -> AreaReport | None:
    if report is None:
        return None
    kernels = tuple(k for k in report.kernels if layer is None or layer in k.layers)
    return msgspec.structs.replace(report, kernels=kernels) if kernels else None
