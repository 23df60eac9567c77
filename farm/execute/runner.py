"""Runs one task of a plan."""

import time
from collections.abc import Mapping
from functools import lru_cache

from msgspec import structs

from farm.artifacts import Workspace
from farm.calyx import compile_program, parse_flags
from farm.errors import BuildError, InputError
from farm.execute.build import build_design
from farm.execute.referencing import run_reference
from farm.execute.simulation import TileData
from farm.plan import REFERENCE_TASK, BuildResult, Plan, ReferenceResult, TaskResult, open_target
from farm.reference import Reference
from farm.toolchain import Runtime, open_runtime
from farm.verdict import Failure, verdict_of

_RUNTIME_SECONDS = 20


def run_task(
    plan: Plan, task_id: str, needs: Mapping[str, TaskResult], workspace: Workspace
) -> TaskResult:
    """What is the design's fault comes back as a value; only the lab's faults are raised."""
    try:
        return _run(plan, task_id, needs, workspace)
    except (BuildError, InputError) as error:
        log = (
            workspace.artifacts.put_bytes(error.log.encode())
            if isinstance(error, BuildError)
            else None
        )
        return Failure(verdict_of(error), str(error), log)


def load_reference(results: Mapping[str, TaskResult], workspace: Workspace) -> Reference:
    """The reference's tensors, or none where a plan has no reference or it did not finish."""
    result = results.get(REFERENCE_TASK)
    if isinstance(result, ReferenceResult):
        return workspace.artifacts.record(result.reference, Reference)
    return Reference({})


@lru_cache(maxsize=4)
def _recent_runtime(choice: str, period: float) -> Runtime:
    """Asking the engine takes longer than a cached task does, but it may come and go."""
    return open_runtime(choice)


def _run(
    plan: Plan, task_id: str, needs: Mapping[str, TaskResult], workspace: Workspace
) -> TaskResult:
    request, artifacts = plan.request, workspace.artifacts
    if plan.reference and task_id == REFERENCE_TASK:
        return run_reference(plan.reference, artifacts, request.cache)
    runtime = _recent_runtime(request.runtime, time.monotonic() // _RUNTIME_SECONDS)
    target = open_target(plan, workspace, runtime)
    if program := plan.programs.get(task_id):
        flags = parse_flags(request.calyx_flags)
        design = compile_program(program, plan.compiler, flags, runtime, artifacts, request.cache)
        built = build_design(design, target, artifacts, request.cache)
        return structs.replace(built, versions={**runtime.versions, "runtime": runtime.name})
    reference = load_reference(needs, workspace)
    if tile := plan.stress_tiles.get(task_id):
        reference = reference.under_stress(tile.layer)
    else:
        tile = plan.tiles[task_id]
    built_before = needs[tile.program]
    assert isinstance(built_before, BuildResult)
    bench = TileData(tile, plan.programs[tile.program], reference, artifacts)
    return bench.simulate(built_before, target, request.cache, request.window)
