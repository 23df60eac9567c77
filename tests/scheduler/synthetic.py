"""Plans of any shape, whose tasks do what a test tells them. All else is the real scheduler."""

import threading
from collections import defaultdict

from farm.calyx import Program
from farm.plan import Build, BuildResult, Plan, PlannedLayer, Simulate, SimulationResult, Task, Tile
from farm.targets import TargetSpec
from farm.toolchain import Compiler, raise_if_cancelled

BUILT = BuildResult(verilog="", binary="", key="", seconds=0, reused=False)


def simulated(cycles=10, status="done"):
    return SimulationResult(status=status, cycles=cycles, seconds=0, reused=False)


def synthetic_plan(request, seconds, source, memory_bytes):
    """One build, and a layer of one tile for each entry of `seconds`."""
    compiler, target = Compiler("/bin/true", "/nowhere", "0", "0"), TargetSpec(name=request.target)
    program = Program(source=source, memories=(), ports=True, file=request.model)
    build, size = Build(program=program, compiler=compiler), {"memory_bytes": memory_bytes}
    tasks = [Task(id="build", work=build, label="build", seconds=1, **size)]
    for name, estimate in seconds.items():
        tile = Tile(layer=name, program="build", bindings=(), cycle_limit=1, seconds=estimate)
        work, pool = Simulate(build=build, tile=tile), target.traits.pool
        tasks.append(
            Task(
                id=name,
                work=work,
                label=name,
                needs=("build",),
                seconds=estimate,
                pool=pool,
                **size,
            )
        )
    return Plan(
        request=request,
        model=request.model,
        compiler=compiler,
        target=request.target,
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
        source = workspace.artifacts.put_bytes(b"source")
        return synthetic_plan(request, self.seconds, source, self.memory_bytes)

    def run_task(self, work, needs, context):
        build, task_id = (
            (work, "build") if isinstance(work, Build) else (work.build, work.tile.layer)
        )
        name = f"{build.program.file}:{task_id}"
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
