import sys

import click
import msgspec

from farm.cli.console import exit_with, follow, interruptible, print_columns, print_json
from farm.cli.options import request_options
from farm.cli.parameters import json_option
from farm.errors import CancelledError
from farm.execute import measure_area
from farm.fpga import KINDS
from farm.plan import Plan, Request
from farm.scheduler import Session
from farm.store import save_area
from farm.verdict import EXACT, Area, AreaReport


@click.command()
@request_options
@click.option(
    "--shell",
    type=click.Choice([name for name, kind in KINDS.items() if not kind.emulated]),
    help="Synthesize each kernel inside this board's shell, by default with its lanes.",
)
@json_option
def area(request: Request, shell: str | None, as_json: bool) -> None:
    """Synthesize MODEL's kernels with yosys, and record their size beside their cycles.

    MODEL is first checked as by `farm submit`, since the size of wrong hardware means nothing.
    """
    kind = KINDS[shell] if shell else None
    if kind and request.lanes is None:
        request = msgspec.structs.replace(request, lanes=kind.lanes)
    plans: list[Plan] = []
    try:
        with interruptible(), Session() as session:
            result = follow(session, session.submit(request, check=plans.append))
            if result.verdict not in EXACT:
                exit_with(result, as_json=as_json)
            with session.workspace.artifacts.in_use():
                report = measure_area(plans[0], result, session.workspace.artifacts, kind)
            with session.database.write() as connection:
                save_area(connection, report)
    except KeyboardInterrupt:
        raise CancelledError("the measurement was cancelled") from None
    if as_json:
        verdict = {"verdict": result.verdict, "total": report.total}
        print_json(msgspec.structs.asdict(report) | verdict)
    else:
        _print_report(report)
        click.echo(f"\n{report.tool}; run {report.run}: {result.verdict}")
    sys.exit(result.verdict.exit_code)


def _print_report(report: AreaReport) -> None:
    rows = [("cycles", "LUTs", "flip-flops", "DSPs", "block RAMs", "kernel of")]
    rows += [_row(k.cycles, k.area, ", ".join(k.layers)) for k in report.kernels]
    if len(report.kernels) > 1:
        rows.append(_row(sum(kernel.cycles for kernel in report.kernels), report.total, "all"))
    print_columns(rows, right=set(range(5)))


def _row(cycles: int, size: Area, label: str) -> tuple[str, str, str, str, str, str]:
    counts = f"{cycles:,}", f"{size.luts:,}", f"{size.flip_flops:,}", f"{size.dsps:,}"
    return *counts, f"{size.block_rams:g}", label
