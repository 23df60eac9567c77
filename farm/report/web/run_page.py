"""What the page of one run shows."""

import base64
from dataclasses import dataclass

from farm.artifacts import Artifacts, LostArtifactError, Workspace
from farm.report.web.charts import ErrorScale
from farm.report.web.pages import render, url
from farm.scheduler import current_result, measure_progress
from farm.store import (
    EMULATED,
    Database,
    Run,
    RunState,
    attachment,
    compare_figures,
    dashboard,
    load_areas,
)
from farm.verdict import EXACT, LayerResult, RunResult, Verdict, diagnoses

_LOG_BYTES = 16 << 10
_EMBEDDED_BYTES = 1 << 20
_FINDINGS = 24
# The table of layers says all that there is to say about these.
_NO_FINDING = (Verdict.PASS, Verdict.SLOWER, Verdict.INCOMPLETE, Verdict.CANCELLED)


@dataclass(frozen=True, kw_only=True)
class FindingView:
    """One failure on the page, with the end of its log."""

    layers: list[LayerResult]
    """Several, if they failed for one reason, such as a kernel that they share."""
    log: str
    log_cut: bool


@dataclass(frozen=True)
class DiagnosisView:
    """What blame, reduce and bisect have stored for a run."""

    blame: diagnoses.Blame | None
    reduction: diagnoses.Reduction | None
    bisection: diagnoses.Bisection | None


def run_page(database: Database, workspace: Workspace, run: Run, *, served: bool = True) -> str:
    """The HTML page of a run."""
    result, diagnosis = current_result(database, workspace, run), _diagnosis(database, run)
    live = run.state is not RunState.FINISHED
    with database.read() as connection:
        area = load_areas(connection, [run.id]).get(run.id)
        figures = compare_figures(connection, area) if area else []
        drift = dashboard.measure_drift(connection, [run.id]).get(run.id)
        progress = measure_progress(connection, [run]) if live else None
    groups = _group_failures(result)
    timed = [layer for layer in result.layers if layer.cycles]
    judged = result.verdict in EXACT and all(layer.baseline_cycles for layer in timed)
    culprits = [layer for layer in result.layers if layer.verdict is result.verdict]
    files = diagnosis.reduction.files if diagnosis.reduction else {}
    return render(
        "run",
        served=served,
        run=run,
        result=result,
        state=run.state if live and result.verdict is Verdict.INCOMPLETE else result.verdict,
        emulated=EMULATED in (run.target, result.target),
        progress=progress,
        baseline=sum(layer.baseline_cycles or 0 for layer in timed) if judged else None,
        accepted=result.verdict is Verdict.SLOWER and drift and not drift.slower_layers,
        reproduce=next((layer.reproduce for layer in culprits if layer.reproduce), run.command),
        most_cycles=max((max(t.cycles, t.baseline_cycles or 0) for t in timed), default=1),
        scale=ErrorScale.covering([result.tolerance, *(layer.error for layer in result.layers)]),
        findings=[_finding(layers, workspace.artifacts) for layers in groups[:_FINDINGS]],
        more_findings=len(groups[_FINDINGS:]),
        diagnosis=diagnosis,
        downloads={
            name: url("runs", run.id, "files", digest)
            if served
            else _embedded(workspace.artifacts, digest)
            for name, digest in files.items()
        },
        area=area,
        worse=[figure for figure in figures if figure.worse],
    )


def files_of(database: Database, workspace: Workspace, run: Run) -> dict[str, str]:
    """Names by digest of the artifacts that a run's page offers. No other is ever served."""
    diagnosis, names = _diagnosis(database, run), {}
    for position, layer in enumerate(current_result(database, workspace, run).layers):
        if layer.log:
            names[layer.log] = f"layer-{position}.log"
        names |= {wave: f"layer-{position}.{tile}.fst" for tile, wave in enumerate(layer.waves)}
    for effect in diagnosis.blame.effects if diagnosis.blame else ():
        names[effect.before] = f"before-{effect.position}.futil"
        if effect.after:
            names[effect.after] = f"after-{effect.position}.futil"
    if diagnosis.reduction:
        names |= {digest: name for name, digest in diagnosis.reduction.files.items()}
    return names


def _diagnosis(database: Database, run: Run) -> DiagnosisView:
    with database.read() as connection:
        return DiagnosisView(
            attachment(connection, run.id, diagnoses.BLAME, diagnoses.Blame),
            attachment(connection, run.id, diagnoses.REDUCTION, diagnoses.Reduction),
            attachment(connection, run.id, diagnoses.BISECTION, diagnoses.Bisection),
        )


def _group_failures(result: RunResult) -> list[list[LayerResult]]:
    groups: dict[object, list[LayerResult]] = {}
    for layer in result.layers:
        if layer.verdict not in _NO_FINDING:
            reason = layer.name if layer.mismatches else (layer.verdict, layer.message, layer.log)
            groups.setdefault(reason, []).append(layer)
    return sorted(groups.values(), key=lambda layers: layers[0].verdict is not result.verdict)


def _finding(layers: list[LayerResult], artifacts: Artifacts) -> FindingView:
    if not layers[0].log:
        return FindingView(layers=layers, log="", log_cut=False)
    try:
        path = artifacts.path(layers[0].log)
        with path.open("rb") as stream:
            skipped = stream.seek(max(path.stat().st_size - _LOG_BYTES, 0))
            log = stream.read().decode(errors="replace").strip()
    except (LostArtifactError, OSError):
        return FindingView(layers=layers, log="(the log has left the store)", log_cut=False)
    return FindingView(layers=layers, log=log, log_cut=skipped > 0)


def _embedded(artifacts: Artifacts, digest: str) -> str | None:
    try:
        path = artifacts.path(digest)
        if path.stat().st_size > _EMBEDDED_BYTES:
            return None
        encoded = base64.b64encode(path.read_bytes()).decode()
    except (LostArtifactError, OSError):
        return None
    return f"data:application/octet-stream;base64,{encoded}"
