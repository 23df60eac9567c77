"""A job run or a single run, gathered as `farm run --json`, JUnit XML and Markdown show it."""

import sqlalchemy as sa
from msgspec import Struct

from farm.store.attachments import attachment, diagnosis_line
from farm.store.failures import UNREACHED, FailureGroup, failure_groups
from farm.store.job_runs import JobState, StepResult, get_job_run, tally
from farm.store.runs import Run, RunKind, RunState, get_run, load_result, runs_of_job, series_label
from farm.store.trends import baseline_totals
from farm.verdict import BISECTION, Bisection, RunResult, Verdict


class CellReport(Struct, frozen=True, kw_only=True):
    """One run in a report."""

    cell: str
    run: str
    verdict: Verdict
    baseline_cycles: int | None
    compiler_commit: str
    seconds: float
    diagnosis: str
    bisection: Bisection | None = None
    result: RunResult

    @property
    def reproduce(self) -> str:
        """The command that runs the first layer to blame, or else the whole cell."""
        culprits = (layer for layer in self.result.layers if layer.verdict is self.verdict)
        return next((layer.reproduce for layer in culprits if layer.reproduce), self.result.command)


class Report(Struct, frozen=True, kw_only=True):
    """A job run with its cells, steps and failure groups, or a single run in the same shape."""

    job: str | None
    job_run: str | None
    state: JobState
    verdict: Verdict
    message: str
    created: float
    finished: float | None
    counts: dict[Verdict, int]
    not_reached: tuple[str, ...]
    """The cells that were stopped before they had a verdict."""
    failures: tuple[FailureGroup, ...]
    steps: tuple[StepResult, ...] = ()
    cells: tuple[CellReport, ...]
    findings: tuple[CellReport, ...] = ()
    """Failures that the job's exploration found. They are in `failures`, and are no cells."""

    @property
    def title(self) -> str:
        return self.job or self.cells[0].cell

    @property
    def unsubmitted(self) -> int:
        """Cells that have no run yet."""
        return sum(self.counts.values()) - len(self.cells)

    @property
    def tally(self) -> str:
        return tally(self.counts)

    def cells_of(self, group: FailureGroup) -> list[CellReport]:
        return [cell for cell in (*self.cells, *self.findings) if cell.run in group.runs]

    def example_of(self, group: FailureGroup) -> CellReport:
        cells = sorted(self.cells_of(group), key=lambda cell: not cell.bisection)
        return next((cell for cell in cells if cell.diagnosis), cells[0])

    def failure_of(self, run: str) -> FailureGroup | None:
        return next((group for group in self.failures if run in group.runs), None)


def job_report(connection: sa.Connection, job_run_id: str) -> Report:
    job_run = get_job_run(connection, job_run_id)
    chosen = runs_of_job(connection, job_run_id)
    findings = runs_of_job(connection, job_run_id, RunKind.FINDING)
    cells = _cells(connection, chosen)
    return Report(
        job=job_run.job,
        job_run=job_run.id,
        state=job_run.state,
        verdict=job_run.verdict,
        message=job_run.message,
        created=job_run.created,
        finished=job_run.finished,
        counts=job_run.counts,
        not_reached=tuple(cell.cell for cell in cells if cell.verdict in UNREACHED),
        failures=tuple(failure_groups(connection, chosen + findings)),
        steps=job_run.steps,
        cells=cells,
        findings=_cells(connection, findings),
    )


def run_report(connection: sa.Connection, run_id: str) -> Report:
    run = get_run(connection, run_id)
    (cell,) = _cells(connection, [run])
    return Report(
        job=None,
        job_run=None,
        state=JobState.FINISHED if run.state is RunState.FINISHED else JobState.RUNNING,
        verdict=cell.verdict,
        message="",
        created=run.created,
        finished=run.finished,
        counts={cell.verdict: 1},
        not_reached=(cell.cell,) if cell.verdict in UNREACHED else (),
        failures=tuple(failure_groups(connection, [run])),
        cells=(cell,),
    )


def _cells(connection: sa.Connection, chosen: list[Run]) -> tuple[CellReport, ...]:
    totals = baseline_totals(connection, [run.id for run in chosen])
    cells = []
    for run in chosen:
        result = load_result(connection, run.id) or RunResult(
            run=run.id,
            model=run.model,
            verdict=Verdict.INCOMPLETE,
            message=f"the run is not over; see `farm watch {run.id}`",
            command=run.command,
        )
        cells.append(
            CellReport(
                cell=run.cell or series_label(run.command),
                run=run.id,
                verdict=result.verdict,
                baseline_cycles=totals.get(run.id),
                compiler_commit=run.compiler_commit,
                seconds=run.finished - run.started if run.started and run.finished else 0,
                diagnosis=diagnosis_line(connection, run.id) if run.signature else "",
                bisection=attachment(connection, run.id, BISECTION, Bisection),
                result=result,
            )
        )
    return tuple(cells)
