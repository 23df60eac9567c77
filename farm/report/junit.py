"""JUnit XML: a test case for each cell and step of a job run, or for each layer of one run."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from farm.report.formats import explanation
from farm.store import CellReport, JobState, Report
from farm.verdict import Verdict

_NOT_XML = re.compile("[^\t\n\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_xml(report: Report) -> str:
    """A report as JUnit XML.

    Work that was cut short is an error, since CI shows a skip as green. Only the files of a suite
    that make no whole test are skipped.
    """
    cases = list(_job_cases(report) if report.job else _run_cases(report, report.cells[0]))
    seconds = (report.finished or report.created) - report.created
    return junit_document(report.title, cases, report.created, seconds)


def junit_document(title: str, cases: list[Element], created: float, seconds: float) -> str:
    """One suite of test cases, which started at the timestamp `created`."""
    totals = {
        "tests": str(len(cases)),
        "failures": str(sum(case.find("failure") is not None for case in cases)),
        "errors": str(sum(case.find("error") is not None for case in cases)),
        "skipped": str(sum(case.find("skipped") is not None for case in cases)),
        "time": f"{seconds:.3f}",
    }
    root = Element("testsuites", totals, name="calyx-farm")
    started = f"{datetime.fromtimestamp(created, UTC):%Y-%m-%dT%H:%M:%S}"
    suite = SubElement(root, "testsuite", totals, timestamp=started)
    suite.set("name", _text(title))
    for case in cases:
        case.set("classname", _text(title))
        suite.append(case)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _job_cases(report: Report) -> Iterator[Element]:
    for cell in report.cells:
        yield _cell_case(cell.cell, report, cell)
        yield from _skipped_cases(cell, f"{cell.cell}: ")
    for step in report.steps:
        yield junit_case(step.name, step.seconds, step.verdict, step.message, step.details)
    if report.unsubmitted or report.state is not JobState.FINISHED:
        message = f"the job run is {report.state}, and {report.unsubmitted} cells have no run"
        yield junit_case("job run", 0, Verdict.INCOMPLETE, message, ())


def _run_cases(report: Report, cell: CellReport) -> Iterator[Element]:
    layers = cell.result.layers
    for layer in layers:
        lines = [f"cycles: {layer.cycles}", f"elements compared: {layer.compared}"]
        if layer.verdict is not Verdict.PASS:
            lines += _facts(report, cell, layer.reproduce or cell.reproduce)
        lines += (note for note in cell.result.notices if note.startswith(f"{layer.name}: "))
        yield junit_case(layer.name, layer.seconds, layer.verdict, layer.message, lines)
    yield from _skipped_cases(cell, "")
    if not any(layer.verdict is cell.verdict for layer in layers):
        yield _cell_case("run", report, cell)


def _skipped_cases(cell: CellReport, prefix: str) -> Iterator[Element]:
    for name, reason in cell.result.not_run.items():
        yield skipped_case(prefix + name, f"not run, {reason}")


def skipped_case(name: str, message: str) -> Element:
    case = Element("testcase", name=_text(name), time="0.000")
    SubElement(case, "skipped", message=_text(message))
    return case


def _cell_case(name: str, report: Report, cell: CellReport) -> Element:
    result = cell.result
    lines = [f"cycles: {result.cycles}", *_facts(report, cell, cell.reproduce), *result.notices]
    lines += [explanation(layer) for layer in result.layers if layer.verdict is not Verdict.PASS]
    return junit_case(name, cell.seconds, cell.verdict, result.message, lines)


def _facts(report: Report, cell: CellReport, command: str) -> Iterator[str]:
    yield f"run: {cell.run}"
    if cell.result.target:
        yield f"target: {cell.result.target}"
    if group := report.failure_of(cell.run):
        yield f"{group.status} failure: {group.signature}"
    if cell.diagnosis:
        yield f"diagnosis: {cell.diagnosis}"
    yield f"reproduce with: {command}"


def junit_case(
    name: str, seconds: float, verdict: Verdict, message: str, lines: Iterable[str]
) -> Element:
    """A test case, which is a failure if the verdict's exit code is 1, and else may be an error."""
    case = Element("testcase", name=_text(name), time=f"{seconds:.3f}")
    if verdict is Verdict.PASS:
        body = SubElement(case, "system-out")
    else:
        kind = "failure" if verdict.exit_code == 1 else "error"
        body = SubElement(case, kind, type=verdict.value, message=_text(message or verdict.value))
    body.text = _text("\n".join(filter(None, [message, *lines])))
    return case


def _text(text: str) -> str:
    """Text with its control characters spelled out, since XML cannot hold them even escaped."""
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
