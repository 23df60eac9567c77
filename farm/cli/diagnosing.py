"""What the commands of `farm.diagnose` share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from farm.artifacts import Workspace
from farm.cli.console import interruptible
from farm.diagnose import Case, Prober
from farm.errors import CancelledError, InputError
from farm.report import plain
from farm.scheduler import stored_case
from farm.store import Database, attach, open_database

layer_option = click.option(
    "--layer", metavar="NAME", help="The failing layer or test to take [the smallest]."
)
calyx_option = click.option(
    "--calyx", metavar="VERSION|PATH", help="A release, or your own compiler."
)


@dataclass(frozen=True)
class Subject:
    case: Case
    prober: Prober
    database: Database

    def attach(self, kind: str, record: object) -> None:
        with self.database.write() as connection:
            attach(connection, self.case.run, kind, record)


@contextmanager
def failing_run(name: str, layer: str | None) -> Iterator[Subject]:
    workspace = Workspace()
    try:
        with (
            interruptible(),
            closing(open_database(workspace.home)) as database,
            stored_case(database, workspace, name, layer) as case,
        ):
            note(f"run {case.run}, {case.layer}: {case.failure.message}")
            yield Subject(case, Prober(workspace), database)
    except KeyboardInterrupt:
        raise CancelledError("stopped; run it again to go on, since builds are cached") from None


def check_out(folder: Path | None) -> None:
    """Before the work, so that none is lost."""
    if folder is None:
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        taken = any(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot use --out {folder}: {error.strerror}; choose another") from error
    if taken:
        raise InputError(f"--out {folder} is not empty; choose another folder, or empty it")


def note(text: str) -> None:
    click.echo(f"farm: {plain(text).plain}", err=True)
