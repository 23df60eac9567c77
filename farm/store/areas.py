"""Runs' measured area and Fmax, and the accepted figures that they are held to.

A figure belongs to a kernel of a series, and has the same owner as the baselines of its cycles.
"""

from collections.abc import Collection, Iterable, Sequence

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from farm.store.attachments import attach
from farm.store.baselines import PROVISIONAL, SHARED
from farm.store.database import Connection, Now, upsert
from farm.store.runs import Run, get_run
from farm.store.schema import accepted_figures, attachments, layers, runs
from farm.toolchain import PINNED_VERSION
from farm.verdict import AreaReport, Figure

_AREA = "area"


def save_area(connection: Connection, report: AreaReport) -> None:
    """Attach a report to its run. The pinned release or a job sets the figures that are missing.

    One with a shell is kept apart, and out of the history.
    """
    attach(connection, report.run, f"{_AREA} {report.shell}" if report.shell else _AREA, report)
    run = get_run(connection, report.run)
    trusted = run.job or run.compiler_release == PINNED_VERSION
    if trusted and not (run.compiler_flags or report.shell):
        _write(connection, run, report.figures(), overwrite=False)


def load_areas(connection: Connection, runs: Iterable[str]) -> dict[str, AreaReport]:
    """The kernels' own areas by run, for those of `runs` that have been measured."""
    rows = connection.execute(
        sa.select(attachments.c.run, attachments.c.document).where(
            attachments.c.kind == _AREA, attachments.c.run.in_(list(runs))
        )
    )
    return {run: msgspec.json.decode(document, type=AreaReport) for run, document in rows}


def last_measured(connection: Connection, checks: Sequence[Run]) -> dict[str, AreaReport]:
    """By the id of each run, the newest report of its job's cell, or of its series by hand.

    A job measures after its cells have run, and an alert must last through that gap.
    """
    identity = runs.c.series, runs.c.job, runs.c.cell
    newest = (
        sa.select(sa.func.max(runs.c.number))
        .join_from(attachments, runs, runs.c.id == attachments.c.run)
        .where(attachments.c.kind == _AREA)
        .group_by(*identity)
    )
    rows = connection.execute(sa.select(runs.c.id, *identity).where(runs.c.number.in_(newest)))
    measured = {(row.series, row.job, row.cell): row.id for row in rows}
    ids = {run.id: measured.get((run.series, run.job, run.cell)) for run in checks}
    reports = load_areas(connection, filter(None, ids.values()))
    return {run: reports[last] for run, last in ids.items() if last}


def compare_figures(connection: Connection, report: AreaReport) -> list[Figure]:
    """A report's figures, each beside the one that is accepted now."""
    if report.shell:
        return report.figures()
    table, run = accepted_figures.c, get_run(connection, report.run)
    held = table.series == run.series, table.owner == _owner(connection, run)
    rows = connection.execute(sa.select(accepted_figures).where(*held))
    accepted = {(row.kernel, row.resource, row.tool): row.value for row in rows}
    return [
        replace(figure, accepted=accepted.get((figure.kernel, figure.resource, figure.tool)))
        for figure in report.figures()
    ]


def accept_figures(connection: Connection, run_id: str, only: Collection[str] = ()) -> list[Figure]:
    """Accept a run's figures, or those of the kernels of `only` these layers.

    Returns them, each beside the one that it replaced.
    """
    if not (report := load_areas(connection, [run_id]).get(run_id)):
        return []
    kernels = tuple(k for k in report.kernels if not only or set(only) & set(k.layers))
    figures = compare_figures(connection, replace(report, kernels=kernels))
    _write(connection, get_run(connection, run_id), figures, overwrite=True)
    return figures


def _owner(connection: Connection, run: Run) -> str:
    owners = sa.select(sa.func.max(layers.c.baseline_owner)).where(
        layers.c.run == run.id, layers.c.baseline_owner != PROVISIONAL
    )
    return connection.scalar(owners) or SHARED


def _write(connection: Connection, run: Run, figures: list[Figure], *, overwrite: bool) -> None:
    shared = {"series": run.series, "owner": _owner(connection, run), "run": run.id}
    insert = upsert(connection, accepted_figures).values(accepted=Now())
    moved = {name: insert.excluded[name] for name in ("value", "run", "accepted")}
    update = insert.on_conflict_do_update(index_elements=accepted_figures.primary_key, set_=moved)
    rows = [
        shared | {"kernel": f.kernel, "resource": f.resource, "tool": f.tool, "value": f.value}
        # In the order of their keys, so that two transactions cannot deadlock.
        for f in sorted(figures, key=lambda figure: (figure.kernel, figure.resource))
    ]
    if rows:
        connection.execute(update if overwrite else insert.on_conflict_do_nothing(), rows)
