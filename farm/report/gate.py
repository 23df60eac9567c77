"""A gate's report as lines for the terminal, as Markdown, and as JUnit XML."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.explore import Finding
from farm.gate import CycleChange, GateReport
from farm.report.formats import count, duration, relative_change
from farm.report.junit import junit_case, junit_document, skipped_case
from farm.report.markdown import code_block, code_span, markdown_table
from farm.verdict import Verdict

_MOST_TEST_LINES = 80
_MOST_CYCLE_ROWS = 10


@dataclass(frozen=True)
class GateSection:
    """A part of the report, which the terminal and Markdown each lay out in their own way."""

    title: str
    lines: Sequence[str] = ()
    listing: Sequence[str] = ()
    """Text that keeps its layout."""
    table: Sequence[Sequence[str]] = ()
    """A header and rows, each a name and then numbers."""


def gate_sections(report: GateReport) -> Iterator[GateSection]:
    """The regressions, then the cycles, then all that does not count."""
    for finding in report.findings:
        yield GateSection("Regression", _facts(finding), _reduced_test(finding))
    if len(report.broken) > 1:
        yield GateSection("Broken by the change", _explained(report.broken))
    for title, sign in (("Cycles lost", 1), ("Cycles gained", -1)):
        if changes := [each for each in report.cycles if sign * (each.change - each.base) > 0]:
            yield GateSection(title, table=_cycles(changes))
    lists = {
        "Fixed by the change": _explained(report.fixed),
        "Failing under the base too, and not counted": _explained(report.shared),
        "Faults of the infrastructure": report.faults,
        "Not reached": _by_reason(report.not_reached),
        "Not run": _by_reason(report.not_run),
        "Notes": report.notices,
    }
    yield from (GateSection(title, lines) for title, lines in lists.items() if lines)
    header = ("stage", "same Verilog", "passed", "broken", "base fails too", "time")
    rows = [
        (s.name, *map(count, (s.identical, s.passed, s.broken, s.shared)), duration(s.seconds))
        for s in report.stages
    ]
    if rows:
        yield GateSection("Checked", table=[header, *rows])


def gate_markdown(report: GateReport) -> str:
    parts = [f"## Gate: {report.verdict}", code_span(report.summary)]
    for section in gate_sections(report):
        parts += [f"### {section.title}", "\n".join(f"- {code_span(x)}" for x in section.lines)]
        if section.listing:
            parts.append(code_block(section.listing))
        if section.table:
            header, *rows = section.table
            named = [(code_span(name), *numbers) for name, *numbers in rows]
            parts.append(markdown_table(header, named, right=set(range(1, len(header)))))
    return "\n\n".join(filter(None, parts)) + "\n"


def gate_junit(report: GateReport) -> str:
    """A case for the gate, each regression and each sound stage. What does not count is skipped."""
    cases = [junit_case("gate", report.seconds, report.verdict, report.summary, report.faults)]
    for found in report.findings:
        lines = (*_facts(found)[2:], *_reduced_test(found))
        message = found.message.partition("\n")[0]
        cases.append(junit_case(found.signature, 0, found.verdict, message, lines))
    for stage in report.stages:
        if not stage.broken and stage.passed + stage.identical:
            message = f"{stage.passed:,} passed, and {stage.identical:,} have the same Verilog"
            cases.append(junit_case(stage.name, stage.seconds, Verdict.PASS, message, ()))
    left_out = {
        "fails under the base too: ": report.shared,
        "not reached, since ": report.not_reached,
        "not run, ": report.not_run,
    }
    cases += (skipped_case(n, why + x) for why, named in left_out.items() for n, x in named.items())
    return junit_document("gate", cases, time.time() - report.seconds, report.seconds)


def _facts(finding: Finding) -> list[str]:
    lines = [finding.signature, *finding.message.splitlines()]
    if finding.passes:
        lines.append(f"to blame: {', '.join(finding.passes)}")
    lines.append(f"{'reduced test' if finding.reduced else 'not reduced'}: {finding.folder}")
    return [*lines, f"reproduce with: {finding.command}"]


def _reduced_test(finding: Finding) -> list[str]:
    """The reduced program's lines, unless there are too many to read in a report."""
    file = next(Path(finding.folder).rglob("reduced.futil"), None) if finding.reduced else None
    lines = file.read_text().splitlines() if file else []
    return lines if len(lines) <= _MOST_TEST_LINES else []


def _cycles(changes: list[CycleChange]) -> list[Sequence[str]]:
    """The largest changes, and the sum of the others."""
    changes = sorted(changes, key=lambda each: -abs(each.change - each.base))
    if rest := changes[_MOST_CYCLE_ROWS:]:
        sums = sum(each.base for each in rest), sum(each.change for each in rest)
        changes[_MOST_CYCLE_ROWS:] = [CycleChange(f"{len(rest):,} more", *sums)]
    rows = [
        (each.name, count(each.base), count(each.change), relative_change(each.base, each.change))
        for each in changes
    ]
    return [("test", "base", "change", "difference"), *rows]


def _explained(named: dict[str, str]) -> list[str]:
    return [f"{name}: {text.partition(chr(10))[0]}" for name, text in named.items()]


def _by_reason(named: dict[str, str]) -> list[str]:
    names = defaultdict(list)
    for name, reason in named.items():
        names[reason].append(name)
    return [f"{reason}: {'; '.join(found)}" for reason, found in names.items()]
