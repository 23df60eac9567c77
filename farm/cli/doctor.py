"""`farm doctor`."""

import click
import msgspec

from farm.toolchain import NativePart, ToolStatus, survey_machine


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def doctor(as_json: bool) -> None:
    """Say what is installed, and how to get the rest. This installs nothing."""
    survey = survey_machine()
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(survey)).decode())
        return
    click.echo(f"calyx-farm {survey.farm} on Python {survey.python}")
    click.echo(f"FARM_TOOLS is {survey.tools}, with {survey.free_bytes / 1e9:.0f} GB free\n")
    for name in ("calyx", "tvm", "native", "docker", "image"):
        click.echo(f"{name:<8}{_describe(getattr(survey, name))}")
    state = "Ready" if survey.ready else "Not ready"
    click.echo(f"\n{state}. The default runtime is {survey.runtime}.")


def _describe(part: ToolStatus) -> str:
    if not part.present:
        return f"missing  {part.remedy}"
    if isinstance(part, NativePart):
        return "ok       " + ", ".join(" ".join(tool) for tool in part.versions.items())
    return f"ok       {part.version}" + (f" at {part.path}" if part.path else "")
