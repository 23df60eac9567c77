from contextlib import closing

import click
from msgspec import structs

from farm.artifacts import Workspace
from farm.cli.following import json_option
from farm.cli.printing import print_json
from farm.execute import parse_size
from farm.store import collect_garbage, open_database
from farm.toolchain import remove_idle_compilers


@click.command()
@click.option(
    "--max-size",
    metavar="SIZE",
    default="20G",
    show_default=True,
    envvar="FARM_STORE_MAX_SIZE",
    show_envvar=True,
    help="The size to bring the store down to.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@json_option
def gc(max_size: str, dry_run: bool, as_json: bool) -> None:
    """Shrink the artifact store, least recently used first.

    Results, the logs of failures and all that a live run needs are never removed. The rest is
    made again when a run wants it. Compilers that were built from git, and have not been used for
    two weeks, go too.
    """
    cap = parse_size(max_size, "--max-size")
    workspace = Workspace()
    with closing(open_database(workspace.home)) as database:
        done = collect_garbage(database, workspace.artifacts, cap, dry_run=dry_run)
    compilers = remove_idle_compilers(workspace.home, dry_run=dry_run)
    if as_json:
        files, size = done.removed_files + len(compilers), done.removed_bytes + sum(compilers)
        print_json(structs.replace(done, removed_files=files, removed_bytes=size))
        return
    removed = "would remove" if dry_run else "removed"
    click.echo(
        f"{removed} {done.removed_files:,} files, "
        f"{_size(done.removed_bytes)}, leaving {_size(done.kept_bytes)} "
        f"in {workspace.artifacts.root}"
    )
    if done.kept_bytes > cap:
        click.echo("that is over the cap: the rest is logs of failures, or in use")
    if compilers:
        click.echo(f"{removed} {_size(sum(compilers))} in {workspace.home / 'compilers'}")


def _size(size: int) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB"
