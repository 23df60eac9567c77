"""`farm baseline`: list or accept the cycles, area and Fmax that runs are held to."""

from collections.abc import Sequence
from contextlib import closing

import click
from msgspec import Struct, structs

from farm.artifacts import Workspace
from farm.cli.console import print_columns, print_json, say
from farm.cli.parameters import json_option
from farm.errors import InputError
from farm.report import count, relative_change, when
from farm.store import (
    Connection,
    Run,
    RunKind,
    accept_figures,
    baselines,
    find_run,
    finished_result,
    job_runs,
    load_result,
    open_database,
    runs_of_job,
)
from farm.toml_files import suggest
from farm.verdict import RunResult, measured_layers


class _Accepted(Struct, frozen=True):
    run: str
    model: str
    layer: str
    before: int | None
    after: int


@click.group()
def baseline() -> None:
    """List or accept the cycles, area and Fmax that runs are held to."""


@baseline.command("list")
@click.argument("model", required=False)
@json_option
def list_(model: str | None, as_json: bool) -> None:
    """List the baselines in use, each beside the last cycles that were measured."""
    with closing(open_database(Workspace().home)) as database, database.read() as connection:
        found = baselines.list_baselines(connection, model)
    if as_json:
        print_json(found)
    elif found:
        rows = [("layer", "baseline", "last", "change", "accepted", "from run", "model")]
        rows += [
            (
                *(b.layer, count(b.cycles), count(b.last_cycles)),
                relative_change(b.cycles, b.last_cycles),
                *(when(b.accepted), b.run, b.label + (b.owner and f" (in {b.owner})")),
            )
            for b in found
        ]
        print_columns(rows, right={1, 2, 3})
    else:
        of = f" for {model}" if model else ""
        say(f"no baselines{of} yet; a pass of the pinned release, or in a job, sets them")


@baseline.command()
@click.argument("names", metavar="[RUN]...", nargs=-1)
@click.option("--job", metavar="JOB", help="Take every cell of a job's last run, or of a job run.")
@click.option("--layer", "wanted", multiple=True, metavar="NAME", help="Accept only this layer.")
@json_option
def accept(names: Sequence[str], job: str | None, wanted: Sequence[str], as_json: bool) -> None:
    """Make each RUN's cycles, and its area and Fmax if measured, the baselines, better or worse.

    RUN is an id, the start of one, or `last`. Layers that did not run exactly are left out.
    """
    if not names and not job:
        raise InputError("there is nothing to accept; name a run, such as `last`, or give --job")
    with closing(open_database(Workspace().home)) as database, database.write() as connection:
        results = [_acceptable(connection, find_run(connection, name)) for name in names]
        results += _of_job(connection, job) if job else []
        results = _only(results, wanted)
        _check_agreement(results)
        accepted = [change for result in results for change in _changes(connection, result)]
        for result in results:
            baselines.accept_baselines(connection, result)
        figures = [f for result in results for f in accept_figures(connection, result.run, wanted)]
    left_out = [
        {"run": result.run, "layer": layer.name, "verdict": layer.verdict}
        for result in results
        for layer in result.layers
        if layer.baseline_key and layer not in measured_layers(result)
    ]
    if as_json:
        print_json({"accepted": accepted, "left_out": left_out, "figures": figures})
        return
    if moved := [change for change in accepted if change.before != change.after]:
        rows = [("model", "layer", "before", "after", "change")]
        rows += [
            (c.model, c.layer, count(c.before), count(c.after), relative_change(c.before, c.after))
            for c in moved
        ]
        print_columns(rows, right={2, 3, 4})
    for figure in figures:
        if figure.value != figure.accepted:
            say(figure.summary)
    for entry in left_out:
        say("left out {layer} of run {run}, which ended as {verdict}".format(**entry))
    say(f"moved {len(moved)} of {len(accepted)} baselines")


def _acceptable(connection: Connection, run: Run) -> RunResult:
    if run.kind is not RunKind.CHECK:
        raise InputError(f"run {run.id} is a {run.kind}, and has no baselines; see `farm runs`")
    result = finished_result(connection, run.id)
    if not measured_layers(result):
        raise InputError(
            f"run {run.id} ended as {run.verdict} with no cycles that could be a baseline; "
            "accept a run whose hardware was exact"
        )
    return result


def _of_job(connection: Connection, name: str) -> list[RunResult]:
    """Cells with compiler flags are experiments, which must be accepted by name."""
    job_run = job_runs.require_job_run(connection, name)
    cells = runs_of_job(connection, job_run.id)
    loaded = (load_result(connection, cell.id) for cell in cells if not cell.compiler_flags)
    if results := [result for result in loaded if result and measured_layers(result)]:
        return results
    raise InputError(
        f"job run {job_run.id} has no exact cell with default flags; name the runs to accept"
    )


def _only(results: list[RunResult], wanted: Sequence[str]) -> list[RunResult]:
    known = list(dict.fromkeys(x.name for result in results for x in measured_layers(result)))
    for name in wanted:
        if name not in known:
            raise InputError(f"no layer {name!r} ran exactly; {suggest(name, known)}")
    return [
        structs.replace(r, layers=tuple(x for x in r.layers if not wanted or x.name in wanted))
        for r in results
    ]


def _check_agreement(results: list[RunResult]) -> None:
    """Refuse runs that disagree on one baseline, since their order must not choose."""
    seen: dict[str, tuple[str, int]] = {}
    for result in results:
        for layer in measured_layers(result):
            run, cycles = seen.setdefault(baselines.accepted_key(layer), (result.run, layer.cycles))
            if cycles != layer.cycles and run != result.run:
                raise InputError(
                    f"runs {run} and {result.run} disagree on {layer.name}: {cycles:,} and "
                    f"{layer.cycles:,} cycles; accept only one of them"
                )


def _changes(connection: Connection, result: RunResult) -> list[_Accepted]:
    before = baselines.accepted_cycles(connection, result)
    return [
        _Accepted(result.run, result.model, x.name, before.get(baselines.accepted_key(x)), x.cycles)
        for x in measured_layers(result)
    ]
