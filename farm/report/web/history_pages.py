"""Lists of runs, and cycles over time."""

from collections.abc import Mapping

from farm.errors import InputError
from farm.report.web.charts import chart
from farm.report.web.pages import render
from farm.store import Database, list_runs, load_areas, trends
from farm.verdict import EXACT, Verdict

_PAGE = 100
_POINTS = 200
_SERIES = 200
_CELLS = 24


def runs_page(database: Database, filters: Mapping[str, str], before: int | None) -> str:
    """The HTML list of runs. `filters` may have a value for each of model, job and verdict."""
    model, job, verdict = (filters[name] for name in ("model", "job", "verdict"))
    with database.read() as connection:
        found = list_runs(
            connection, model=model, job=job, verdict=verdict, before=before, limit=_PAGE + 1
        )
        choices = {name: trends.filter_choices(connection, name) for name in ("model", "job")}
    return render(
        "runs",
        runs=found[:_PAGE],
        older=found[_PAGE - 1].number if len(found) > _PAGE else None,
        filters=filters,
        choices=choices | {"verdict": ["failed", "unfinished", *Verdict]},
    )


def series_index(database: Database, model: str) -> str:
    """The HTML list of the series that have a history."""
    with database.read() as connection:
        found = trends.latest_of_series(connection, model, _SERIES)
        models = trends.filter_choices(connection, "model")
    latest, counts = [run for run, _ in found], {run.number: count for run, count in found}
    return render(
        "series",
        latest=sorted(latest, key=lambda run: (run.model, run.target, len(run.request))),
        counts=counts,
        cut=len(counts) == _SERIES,
        filters={"model": model},
        choices={"model": models},
    )


def history_page(database: Database, series: str, cell: str, layer: str) -> str:
    """The HTML charts of a series, or of one job's `cell` or one `layer` in it."""
    with database.read() as connection:
        shown = trends.series_runs(connection, series, cell, _POINTS)
        if not shown:
            raise InputError("there is no finished run of this kind; History lists those there are")
        ids = [run.id for run in shown]
        figures = trends.exact_totals(connection, ids, layer)
        areas = load_areas(connection, ids)
        cells = trends.filter_choices(connection, "cell", series)[:_CELLS]
        names = trends.layer_names(connection, ids)
    rows = [figures.get(run.id) for run in shown]
    exact = [bool(layer) or run.verdict in EXACT for run in shown]
    cycles = [row.cycles if row and ok else None for row, ok in zip(rows, exact, strict=True)]
    accepted = [row.baseline if row and ok else None for row, ok in zip(rows, exact, strict=True)]
    errors = [row.error if row else None for row in rows] if layer else [run.error for run in shown]
    luts = [areas[run.id].total.luts if run.id in areas else None for run in shown]
    clocks = [areas[run.id].fmax_mhz if run.id in areas else None for run in shown]
    return render(
        "history",
        runs=shown,
        cut=len(shown) == _POINTS,
        cycles=cycles,
        baselines=accepted,
        errors=errors,
        areas=areas,
        changes=trends.compiler_changes(shown),
        cycle_chart=chart(shown, cycles, accepted, bottom=270),
        area_chart=chart(shown, luts, bottom=150),
        fmax_chart=chart(shown, clocks, bottom=150),
        error_chart=chart(shown, errors, bottom=150, whole=False),
        filters={"cell": cell, "layer": layer},
        choices={"cell": cells, "layer": names},
    )
