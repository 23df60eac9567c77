"""A job run or a run as GitHub's Markdown, for a CI summary or a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence

from farm.report.formats import explanation, relative_change
from farm.store import EMULATED, CellReport, JobState, Report
from farm.verdict import Verdict

_CELLS_NAMED = 10


def markdown_summary(report: Report) -> str:
    """A report as Markdown, with the failures first."""
    parts = [f"## {code_span(report.title)}: {report.verdict}", _outline(report)]
    parts += _failures(report)
    if tests := [(cell, test) for cell in report.cells for test in cell.result.failed_tests]:
        lines = (
            f"- {code_span(cell.cell)}: {code_span(explanation(test))}" for cell, test in tests
        )
        parts += ["### Failing tests", "\n".join(lines)]
    if report.not_reached:
        parts += ["### Not reached", _unreached(report)]
    if report.job and report.cells:
        parts += ["### Cells", _cells(report.cells)]
    elif report.cells and report.cells[0].result.layers:
        parts += ["### Layers", _layers(report.cells[0])]
    for step in report.steps:
        parts += [f"### {code_span(step.name)}: {step.verdict}", code_span(step.message)]
        if step.details:
            parts.append(code_block(step.details))
    if notes := [(cell, note) for cell in report.cells for note in cell.result.notices]:
        parts += [
            "### Notes",
            "\n".join(f"- {code_span(c.cell)}: {code_span(n)}" for c, n in notes),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _outline(report: Report) -> str:
    state = "" if report.state is JobState.FINISHED else f" It is {report.state}."
    if report.job:
        return f"Job run `{report.job_run}`: {report.tally or 'no cells'}.{state}"
    (cell,) = report.cells
    target = f" on {code_span(cell.result.target)}" if cell.result.target else ""
    return f"Run `{cell.run}`{target}: {cell.result.cycles:,} cycles.{state}"


def _failures(report: Report) -> Iterator[str]:
    for group in report.failures:
        cells, shown = report.cells_of(group), report.example_of(group)
        names = ", ".join(code_span(cell.cell) for cell in cells[:_CELLS_NAMED])
        rest = len(cells) - _CELLS_NAMED
        lines = [f"- In {names}" + (f" and {rest} more" if rest > 0 else "")]
        lines.append(f"- {code_span(shown.result.message)}")
        if shown.diagnosis:
            lines.append(f"- Diagnosis: {code_span(shown.diagnosis)}")
        yield f"### {group.status.capitalize()} failure: {code_span(group.signature)}"
        yield "\n".join(lines)
        yield code_block([shown.reproduce])


def _unreached(report: Report) -> str:
    cells = (cell for cell in report.cells if cell.cell in report.not_reached)
    return "\n".join(
        f"- {code_span(cell.cell)}: {code_span(cell.result.message)}" for cell in cells
    )


def _cells(cells: Sequence[CellReport]) -> str:
    rows = [
        (
            code_span(cell.cell),
            _verdict(cell.verdict) + " (emulated)" * (cell.result.target == EMULATED),
            *_cycles(cell.result.cycles, cell.baseline_cycles),
            f"`{cell.run}`",
        )
        for cell in cells
    ]
    return markdown_table(
        ["Cell", "Verdict", "Cycles", "Against baseline", "Run"], rows, right={2, 3}
    )


def _layers(cell: CellReport) -> str:
    rows = [
        (
            code_span(layer.name),
            _verdict(layer.verdict) + " (view)" * layer.view,
            *_cycles(layer.cycles, layer.baseline_cycles),
            f"{layer.mismatches:,}" if layer.compared else "",
            "" if layer.error is None else f"{layer.error:.1e}",
        )
        for layer in cell.result.layers
    ]
    header = ["Layer", "Verdict", "Cycles", "Against baseline", "Mismatches", "Error"]
    return markdown_table(header, rows, right={2, 3, 4, 5})


def _cycles(cycles: int, baseline: int | None) -> tuple[str, str]:
    return (f"{cycles:,}", relative_change(baseline, cycles)) if cycles else ("", "")


def _verdict(verdict: Verdict) -> str:
    return verdict.value if verdict is Verdict.PASS else f"**{verdict}**"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]], right: set[int]) -> str:
    """A table of cells that are already Markdown. `right` has the columns to align right."""
    rule = ["--:" if index in right else "---" for index in range(len(header))]
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, rule, *rows))
    return "\n".join(f"| {line} |" for line in lines)


def code_span(text: str) -> str:
    """Text as a code span, the only place where it is safe from markup, links and mentions."""
    if not (text := _printable(text).strip()):
        return ""
    fence, pad = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}"


def code_block(lines: Iterable[str]) -> str:
    """Lines in a fence that none of them can close."""
    text = "\n".join(map(_printable, lines))
    return f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)
