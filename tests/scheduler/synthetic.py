"""Plans of any shape, whose tasks do what a test tells them. All else is the real scheduler."""

import threading
from collections import defaultdict

from farm.calyx import Program
from farm.plan import BuildResult, Plan, PlannedLayer, SimulationResult, Task, Tile
from farm.toolchain import Compiler, raise_if_cancelled

BUILT = BuildResult(verilog="", binary="", key="", seconds=0, reused=False)


def simulated(cycles=10, status="done"):
    return SimulationResult(status=status, cycles=cycles, seconds=0, reused=False)


def synthetic_plan(request, seconds, memory_bytes=0):
    """One build, and a layer of one tile for each entry of `seconds`."""
    size = {"memory_bytes": memory_bytes}
    tasks = [Task(id="build", kind="build", label="build", seconds=1, **size)]
    tasks += [
        Task(id=name, kind="simulate", label=name, needs=("build",), seconds=estimate, **size)
        for name, estimate in seconds.items()
    ]
    return Plan(
        request=request,
        model=request.model,
        compiler=Compiler("/bin/true", "/nowhere", "0", "0"),
        target=request.target,
        programs={"build": Program(source="", memories=(), ports=True)},
        tiles={
            name: Tile(layer=name, program="build", bindings=(), cycle_limit=1, seconds=estimate)
            for name, estimate in seconds.items()
        },
        layers=tuple(PlannedLayer(name=name, baseline_key=name) for name in seconds),
        tasks=tuple(tasks),
    )


class Pipeline:
    """Stands in for `make_plan` and `run_task`."""

    def __init__(self):
        self.seconds = {"a": 1, "b": 3, "c": 2}
        self.memory_bytes = 0
        self.started = []
        self.script = defaultdict(list)
        """By `model:task`, what its next attempts do: return, raise, or wait for an event."""

    def make_plan(self, request, workspace, compiler):
        plan = synthetic_plan(request, self.seconds, self.memory_bytes)
        source = workspace.artifacts.put_bytes(b"source")
        plan.programs["build"] = Program(source=source, memories=(), ports=True)
        return plan

    def run_task(self, plan, task_id, needs, workspace):
        name = f"{plan.model}:{task_id}"
        assert needs == ({} if task_id == "build" else {"build": BUILT})
        self.started.append(name)
        action = self.script[name].pop(0) if self.script[name] else None
        if isinstance(action, Exception):
            raise action
        if isinstance(action, threading.Event):
            while not action.wait(0.02):
                raise_if_cancelled()
        elif action is not None:
            return action
        return BUILT if task_id == "build" else simulated()

    def block(self, name):
        self.script[name].append(event := threading.Event())
        return event
