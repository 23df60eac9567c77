"""Lists of runs, and cycles over time."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from farm.errors import InputError
from farm.report.web.charts import chart
from farm.report.web.rendering import render
from farm.store import LIVE, Database, compiler_changes, load_areas, select_runs
from farm.store.schema import layers, runs
from farm.verdict import EXACT, Verdict

_PAGE = 100
_POINTS = 200
_CHOICES = 200
_CELLS = 24


def runs_page(database: Database, filters: Mapping[str, str], before: int | None) -> str:
    """`filters` has a value, or nothing, for each of model, job and verdict."""
    conditions = [runs.c[name] == filters[name] for name in ("model", "job") if filters[name]]
    if verdict := filters["verdict"]:
        groups = {"failed": runs.c.verdict != Verdict.PASS, "unfinished": LIVE}
        conditions.append(groups.get(verdict, runs.c.verdict == verdict))
    if before:
        conditions.append(runs.c.number < before)
    with database.read() as connection:
        found = select_runs(connection, *conditions, limit=_PAGE + 1)
        choices = {name: _distinct(connection, runs.c[name]) for name in ("model", "job")}
    return render(
        "runs",
        runs=found[:_PAGE],
        older=found[_PAGE - 1].number if len(found) > _PAGE else None,
        filters=filters,
        choices=choices | {"verdict": ["failed", "unfinished", *Verdict]},
    )


def series_index(database: Database, model: str) -> str:
    newest = sa.func.max(runs.c.number)
    query = (
        sa.select(newest, sa.func.count())
        .where(~LIVE, runs.c.model == model if model else sa.true())
        .group_by(runs.c.series)
        .order_by(newest.desc())
        .limit(_CHOICES)
    )
    with database.read() as connection:
        counts = {row[0]: row[1] for row in connection.execute(query)}
        latest = select_runs(connection, runs.c.number.in_(counts))
        models = _distinct(connection, runs.c.model)
    return render(
        "series",
        latest=sorted(latest, key=lambda run: (run.model, run.target, len(run.request))),
        counts=counts,
        cut=len(counts) == _CHOICES,
        filters={"model": model},
        choices={"model": models},
    )


def history_page(database: Database, series: str, cell: str, layer: str) -> str:
    """Of all runs and layers of a series, unless a job's `cell` or a `layer` is named."""
    of_series = runs.c.series == series, ~LIVE
    with database.read() as connection:
        of_cell = runs.c.cell == cell if cell else sa.true()
        shown = select_runs(connection, *of_series, of_cell, limit=_POINTS)[::-1]
        if not shown:
            raise InputError("there is no finished run of this kind; History lists those there are")
        ids = [run.id for run in shown]
        figures = _figures(connection, ids, layer)
        areas = load_areas(connection, ids)
        cells = _distinct(connection, runs.c.cell, *of_series)[:_CELLS]
        names = connection.scalars(
            sa.select(layers.c.name)
            .where(layers.c.run.in_(ids), layers.c.cycles > 0)
            .group_by(layers.c.name)
            .order_by(sa.func.min(layers.c.position))
        ).all()
    rows = [figures.get(run.id) for run in shown]
    exact = [bool(layer) or run.verdict in EXACT for run in shown]
    cycles = [row.cycles if row and ok else None for row, ok in zip(rows, exact, strict=True)]
    accepted = [
        row.baseline if row and ok and not row.unjudged else None
        for row, ok in zip(rows, exact, strict=True)
    ]
    errors = [row.error if row else None for row in rows] if layer else [run.error for run in shown]
    luts = [areas[run.id].total.luts if run.id in areas else None for run in shown]
    return render(
        "history",
        runs=shown,
        cut=len(shown) == _POINTS,
        cycles=cycles,
        baselines=accepted,
        errors=errors,
        areas=areas,
        changes=compiler_changes(shown),
        cycle_chart=chart(shown, cycles, accepted, bottom=270),
        area_chart=chart(shown, luts, bottom=150),
        error_chart=chart(shown, errors, bottom=150, whole=False),
        filters={"cell": cell, "layer": layer},
        choices={"cell": cells, "layer": names},
    )


def _figures(
    connection: sa.Connection, ids: list[str], layer: str
) -> dict[str, sa.Row[*tuple[Any, ...]]]:
    query = (
        sa.select(
            layers.c.run,
            sa.cast(sa.func.sum(layers.c.cycles), sa.BigInteger).label("cycles"),
            sa.cast(sa.func.sum(layers.c.baseline_cycles), sa.BigInteger).label("baseline"),
            sa.func.count().filter(layers.c.baseline_cycles.is_(None)).label("unjudged"),
            sa.func.max(layers.c.error).label("error"),
        )
        .where(layers.c.run.in_(ids), layers.c.cycles > 0, layers.c.verdict.in_(EXACT))
        .where(layers.c.name == layer if layer else sa.true())
        .group_by(layers.c.run)
    )
    return {row.run: row for row in connection.execute(query)}


def _distinct(
    connection: sa.Connection, column: sa.ColumnElement[str], *conditions: sa.ColumnElement[bool]
) -> list[str]:
    query = sa.select(column).where(column.is_not(None), *conditions).distinct()
    return list(connection.scalars(query.order_by(column).limit(_CHOICES)))
