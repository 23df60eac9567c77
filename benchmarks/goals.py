"""The goals for speed, each beside its baseline in one run. It needs two idle cores.

    .venv/bin/python -m benchmarks.goals RELEASE [vgg16] [suite] [lenet] [planning]

RELEASE is a checkout of the release to compare with, after `make .venv/installed` there.
The two take turns, and each figure is the median of its rounds.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TypeVar

import numpy as np

from benchmarks.clocks import Timed, timed
from benchmarks.rates import VGG16_MACS
from benchmarks.suites import bare_script_seconds, write_suite
from farm.graph import GraphBuilder
from farm.models import Model, save_graph
from farm.models.zoo import Layers
from tests.support import ROOT

Sample = TypeVar("Sample")

TESTS = 100
RELEASE_TESTS = 6
"""The release builds each test alone, so a few give its cost for each."""
LAYERS = 300
_TVM_SECONDS = """
from benchmarks.rates import ZOO, tvm_integer_seconds
print(tvm_integer_seconds(ZOO["vgg16"]()))
"""


@dataclass(frozen=True)
class Checkout:
    """One version of the farm."""

    root: Path

    def farm(self, home: Path, *arguments: object) -> Timed:
        return timed(self.root / ".venv/bin/farm", home, *map(str, arguments))

    def submit(self, home: Path, model: object, runtime: str, *options: str) -> Timed:
        run = self.farm(home, "submit", model, "--runtime", runtime, "--json", *options)
        assert run.result["verdict"] == "pass", run.result["message"]
        return run

    def tvm_seconds(self) -> float:
        """The CPU time of its integer run of VGG-16 in TVM, without compiling."""
        argv = [self.root / ".venv/bin/python", "-c", _TVM_SECONDS]
        environment = {"TVM_NUM_THREADS": "1"}
        return float(subprocess.check_output(argv, cwd=self.root, env=environment))


TODAY = Checkout(ROOT)


@contextmanager
def empty_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def in_turns(
    release: Checkout, rounds: int, measure: Callable[[Checkout, Path], Sample]
) -> list[list[Sample]]:
    """The release's samples and today's, each from an empty home."""
    samples: list[list[Sample]] = [[], []]
    for _ in range(rounds):
        for checkout, own in zip((release, TODAY), samples, strict=True):
            with empty_folder() as home:
                own.append(measure(checkout, home))
    return samples


def row(label: str, before: float, now: float, goal: str = "") -> None:
    print(f"{label:<58}{before:>9.2f}{now:>9.2f}{now / before:>7.2f}  {goal}", flush=True)


def numpy_seconds() -> float:
    """One core's time for VGG-16's MACs in int64 `@`, on conv5's shapes in the faster layout."""
    random = np.random.default_rng(0)
    pixels, filters = (random.integers(-999, 999, (rows, 4608)) for rows in (196, 512))
    started = time.process_time()
    _ = pixels @ filters.T
    return (time.process_time() - started) * VGG16_MACS / (pixels.size * len(filters))


def vgg16(release: Checkout) -> None:
    def measure(checkout: Checkout, home: Path) -> list[float]:
        first, *again = (checkout.submit(home, "vgg16", "docker") for _ in range(3))
        return [first.seconds, first.peak_bytes / 1e9, median(run.cpu_seconds for run in again)]

    samples = in_turns(release, 2, measure)
    seconds, _, unchanged = np.median(samples, axis=1).T
    row("VGG-16 from empty caches, in Docker: seconds", *seconds, "a half")
    row("  the slowest round", *np.max(samples, axis=1)[:, 0])
    row("  GB, at most", *np.max(samples, axis=1)[:, 1], "2")
    numpy = median(numpy_seconds() for _ in range(3))
    row(f"  times NumPy's int64 @ on one core ({numpy:.1f} s)", *seconds / numpy, "below 1")
    old, new = release.tvm_seconds(), TODAY.tvm_seconds()
    row(f"  times the release's integer run in TVM ({old:.1f} CPU-s)", *seconds / old, "4.5")
    row(f"  times today's integer run in TVM ({new:.1f} CPU-s)", *seconds / new)
    row("VGG-16 unchanged: CPU-s", *unchanged, "a third")


def suite(release: Checkout) -> None:
    def for_each_test(checkout: Checkout, tests: Path, target: str) -> float:
        with empty_folder() as home:
            run = checkout.submit(home, tests, "native", "--target", target)
        return run.cpu_seconds / len(run.result["layers"])

    with empty_folder() as folder:
        write_suite(whole := folder / "whole", TESTS)
        (few := folder / "few").mkdir()
        for file in whole.glob(f"test[0-{RELEASE_TESTS - 1}].*"):
            shutil.copy(file, few)
        bare = bare_script_seconds(whole) / TESTS
        bare_few = bare_script_seconds(few) / RELEASE_TESTS
        print(f"{TESTS} small tests: times the CPU of a bare script ({1000 * bare:.0f} ms a test)")
        for old, new, goal in (("verilator", "verilator", "8"), ("cocotb", "icarus", "2")):
            before = for_each_test(release, few, old) / bare_few
            label = f"  --target {new}" + f" (the release: {old})" * (old != new)
            row(label, before, for_each_test(TODAY, whole, new) / bare, goal)


def lenet(release: Checkout) -> None:
    samples = in_turns(release, 3, lambda own, home: own.submit(home, "lenet", "docker").seconds)
    row("LeNet from empty caches, in Docker: seconds", *map(median, samples), "a half")


def write_dense_network(path: Path, widths: list[int]) -> Path:
    net = Layers(GraphBuilder())
    x = net.builder.input("input", (1, widths[0]))
    for number, width in enumerate(widths):
        x = net.relu(net.dense(f"dense{number}", x, width))
    save_graph(Model(path.stem, net.builder.finish(x)), path)
    return path


def planning(release: Checkout) -> None:
    """What each further layer costs `farm inspect`, which plans and does nothing else."""

    def milliseconds(widths: list[int]) -> Iterator[float]:
        def measure(checkout: Checkout, home: Path) -> float:
            one, whole = (
                checkout.farm(home, "inspect", write_dense_network(home / "dense.json", some))
                for some in (widths[:1], widths)
            )
            return 1000 * (whole.cpu_seconds - one.cpu_seconds) / (len(widths) - 1)

        return map(median, in_turns(release, 3, measure))

    row("Planning a dense layer: CPU-ms, all of one shape", *milliseconds([64] * LAYERS), "a fifth")
    row("  each of another shape", *milliseconds(list(range(64, 64 + LAYERS))))


def main() -> None:
    parts = {"vgg16": vgg16, "suite": suite, "lenet": lenet, "planning": planning}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("release", type=Path, help="a checkout of the release")
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    options = parser.parse_args()
    release = Checkout(options.release.resolve())
    if not (release.root / ".venv/bin/farm").exists():
        parser.error(f"{release.root} has no farm; run `make .venv/installed` there")
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(parts)}")
    for runtime in ("docker", "native"):
        in_turns(release, 1, lambda own, home, r=runtime: own.farm(home, "setup", "--runtime", r))
    print(f"{'':<58}{'release':>9}{'today':>9}{'ratio':>7}  goal")
    for name in options.parts or parts:
        parts[name](release)


if __name__ == "__main__":
    main()
