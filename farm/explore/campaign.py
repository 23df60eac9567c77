"""Runs random cases until the time is over, and keeps one small case for each kind of failure."""

import logging
import math
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from msgspec import structs

from farm.artifacts import Workspace
from farm.calyx import discover_passes
from farm.diagnose import files, reduce_model
from farm.errors import InfrastructureError, InputError
from farm.explore.networks import RandomNetwork, generate_cases
from farm.explore.records import Exploration, Finding
from farm.explore.settings import default_settings
from farm.explore.sketch import USABLE_OPS
from farm.explore.trials import NetworkResult, NetworkRunner
from farm.graph import FEATURES, detect_features
from farm.models import save_graph
from farm.plan import Request
from farm.reference import TvmProcess
from farm.toolchain import Budget, open_runtime, resolve_compiler
from farm.verdict import Verdict, worst

logger = logging.getLogger(__name__)

_PROGRESS_SECONDS = 60


def explore(
    workspace: Workspace,
    seed: int,
    seconds: float | None,
    *,
    base: Request | None = None,
    cases: int | None = None,
    folder: Path | None = None,
    until_interrupted: bool = False,
) -> Exploration:
    """`base` gives the compiler and the runtime. Findings are written in `folder`.

    With `until_interrupted`, Ctrl-C ends the hunt as the time limit would.
    """
    base = base or Request(model="random")
    compiler = resolve_compiler(base.calyx)
    catalog = discover_passes(compiler, open_runtime(base.runtime))
    settings = [setting.flags for setting in default_settings(catalog)]
    folder = (folder or workspace.home / "explore" / f"seed-{seed}").absolute()
    with workspace.artifacts.in_use(), TvmProcess(workspace.artifacts) as oracle:
        campaign = Campaign(NetworkRunner(workspace, compiler, oracle), seed, folder)
        with suppress(KeyboardInterrupt) if until_interrupted else nullcontext():
            campaign.run(islice(generate_cases(seed, base, settings), cases), seconds)
    return campaign.result()


@dataclass
class Campaign:
    trials: NetworkRunner
    seed: int
    folder: Path
    _cases: int = 0
    _passed: int = 0
    _compared: int = 0
    _clock: Budget = field(default_factory=lambda: Budget(None))
    _builds: set[str] = field(default_factory=set)
    _covered: set[str] = field(default_factory=set)
    _findings: dict[tuple[str, str | None], Finding] = field(default_factory=dict)
    """By signature and known fault, so that a new failure cannot hide among the known ones."""

    def run(self, cases: Iterable[RandomNetwork], seconds: float | None) -> None:
        """A failure that is found in time is investigated, even if that takes longer."""
        broken, reported = None, 0.0
        limit = math.inf if seconds is None else seconds
        for number, case in enumerate(cases):
            # Other data or extents on hardware that has just failed would only repeat it.
            if (hardware := (case.recipe.steps, case.settings)) == broken:
                continue
            with Budget(limit - self._clock.elapsed) as budget:
                trial = self.trials.run(case.model(), case.request, case.settings)
            if budget.expired:
                break
            self._count(trial)
            if trial.failed:
                broken = hardware
                self._investigate(number, trial)
            if self._clock.elapsed > reported + _PROGRESS_SECONDS:
                reported = self._clock.elapsed
                logger.info("%s", self.result().summary)

    def result(self) -> Exploration:
        findings = tuple(self._findings.values())
        verdicts = [finding.verdict for finding in findings if not finding.known]
        return Exploration(
            seed=self.seed,
            verdict=worst(verdicts + [Verdict.PASS] * bool(self._passed)),
            cases=self._cases,
            passed=self._passed,
            builds=len(self._builds),
            compared=self._compared,
            seconds=self._clock.elapsed,
            findings=findings,
            uncovered_ops=tuple(op for op in USABLE_OPS if op not in self._covered),
            uncovered_features=tuple(name for name in FEATURES if name not in self._covered),
        )

    def _count(self, trial: NetworkResult) -> None:
        self._cases += 1
        self._builds |= trial.builds
        if not trial.failed:
            self._passed += 1
            self._compared += sum(layer.compared for layer in trial.result.layers)
            graph = trial.model.graph
            self._covered |= detect_features(graph) | {node.op for node in graph.nodes}

    def _investigate(self, number: int, trial: NetworkResult) -> None:
        try:
            trial = self.trials.narrow(trial)
        finally:
            # A failure is kept even if the work is stopped while it is being narrowed.
            kind = trial.signature, trial.known
            finding = self._findings[kind] = self._filed(self._findings.get(kind), number, trial)
        if trial.of_hardware and finding.cases == (number,) and not finding.known:
            self._findings[kind] = reduce_finding(finding, trial, self.trials)

    def _filed(self, earlier: Finding | None, number: int, trial: NetworkResult) -> Finding:
        if earlier:
            return structs.replace(earlier, cases=(*earlier.cases, number))
        logger.info("case %d: %s", number, trial.signature)
        return record_finding(trial, number, self.folder / f"case-{number}")


_CASE = "case.json"


def record_finding(trial: NetworkResult, number: int, folder: Path) -> Finding:
    result, path = trial.result, folder / _CASE
    command = structs.replace(trial.request, model=str(path)).command()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        save_graph(trial.model, path)
        (folder / "case.log").write_text(f"{command}\n{result.message}\n\n{trial.log}")
    except OSError as error:
        raise InfrastructureError(
            f"cannot write {folder}: {error.strerror}; choose another folder with --out"
        ) from error
    return Finding(
        signature=trial.signature,
        verdict=result.verdict,
        message=result.message,
        cases=(number,),
        settings=trial.settings,
        known=trial.known,
        folder=str(folder),
        command=command,
        reduced=not trial.of_hardware and len(trial.model.graph.nodes) == 1,
    )


def reduce_finding(finding: Finding, trial: NetworkResult, trials: NetworkRunner) -> Finding:
    folder = Path(finding.folder)
    try:
        reduced = reduce_model(
            structs.replace(trial.request, model=str(folder / _CASE)),
            trial.model,
            trials.workspace,
            compiler=trials.compiler,
            oracle=trials.oracle,
        )
    except InputError as error:
        logger.warning("case %d is left as it is: %s", finding.cases[0], error)
        return finding
    files.copy_artifacts(reduced.record.files, trials.workspace.artifacts, folder)
    command = structs.replace(reduced.request, model=str(folder / reduced.request.model)).command()
    return structs.replace(finding, command=command, reduced=True, passes=reduced.record.passes)
