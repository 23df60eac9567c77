"""Which Calyx passes changed the programs of a stored run."""

from msgspec import Struct

from farm.artifacts import Workspace
from farm.calyx import Stepper, open_calyx, trace
from farm.plan import Plan
from farm.scheduler import stored_plan
from farm.store import Database, find_run
from farm.toolchain import open_runtime


class Changes(Struct, frozen=True, kw_only=True):
    run: str
    programs: int
    passes: dict[str, int]
    """Each pass that ran, in order, with the number of programs that it changed."""


def changes_in_run(database: Database, workspace: Workspace, name: str) -> Changes:
    with database.read() as connection:
        run = find_run(connection, name)
    with stored_plan(run, workspace.artifacts) as plan:
        passes = changing_passes(plan, workspace)
    return Changes(run=run.id, programs=len(plan.programs), passes=passes)


def changing_passes(plan: Plan, workspace: Workspace) -> dict[str, int]:
    """Each pass that a plan runs, in order, and how many of the plan's programs it changes."""
    calyx = open_calyx(plan.compiler, open_runtime(plan.request.runtime), workspace.artifacts)
    counts: dict[str, int] = {}
    for program in plan.programs.values():
        steps = trace(Stepper(calyx, program, plan.request.calyx_flags))
        changing = {step.name for step in steps if step.changed}
        for name in dict.fromkeys(step.name for step in steps):
            counts[name] = counts.get(name, 0) + (name in changing)
    return counts
