"""Reads a stored run back, with the compiler that it ran."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from msgspec import structs

from farm.artifacts import Artifacts, LostArtifactError, Workspace
from farm.diagnose import Case, case_of, failing_layers
from farm.errors import InfrastructureError, InputError
from farm.execute import local_compiler, require_reference, run_reference
from farm.plan import Plan
from farm.reference import Reference
from farm.scheduler.results import task_results
from farm.store import Database, Run, find_run, finished_result


@contextmanager
def stored_case(
    database: Database, workspace: Workspace, name: str, layer: str | None = None
) -> Iterator[Case]:
    """The smallest failing case of the run that `name` means, or that of `layer`."""
    with database.read() as connection:
        run = find_run(connection, name)
        result, results = finished_result(connection, run.id), task_results(connection, run.id)
    # A run with nothing to diagnose is refused before its files are looked for.
    failing_layers(result, layer)
    with stored_plan(run, workspace.artifacts) as plan:
        yield case_of(plan, results, result, _reference(plan, workspace.artifacts), layer)


@contextmanager
def stored_plan(run: Run, artifacts: Artifacts) -> Iterator[Plan]:
    if run.plan is None:
        raise InputError(f"run {run.id} was never planned, so it has no program; choose another")
    with artifacts.in_use(), ExitStack() as stack:
        try:
            plan = artifacts.record(run.plan, Plan)
            for digest in plan.artifacts():
                artifacts.path(digest)
            if run.compiler_bundle:
                here = local_compiler(plan.compiler, run.compiler_bundle, artifacts)
                plan = structs.replace(plan, compiler=stack.enter_context(here))
        except LostArtifactError as error:
            raise InfrastructureError(
                f"the store has lost the files of run {run.id}; repeat it with: {run.command}"
            ) from error
        yield plan


def _reference(plan: Plan, artifacts: Artifacts) -> Reference:
    """From the cache, or anew if `farm gc` took its tensors."""
    if plan.reference is None:
        return Reference({})
    return require_reference(run_reference(plan.reference, artifacts, reuse=True), artifacts)
