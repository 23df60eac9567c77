"""Runs one case, and narrows a failure down to the layer and the settings that cause it."""

import traceback
from dataclasses import dataclass, replace

from msgspec import structs

from farm.artifacts import Workspace
from farm.diagnose import minimize
from farm.errors import CancelledError, FarmError, InfrastructureError
from farm.execute import LocalRun
from farm.explore.known_faults import explain_run
from farm.models import Model
from farm.plan import BuildResult, Request, make_plan
from farm.reference import TvmProcess
from farm.toolchain import Compiler
from farm.verdict import EXACT, RunResult, Verdict, signature_of, verdict_of


@dataclass(frozen=True)
class NetworkResult:
    model: Model
    request: Request
    settings: tuple[str, ...]
    result: RunResult
    log: str
    checked: LocalRun | None = None
    """None if the farm crashed, or refused the case."""
    known: str | None = None
    """The upstream fault that the failure is, once it has been narrowed."""

    @property
    def builds(self) -> set[str]:
        results = self.checked.results.values() if self.checked else ()
        return {result.key for result in results if isinstance(result, BuildResult)}

    @property
    def failed(self) -> bool:
        """Random networks and stress data are not meant to be precise or lively."""
        return self.result.verdict not in EXACT

    @property
    def of_hardware(self) -> bool:
        """Whether a design failed, and not TVM or the farm's planning."""
        return bool(self.result.layers) and self.result.verdict is not Verdict.REFERENCE_ERROR

    @property
    def signature(self) -> str:
        """Where settings cause a wrong result, the op that happened to show it does not matter."""
        ran = self.result.verdict in (Verdict.MISMATCH, Verdict.HANG)
        if not self.settings:
            return f"{signature_of(self.result)}{f' ({self.request.schedule})' * ran}"
        what = self.result.verdict if ran else signature_of(self.result)
        return f"{what} with {' '.join(self.settings)}"


@dataclass(frozen=True)
class NetworkRunner:
    workspace: Workspace
    compiler: Compiler
    oracle: TvmProcess

    def run(self, model: Model, request: Request, settings: tuple[str, ...]) -> NetworkResult:
        request = structs.replace(request, calyx_flags=" ".join(settings))
        try:
            plan = make_plan(request, self.workspace, self.compiler, model)
            checked = self.oracle.check(plan, self.workspace)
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
        log = next((self.workspace.artifacts.text(log) for log in logs if log), "")
        return NetworkResult(model, request, settings, result, log, checked)

    def narrow(self, trial: NetworkResult) -> NetworkResult:
        """The result is a trial that was run, and that failed with the same verdict."""
        trial = self._fewest_settings(self._one_part(trial))
        known = explain_run(trial.checked, trial.settings, self.oracle) if trial.checked else None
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
