"""`farm emit`."""

import re
from collections import Counter
from pathlib import Path

import click

from farm.artifacts import Workspace
from farm.calyx import compile_program, parse_flags
from farm.cli.options import request_options
from farm.errors import InputError
from farm.execute import require_reference, run_reference, write_test
from farm.plan import Plan, Request, make_plan
from farm.reference import Reference
from farm.toolchain import open_runtime

# fud takes about 100 microseconds to read an element, so this many take seven minutes.
_USEFUL_ELEMENTS = 1 << 22


@click.command()
@request_options
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to [build/MODEL].",
)
@click.option(
    "--data/--no-data",
    default=None,
    help=f"Write fud data and a snapshot [for designs of up to {_USEFUL_ELEMENTS:,} values].",
)
def emit(request: Request, out: Path | None, data: bool | None) -> None:
    """Write each layer of MODEL, or with --whole all of it, as Calyx, Verilog and a fud test."""
    workspace = Workspace()
    plan = make_plan(request, workspace, true_sizes=True)
    if request.design or not plan.reference:
        raise InputError("emit writes the farm's own lowering of a model; give it a model alone")
    folder = out or Path("build", _file_name(Path(plan.model).stem))
    runtime, flags = open_runtime(request.runtime), parse_flags(request.calyx_flags)
    reference: Reference | None = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for tile_id, name in _file_names(plan).items():
            tile, stem = plan.tiles[tile_id], folder / name
            program = plan.programs[tile.program]
            # The source comes first, since it is what a user needs if Calyx refuses it.
            Path(f"{stem}.futil").write_text(workspace.artifacts.text(program.source))
            design = compile_program(
                program, plan.compiler, flags, runtime, workspace.artifacts, request.cache
            )
            Path(f"{stem}.sv").write_text(design.verilog)
            written = [".futil", ".sv"]
            size = sum(
                m.chunks * b.words for m, b in zip(program.memories, tile.bindings, strict=True)
            )
            if size <= _USEFUL_ELEMENTS if data is None else data:
                reference = reference or _run_tvm(plan, workspace)
                write_test(plan, tile_id, reference, workspace, stem)
                written += [".futil.data", ".expect"]
            elif data is None:
                click.echo(f"farm: {stem} holds {size:,} values; --data writes them too", err=True)
            click.echo("\n".join(f"{stem}{suffix}" for suffix in written))
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror}; choose another --out"
        ) from None


def _run_tvm(plan: Plan, workspace: Workspace) -> Reference:
    assert plan.reference
    outcome = run_reference(plan.reference, workspace.artifacts, plan.request.cache)
    return require_reference(outcome, workspace.artifacts)


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII).lstrip(".-")[:100] or "layer"


def _file_names(plan: Plan) -> dict[str, str]:
    stems = {
        tile_id: _file_name(Path(plan.model).stem if plan.request.whole else tile.layer)
        for tile_id, tile in plan.tiles.items()
    }
    counts, seen = Counter(stems.values()), Counter[str]()
    for tile_id, stem in stems.items():
        if counts[stem] > 1:
            seen[stem] += 1
            stems[tile_id] = f"{stem}+{seen[stem]}"
    return stems
