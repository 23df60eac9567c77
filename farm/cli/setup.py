"""`farm setup`."""

import click

from farm.targets import prepare_harness
from farm.toolchain import RUNTIME_CHOICES, ensure_toolchain, open_runtime, resolve_compiler


@click.command()
@click.option(
    "--runtime",
    type=click.Choice(RUNTIME_CHOICES),
    default="auto",
    show_default=True,
    help="auto builds the image when a Docker engine answers; native never does.",
)
@click.option("--calyx", metavar="VERSION", help="Build this release in place of the pinned one.")
@click.option("--quiet", is_flag=True, help="Say nothing when all is there already.")
def setup(runtime: str, calyx: str | None, quiet: bool) -> None:
    """Install Calyx and the simulators in FARM_TOOLS, and build the toolchain image.

    What is there already is kept, and an interrupted setup carries on.
    """
    opened = open_runtime(runtime)
    ensure_toolchain()
    compiler = resolve_compiler(calyx)
    prepare_harness(opened)
    if not quiet:
        tools = ", ".join(" ".join(tool) for tool in opened.versions.items())
        click.echo(f"The {opened.name} runtime is ready: calyx {compiler.version}, {tools}.")
