"""`farm reduce`."""

import os
import shlex
from itertools import count
from pathlib import Path

import click

from farm.cli.console import print_json, say
from farm.cli.diagnosing import check_out, failing_run, layer_option, note
from farm.cli.parameters import json_option, run_argument
from farm.diagnose import DEFAULT_SECONDS, copy_artifacts, describe_size, reduce_case
from farm.execute import parse_duration
from farm.verdict import REDUCTION


@click.command()
@run_argument
@layer_option
@click.option(
    "--time",
    "limit",
    metavar="TIME",
    default=f"{DEFAULT_SECONDS}s",
    show_default=True,
    help="Stop shrinking after this long, and write the smallest case so far.",
)
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="An empty or new folder to write to [reduced-RUN].",
)
@json_option
def reduce(name: str, layer: str | None, limit: str, out: Path | None, as_json: bool) -> None:
    """Shrink a failure, and write it as a Calyx test with a bug report.

    RUN is a run's id, the start of its id, or `last`. The exit code is 0 if the written test
    fails as the run did, and 3 if it does not.
    """
    seconds = parse_duration(limit, "--time")
    with failing_run(name, layer) as subject:
        check_out(out)
        record = reduce_case(subject.case, subject.prober, seconds).record
        subject.attach(REDUCTION, record)
        folder = out or _new_folder(f"reduced-{record.run}")
        copy_artifacts(record.files, subject.prober.artifacts, folder)
    if as_json:
        print_json(record)
        note(f"the files are in {folder}")
    else:
        say(f"{record.layer}: {record.summary}")
        say(f"  from {describe_size(record.before)}, in {record.trials} trials")
        say(f"  {record.verdict}: {record.message}")
        if record.cause and record.cause not in record.summary:
            say(f"  {record.cause}")
        say(f"  wrote {', '.join(record.files)} in {folder}")
        say(f"  reproduce with: cd {shlex.quote(str(folder))} && {record.command}")
    click.get_current_context().exit(0 if record.confirmed else 3)


def _new_folder(stem: str) -> Path:
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))
