"""`farm passes` and `farm explore`."""

import secrets
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Literal

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from farm.artifacts import Workspace
from farm.cli.console import interruptible, print_json
from farm.cli.options import calyx_option, front_end_option, queue_option, runtime_option
from farm.cli.parameters import json_option
from farm.errors import InputError
from farm.execute import open_context, parse_duration
from farm.explore import (
    DEFAULT,
    LANES,
    SCHEDULES,
    TOOLS,
    Exploration,
    PassCell,
    PassMatrix,
    changing_passes,
    run_exploration,
    run_matrix,
    run_programs,
)
from farm.graph import parse_dtype
from farm.plan import Request
from farm.report import plain, verdict_text
from farm.scheduler import open_executor, whole_plan
from farm.store import find_run, open_database
from farm.toolchain import resolve_compiler

_DEFAULT_MODEL = "lenet"
# Wide enough that a log or a pipe gets whole names.
_UNLIMITED = 10_000


@click.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1, type=click.Path())
@click.option("--pass", "only", metavar="NAME", multiple=True, help="Try only this pass.")
@click.option("--tool", type=click.Choice(TOOLS), help="Try only this tool's passes.")
@click.option("--schedule", type=click.Choice(SCHEDULES), help="Only this schedule, not both.")
@click.option("--lanes", type=int, default=LANES, show_default=True, help="When pipelined.")
@click.option(
    "--whole/--layers", default=True, help="One Calyx program for a model, or one for a layer."
)
@click.option("--time", "duration", metavar="TIME", help="Stop after this long, such as 30m.")
@calyx_option
@runtime_option
@click.option("--run", metavar="RUN", help="Only list the passes that changed this run's programs.")
@queue_option
@json_option
def passes(
    models: tuple[str, ...],
    only: tuple[str, ...],
    tool: str | None,
    schedule: str | None,
    lanes: int,
    whole: bool,
    duration: str | None,
    calyx: str | None,
    runtime: Literal["auto", "docker", "native"],
    run: str | None,
    queue: bool,
    as_json: bool,
) -> None:
    """Run each MODEL (lenet by default) with Calyx's and TVM's passes changed one by one.

    The passes are found by asking the tools. One with no effect on a model is not counted as
    covered. Known upstream faults are listed, but do not change the exit status.
    """
    workspace, console = Workspace(), Console(soft_wrap=True)
    if not console.is_terminal:
        console.width = _UNLIMITED
    if run is not None:
        if models or only or tool or schedule or duration or calyx:
            raise click.UsageError("--run reads a stored run; give it no model or other option")
        _print_changes(workspace, run, as_json, console)
        return
    seconds = None if duration is None else parse_duration(duration, "--time")
    with interruptible(), open_executor(workspace, "pass matrix", queued=queue) as executor:
        matrix = run_matrix(
            executor,
            models or [_DEFAULT_MODEL],
            seconds,
            base=Request(model="", lanes=lanes, whole=whole, calyx=calyx, runtime=runtime),
            schedules=[schedule] if schedule else SCHEDULES,
            tools=[tool] if tool else TOOLS,
            only=only,
        )
    if as_json:
        print_json(matrix)
    else:
        _print_matrix(matrix, console)
    sys.exit(matrix.verdict.exit_code)


def _print_changes(workspace: Workspace, run: str, as_json: bool, console: Console) -> None:
    with closing(open_database(workspace.home)) as database, database.read() as connection:
        stored = find_run(connection, run)
    with open_context(workspace) as context:
        changes = changing_passes(stored.id, whole_plan(workspace.artifacts, stored), context)
    if as_json:
        print_json(changes)
        return
    table = Table("pass", f"programs changed, of {changes.programs}", box=box.SIMPLE_HEAD)
    for name, count in changes.passes.items():
        if count:
            table.add_row(plain(name), str(count))
    console.print(table)
    idle = [name for name, count in changes.passes.items() if not count]
    console.print(plain(f"no effect: {', '.join(idle) or 'none'}"))


def _print_matrix(matrix: PassMatrix, console: Console) -> None:
    for tool in TOOLS:
        if cells := [cell for cell in matrix.cells if cell.tool == tool]:
            console.print(_table(tool, cells))
    for cell in matrix.cells:
        if cell.verdict or cell.outcome == "unsupported":
            known = f" (known: {cell.known})" if cell.known else ""
            console.print(plain(f"{cell.program}, {cell.setting}: {cell.message}{known}"))
            if cell.command and not cell.known:
                console.print(plain(f"  reproduce with: {cell.command}"))
    for breach in matrix.breaches:
        console.print(plain(f"{breach.program}: {breach.name} {breach.message}"))
    lists = {
        "not tried": [f"{name} ({reason})" for name, reason in matrix.skipped.items()],
        "undeclared passes": matrix.undeclared_passes,
        "passes that changed no model": matrix.uncovered_passes,
        "features that no model has": matrix.uncovered_features,
    }
    for title, names in lists.items():
        if names:
            console.print(plain(f"{title}: {', '.join(names)}"))
    console.print(Text.assemble(verdict_text(matrix.verdict), f": {matrix.summary}"))


def _table(tool: str, cells: list[PassCell]) -> Table:
    table = Table(tool, box=box.SIMPLE_HEAD)
    for program in dict.fromkeys(cell.program for cell in cells):
        table.add_column(plain(program))
    for setting in dict.fromkeys(cell.setting for cell in cells):
        table.add_row(plain(setting), *(_text(c) for c in cells if c.setting == setting))
    return table


def _text(cell: PassCell) -> Text:
    if cell.verdict:
        return Text.assemble(verdict_text(cell.verdict), " (known)" if cell.known else "")
    if cell.cycles and cell.setting == DEFAULT:
        return Text(f"{cell.cycles:,} cycles")
    if cell.outcome == "cycles-changed" and cell.cycles and cell.default_cycles:
        change = cell.cycles - cell.default_cycles
        return Text(f"kept, {change:+,} cycles ({change / cell.default_cycles:+.1%})", "yellow")
    return Text(cell.outcome.replace("-", " "), "green" if cell.covers else "dim")


_DEFAULT_TIME = "10m"


@click.command()
@click.option("--programs", is_flag=True, help="Generate Calyx programs, not networks.")
@front_end_option
@click.option(
    "--format", "number_format", metavar="qI.F|float32", help="The one that --front-end takes."
)
@click.option("--time", "duration", metavar="TIME", help=f"Such as 90s or 2h [{_DEFAULT_TIME}].")
@click.option("--cases", type=click.IntRange(1, 1 << 60), help="Stop after this many cases.")
@click.option("--seed", type=click.IntRange(0), help="Decides every case [random].")
@calyx_option
@runtime_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="The folder for failing cases [under FARM_HOME/explore].",
)
@queue_option
@json_option
def explore(
    programs: bool,
    front_end: str | None,
    number_format: str | None,
    duration: str | None,
    cases: int | None,
    seed: int | None,
    calyx: str | None,
    runtime: Literal["auto", "docker", "native"],
    out: Path | None,
    queue: bool,
    as_json: bool,
) -> None:
    """Hunt for failures with random networks, schedules, formats, data and pass settings.

    With --programs, hunt with generated Calyx programs, whose answers an interpreter gives.
    With --front-end, have that write the random layers.

    Failures are grouped, and one of each kind is reduced. Known upstream faults are listed, but
    do not change the exit status.
    """
    if programs and front_end:
        raise InputError("--programs generates Calyx itself; drop it, or --front-end")
    if number_format and not front_end:
        raise InputError("--format is for a --front-end; without one, each case draws its own")
    if number_format:
        parse_dtype(number_format.lower())
    if duration is None and cases is None:
        duration = _DEFAULT_TIME
    seconds = None if duration is None else parse_duration(duration, "--time")
    seed = secrets.randbelow(1 << 31) if seed is None else seed
    base = Request(
        model="random", calyx=calyx, runtime=runtime, front_end=front_end, format=number_format
    )
    with interruptible(), open_executor(Workspace(), "exploration", queued=queue) as executor:
        hunt = partial(run_exploration, base=base)
        if programs:
            hunt = partial(run_programs, compiler=resolve_compiler(calyx), runtime=runtime)
        found = hunt(executor, seed, seconds, cases=cases, folder=out, until_interrupted=True)
    if as_json:
        print_json(found)
    else:
        _print_findings(found, Console(soft_wrap=True))
    sys.exit(found.verdict.exit_code)


def _print_findings(found: Exploration, console: Console) -> None:
    for finding in found.findings:
        label = f"known ({finding.known})" if finding.known else "new"
        lines = [f"{label}, {len(finding.cases)}x: {finding.signature}", finding.message]
        if finding.passes:
            lines.append(f"to blame: {', '.join(finding.passes)}")
        lines.append(f"{'reduced' if finding.reduced else 'not reduced'}: {finding.command}")
        console.print(plain("\n  ".join(lines)))
    for fault in found.faults:
        console.print(plain(f"not run: {fault}"))
    unreached = {
        "ops": found.uncovered_ops,
        "features": found.uncovered_features,
        "passes": found.uncovered_passes,
    }
    for kind, names in unreached.items():
        if names:
            console.print(plain(f"{kind} not reached: {', '.join(names)}"))
    console.print(Text.assemble(verdict_text(found.verdict), f": {found.summary}"))
