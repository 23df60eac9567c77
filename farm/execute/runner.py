"""The one function that runs a task, whoever drives it, and what it runs in."""

import copy
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeVar

from farm.artifacts import Artifacts, Workspace
from farm.errors import (
    BuildError,
    CancelledError,
    FarmError,
    InfrastructureError,
    InputError,
    ReferenceRunError,
)
from farm.execute.capacity import WorkerLimits
from farm.plan import (
    REFERENCE_TASK,
    Build,
    BuildBitstream,
    ComputeReference,
    Diagnose,
    Explore,
    PlaceAndRoute,
    RecordResult,
    ReduceProgram,
    ReferenceResult,
    RunPrograms,
    RunTogether,
    Simulate,
    Synthesize,
    TaskResult,
    TryPasses,
    Work,
)
from farm.reference import Reference, TvmProcess
from farm.targets import Target, TargetSpec
from farm.toolchain import Runtime, open_runtime
from farm.verdict import Failure, verdict_of

Needs = Mapping[str, TaskResult]
"""The results of other tasks, by their ids."""
_Record = TypeVar("_Record")

HANDLERS: dict[type[Work], str] = {
    ComputeReference: "farm.execute.runner:compute_reference",
    Build: "farm.execute.build:build",
    Simulate: "farm.execute.simulation:simulate",
    RunTogether: "farm.execute.sharing:run_together",
    Synthesize: "farm.execute.synthesis:synthesize",
    PlaceAndRoute: "farm.execute.synthesis:place_and_route",
    BuildBitstream: "farm.execute.bitstreams:build_bitstream",
    Diagnose: "farm.diagnose.diagnosis:diagnose",
    TryPasses: "farm.explore.columns:try_passes",
    Explore: "farm.explore.trials:explore_family",
    RunPrograms: "farm.explore.programs.batches:run_batch",
    ReduceProgram: "farm.explore.programs.reduction:reduce_program",
}
"""The function for each kind of work. They are named, since a search itself runs tasks."""

_RUNTIME_SECONDS = 20


@dataclass(frozen=True)
class Context:
    """What tasks use on the host that runs them. Threads may share it."""

    workspace: Workspace
    tvm: TvmProcess
    slots: int
    """How many cores the task may keep busy."""
    turns: dict[str, threading.Lock] = field(default_factory=lambda: defaultdict(threading.Lock))
    """A lock for each cache key, since many settings of a search give the same Verilog."""
    tools: Runtime | None = None
    """A runtime that stands in for whichever a task names."""

    @property
    def artifacts(self) -> Artifacts:
        return self.workspace.artifacts

    def runtime(self, choice: str) -> Runtime:
        return self.tools or _recent_runtime(choice, time.monotonic() // _RUNTIME_SECONDS)

    def target(self, spec: TargetSpec) -> Target:
        return spec.implementation.open(spec, self.workspace, self.runtime(spec.runtime))

    def working_in(self, folder: Path | None, tools: Runtime | None = None) -> "Context":
        """The same context, with its scratch folders inside `folder`."""
        workspace = copy.copy(self.workspace)
        workspace.artifacts = self.artifacts.working_in(folder)
        return replace(self, workspace=workspace, tvm=TvmProcess(workspace.artifacts), tools=tools)

    def cached_only(self) -> "Context":
        """A context in which a task raises NotCachedError as soon as it has work to do."""
        return self.working_in(None)

    def result(self, record: object) -> RecordResult:
        return RecordResult(self.artifacts.put_record(record))

    def record(self, result: TaskResult, kind: type[_Record]) -> _Record:
        """What a task returned through `result`. A failure is raised."""
        if isinstance(result, Failure):
            raise error_of(result)
        assert isinstance(result, RecordResult)
        return self.artifacts.record(result.record, kind)


@contextmanager
def open_context(workspace: Workspace, slots: int | None = None) -> Iterator[Context]:
    """A context with `slots` cores, or else all. Until it ends, `farm gc` spares what it uses."""
    with workspace.artifacts.in_use(), closing(TvmProcess(workspace.artifacts)) as tvm:
        yield Context(workspace, tvm, slots or WorkerLimits.from_environment().slots)


def run_task(work: Work, needs: Needs, context: Context) -> TaskResult:
    """Does a task's work. A fault of the design or of TVM is returned; one of the lab is raised."""
    try:
        result: TaskResult = resolve_name(HANDLERS[type(work)])(work, needs, context)
    except BuildError as error:
        log = context.artifacts.put_bytes(error.log.encode())
        return Failure(verdict_of(error), str(error), log)
    except (InputError, ReferenceRunError) as error:
        return Failure(verdict_of(error), str(error))
    return result


def error_of(failure: Failure) -> FarmError:
    """A task's failure as an error, for a caller that has no verdict to put it in."""
    kinds = InputError, BuildError, ReferenceRunError, CancelledError
    errors = (kind(failure.message) for kind in kinds)
    matching = (error for error in errors if verdict_of(error) is failure.verdict)
    return next(matching, InfrastructureError(failure.message))


def compute_reference(work: ComputeReference, needs: Needs, context: Context) -> TaskResult:
    started, known = time.monotonic(), context.tvm.cached(work.spec) if work.reuse else None
    if isinstance(reference := known or context.tvm.compute(work.spec), Failure):
        return reference
    stored, seconds = context.artifacts.put_record(reference), time.monotonic() - started
    return ReferenceResult(reference=stored, seconds=0 if known else seconds, reused=bool(known))


def load_reference(results: Needs, artifacts: Artifacts) -> Reference:
    """The reference's tensors, or none where a plan has no reference or it did not finish."""
    result = results.get(REFERENCE_TASK)
    if isinstance(result, ReferenceResult):
        return artifacts.record(result.reference, Reference)
    return Reference({})


@lru_cache(maxsize=4)
def _recent_runtime(choice: str, period: float) -> Runtime:
    """An open runtime. Asking the engine takes longer than a cached task, but it may go away."""
    return open_runtime(choice)
