"""`farm bisect`."""

from functools import partial

import click

from farm.cli.console import print_json, say
from farm.cli.diagnosing import failing_run, layer_option
from farm.cli.parameters import json_option
from farm.diagnose import bisect_case
from farm.toolchain import Repository
from farm.verdict import BISECTION


@click.command()
@click.argument("name", metavar="[RUN]", default="last")
@click.option(
    "--repo",
    "location",
    metavar="PATH|URL",
    default=".",
    help="The compiler's git repository, which is only read [the current folder].",
)
@click.option(
    "--good", metavar="REV", required=True, multiple=True, help="A revision at which it passes."
)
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
@layer_option
@json_option
def bisect(
    name: str,
    location: str,
    good: tuple[str, ...],
    bad: str,
    command: str,
    binary: str | None,
    layer: str | None,
    as_json: bool,
) -> None:
    """Find the first commit of the compiler under which RUN fails.

    RUN is a run's id, the start of its id, or `last`, the default. The exit code is 0 if one
    commit was found, and 3 if commits that could not be tested hide it.
    """
    with failing_run(name, layer) as subject:
        repository = Repository(location, subject.prober.workspace.home)
        build = partial(repository.build, command=command, binary=binary)
        record = bisect_case(subject.case, subject.prober, repository, good, bad, build)
        subject.attach(BISECTION, record)
    if as_json:
        print_json(record)
    else:
        for revision in record.revisions:
            say(f"{revision.outcome:8}{revision.commit[:12]}  {revision.subject}")
        say()
        say(record.summary)
    click.get_current_context().exit(0 if record.commit else 3)
