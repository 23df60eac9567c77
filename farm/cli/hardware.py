"""`farm emit`, `farm area` and `farm bitstream`: a model's hardware, outside a simulation."""

import re
import shutil
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import Struct

from farm.artifacts import Workspace
from farm.cli.console import (
    exit_with,
    follow,
    interruptible,
    note,
    print_columns,
    print_json,
    say_lines,
)
from farm.cli.options import queue_option, request_options
from farm.cli.parameters import json_option
from farm.design import Design
from farm.errors import CancelledError, InfrastructureError, InputError
from farm.execute import (
    KNOWN_ANSWER,
    Context,
    Executor,
    LocalExecutor,
    bitstream_task,
    compile_design,
    error_of,
    kernels_of,
    local_executor,
    measure_areas,
    open_context,
    write_test,
)
from farm.fpga import (
    KINDS,
    SCRIPT,
    VIVADO_POOL,
    Bitstream,
    BoardKind,
    HandBuilt,
    Timing,
    VivadoSetup,
    check_fit,
    design_identity,
    nextpnr,
)
from farm.lowering import WIDE_LANES
from farm.models import ZOO
from farm.plan import (
    Plan,
    Request,
    Simulate,
    find_capacity,
    is_runt_file,
    is_snapshot,
    make_plan,
    without_wide_lanes,
)
from farm.scheduler import Session, queue_executor
from farm.store import compare_figures, save_area
from farm.targets import Capacity, TargetSpec, board_capacity, known_answer_design
from farm.verdict import EXACT, Area, AreaReport, Failure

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
    if request.lanes == WIDE_LANES:
        raise InputError(f"fud cannot read the words of {WIDE_LANES} lanes; use fewer --lanes")
    workspace = Workspace()
    plan = make_plan(request, workspace, internal_memories=True)
    if request.design or not plan.reference:
        raise InputError("emit writes the farm's own lowering of a model; give it a model alone")
    folder = out or Path("build", _file_name(Path(plan.model).stem))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with open_context(workspace) as context:
            for tile_id, name in _file_names(plan).items():
                _emit_tile(plan, plan.simulations[tile_id], folder / name, data, context)
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror}; choose another --out"
        ) from None


def _emit_tile(plan: Plan, work: Simulate, stem: Path, data: bool | None, context: Context) -> None:
    assert plan.reference
    # The source comes first, since it is what a user needs if Calyx refuses it.
    Path(f"{stem}.futil").write_text(context.artifacts.text(work.build.program.source))
    Path(f"{stem}.sv").write_text(compile_design(work.build, context).verilog)
    written = [".futil", ".sv"]
    size = sum(memory.chunks * binding.words for memory, binding in work.bindings)
    if size <= _USEFUL_ELEMENTS if data is None else data:
        write_test(work, context.tvm.reference(plan.reference), context.artifacts, stem)
        written += [".futil.data", ".expect"]
    elif data is None:
        note(f"{stem} holds {size:,} values; --data writes them too")
    say_lines("\n".join(f"{stem}{suffix}" for suffix in written))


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


@click.command()
@request_options
@click.option(
    "--shell",
    type=click.Choice([name for name, kind in KINDS.items() if not kind.emulated]),
    help="Synthesize each kernel inside this board's shell, by default with its lanes.",
)
@click.option(
    "--timing",
    is_flag=True,
    help=f"Also find Fmax on an {nextpnr.DEVICE}, by default with {nextpnr.LANES} lanes.",
)
@queue_option
@json_option
def area(request: Request, shell: str | None, timing: bool, queue: bool, as_json: bool) -> None:
    """Synthesize MODEL's kernels with yosys, and record their size beside their cycles.

    MODEL is first checked as by `farm submit`, since the size of wrong hardware means nothing.
    """
    lanes = nextpnr.LANES if timing else KINDS[shell].lanes if shell else None
    if request.lanes is None and _is_lowered(request):
        request = without_wide_lanes(msgspec.structs.replace(request, lanes=lanes), Workspace())
    plans: list[Plan] = []
    try:
        with interruptible(), Session() as session:
            result = follow(session, session.submit(request, check=plans.append))
            if result.verdict not in EXACT:
                exit_with(result, as_json=as_json)
            chosen = (
                queue_executor(session, "synthesis") if queue else local_executor(session.workspace)
            )
            with chosen as executor:
                (report,) = measure_areas([(plans[0], result)], executor, shell, timing=timing)
            if isinstance(report, Failure):
                raise error_of(report)
            with session.database.write() as connection:
                save_area(connection, report)
                worse = [figure for figure in compare_figures(connection, report) if figure.worse]
    except KeyboardInterrupt:
        raise CancelledError("the measurement was cancelled") from None
    if as_json:
        whole = {"total": report.total, "fmax_mhz": report.fmax_mhz, "worse": worse}
        print_json(msgspec.structs.asdict(report) | {"verdict": result.verdict} | whole)
    else:
        _print_report(report)
        tools = "; ".join(filter(None, (report.tool, report.timing_tool)))
        say_lines(f"\n{tools}; run {report.run}: {result.verdict}")
        for figure in worse:
            say_lines(f"worse than accepted: {figure.summary}")
    sys.exit(result.verdict.exit_code)


def _is_lowered(request: Request) -> bool:
    """Whether the farm makes the design, which then has lanes."""
    tests = is_snapshot(request) or is_runt_file(request)
    return not request.design and (request.model in ZOO or not tests)


def _print_report(report: AreaReport) -> None:
    rows: list[tuple[str, ...]] = [
        ("cycles", "LUTs", "flip-flops", "DSPs", "block RAMs", "memory bits", "kernel of")
    ]
    rows += [_row(k.cycles, k.area, k.memory_bits, ", ".join(k.layers)) for k in report.kernels]
    if len(report.kernels) > 1:
        cycles = sum(kernel.cycles for kernel in report.kernels)
        bits = sum(kernel.memory_bits for kernel in report.kernels)
        rows.append(_row(cycles, report.total, bits, "all"))
    print_columns(rows, right=set(range(6)))
    for kernel in report.kernels:
        if path := kernel.critical_path:
            clocks = ", between the gated and the free clock" if path.between_clocks else ""
            say_lines(
                f"\nFmax {kernel.fmax_mhz:g} MHz: kernel of {', '.join(kernel.layers)}\n"
                f"critical path of {path.delay_ns:g} ns, {path.routing_ns:g} of them in wires"
                f"{clocks}:\n" + "\n".join(f"  {signal}" for signal in path.through)
            )


def _row(cycles: int, size: Area, memory_bits: int, label: str) -> tuple[str, ...]:
    counts = f"{cycles:,}", f"{size.luts:,}", f"{size.flip_flops:,}", f"{size.dsps:,}"
    return *counts, f"{size.block_rams:g}", f"{memory_bits:,}", label


_FOLDER = click.Path(file_okay=False, path_type=Path)


class _BoardKernel(Struct, frozen=True):
    design: Design
    layers: tuple[str, ...]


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
    "--vivado",
    default=VivadoSetup().program,
    metavar="PROGRAM",
    help="Vivado's path, if not on PATH or in FARM_VIVADO.",
)
@click.option("--host", metavar="[USER@]HOST", help="Run Vivado on this machine, over SSH.")
@click.option(
    "--ssh-config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For --host, as `ssh -F`.",
)
@click.option(
    "--board-files", metavar="FOLDER", help="Board files that Vivado lacks, on its own machine."
)
@click.option(
    "--projects",
    type=_FOLDER,
    help="Write the projects here and run no Vivado. Once they are built, this collects them.",
)
@click.option("--output", type=_FOLDER, help="Also copy the bundles here, for other machines.")
@queue_option
@json_option
def bitstream(
    request: Request,
    kind: str,
    clock_mhz: int | None,
    vivado: str,
    host: str | None,
    ssh_config: Path | None,
    board_files: str | None,
    projects: Path | None,
    output: Path | None,
    queue: bool,
    as_json: bool,
) -> None:
    """Build the bitstreams that MODEL needs on a kind of board, with Vivado.

    Give the options that you will give `farm submit`. The known-answer design, which checks a
    board's health, is always built too; the model `known-answer` is that design alone.
    """
    if projects and host:
        raise InputError("--projects runs no Vivado, so it cannot go with --host; drop one")
    program = None if vivado == VivadoSetup().program else vivado
    given = {"program": program, "host": host, "ssh_config": ssh_config, "board_files": board_files}
    given = {name: str(value) for name, value in given.items() if value}
    if queue and (given or projects):
        raise InputError("with --queue, a worker uses its own Vivado; drop the options for one")
    setup = None if queue else msgspec.structs.replace(VivadoSetup.of_this_host(), **given)
    if setup and program and not host:
        setup = msgspec.structs.replace(setup, host=None)
    workspace, board = Workspace(), KINDS[kind]
    clock = clock_mhz or board.clock_mhz
    try:
        with interruptible():
            kernels = _kernels(request, board, workspace)
            if projects:
                builder = HandBuilt(projects, workspace.bitstreams)
                built = [builder.build(kernel.design, board, clock) for kernel in kernels]
            else:
                options = {"clock_mhz": clock, "vivado": setup, "reuse": request.cache}
                built = _build(kernels, kind, workspace, options, queued=queue)
            entries = [_entry(k, board, b, output) for k, b in zip(kernels, built, strict=True)]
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
        note(advice)


def _build(
    kernels: list[_BoardKernel],
    kind: str,
    workspace: Workspace,
    options: dict[str, Any],
    queued: bool,
) -> list[Bitstream]:
    executor: Executor
    with ExitStack() as stack:
        if not queued:
            # One at a time, since Vivado takes several cores and gigabytes.
            executor = LocalExecutor(stack.enter_context(open_context(workspace, 1)), tries=1)
        elif (session := stack.enter_context(Session(workspace))).offers(VIVADO_POOL):
            executor = stack.enter_context(queue_executor(session, "bitstreams"))
        else:
            raise InputError("no worker offers Vivado; set FARM_VIVADO for one, or drop --queue")
        context = executor.context
        tasks = [bitstream_task(k.design, kind, k.layers[0], context, **options) for k in kernels]
        distinct = list({task.id: task for task in tasks}.values())
        built = {
            task.id: context.record(found, Bitstream) for task, found in executor.run(distinct)
        }
    if len(built) < len(distinct):
        raise CancelledError("the build was cancelled")
    return [built[task.id] for task in tasks]


def _kernels(request: Request, board: BoardKind, workspace: Workspace) -> list[_BoardKernel]:
    """The designs to build, all of which are known to fit before the first is synthesized."""
    kernels = [_BoardKernel(known_answer_design(), (KNOWN_ANSWER,))]
    if request.model != KNOWN_ANSWER:
        with open_context(workspace) as context:
            plan = make_plan(request, workspace, capacity=_capacity(request, board, workspace))
            kernels += (
                _BoardKernel(compile_design(b, context), layers) for b, layers in kernels_of(plan)
            )
    for kernel in kernels:
        check_fit(kernel.design, board)
    return kernels


def _capacity(request: Request, board: BoardKind, workspace: Workspace) -> Capacity:
    """That of the board in `--target`, which may have fewer lanes than its kind, or of the kind."""
    of_kind, declared = board_capacity(board), find_capacity(request, workspace)
    if request.target == TargetSpec().name:
        return of_kind
    if declared.kind != of_kind.kind:
        raise InputError(f"--target {request.target} is not a {board.name}; change it or --kind")
    return declared


def _entry(
    kernel: _BoardKernel, board: BoardKind, built: Bitstream, output: Path | None
) -> _BundleEntry:
    bundle = Path(built.bundle) if built.bundle else None
    if bundle and output and output.resolve() != bundle.parent:
        output.mkdir(parents=True, exist_ok=True)
        bundle = Path(shutil.copy(bundle, output))
    identity, path = design_identity(kernel.design, board), str(bundle) if bundle else None
    return _BundleEntry(kernel.layers, identity, built.project, path, built.reused, built.timing)


def _print_entries(entries: list[_BundleEntry]) -> None:
    rows = [("state", "slack", "path", "kernel of")]
    for entry in entries:
        state = "reused" if entry.reused else "built" if entry.bundle else "to build"
        slack = f"{entry.timing.setup_slack_ns:g} ns" if entry.timing else ""
        rows.append((state, slack, entry.bundle or entry.project, ", ".join(entry.layers)))
    print_columns(rows, right={1})
