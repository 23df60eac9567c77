"""The commands that install and check the toolchain: `setup` and `doctor`."""

import click

from farm.cli.console import print_json, say, say_lines
from farm.cli.parameters import json_option
from farm.toolchain import (
    RUNTIME_CHOICES,
    NativePart,
    ToolStatus,
    ensure_toolchain,
    open_runtime,
    resolve_compiler,
    survey_machine,
)


@click.command()
@click.option(
    "--runtime",
    type=click.Choice(RUNTIME_CHOICES),
    default="auto",
    show_default=True,
    help="auto builds the image if a Docker engine answers; native never does.",
)
@click.option("--calyx", metavar="VERSION", help="Build this release in place of the pinned one.")
@click.option("--quiet", is_flag=True, help="Say nothing when all is there already.")
def setup(runtime: str, calyx: str | None, quiet: bool) -> None:
    """Install Calyx and the simulators in FARM_TOOLS, and build the toolchain image.

    What is there already is kept, and an interrupted setup carries on.
    """
    from farm.targets import prepare_harness

    opened = open_runtime(runtime)
    ensure_toolchain()
    compiler = resolve_compiler(calyx)
    prepare_harness(opened)
    if not quiet:
        tools = ", ".join(" ".join(tool) for tool in opened.versions.items())
        say(f"The {opened.name} runtime is ready: calyx {compiler.name}, {tools}.")


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Say what is installed, and how to get the rest. This installs nothing."""
    survey = survey_machine()
    if as_json:
        print_json(survey)
        return
    say(f"calyx-farm {survey.farm} on Python {survey.python}")
    say_lines(f"FARM_TOOLS is {survey.tools}, with {survey.free_bytes / 1e9:.0f} GB free\n")
    for name in ("calyx", "tvm", "native", "docker", "image"):
        say(f"{name:<8}{_describe(getattr(survey, name))}")
    state = "Ready" if survey.ready else "Not ready"
    say_lines(f"\n{state}. The default runtime is {survey.runtime}.")


def _describe(part: ToolStatus) -> str:
    if not part.present:
        return f"missing  {part.remedy}"
    if isinstance(part, NativePart):
        return "ok       " + ", ".join(" ".join(tool) for tool in part.versions.items())
    return f"ok       {part.version}" + (f" at {part.path}" if part.path else "")
