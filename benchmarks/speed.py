"""The farm beside its baseline and beside TVM, in one run. It needs an idle machine.

.venv/bin/python -m benchmarks.speed [--runtime docker|native] [rates] [vgg16] [small] [batch]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.clocks import Timed, timed
from benchmarks.rates import VGG16_MACS, Rates, measure_rates
from farm.artifacts import Workspace
from farm.toolchain import resolve_compiler
from tests.support import FARM

RESNET_WEIGHTS = "hf:timm/resnet18.a1_in1k"


class Table:
    def __init__(self, rates: Rates, runtime: str) -> None:
        self._rates, self._runtime = rates, runtime
        print(
            f"\n{'farm submit, ' + runtime:<44}{'seconds':>8}{'GB':>6}"
            f"{'x baseline':>12}{'x TVM':>11}{'M MAC/s':>9}"
        )

    def submit(self, label: str, home: str, *arguments: str) -> Timed:
        """Baseline and TVM are one core's time for as many MACs, at the rates just measured."""
        run = timed(FARM, Path(home), "submit", *arguments, "--runtime", self._runtime, "--json")
        macs, simulating = run.result["macs"], run.result["simulation_seconds"]
        rate = f"{macs / simulating / 1e6:.0f}" if simulating else ""
        print(
            f"{label:<44}{run.seconds:>8.1f}{run.peak_bytes / 1e9:>6.1f}"
            f"{macs / self._rates.baseline / run.seconds:>12,.1f}"
            f"{run.seconds / (macs / self._rates.tvm):>11,.1f}{rate:>9}"
        )
        return run


def vgg16(table: Table, home: str) -> None:
    table.submit("vgg16, empty caches", home, "vgg16")
    table.submit("vgg16, builds cached, new data", home, "vgg16", "--seed", "1")
    table.submit("vgg16, unchanged", home, "vgg16")
    rebuilt = Path(home, "calyx")
    rebuilt.write_bytes(Path(resolve_compiler().path).read_bytes() + b"another build")
    rebuilt.chmod(0o755)
    table.submit("vgg16, new compiler, same hardware", home, "vgg16", "--calyx", str(rebuilt))


def small(table: Table, home: str) -> None:
    table.submit("lenet, empty caches", f"{home}/lenet", "lenet")
    table.submit(
        "resnet18, pretrained, empty caches", home, "resnet18", "--weights", RESNET_WEIGHTS
    )
    for command in ("--help", "runs"):
        print(f"{'farm ' + command:<44}{timed(FARM, Path(home), command).seconds:>8.1f}")


def batch(table: Table, home: str) -> None:
    runs = []
    for size in (1, 10):
        images = Path(home, f"batch{size}.npy")
        np.save(images, np.random.default_rng(0).normal(size=(size, 3, 224, 224)).astype("f4"))
        runs.append(table.submit(f"vgg16, batch of {size}", home, "vgg16", "--input", str(images)))
    one, ten = runs
    slower = ten.result["simulation_seconds"] / one.result["simulation_seconds"]
    print(
        f"10 against 1: {slower:.1f}x the simulation, "
        f"{ten.peak_bytes / one.peak_bytes:.2f}x the memory"
    )


def main() -> None:
    parts = {"vgg16": vgg16, "small": small, "batch": batch}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", default="docker", choices=["docker", "native"])
    parser.add_argument("parts", nargs="*", help="rates (always measured), " + ", ".join(parts))
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as home:
        timed(FARM, Path(home), "setup", "--runtime", options.runtime)
        rates = measure_rates(Workspace(Path(home)))
    print(f"{'':<44}{'M MACs per core-second':>24}{'x baseline':>12}")
    for label, rate in [
        ("baseline: sequential, fud's flags", rates.baseline),
        ("the same Verilog, the farm's harness", rates.harness),
        ("pipelined, the farm's harness", rates.farm),
        ("TVM's integer run", rates.tvm),
    ]:
        print(f"{label:<44}{rate / 1e6:>24,.3f}{rate / rates.baseline:>12,.0f}")
    print(
        f"The harness gains {rates.harness / rates.baseline:.0f}x and the schedule "
        f"{rates.farm / rates.harness:.0f}x. TVM is {rates.tvm / rates.farm:.1f}x as fast. "
        f"At the baseline's rate, VGG-16 takes {VGG16_MACS / rates.baseline / 86400:.1f} days."
    )
    table = Table(rates, options.runtime)
    for name, part in parts.items():
        if name in (options.parts or parts):
            with tempfile.TemporaryDirectory() as home:
                part(table, home)


if __name__ == "__main__":
    main()
