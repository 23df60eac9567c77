"""Runs requests in this process, with no queue and no stored run."""

from dataclasses import dataclass

from farm.artifacts import Workspace
from farm.execute import hardware_outputs, open_context, run_plan
from farm.plan import Plan, make_plan
from farm.verdict import RunResult


@dataclass
class Checked:
    plan: Plan
    results: dict
    result: RunResult
    workspace: Workspace

    def outputs(self):
        return hardware_outputs(self.plan, self.results, self.workspace.artifacts)


def check_plan(plan, workspace):
    with open_context(workspace) as context:
        run = run_plan(plan, context)
    return Checked(run.plan, run.results, run.result, workspace)


def check(request, workspace, model=None):
    return check_plan(make_plan(request, workspace, model=model), workspace)
