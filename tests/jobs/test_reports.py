from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from farm.report import junit_xml, markdown_summary
from farm.store import StepResult, run_report
from farm.store.job_runs import JobProgress, add_job_run, finish_job_run
from farm.verdict import Verdict
from tests.jobs.helpers import command, report_of
from tests.store.records import finished_run, layer, queued_run

ODD = "<b>a|b</b> `x` ``` *y* [z](z) @z \x1b[0m\n# & ]]>"


@pytest.fixture
def job_run(database):
    outcomes = {"good": Verdict.PASS, ODD: Verdict.MISMATCH, "late": Verdict.INCOMPLETE}
    step = StepResult(name="area", verdict=Verdict.BUILD_ERROR, message=ODD, details=("```", ODD))
    with database.write() as connection:
        job_run = add_job_run(connection, "nightly", cells=3)
        for cell, verdict in outcomes.items():
            part = layer(cell, 10, verdict, message=ODD, reproduce=f"farm submit {cell}")
            finished_run(connection, part, job="nightly", job_run=job_run, cell=cell)
        finish_job_run(connection, job_run, JobProgress(steps=(step,)))
    return job_run


def outcomes(report):
    suite = ElementTree.fromstring(junit_xml(report).encode()).find("testsuite")
    found = [(case.get("name"), case[0].tag, case[0].get("type")) for case in suite]
    tags = [tag for _, tag, _ in found]
    totals = [int(suite.get(name)) for name in ("tests", "failures", "errors")]
    assert totals == [len(tags), tags.count("failure"), tags.count("error")]
    return found


def test_junit_has_a_case_for_each_cell_and_step(database, job_run):
    assert outcomes(report_of(database, job_run)) == [
        ("good", "system-out", None),
        (ODD.replace("\x1b", r"\x1b"), "failure", "mismatch"),
        ("late", "error", "incomplete"),
        ("area", "failure", "build-error"),
    ]


def test_junit_is_not_green_for_what_is_unfinished(database):
    with database.write() as connection:
        job_run = add_job_run(connection, "nightly", cells=2)
        finished_run(connection, layer("a", 1), job="nightly", job_run=job_run, cell="a")
        live = run_report(connection, queued_run(connection))
    assert outcomes(report_of(database, job_run))[1:] == [("job run", "error", "incomplete")]
    assert outcomes(live) == [("run", "error", "incomplete")]


def test_one_run_is_reported_by_layer(database):
    with database.write() as connection:
        finished_run(connection, layer("a", 10), layer("b", 10))
        report = run_report(
            connection, finished_run(connection, layer("a", 10), layer("b", 12)).run
        )
    assert outcomes(report) == [("a", "system-out", None), ("b", "failure", "slower")]
    assert "| `b` | **slower** | 12 | +20.0% |" in markdown_summary(report)


def test_users_text_stays_text_in_markdown(database, job_run):
    text = markdown_summary(report_of(database, job_run))
    tokens = MarkdownIt().enable("table").parse(text)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {
        *("text", "code_inline", "strong_open", "strong_close")
    }
    assert not any("@z" in child.content for child in inline if child.type == "text")
    assert sum(token.type == "td_open" for token in tokens) == 3 * 5
    headings = [tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open"]
    assert [heading.split(":")[0] for heading in headings] == [
        *("`nightly`", "New failure", "Failing tests", "Not reached", "Cells", "`area`")
    ]


def test_the_terminal_gets_no_control_characters(job_run):
    for arguments in (["--job", "nightly"], ["--job", job_run[:6]], []):
        text = command("history", *arguments).stdout
        assert r"\x1b[0m\n#" in text
        assert "1 mismatch, 1 incomplete, 1 pass" in text
