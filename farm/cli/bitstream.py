import shutil
from pathlib import Path

import click
from msgspec import Struct

from farm.artifacts import Workspace
from farm.cli.console import interruptible, print_columns, print_json
from farm.cli.options import request_options
from farm.cli.parameters import json_option
from farm.errors import CancelledError, InfrastructureError, InputError
from farm.execute import CompiledKernel, compile_kernels
from farm.fpga import (
    KINDS,
    SCRIPT,
    Bitstream,
    BoardKind,
    HandBuilt,
    SshHost,
    ThisMachine,
    Timing,
    Vivado,
    check_fit,
    design_identity,
)
from farm.plan import Profile, Request, find_profile, make_plan, profile_of_kind
from farm.targets import known_answer_design
from farm.toolchain import Host

_KNOWN_ANSWER = "known-answer"
_FOLDER = click.Path(file_okay=False, path_type=Path)


class _BundleEntry(Struct, frozen=True):
    layers: tuple[str, ...]
    identity: str
    project: str
    bundle: str | None
    """None while the project waits to be built by hand."""
    reused: bool
    timing: Timing | None


@click.command()
@request_options
@click.option(
    "--kind",
    type=click.Choice([name for name, kind in KINDS.items() if not kind.emulated]),
    required=True,
    help="The kind of board.",
)
@click.option("--clock-mhz", type=click.IntRange(1, 250), help="In place of the kind's own clock.")
@click.option(
    "--vivado", default="vivado", metavar="PROGRAM", help="Vivado's path, if not on PATH."
)
@click.option("--host", metavar="[USER@]HOST", help="Run Vivado on this machine, over SSH.")
@click.option(
    "--ssh-config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For --host, as `ssh -F`.",
)
@click.option(
    "--projects",
    type=_FOLDER,
    help="Write the projects here and run no Vivado. Once they are built, this collects them.",
)
@click.option("--output", type=_FOLDER, help="Also copy the bundles here, for other machines.")
@json_option
def bitstream(
    request: Request,
    kind: str,
    clock_mhz: int | None,
    vivado: str,
    host: str | None,
    ssh_config: Path | None,
    projects: Path | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Build the bitstreams that MODEL needs on a kind of board, with Vivado.

    Give the options that you will give `farm submit`. The known-answer design, which checks a
    board's health, is always built too; the model `known-answer` is that design alone.
    """
    if projects and host:
        raise InputError("--projects runs no Vivado, so it cannot go with --host; drop one")
    workspace, board = Workspace(), KINDS[kind]
    library = workspace.home / "bitstreams"
    try:
        with interruptible():
            kernels = _kernels(request, board, workspace)
            machine = SshHost(Host(host, ssh_config=ssh_config)) if host else ThisMachine()
            builder = (
                HandBuilt(projects, library)
                if projects
                else Vivado(vivado, machine, library, reuse=request.cache)
            )
            entries = []
            for kernel in kernels:
                built = builder.build(kernel.design, board, clock_mhz or board.clock_mhz)
                entries.append(_entry(kernel, board, built, output))
    except KeyboardInterrupt:
        raise CancelledError("the build was cancelled") from None
    except OSError as error:
        raise InfrastructureError(
            f"cannot write {error.filename}: {error.strerror}; check the disk and its permissions"
        ) from error
    if as_json:
        print_json({"kind": kind, "bitstreams": entries})
    else:
        _print_entries(entries)
    if not all(entry.bundle for entry in entries):
        advice = f"run `vivado -mode batch -source {SCRIPT}` in each project, and then this again"
        click.echo(f"farm: {advice}", err=True)


def _kernels(request: Request, board: BoardKind, workspace: Workspace) -> list[CompiledKernel]:
    """All are known to fit before the first is synthesized."""
    kernels = [CompiledKernel(known_answer_design(), (_KNOWN_ANSWER,))]
    if request.model != _KNOWN_ANSWER:
        with workspace.artifacts.in_use():
            plan = make_plan(request, workspace, profile=_profile(request, board, workspace))
            kernels += compile_kernels(plan, workspace.artifacts)
    for kernel in kernels:
        check_fit(kernel.design, board)
    return kernels


def _profile(request: Request, board: BoardKind, workspace: Workspace) -> Profile:
    """A declared board may have fewer lanes than its kind, and so other kernels."""
    of_kind = profile_of_kind(board)
    if request.target == "verilator":
        return of_kind
    declared = find_profile(request, workspace)
    if declared.kind != of_kind.kind:
        raise InputError(f"--target {request.target} is not a {board.name}; change it or --kind")
    return declared


def _entry(
    kernel: CompiledKernel, board: BoardKind, built: Bitstream, output: Path | None
) -> _BundleEntry:
    bundle = built.bundle
    if bundle and output and output.resolve() != bundle.parent:
        output.mkdir(parents=True, exist_ok=True)
        bundle = Path(shutil.copy(bundle, output))
    identity, path = design_identity(kernel.design, board), str(bundle) if bundle else None
    return _BundleEntry(
        kernel.layers, identity, str(built.project), path, built.reused, built.timing
    )


def _print_entries(entries: list[_BundleEntry]) -> None:
    rows = [("state", "slack", "path", "kernel of")]
    for entry in entries:
        state = "reused" if entry.reused else "built" if entry.bundle else "to build"
        slack = f"{entry.timing.setup_slack_ns:g} ns" if entry.timing else ""
        rows.append((state, slack, entry.bundle or entry.project, ", ".join(entry.layers)))
    print_columns(rows, right={1})
