"""Plants single faults in the Verilog of zoo layers, and reports the share that the farm catches.

    .venv/bin/python -m benchmarks.faults [--per-kind 6] [--sample 0] [--seed 0] [--only TEXT]
        [--lanes 8]

A fault is caught if `farm submit --layer` would fail: on the model's generated data, or else on
the layer's stress data. A fault that is not caught is run beside the sound design on many more
kinds of data, weights included. If their outputs ever differ, it was `missed`. Otherwise there is
`no change`: no evidence says that it can change an output.
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
from msgspec import structs

from benchmarks.planting import KINDS, SELECTOR_FILE, Fault, find_faults, plant
from farm.artifacts import Workspace
from farm.calyx import compile_program
from farm.execute import TileData
from farm.execute.build import build_design
from farm.explore.networks import STYLES, stress_integers
from farm.graph import parse_dtype
from farm.lowering import TensorSlice
from farm.models import ZOO, Model
from farm.numerics import quantize, storage_type
from farm.plan import Request, make_plan
from farm.reference import Reference, TensorFacts, TvmProcess
from farm.targets.verilator.target import VerilatorTarget
from farm.toolchain import open_runtime

# With more, most faults would be in the lanes, which are all alike and easy to catch.
LANES = 8
OUTCOMES = ("caught", "by stress", "missed", "no change")


@dataclass(frozen=True)
class Subject:
    model: str
    layer: str
    schedule: str = "pipelined"
    up_to: str | None = None
    """A large network is cut off after this tensor, which changes no data before it."""

    def __str__(self) -> str:
        return f"{self.model} {self.layer} {self.schedule}"


SUBJECTS = (
    Subject("vgg-tiny", "conv1_1"),
    Subject("vgg-tiny", "conv4_2"),
    Subject("vgg-tiny", "pool2"),
    Subject("vgg-tiny", "fc8"),
    Subject("vgg-tiny", "conv5_1", "sequential"),
    Subject("vgg-tiny", "pool4", "sequential"),
    Subject("vgg-tiny", "fc7", "sequential"),
    Subject("mlp", "fc2"),
    Subject("mlp", "fc3", "sequential"),
    Subject("mlp", "softmax"),
    Subject("mlp", "softmax", "sequential"),
    Subject("mobilenet-v2", "features.0.0", up_to="features.0.2"),
    Subject("squeezenet", "features.3", up_to="features.3"),
)


class Planted(VerilatorTarget):
    repeatable = False
    fault = 0

    def run(self, design, built, stimulus, folder: Path):
        (folder / SELECTOR_FILE).write_text(f"{self.fault:x}\n")
        return super().run(design, built, stimulus, folder)


class Experiment:
    def __init__(
        self, subject: Subject, seed: int, lanes: int, workspace: Workspace, tvm: TvmProcess
    ) -> None:
        graph = ZOO[subject.model]()
        model = Model(subject.model, graph.slice([subject.up_to]) if subject.up_to else graph)
        options = {"layer": subject.layer, "schedule": subject.schedule, "seed": seed}
        request = Request(model=subject.model, lanes=lanes, **options)
        plan = make_plan(request, workspace, model=model)
        (self.program,) = plan.programs.values()
        self.work, self.artifacts = (
            [plan.simulations[name] for name in plan.tiles],
            workspace.artifacts,
        )
        self.tiles = list(plan.tiles.values())
        runtime = open_runtime("native")
        self.target = Planted(runtime)
        self.design = compile_program(self.program, plan.compiler, [], runtime, self.artifacts)
        self.generated = tvm.reference(plan.reference)
        # Tables and scalars are part of an op, and not data.
        constants = quantize(model.graph, parse_dtype(plan.format)).constants
        loads = (binding.load for tile in self.tiles for binding in tile.bindings)
        windows = (load for load in loads if isinstance(load, TensorSlice))
        self.operands = {w.tensor: w for w in windows if w.tensor not in constants}
        self.stressed = [
            self.generated.under_stress(subject.layer)
            for w in plan.simulations.values()
            if w.stress
        ]

    def run(self, faults: list[Fault]) -> Iterator[tuple[Fault, str]]:
        design = structs.replace(self.design, verilog=plant(self.design.verilog, faults))
        self.built = build_design(design, self.target, self.artifacts)
        for data in (self.generated, *self.stressed):
            assert not self.fails(0, data), "the design must pass while no fault acts"
        others, sound = self.other_data(), {}

        def differs(number: int, data: Reference) -> bool:
            if id(data) not in sound:
                sound[id(data)] = self.outputs(0, data)
            return self.outputs(number, data) != sound[id(data)]

        for number, fault in enumerate(faults, 1):
            if self.fails(number, self.generated):
                yield fault, "caught"
            elif any(self.fails(number, data) for data in self.stressed):
                yield fault, "by stress"
            else:
                yield fault, "missed" if any(differs(number, d) for d in others) else "no change"

    def simulate(self, number: int, data: Reference):
        self.target.fault = number
        for work in self.work:
            bench = TileData(work, data, self.artifacts)
            yield bench.simulate(self.built, self.target, reuse=False)

    def fails(self, number: int, data: Reference) -> bool:
        return any(
            result.status != "done" or any(c.mismatches for c in result.comparisons)
            for result in self.simulate(number, data)
        )

    def outputs(self, number: int, data: Reference) -> list:
        results = self.simulate(number, data)
        return [(r.status, [c.image for c in r.comparisons]) for r in results]

    def other_data(self) -> list[Reference]:
        """Each of `farm explore`'s styles, in all operands and in each alone."""
        generator, names = np.random.default_rng(0), tuple(self.operands)
        groups = dict.fromkeys([names, *((name,) for name in names)])

        def draw(name: str, style: str) -> TensorFacts:
            dtype, count = parse_dtype(self.operands[name].dtype), prod(self.operands[name].whole)
            raw = stress_integers(dtype, count, style, generator)
            return TensorFacts(raw=self.artifacts.put_array(raw.astype(storage_type(dtype))))

        return [
            Reference(self.generated.tensors | {name: draw(name, style) for name in group})
            for group in groups
            for style in STYLES
        ]


def sample(faults: list[Fault], per_kind: int, chooser: random.Random) -> list[Fault]:
    pools = ([fault for fault in faults if fault.kind == kind] for kind in KINDS)
    return [fault for pool in pools for fault in chooser.sample(pool, min(per_kind, len(pool)))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--per-kind", type=int, default=6, help="faults of each kind in a layer")
    parser.add_argument("--sample", type=int, default=0, help="seed of the choice of faults")
    parser.add_argument("--seed", type=int, default=0, help="seed of the generated data")
    parser.add_argument("--only", default="", help="only the layers whose names hold this")
    parser.add_argument("--lanes", type=int, default=LANES, help="1024 gives the wide lanes")
    options = parser.parse_args()
    workspace, counts = Workspace(), Counter()
    with closing(TvmProcess(workspace.artifacts)) as tvm:
        for subject in (s for s in SUBJECTS if options.only in str(s)):
            experiment = Experiment(subject, options.seed, options.lanes, workspace, tvm)
            chooser = random.Random(f"{options.sample}/{subject}")
            faults = sample(find_faults(experiment.design.verilog), options.per_kind, chooser)
            print(f"{subject}: {len(faults)} faults", flush=True)
            for fault, outcome in experiment.run(faults):
                counts.update([(fault.kind, outcome), ("all", outcome)])
                if outcome != "caught":
                    print(f"  {outcome}: {fault.kind}: {fault.description}", flush=True)
    print(f"\n{'kind':12}", *(f"{title:>12}" for title in (*OUTCOMES, "share")))
    for kind in (*KINDS, "all"):
        caught, missed = counts[kind, "caught"] + counts[kind, "by stress"], counts[kind, "missed"]
        share = f"{caught / (caught + missed):.1%}" if caught + missed else "-"
        print(
            f"{kind:12}", *(f"{counts[kind, outcome]:12}" for outcome in OUTCOMES), f"{share:>12}"
        )


if __name__ == "__main__":
    main()
