"""The commands that set runs side by side: `history` and `compare`."""

from contextlib import closing

import click
from msgspec import structs

from farm.artifacts import Workspace
from farm.cli.console import marked, print_columns, print_json, say
from farm.cli.jobs import print_report
from farm.cli.parameters import json_option
from farm.errors import InputError
from farm.report import (
    Change,
    LayerChange,
    RunComparison,
    compare_runs,
    count,
    relative_change,
    when,
)
from farm.store import (
    Connection,
    JobRun,
    JobState,
    failures,
    find_run,
    job_report,
    job_runs,
    list_job_runs,
    open_database,
    previous_run,
    trends,
)
from farm.toml_files import suggest
from farm.verdict import Verdict


@click.command()
@click.argument("model", required=False)
@click.option("--layer", metavar="NAME", help="Follow one layer of MODEL.")
@click.option("--job", metavar="JOB", help="Show a job's last run, or the job run with this id.")
@click.option(
    "--limit",
    type=click.IntRange(1, 10_000),
    default=20,
    show_default=True,
    help="The most rows in a table.",
)
@json_option
def history(
    model: str | None, layer: str | None, job: str | None, limit: int, as_json: bool
) -> None:
    """Show MODEL's cycles, area and Fmax over time, and its failures, marked new or known.

    Without MODEL, show the last job runs and the failures of the last 30 days.
    """
    if job and model:
        raise InputError("--job shows a whole job run; drop it, or drop the model")
    if layer and not model:
        raise InputError("--layer needs a model; name it, as in `farm history lenet --layer conv1`")
    with closing(open_database(Workspace().home)) as database, database.read() as connection:
        if model:
            _show_model(connection, model, layer, limit, as_json=as_json)
        elif job:
            _show_job(connection, job, as_json=as_json)
        else:
            _show_all(connection, limit, as_json=as_json)


def _show_model(
    connection: Connection, model: str, layer: str | None, limit: int, *, as_json: bool
) -> None:
    found = trends.model_history(connection, model, limit, layer)
    if not found:
        if layer and trends.model_history(connection, model, 1):
            raise InputError(f"no run of {model} has a layer {layer!r}; see `farm inspect {model}`")
        known = trends.known_models(connection)
        remedy = suggest(model, known) if known else "start one with `farm submit`"
        raise InputError(f"there are no finished runs of {model!r}; {remedy}")
    shown = {point.run for series in found for point in series.points}
    groups = failures.failures_among(connection, shown)
    if as_json:
        print_json({"model": model, "layer": layer, "series": found, "failures": groups})
        return
    for index, series in enumerate(found):
        if index:
            say()
        say(series.label + (f", layer {layer}" if layer else ""))
        _print_series(series)
    _print_failures(groups)


def _show_job(connection: Connection, name: str, *, as_json: bool) -> None:
    report = job_report(connection, job_runs.require_job_run(connection, name).id)
    if as_json:
        print_json(report)
    else:
        print_report(report)


def _show_all(connection: Connection, limit: int, *, as_json: bool) -> None:
    started = list_job_runs(connection, limit=limit)
    groups = failures.recent_failures(connection)
    models = trends.known_models(connection)
    if as_json:
        print_json({"models": models, "job_runs": started, "failures": groups})
        return
    if models:
        say(f"`farm history MODEL` has: {', '.join(models)}")
    elif not started:
        say("no runs yet; try `farm submit lenet`")
    if started:
        say()
        header = ("job run", "started", "job", "verdict", "cells")
        print_columns([header, *map(_job_row, started)], right=set())
    _print_failures(groups[:limit])


def _job_row(job_run: JobRun) -> tuple[str, ...]:
    return (
        job_run.id,
        when(job_run.created),
        job_run.job,
        job_run.verdict if job_run.state is JobState.FINISHED else job_run.state,
        "; ".join(filter(None, [job_runs.tally(job_run.counts), job_run.message])),
    )


def _print_series(series: trends.Series) -> None:
    with_area = any(point.area for point in series.points)
    sizes = ("LUTs", "flip-flops", "DSPs", "block RAMs") if with_area else ()
    clock = ("MHz",) if any(point.fmax_mhz for point in series.points) else ()
    figures = ("cycles", "vs previous", "vs baseline", *sizes, *clock, "seed")
    rows = [("run", "submitted", "verdict", *figures, "compiler")]
    previous = None
    for point in series.points:
        area = map(count, structs.astuple(point.area)) if point.area else ("" for _ in sizes)
        changes = (
            relative_change(base, point.cycles) for base in (previous, point.baseline_cycles)
        )
        verdict = marked(point.verdict, point.target)
        start = (point.run, when(point.created), verdict, count(point.cycles))
        fmax = (count(point.fmax_mhz) for _ in clock)
        rows.append((*start, *changes, *area, *fmax, str(point.seed), _compiler(point)))
        previous = previous if point.cycles is None else point.cycles
    print_columns(rows, right=set(range(3, 3 + len(figures))))


def _compiler(point: trends.Point) -> str:
    words = (point.compiler_name, point.compiler_flags)
    return " ".join(filter(None, words)) + " (changed)" * point.compiler_changed


def _print_failures(groups: list[failures.FailureGroup]) -> None:
    if groups:
        say()
        rows = [("failure", "runs", "first seen", "last run", "signature")]
        rows += [
            (g.status, str(len(g.runs)), when(g.first_seen), g.runs[0], g.signature) for g in groups
        ]
        print_columns(rows, right={1})


@click.command()
@click.argument("first", metavar="RUN")
@click.argument("second", metavar="[RUN]", required=False)
@json_option
def compare(first: str, second: str | None, as_json: bool) -> None:
    """Show what changed from the first run to the second.

    One run alone is compared with the one before it in its history.
    """
    with closing(open_database(Workspace().home)) as database, database.read() as connection:
        before, after = find_run(connection, first), find_run(connection, second or first)
        if second is None:
            if (previous := previous_run(connection, after)) is None:
                raise InputError(f"run {after.id} is the first of its kind; name two runs")
            before = previous
        comparison = compare_runs(connection, before, after)
    if as_json:
        print_json(comparison)
    else:
        _print_comparison(comparison)


def _print_comparison(comparison: RunComparison) -> None:
    say(f"run {comparison.run.before} -> {comparison.run.after}")
    for name, change in comparison.settings.items():
        say(f"  {name.replace('_', ' ')}: {_setting(change.before)} -> {_setting(change.after)}")
    if not comparison.settings:
        say("  with the same options, compiler and tools")
    say()
    rows = [("layer", "before", "after", "change", "verdict", "")]
    rows += [
        (layer.name, *_figures(layer.cycles), _verdicts(layer.verdict), _remarks(layer))
        for layer in comparison.layers
    ]
    rows.append(("all cycles", *_figures(comparison.cycles), _verdicts(comparison.verdict), ""))
    area = comparison.area
    if area.before or area.after:
        sides = [structs.astuple(s) if s else (None,) * 4 for s in (area.before, area.after)]
        for name, *pair in zip(("LUTs", "flip-flops", "DSPs", "block RAMs"), *sides, strict=True):
            rows.append((name, *_figures(Change(*pair)), "", ""))
    if comparison.fmax_mhz.before or comparison.fmax_mhz.after:
        rows.append(("Fmax in MHz", *_figures(comparison.fmax_mhz), "", ""))
    print_columns(rows, right={1, 2, 3})


def _setting(value: object) -> str:
    return "none" if value in (None, "", ()) else str(value)


def _figures(change: Change[int] | Change[float]) -> tuple[str, str, str]:
    if not (change.before or change.after):
        return "", "", ""
    return count(change.before), count(change.after), relative_change(change.before, change.after)


def _verdicts(change: Change[Verdict]) -> str:
    after = change.after or "absent"
    return f"{change.before or 'absent'} -> {after}" if change.differs else after


def _remarks(layer: LayerChange) -> str:
    remarks = ["another design"] if layer.same_design is False else []
    if (wrong := layer.mismatches).before or wrong.after:
        remarks.append(f"mismatches {wrong.before or 0:,} -> {wrong.after or 0:,}")
    error = layer.error
    if error.before is not None and error.after is not None:
        before, after = f"{error.before:.1e}", f"{error.after:.1e}"
        remarks += [f"error {before} -> {after}"] * (before != after)
    return ", ".join(remarks)
