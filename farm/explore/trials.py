"""The task that runs random networks, and narrows each failure to a layer and to settings."""

import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct, structs

from farm.artifacts import Artifacts
from farm.diagnose import minimize
from farm.errors import CancelledError, FarmError, InfrastructureError
from farm.execute import Context, JudgedRun, Needs, local_compiler, run_plan
from farm.explore.known_faults import explain_run
from farm.explore.networks import case_family
from farm.explore.records import Finding
from farm.graph import detect_features
from farm.models import Model, save_graph
from farm.plan import BuildResult, Explore, RecordResult, Request, make_plan
from farm.toolchain import Budget, Compiler
from farm.verdict import EXACT, RunResult, Verdict, signature_of, verdict_of

_CASE = "case.json"


@dataclass(frozen=True)
class NetworkResult:
    """One run of a random network."""

    model: Model
    request: Request
    settings: tuple[str, ...]
    result: RunResult
    log: str
    checked: JudgedRun | None = None
    """None if the farm crashed, or refused the case."""
    known: str | None = None
    """The upstream fault that the failure is, once it has been narrowed."""

    @property
    def builds(self) -> set[str]:
        results = self.checked.results.values() if self.checked else ()
        return {result.key for result in results if isinstance(result, BuildResult)}

    @property
    def failed(self) -> bool:
        """Whether hardware was not exact. A random network need not be precise or varied."""
        if self.declined:
            return any(x.verdict not in (*EXACT, Verdict.UNSUPPORTED) for x in self.result.layers)
        return self.result.verdict not in EXACT

    @property
    def declined(self) -> set[str]:
        """The ops of the layers that a front end declined."""
        layers = self.checked.plan.layers if self.checked else ()
        return {op for layer in layers if layer.refusal for op in layer.ops}

    @property
    def of_hardware(self) -> bool:
        """Whether a design failed, and not TVM or the farm's planning."""
        return bool(self.result.layers) and self.result.verdict is not Verdict.REFERENCE_ERROR

    @property
    def signature(self) -> str:
        """What failures of one kind share. Where settings cause a wrong result, no op is in it."""
        ran = self.result.verdict in (Verdict.MISMATCH, Verdict.HANG)
        if not self.settings:
            schedule = f" ({self.request.schedule})" * (ran and not self.request.front_end)
            return f"{signature_of(self.result)}{schedule}"
        what = self.result.verdict if ran else signature_of(self.result)
        return f"{what} with {' '.join(self.settings)}"


@dataclass(frozen=True)
class NetworkRunner:
    """Runs networks under one compiler."""

    context: Context
    compiler: Compiler

    def run(self, model: Model, request: Request, settings: tuple[str, ...]) -> NetworkResult:
        request = structs.replace(request, calyx_flags=" ".join(settings))
        try:
            plan = make_plan(request, self.context.workspace, self.compiler, model)
            checked = run_plan(plan, self.context)
        except (CancelledError, InfrastructureError):
            raise
        except Exception as error:  # noqa: BLE001 (a crash of the farm on a valid network is a find)
            refused = isinstance(error, FarmError)
            result = RunResult(
                model=model.name,
                verdict=verdict_of(error) if isinstance(error, FarmError) else Verdict.BUILD_ERROR,
                message=str(error) if refused else f"the farm crashed: {error!r}",
            )
            return NetworkResult(model, request, settings, result, traceback.format_exc())
        result = checked.result
        logs = (layer.log for layer in result.layers if layer.verdict is result.verdict)
        log = next((self.context.artifacts.text(log) for log in logs if log), "")
        return NetworkResult(model, request, settings, result, log, checked)

    def narrow(self, trial: NetworkResult) -> NetworkResult:
        """A run of as little of the network, with as few settings, as fails in the same way."""
        trial = self._fewest_settings(self._one_part(trial))
        known = explain_run(trial.checked, trial.settings, self.context) if trial.checked else None
        return replace(trial, known=known)

    def _one_part(self, trial: NetworkResult) -> NetworkResult:
        result, graph = trial.result, trial.model.graph
        if not trial.of_hardware:
            for node in graph.nodes:
                part = graph.slice([node.output], cut_at=node.inputs)
                values = {n: v for n, v in trial.model.values.items() if n in part.sources}
                alone = self.run(replace(trial.model, graph=part, values=values), trial.request, ())
                if alone.result.verdict is result.verdict:
                    return alone
        elif trial.request.whole:
            # In one program, every later layer inherits the failure.
            apart = self.run(
                trial.model, structs.replace(trial.request, whole=False), trial.settings
            )
            if apart.result.verdict is result.verdict:
                return self._one_part(apart)
        else:
            failing = (layer for layer in result.layers if layer.verdict is result.verdict)
            request = structs.replace(trial.request, layer=next(failing).name)
            alone = self.run(trial.model, request, trial.settings)
            if alone.result.verdict is result.verdict:
                return alone
        return trial

    def _fewest_settings(self, trial: NetworkResult) -> NetworkResult:
        failing = {trial.settings: trial}

        def suffices(settings: list[str]) -> bool:
            other = self.run(trial.model, trial.request, tuple(settings))
            if other.result.verdict is trial.result.verdict:
                failing[other.settings] = other
            return other.settings in failing

        return failing[tuple(minimize(trial.settings, suffices))]


class FailedCase(Struct, frozen=True):
    """A failure, as the finding that it would start."""

    finding: Finding
    files: dict[str, str]
    """The artifacts that belong in the finding's folder, by name."""
    run: str = ""
    """The artifact that holds its `JudgedRun`, if hardware failed, which can be reduced."""


class FamilyReport(Struct):
    """The result of an `Explore` task, or the sum of several."""

    cases: int = 0
    passed: int = 0
    compared: int = 0
    builds: set[str] = set()
    covered: set[str] = set()
    """The ops and the features of the cases that passed."""
    failures: list[FailedCase] = []
    declined: int = 0

    def add(self, other: "FamilyReport") -> None:
        self.cases += other.cases
        self.passed += other.passed
        self.declined += other.declined
        self.compared += other.compared
        self.builds |= other.builds
        self.covered |= other.covered


def explore_family(work: Explore, needs: Needs, context: Context) -> RecordResult:
    """Runs a family's cases until its deadline. If it is stopped, it returns what it has seen."""
    report, broken = FamilyReport(), None
    family = case_family(work.seed, work.family, work.base, work.settings)
    with suppress(CancelledError), local_compiler(work.compiler, context.artifacts) as compiler:
        runner = NetworkRunner(context, compiler)
        for number, case in zip(range(*work.numbers), family, strict=False):
            # Other data or extents on hardware that has just failed would only repeat it.
            if (hardware := (case.recipe.steps, case.settings)) == broken:
                continue
            with Budget(work.deadline and work.deadline - time.time()) as budget:
                trial = runner.run(case.model(), case.request, case.settings)
            if budget.expired:
                break
            report.add(_counted(trial))
            if trial.failed:
                broken = hardware
                try:
                    trial = runner.narrow(trial)
                finally:
                    report.failures.append(_failed_case(trial, number, work, context.artifacts))
    return context.result(report)


def _counted(trial: NetworkResult) -> FamilyReport:
    if trial.failed:
        return FamilyReport(cases=1, builds=trial.builds)
    graph, compared = trial.model.graph, sum(layer.compared for layer in trial.result.layers)
    if trial.declined and not compared:
        return FamilyReport(cases=1, declined=1)
    covered = {node.op for node in graph.nodes} - trial.declined
    covered |= set() if trial.declined else detect_features(graph)
    return FamilyReport(1, 1, compared, trial.builds, covered)


def _failed_case(
    trial: NetworkResult, number: int, work: Explore, artifacts: Artifacts
) -> FailedCase:
    result, folder = trial.result, Path(work.folder, f"case-{number}")
    request = structs.replace(trial.request, model=str(folder / _CASE))
    with artifacts.scratch() as scratch:
        save_graph(trial.model, scratch / _CASE)
        (scratch / "case.log").write_text(f"{request.command()}\n{result.message}\n\n{trial.log}")
        files = {path.name: artifacts.put_file(path) for path in scratch.iterdir()}
    finding = Finding(
        signature=trial.signature,
        verdict=result.verdict,
        message=result.message,
        cases=(number,),
        settings=trial.settings,
        known=trial.known,
        folder=str(folder),
        command=request.command(),
        request=request,
        reduced=not trial.of_hardware and len(trial.model.graph.nodes) == 1,
    )
    if not (trial.of_hardware and trial.checked):
        return FailedCase(finding, files)
    # This host's copy of the compiler will be gone.
    plan = structs.replace(trial.checked.plan.with_compiler(work.compiler), request=request)
    return FailedCase(
        finding, files, artifacts.put_record(structs.replace(trial.checked, plan=plan))
    )
