"""The commands that start, follow and stop a run: `submit`, `retry`, `watch` and `cancel`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import click
from msgspec import structs

from farm.cli.console import exit_with, follow, interruptible, note, print_json, say
from farm.cli.options import request_options
from farm.cli.parameters import detach_option, here_option, json_option, run_argument
from farm.cli.runs import check_waves_path, outputs_option, waves_option, write_outputs, write_waves
from farm.errors import CancelledError, FarmError, InputError
from farm.execute import check_outputs_path, parse_duration
from farm.fpga import VIVADO_POOL
from farm.plan import Plan, Request, make_plan
from farm.scheduler import INTERACTIVE, LAST_PRIORITY, Session, queue_executor
from farm.targets import BOARD_POOL, traits_of
from farm.verdict import RunResult, Verdict

_WAVE_CYCLES = "0:10000"


@click.command()
@request_options
@outputs_option
@waves_option
@click.option(
    "--priority",
    type=click.IntRange(0, LAST_PRIORITY),
    default=INTERACTIVE,
    show_default=True,
    help="Lower goes first.",
)
@click.option("--time-limit", metavar="TIME", help="Stop this long after the first task starts.")
@click.option(
    "--build-bitstreams",
    is_flag=True,
    help="For a board, first have a worker's Vivado build the bitstreams that are missing.",
)
@detach_option
@here_option
@json_option
def submit(
    request: Request,
    outputs: Path | None,
    waves: Path | None,
    priority: int,
    time_limit: str | None,
    build_bitstreams: bool,
    detach: bool,
    here: bool,
    as_json: bool,
) -> None:
    """Check MODEL in hardware against TVM.

    MODEL is a zoo name, a .relay, .onnx, .mlir or Graph .json file, or a .futil file with --input
    and --expect. The exit code is 0 for a pass, 1 for a failure of the design, 2 for a refusal and
    3 for a run that could not be judged.
    """
    if detach and outputs:
        raise InputError("--detach cannot write --outputs; use `farm show RUN --outputs` later")
    if detach and waves:
        raise InputError("--detach cannot write --waves; give --wave-cycles, and `farm show` later")
    if waves:
        check_waves_path(waves)
        request = structs.replace(request, wave_cycles=request.wave_cycles or _WAVE_CYCLES)
    seconds = parse_duration(time_limit, "--time-limit") if time_limit else None

    def check(plan: Plan) -> None:
        if outputs:
            check_outputs_path(plan, outputs)
        if waves and len({tile.layer for tile in plan.tiles.values()}) > 1:
            raise InputError("--waves records one layer; choose it with --layer")

    with interruptible(), Session(detach=detach, here=here) as session:
        run_id = None
        try:
            adapt = (
                _build_bitstreams(session, request, priority, check) if build_bitstreams else None
            )
            run_id = session.submit(
                request, priority=priority, time_limit=seconds, check=check, adapt=adapt
            )
            click.get_current_context().meta["farm.run"] = run_id
            result = session.result(run_id) if detach else follow(session, run_id)
        except KeyboardInterrupt:
            if run_id is None:
                run_id = session.record_failure(request, CancelledError("the run was cancelled"))
            session.cancel(run_id)
            result = session.result(run_id)
        try:
            if outputs:
                write_outputs(session.database, session.workspace, run_id, outputs)
            if waves:
                write_waves(session.workspace, result, waves)
        except FarmError as error:
            # A failed run may have nothing to write, and its verdict matters more.
            if result.verdict is Verdict.PASS:
                raise
            note(f"{error}")
    if detach and result.verdict in (Verdict.INCOMPLETE, Verdict.PASS):
        exit_detached(result, as_json=as_json)
    exit_with(result, as_json=as_json)


def _build_bitstreams(
    session: Session, request: Request, priority: int, check: Callable[[Plan], None]
) -> Callable[[Plan], Plan] | None:
    from farm.execute import BitstreamSupply

    if traits_of(request.target).pool != BOARD_POOL:
        raise InputError("--build-bitstreams is for boards; add --target board:NAME, or drop it")
    if not session.offers(VIVADO_POOL):
        raise InputError(
            "no worker offers Vivado; set FARM_VIVADO or FARM_VIVADO_HOST where the workers run"
        )
    with queue_executor(session, "bitstreams", priority) as executor:
        check(plan := make_plan(request, session.workspace))
        return BitstreamSupply().provide(plan, executor)


@click.command()
@run_argument
@detach_option
@here_option
@json_option
def retry(name: str, detach: bool, here: bool, as_json: bool) -> None:
    """Run again what a fault, a time limit or a cancellation kept from finishing.

    The run keeps its id and its other results. A mismatch, a hang or a build error is a finding,
    and is never retried.
    """
    with interruptible(), Session(detach=detach, here=here) as session:
        run_id = session.find(name)
        try:
            session.retry(run_id)
            result = session.result(run_id) if detach else follow(session, run_id)
        except KeyboardInterrupt:
            session.cancel(run_id)
            exit_with(session.result(run_id), as_json=as_json)
    (exit_detached if detach else exit_with)(result, as_json=as_json)


@click.command()
@run_argument
@json_option
def watch(name: str, as_json: bool) -> None:
    """Follow a run until it ends, and exit as `farm submit` would.

    Ctrl-C stops the watching, and not the run. On SQLite, a run whose worker is gone is finished
    by this command.
    """
    with interruptible(), Session() as session:
        run_id = session.find(name)
        try:
            result = follow(session, run_id)
        except KeyboardInterrupt:
            note(f"run {run_id} is not over; `farm cancel` would stop it")
            if as_json:
                print_json(session.result(run_id))
            sys.exit(Verdict.INCOMPLETE.exit_code)
    exit_with(result, as_json=as_json)


@click.command()
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
def cancel(names: tuple[str, ...]) -> None:
    """Stop runs. What they have found is kept, and `farm retry` goes on from there."""
    with Session() as session:
        for run_id in [session.find(name) for name in names]:
            outcome = "stopped" if session.cancel(run_id) else "was already over"
            say(f"run {run_id} {outcome}: {session.result(run_id).verdict}")


def exit_detached(result: RunResult, *, as_json: bool) -> NoReturn:
    """Print the id of a run that goes on in the background, and exit with 0."""
    if as_json:
        print_json(result)
    else:
        say(result.run)
    note(f"follow it with `farm watch {result.run}`")
    sys.exit(0)
