"""How each simulator builds a bench and runs it with cocotb, and how long that takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from farm.errors import InfrastructureError
from farm.targets.bench import MOST_SECONDS, bench_defines, build_in_icarus, refuse_if_slow
from farm.targets.target import SimulatorName
from farm.toolchain import Command, Runtime, VerilatorRecipe

_LOCATE = """
import json, sys, find_libpython, cocotb_tools.config as config
libpython = find_libpython.find_libpython()
print(json.dumps([sys.executable, libpython, str(config.libs_dir), str(config.share_dir)]))
"""
_installations: dict[str, "Installation"] = {}


class Installation(msgspec.Struct, frozen=True, array_like=True):
    """Where cocotb is, as a runtime's commands see it."""

    python: str
    libpython: str
    libraries: str
    share: str


def locate_cocotb(runtime: Runtime, folder: Path) -> Installation:
    key = f"{runtime.name} {runtime.identity}"
    if key not in _installations:
        outcome = runtime.run(Command(["python", "-c", _LOCATE], folder, seconds=120))
        try:
            _installations[key] = msgspec.json.decode(outcome.log, type=Installation)
        except msgspec.DecodeError as error:
            raise InfrastructureError(
                f"the toolchain's cocotb does not start; run `farm doctor`\n{outcome.log[-2000:]}"
            ) from error
    return _installations[key]


@dataclass(frozen=True)
class Simulator:
    """Icarus or Verilator, with cocotb loaded."""

    name: SimulatorName
    waves: bool = False
    open_signals: bool = False
    """Whether tests may reach any signal, which stops Verilator from optimizing them away."""

    def build(self, runtime: Runtime, folder: Path, top: str, sources: Sequence[str]) -> Path:
        if self.name == "icarus":
            return build_in_icarus(runtime, folder, top, sources, self.waves)
        defines = bench_defines(self.waves)
        cocotb = locate_cocotb(runtime, folder)
        options = ["--top-module", top, "--vpi", "--no-timing", "--timescale", "1ns/1ps", *defines]
        options += ["--x-assign", "fast", "--x-initial", "unique"]
        options += ["--public-flat-rw"] * self.open_signals + ["--trace-fst"] * self.waves
        recipe = VerilatorRecipe(
            verilator=tuple(options),
            compiler=("-O1", f"-DVM_TRACE={self.waves:d}", f"-DVM_TRACE_FST={self.waves:d}"),
            parts=("verilated_dpi", "verilated_vpi", *["verilated_fst_c"] * self.waves),
        )
        harness = f'#include "{cocotb.share}/lib/verilator/verilator.cpp"'
        linking = [f"-Wl,-rpath,{cocotb.libraries}", f"-L{cocotb.libraries}"]
        linking += ["-lcocotbvpi_verilator", *["-lz", "-llz4"] * self.waves]
        return recipe.build(runtime, folder, sources, harness, *linking)

    def command(
        self, runtime: Runtime, folder: Path, built: Path, top: str, modules: Sequence[str]
    ) -> Command:
        """Runs the test modules, which are in `folder`, and leaves results.xml there."""
        cocotb = locate_cocotb(runtime, folder)
        if self.name == "icarus":
            argv = ["vvp", "-n", "-M", cocotb.libraries, "-m", "libcocotbvpi_icarus", str(built)]
            argv.append("-fst" if self.waves else "-none")
        else:
            argv = [str(built), "+verilator+rand+reset+2", "+verilator+seed+1"]
        environment = {
            "PYGPI_PYTHON_BIN": cocotb.python,
            "LIBPYTHON_LOC": cocotb.libpython,
            "PYTHONPATH": ".",
            "COCOTB_TOPLEVEL": top,
            "COCOTB_TEST_MODULES": ",".join(modules),
            "COCOTB_RESULTS_FILE": "results.xml",
            "COCOTB_RANDOM_SEED": "1",
            "COCOTB_TRUST_INERTIAL_WRITES": f"{self.name == 'verilator':d}",
            "TOPLEVEL_LANG": "verilog",
        }
        return Command([*argv, "+DATA=first"], folder, readable=[built], environment=environment)


SLOWDOWN = {"icarus": 2000, "verilator": 50}
"""How many times slower than the Verilator target each is, with room to spare."""

# For both runs of a tile together. docs/cocotb.md has the measurement.
_SECONDS_PER_CYCLE = {"icarus": 300e-6, "verilator": 15e-6}
_SECONDS_PER_MAC = {"icarus": 25e-6, "verilator": 0.1e-6}


def estimate_seconds(simulator: SimulatorName, cycles: int, macs: int) -> float:
    """The time on one core."""
    return cycles * _SECONDS_PER_CYCLE[simulator] + macs * _SECONDS_PER_MAC[simulator]


def check_size(simulator: SimulatorName, cycles: int, macs: int) -> None:
    """Refuses a run that is too slow. `cycles` and `macs` are the sums over its tiles."""
    seconds = estimate_seconds(simulator, cycles, macs)
    remedy = "choose a --layer, or use --target verilator"
    if estimate_seconds("verilator", cycles, macs) <= MOST_SECONDS:
        remedy = f"add --simulator verilator, {remedy}"
    refuse_if_slow(seconds, cycles, f"cocotb on {simulator}", remedy)
