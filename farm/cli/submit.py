from pathlib import Path

import click
from msgspec import structs

from farm.cli.following import (
    detach_option,
    exit_detached,
    exit_with,
    follow,
    here_option,
    interruptible,
    json_option,
)
from farm.cli.options import request_options
from farm.cli.run_files import (
    check_waves_path,
    outputs_option,
    waves_option,
    write_outputs,
    write_waves,
)
from farm.errors import CancelledError, FarmError, InputError
from farm.execute import check_outputs_path, parse_duration
from farm.plan import Plan, Request
from farm.scheduler import INTERACTIVE, LAST_PRIORITY, Session
from farm.verdict import Verdict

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
@detach_option
@here_option
@json_option
def submit(
    request: Request,
    outputs: Path | None,
    waves: Path | None,
    priority: int,
    time_limit: str | None,
    detach: bool,
    here: bool,
    as_json: bool,
) -> None:
    """Check MODEL in hardware against TVM.

    MODEL is a zoo name, a .relay, .onnx or Graph .json file, or a .futil file with --input and
    --expect. The exit code is 0 for a pass, 1 for a failure of the design, 2 for a refusal and 3
    for a run that could not be judged.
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
            run_id = session.submit(request, priority=priority, time_limit=seconds, check=check)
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
            click.echo(f"farm: {error}", err=True)
    if detach and result.verdict in (Verdict.INCOMPLETE, Verdict.PASS):
        exit_detached(result, as_json=as_json)
    exit_with(result, as_json=as_json)
