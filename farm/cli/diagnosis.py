"""`farm blame`, `farm reduce` and `farm bisect`."""

import os
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from farm.artifacts import Workspace
from farm.cli.console import interruptible, note, print_json, say, say_lines
from farm.cli.options import queue_option
from farm.cli.parameters import json_option, run_argument
from farm.diagnose import (
    DEFAULT_SECONDS,
    Diagnosis,
    bisect_case,
    copy_artifacts,
    describe_size,
    diagnosis_task,
    open_case,
)
from farm.errors import CancelledError, InputError
from farm.execute import Executor, JudgedRun, parse_duration
from farm.jobs import Branch, Regression, branch_builder, find_regressions
from farm.scheduler import failed_run, open_executor
from farm.store import attach, attachment, get_run, open_database
from farm.toolchain import Repository, resolve_compiler
from farm.verdict import BISECTION, BLAME, REDUCTION, Bisection, Blame, Failure, Reduction, Verdict

layer_option = click.option(
    "--layer", metavar="NAME", help="The failing layer or test to take [the smallest]."
)
base_option = click.option(
    "--base",
    metavar="VERSION|PATH",
    help="The compiler to compare the run's own with [the pinned release].",
)


@contextmanager
def _failing_run(
    name: str, layer: str | None, *, queued: bool = False
) -> Iterator[tuple[JudgedRun, Executor]]:
    workspace = Workspace()
    try:
        with interruptible(), open_executor(workspace, "diagnosis", queued=queued) as executor:
            with closing(open_database(workspace.home)) as database:
                run = failed_run(database, workspace.artifacts, name, layer)
            yield run, executor
    except KeyboardInterrupt:
        raise CancelledError("stopped; run it again to go on, since builds are cached") from None


def _diagnose(run: JudgedRun, executor: Executor, base: str | None, **options: Any) -> Diagnosis:
    compiler = None if base is None else resolve_compiler(base)
    task = diagnosis_task("diagnosis", run, executor, base=compiler, **options)
    stopped = Failure(Verdict.CANCELLED, "the diagnosis was cancelled; run it again")
    results = [result for _, result in executor.run([task])]
    return executor.context.record(results[0] if results else stopped, Diagnosis)


def _attach(workspace: Workspace, kind: str, record: Blame | Reduction | Bisection) -> None:
    with closing(open_database(workspace.home)) as database, database.write() as connection:
        attach(connection, record.run, kind, record)


def _check_out(folder: Path | None) -> None:
    """Refuses an `--out` that is not empty, before any work that could be lost."""
    if folder is None:
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        taken = any(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot use --out {folder}: {error.strerror}; choose another") from error
    if taken:
        raise InputError(f"--out {folder} is not empty; choose another folder, or empty it")


_DIFF_LINES = 40


@click.command()
@run_argument
@layer_option
@base_option
@click.option("--time", "limit", metavar="TIME", help="Stop after this long, with what is known.")
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the IR before and after the pass [one in FARM_HOME].",
)
@queue_option
@json_option
def blame(
    name: str,
    layer: str | None,
    base: str | None,
    limit: str | None,
    out: Path | None,
    queue: bool,
    as_json: bool,
) -> None:
    """Rerun a failure with passes switched off, and name its cause.

    RUN is a run's id, the start of its id, or `last`. The exit code is 0 if a cause was found,
    be it a pass or not, and 3 if none was.
    """
    seconds = parse_duration(limit, "--time") if limit else None
    with _failing_run(name, layer, queued=queue) as (run, executor):
        _check_out(out)
        record = _diagnose(run, executor, base, layer=layer, seconds=seconds).blame
        assert record
        _attach(executor.context.workspace, BLAME, record)
        folder = out or executor.context.workspace.home / "blame" / record.run
        files = _ir_files(record)
        copy_artifacts(files, executor.context.artifacts, folder)
    if as_json:
        print_json(record)
    else:
        _print_blame(record, [folder / file for file in files])
    click.get_current_context().exit(3 if record.cause == "unknown" else 0)


def _ir_files(record: Blame) -> dict[str, str]:
    return {
        f"{effect.position}-{effect.name}.{side}.futil": digest
        for effect in record.effects
        for side, digest in (("before", effect.before), ("after", effect.after))
        if digest
    }


def _print_blame(record: Blame, files: list[Path]) -> None:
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
    for step in record.skipped:
        say(f"  could not run {step}")


@click.command()
@run_argument
@layer_option
@base_option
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
@queue_option
@json_option
def reduce(
    name: str,
    layer: str | None,
    base: str | None,
    limit: str,
    out: Path | None,
    queue: bool,
    as_json: bool,
) -> None:
    """Shrink a failure, and write it as a Calyx test with a bug report.

    RUN is a run's id, the start of its id, or `last`. The exit code is 0 if the written test
    fails as the run did, and 3 if it does not.
    """
    seconds = parse_duration(limit, "--time")
    with _failing_run(name, layer, queued=queue) as (run, executor):
        _check_out(out)
        home = executor.context.workspace.home
        with closing(open_database(home)) as database, database.read() as connection:
            known = attachment(connection, run.result.run, BLAME, Blame)
        options = {"layer": layer, "blame": False, "known": known, "seconds": seconds}
        record = _diagnose(run, executor, base, reduce=True, **options).reduction
        assert record
        _attach(executor.context.workspace, REDUCTION, record)
        folder = out or _new_folder(f"reduced-{record.run}")
        copy_artifacts(record.files, executor.context.artifacts, folder)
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


@click.command()
@click.argument("name", metavar="[RUN]", default="last")
@click.option(
    "--repo",
    "location",
    metavar="PATH|URL",
    default=".",
    help="The git repository, which is only read [the current folder].",
)
@click.option("--good", metavar="REV", multiple=True, help="A revision at which it passes.")
@click.option("--bad", metavar="REV", default="HEAD", help="One at which it fails [HEAD].")
@click.option(
    "--build",
    "command",
    metavar="COMMAND",
    default="cargo build",
    show_default=True,
    help="A shell command, run at the top of a private checkout.",
)
@click.option(
    "--binary",
    metavar="PATH",
    help="Where in the checkout the command leaves the compiler "
    "[target/release/calyx, target/debug/calyx or bin/calyx].",
)
@click.option(
    "--front-end",
    metavar="COMMAND",
    help="Bisect a front end, which this runs in the checkout. --build is then optional.",
)
@layer_option
@json_option
def bisect(
    name: str,
    location: str,
    good: tuple[str, ...],
    bad: str,
    command: str,
    binary: str | None,
    front_end: str | None,
    layer: str | None,
    as_json: bool,
) -> None:
    """Find the first commit of the compiler, or of a front end, under which RUN fails.

    RUN is a run's id, the start of its id, or `last`, the default. The exit code is 0 if one
    commit was found, and 3 if commits that could not be tested hide it.

    For a job's cell that follows a branch, give no --good: the cell's last good commit, its own
    commit, and the job's repository and build command are then the defaults.
    """
    with _failing_run(name, layer) as (run, executor):
        if not good:
            known = _regression(executor.context.workspace, run.result.run, bool(front_end))
            front_end = front_end or known.branch.command
            good, binary = (known.good,), binary or known.branch.binary
            bad = _given_or("bad", known.bad)
            location = _given_or("location", known.branch.repository)
            command = _given_or("command", known.branch.build)
        elif front_end:
            command = _given_or("command", "")
        branch = Branch(
            repository=location, branch=bad, build=command, binary=binary, command=front_end or ""
        )
        repository = Repository(location, executor.context.workspace.home)
        with (
            branch_builder(branch, repository) as build,
            open_case(run, layer, executor.context) as case,
        ):
            record = bisect_case(case, executor.context, repository, good, bad, build)
        _attach(executor.context.workspace, BISECTION, record)
    if as_json:
        print_json(record)
    else:
        for revision in record.revisions:
            say(f"{revision.outcome:8}{revision.commit[:12]}  {revision.subject}")
        say()
        say(record.summary)
    click.get_current_context().exit(0 if record.commit else 3)


def _regression(workspace: Workspace, run_id: str, of_front_end: bool) -> Regression:
    with closing(open_database(workspace.home)) as database, database.read() as connection:
        if found := find_regressions(connection, get_run(connection, run_id)):
            blamed = attachment(connection, run_id, BLAME, Blame)
            # The compiler comes first, and the front end last.
            return found[-1 if of_front_end or (blamed and blamed.cause == "front-end") else 0]
    raise InputError(
        f"no job has seen run {run_id}'s check pass at an earlier commit of a branch; "
        "give such a revision with --good"
    )


def _given_or(name: str, fallback: str) -> str:
    """An option's value if the user gave one, and else `fallback` in place of its default."""
    context = click.get_current_context()
    unsaid = context.get_parameter_source(name) is ParameterSource.DEFAULT
    return fallback if unsaid else str(context.params[name])
