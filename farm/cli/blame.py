"""`farm blame`."""

import shlex
from pathlib import Path

import click

from farm.cli.console import print_json, say, say_lines
from farm.cli.diagnosing import check_out, failing_run, layer_option
from farm.cli.parameters import json_option, run_argument
from farm.diagnose import blame_case, copy_artifacts
from farm.execute import parse_duration
from farm.verdict import BLAME, Blame

_DIFF_LINES = 40


@click.command()
@run_argument
@layer_option
@click.option("--time", "limit", metavar="TIME", help="Stop after this long, with what is known.")
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the IR before and after the pass [one in FARM_HOME].",
)
@json_option
def blame(name: str, layer: str | None, limit: str | None, out: Path | None, as_json: bool) -> None:
    """Rerun a failure with passes switched off, and name its cause.

    RUN is a run's id, the start of its id, or `last`. The exit code is 0 if a cause was found,
    be it a pass or not, and 3 if none was.
    """
    seconds = parse_duration(limit, "--time") if limit else None
    with failing_run(name, layer) as subject:
        check_out(out)
        record = blame_case(subject.case, subject.prober, seconds).record
        subject.attach(BLAME, record)
        folder = out or subject.prober.workspace.home / "blame" / record.run
        files = _ir_files(record)
        copy_artifacts(files, subject.prober.artifacts, folder)
    if as_json:
        print_json(record)
    else:
        _print(record, [folder / file for file in files])
    click.get_current_context().exit(3 if record.cause == "unknown" else 0)


def _ir_files(record: Blame) -> dict[str, str]:
    return {
        f"{effect.position}-{effect.name}.{side}.futil": digest
        for effect in record.effects
        for side, digest in (("before", effect.before), ("after", effect.after))
        if digest
    }


def _print(record: Blame, files: list[Path]) -> None:
    for effect in record.effects:
        if effect.diff:
            say_lines(effect.excerpt(_DIFF_LINES) + "\n")
    say(record.summary)
    if record.alternatives:
        say(f"  also cured by switching off any one of: {', '.join(record.alternatives)}")
    if record.workaround:
        say(f"  work around it with: --calyx-flags {shlex.quote(record.workaround)}")
    for file in files:
        say(f"  IR: {file}")
    if not record.complete and record.cause != "unknown":
        say("  the time ran out before every suspect was tried")
