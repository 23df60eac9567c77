"""How job runs and groups of failures look in a terminal."""

import click

from farm.cli.printing import marked, print_columns, say
from farm.report import count, relative_change
from farm.store import JobState, Report
from farm.verdict import Verdict


def print_report(report: Report) -> None:
    if report.cells:
        rows = [("run", "verdict", "cycles", "vs baseline", "cell")]
        for cell in report.cells:
            cycles = cell.result.cycles or None
            change = relative_change(cell.baseline_cycles, cycles)
            verdict = marked(cell.verdict, cell.result.target)
            rows.append((cell.run, verdict, count(cycles), change, cell.cell))
        print_columns(rows, right={2, 3})
        say()
    for group in report.failures:
        cells, shown = report.cells_of(group), report.example_of(group)
        others = f" and {len(cells) - 1} more" if len(cells) > 1 else ""
        say(f"{group.status} failure: {group.signature}")
        say(f"  in {shown.cell}{others}")
        say(f"  {shown.result.message}")
        if shown.diagnosis:
            say(f"  diagnosis: {shown.diagnosis}")
        say(f"  reproduce with: {shown.reproduce}")
    for cell in report.cells:
        if cell.cell in report.not_reached:
            say(f"{cell.cell}: {cell.result.message}")
        for notice in cell.result.notices:
            say(f"note: {cell.cell}: {notice}")
    for step in report.steps:
        say(f"{step.name}: {step.verdict}: {step.message}")
        for line in step.details:
            say(f"  {line}")
    color = "green" if report.verdict is Verdict.PASS else "red"
    click.secho(report.verdict, fg=color, bold=True, nl=False)
    state = "" if report.state is JobState.FINISHED else f" ({report.state})"
    say(f": {report.job}, {report.tally or 'no cells'}, job run {report.job_run}{state}")
