"""Plants faults in Calyx's passes, and reports the share that `farm gate` catches and blames.

    .venv/bin/python -m benchmarks.gate FOLDER [--half seen|unseen] [--faults 160] [--time 2m]

Witnesses decide what a fault can do, before the gate sees it. They are the tests that come with
Calyx's source. The gate gets bare binaries, so it runs none of them.

    silent     a witness gives a wrong result, or never ends
    crash      none does, but on one Calyx stops, never ends or writes invalid Verilog
    unproven   a witness's Verilog changes, and all results stay right
    no change  every witness's Verilog stays as it was

FOLDER keeps the build and every outcome, so a second command goes on where the first stopped.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import TypeVar

import msgspec

from benchmarks import mutants
from benchmarks.mutants import SOUND, TRACING, Mutant, compiler_with
from farm.artifacts import Workspace
from farm.calyx import discover_passes
from farm.diagnose.cases import Case, observe, simulations_to_rerun
from farm.errors import FarmError
from farm.execute import Context, Observation, open_context
from farm.plan import Request, make_plan
from farm.reference import Reference
from farm.toolchain import PINNED_VERSION, open_runtime, release_folder, resolve_compiler
from farm.verdict import Verdict
from farm.verilog import in_fixed_order

PLANTED = 400
EFFECTS = ("silent", "crash", "unproven", "no change")
_WITNESS_CYCLES = 3000
_WITNESS_BYTES = 150_000
_COMPILE_SECONDS = 5

Record = TypeVar("Record")


class Effect(msgspec.Struct):
    """The worst that a fault does to any witness, and to which."""

    kind: str
    witness: str = ""


class GateRun(msgspec.Struct):
    """What the gate made of one faulty compiler, and what that cost."""

    exit_code: int
    passes: list[str]
    """Those of its first finding that names any."""
    seconds: float
    cpu_seconds: float
    load: float


@dataclass(frozen=True)
class Witness:
    """A test that passes under the sound compiler."""

    path: Path
    case: Case
    verilog: str
    reached: frozenset[int]
    """The faults whose places the compiler passes on it."""


def kept(path: Path, kind: type[Record], make: Callable[[], Record]) -> Record:
    """The record in that file, which is made first if need be."""
    if not path.exists():
        record = make()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.encode(record))
    return msgspec.json.decode(path.read_bytes(), type=kind)


def compile_with(binary: Path, program: Path) -> subprocess.CompletedProcess[str]:
    limits = ["prlimit", f"--cpu={_COMPILE_SECONDS}", f"--as={2 << 30}"]
    argv = [*limits, binary, program, "-l", release_folder(PINNED_VERSION), "-b", "verilog"]
    return subprocess.run(argv, capture_output=True, text=True, check=False)


def witnesses(programs: list[Path], folder: Path, context: Context) -> Iterator[Witness]:
    sound = resolve_compiler(str(compiler_with(folder, SOUND)))
    for path in sorted(programs, key=lambda path: path.stat().st_size):
        traced = compile_with(compiler_with(folder, TRACING), path)
        if traced.returncode or len(traced.stdout) > _WITNESS_BYTES:
            continue
        options = {"target": "icarus", "runtime": "native", "cycle_limit": _WITNESS_CYCLES}
        request = Request(model=str(path), **options)
        try:
            plan = make_plan(request, context.workspace, sound)
        except FarmError:
            continue
        case = Case(
            simulations_to_rerun(plan.simulations), Reference({}), request, "", Observation()
        )
        if (seen := observe(case, context)).passed:
            reached = frozenset(map(int, re.findall(r"^reached (\d+)", traced.stderr, re.M)))
            limited = case.limited_to(10 * seen.cycles + 100)
            yield Witness(path, limited, in_fixed_order(traced.stdout), reached)


def effect_of(mutant: Mutant, tests: list[Witness], folder: Path, context: Context) -> Effect:
    found = [Effect("no change")]
    for witness in (each for each in tests if mutant.number in each.reached):
        binary = compiler_with(folder, mutant.number)
        compiled = compile_with(binary, witness.path)
        if compiled.returncode < 0:
            return Effect("crash", witness.path.name)
        if compiled.returncode:
            found.append(Effect("crash", witness.path.name))
        elif in_fixed_order(compiled.stdout) != witness.verilog:
            case = witness.case.compiled_by(resolve_compiler(str(binary)))
            verdict = observe(case, context).symptom.verdict
            if verdict in (Verdict.MISMATCH, Verdict.HANG):
                return Effect("silent", witness.path.name)
            found.append(
                Effect("unproven" if verdict is Verdict.PASS else "crash", witness.path.name)
            )
    return min(found, key=lambda effect: EFFECTS.index(effect.kind))


def run_gate(mutant: Mutant, folder: Path, limit: str) -> GateRun:
    """Runs the command as a user would, with the fault's number as its seed."""
    change, base = (compiler_with(folder, number) for number in (mutant.number, SOUND))
    argv = [Path(sys.executable).with_name("farm"), "gate", change, "--base", base, "--time", limit]
    argv += ["--seed", str(mutant.number), "--runtime", "native", "--no-reduce", "--json"]
    environment = os.environ | {"FARM_HOME": str(folder / "home")}
    started, used = time.monotonic(), _cpu_seconds()
    ended = subprocess.run(argv, env=environment, capture_output=True, text=True, check=False)
    seconds, cpu_seconds = time.monotonic() - started, _cpu_seconds() - used
    assert ended.stdout, ended.stderr
    (folder / f"gate-{mutant.number}.json").write_text(ended.stdout)
    named = [finding["passes"] for finding in json.loads(ended.stdout)["findings"]]
    passes = next(filter(None, named), [])
    return GateRun(ended.returncode, passes, seconds, cpu_seconds, os.getloadavg()[0])


def _cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def planted(folder: Path, seed: int) -> list[Mutant]:
    pipeline = discover_passes(resolve_compiler(), open_runtime("native")).default
    crate = mutants.fetch_sources(folder).with_name("calyx-opt")
    return mutants.build(folder, mutants.choose(crate, pipeline, seed, PLANTED))


def effects(faults: list[Mutant], folder: Path) -> dict[Mutant, Effect]:
    tops = (mutants.fetch_sources(folder) / top for top in ("tests/correctness", "examples"))
    programs = [
        file
        for top in tops
        for file in top.rglob("*.futil")
        if Path(f"{file}.data").exists() and file.with_suffix(".expect").exists()
    ]
    with open_context(Workspace(folder / "witnesses")) as context:
        tests = cache(lambda: list(witnesses(programs, folder, context)))

        def effect(fault: Mutant) -> Effect:
            return effect_of(fault, tests(), folder, context)

        return {
            fault: kept(folder / f"effects/own-{fault.number}.json", Effect, partial(effect, fault))
            for fault in faults
        }


def summary(runs: dict[Mutant, GateRun]) -> str:
    caught = {fault: run for fault, run in runs.items() if run.exit_code == 1}
    # A list of suspects is no answer, even with the right pass in it.
    named = sum(bool(r.passes) and set(r.passes) <= set(f.passes) for f, r in caught.items())
    seconds, cpu, load = (
        median(getattr(run, name) for run in runs.values())
        for name in ("seconds", "cpu_seconds", "load")
    )
    return (
        f"caught {len(caught)} of {len(runs)}, and named the pass of {named}; "
        f"medians: {seconds:.0f} s, {cpu:.0f} CPU-s, load {load:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=("seen", "unseen"), default="seen")
    parser.add_argument("--faults", type=int, default=160, help="how many, in both halves")
    parser.add_argument("--seed", type=int, default=0, help="of the choice, in a new folder")
    parser.add_argument("--time", default="2m", help="for each run of the gate")
    parser.add_argument("--effects", nargs="+", choices=EFFECTS, default=EFFECTS[:2])
    options = parser.parse_args()
    folder = options.folder.absolute()
    faults = kept(folder / "mutants.json", list[Mutant], partial(planted, folder, options.seed))
    found = effects([f for f in faults[: options.faults] if f.half == options.half], folder)
    print(dict(Counter(effect.kind for effect in found.values())))
    for kind in options.effects:
        runs = {}
        for fault in (fault for fault, effect in found.items() if effect.kind == kind):
            run = partial(run_gate, fault, folder, options.time)
            runs[fault] = kept(folder / f"gates/{fault.number}.json", GateRun, run)
            print(f"{fault} in {'/'.join(fault.passes)}: {runs[fault]}", flush=True)
        if runs:
            print(f"{kind}: {summary(runs)}", flush=True)


if __name__ == "__main__":
    main()
