"""`farm explore`."""

import secrets
import sys
from pathlib import Path
from typing import Literal

import click
from rich.console import Console
from rich.text import Text

from farm.artifacts import Workspace
from farm.cli.console import interruptible, print_json
from farm.cli.diagnosing import calyx_option
from farm.cli.options import runtime_option
from farm.cli.parameters import json_option
from farm.execute import parse_duration
from farm.explore import Exploration, campaign
from farm.plan import Request
from farm.report import plain, verdict_text

_DEFAULT_TIME = "10m"


@click.command()
@click.option("--time", "duration", metavar="TIME", help=f"Such as 90s or 2h [{_DEFAULT_TIME}].")
@click.option("--cases", type=click.IntRange(1, 1 << 60), help="Stop after this many cases.")
@click.option("--seed", type=click.IntRange(0), help="Decides every case [random].")
@calyx_option
@runtime_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="The folder for failing cases [FARM_HOME/explore/seed-N].",
)
@json_option
def explore(
    duration: str | None,
    cases: int | None,
    seed: int | None,
    calyx: str | None,
    runtime: Literal["auto", "docker", "native"],
    out: Path | None,
    as_json: bool,
) -> None:
    """Hunt for failures with random networks, schedules, formats, data and pass settings.

    Failures are grouped, and one of each kind is reduced. Known upstream faults are listed, but
    do not change the exit status.
    """
    if duration is None and cases is None:
        duration = _DEFAULT_TIME
    seconds = None if duration is None else parse_duration(duration, "--time")
    seed = secrets.randbelow(1 << 31) if seed is None else seed
    base = Request(model="random", calyx=calyx, runtime=runtime)
    with interruptible():
        found = campaign.explore(
            Workspace(), seed, seconds, base=base, cases=cases, folder=out, until_interrupted=True
        )
    if as_json:
        print_json(found)
    else:
        _print(found, Console(soft_wrap=True))
    sys.exit(found.verdict.exit_code)


def _print(found: Exploration, console: Console) -> None:
    for finding in found.findings:
        label = f"known ({finding.known})" if finding.known else "new"
        lines = [f"{label}, {len(finding.cases)}x: {finding.signature}", finding.message]
        if finding.passes:
            lines.append(f"to blame: {', '.join(finding.passes)}")
        lines.append(f"{'reduced' if finding.reduced else 'not reduced'}: {finding.command}")
        console.print(plain("\n  ".join(lines)))
    for kind, names in (("ops", found.uncovered_ops), ("features", found.uncovered_features)):
        if names:
            console.print(plain(f"{kind} not reached: {', '.join(names)}"))
    console.print(Text.assemble(verdict_text(found.verdict), f": {found.summary}"))
