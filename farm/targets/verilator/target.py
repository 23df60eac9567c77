"""Builds a design into one executable, and runs it."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal, Self

import msgspec
import numpy as np

from farm import verilog as verilog_reader
from farm.artifacts import Workspace
from farm.design import Design, Execution, Image, Stimulus
from farm.errors import InfrastructureError
from farm.hashing import hash_fields, hash_file
from farm.targets.hexfiles import read_hex, read_written, write_hex
from farm.targets.target import Capacity, Target, TargetSpec
from farm.targets.verilator.wrapper import TOP, write_wrapper
from farm.toolchain import MODEL, TRANSLATED, Command, ProcessResult, Runtime, VerilatorRecipe
from farm.verilog import tie_off_undriven

_SOURCES = Path(__file__).parent
# Under C++17, the C++ library comes with its strings compiled.
_LEAN_FLAGS = ("-std=gnu++17", "-fno-exceptions", "-fno-asynchronous-unwind-tables")
_QUICK_FLAGS = ("-O0", *_LEAN_FLAGS)
_FAST_FLAGS = ("-O2", "-march=native", "-funroll-loops", *_LEAN_FLAGS)


@cache
def _recipe(waves: bool, quick_build: bool) -> VerilatorRecipe:
    verilator = "--top-module", TOP, "--no-timing", "--x-assign", "fast", "--x-initial", "unique"
    tracing = f"-DVM_TRACE={waves:d}", f"-DVM_TRACE_FST={waves:d}"
    return VerilatorRecipe(
        verilator=(*verilator, *["--trace-fst"] * waves),
        compiler=(*(_QUICK_FLAGS if quick_build else _FAST_FLAGS), *tracing),
        parts=("verilated_fst_c",) * waves,
        header=(_SOURCES / "harness.h").read_text(),
        library=(_SOURCES / "harness.cpp").read_text(),
    )


def prepare_harness(runtime: Runtime) -> None:
    """Compile now what the first builds would otherwise wait for."""
    for quick_build in (False, True):
        _recipe(False, quick_build).support(runtime)


class VerilatorTarget(Target):
    """Two-state simulation in Verilator, on a harness that is built for speed."""

    def __init__(self, runtime: Runtime, waves: bool = False, quick_build: bool = False) -> None:
        self._runtime, self._waves, self._quick_build = runtime, waves, quick_build

    @classmethod
    def open(cls, spec: TargetSpec, workspace: Workspace, runtime: Runtime) -> Self:
        return cls(runtime, spec.waves is not None, spec.quick_build)

    @classmethod
    def capacity(cls, spec: TargetSpec, workspace: Workspace) -> Capacity:
        return Capacity(spec.name, takes_wide_lanes=True)

    def build_key(self, design: Design) -> str:
        identity = self._recipe(design).identity(self._runtime)
        return hash_fields("verilator", _sources_key(design), identity)

    def build(self, design: Design, folder: Path) -> Path:
        verilog, clock = _sources(design)
        (folder / "design.sv").write_text(verilog)
        libraries = ["-lz", "-llz4"] * self._waves
        return self._recipe(design).build(self._runtime, folder, ["design.sv"], clock, *libraries)

    def build_part(self, design: Design, folder: Path) -> Path:
        """C++ with the design's model and clock loop, under names that no other design has."""
        (verilog, clock), model = _sources(design), _model_name(design)
        (folder / "design.sv").write_text(verilog)
        self._recipe(design).translate(self._runtime, folder, ["design.sv"], model)
        part, loop = folder / f"{model}.cpp", clock.replace(MODEL, model)
        part.write_text(f'#include "{TRANSLATED}"\nnamespace run_{model} {{\n{loop}}}\n')
        return part

    def join_parts(self, parts: Sequence[Path], folder: Path) -> list[Path]:
        """One executable for all, since a small design costs GCC less than its headers do."""
        # Each model defines this, to warn of a second precompiled header. None of them has one.
        lines = [f'#undef VL_PCH_INCLUDED\n#include "{p.relative_to(folder)}"' for p in parts]
        lines.append("int main(int argc, char** argv) {")
        lines += (
            f'  if (!strcmp(argv[1], "{part.stem}")) return run_{part.stem}::main(argc, argv);'
            for part in parts
        )
        unit = "\n".join([*lines, "  return 1;", "}", ""])
        recipe = _recipe(self._waves, self._quick_build)
        return [recipe.compile(self._runtime, folder, unit)] * len(parts)

    def run(self, design: Design, built: Path, stimulus: Stimulus, folder: Path) -> Execution:
        first, last = stimulus.waves or (0, 0)
        plan = [f"{stimulus.cycle_limit} {first} {last} {design.ports:d}"]
        for memory in design.memories:
            image = stimulus.images[memory.name]
            plan.append(f"{memory.name} {memory.role} {len(image)} {memory.chunks}")
            if design.ports:
                image.tofile(folder / f"{memory.name}.bin")
            else:
                write_hex(folder / f"{memory.name}.dat", image, memory)
        (folder / "plan.txt").write_text("\n".join(plan) + "\n")

        size = sum(image.nbytes for image in stimulus.images.values())
        command = Command(
            [str(built), _model_name(design), "+DATA=."],
            folder,
            readable=[built],
            seconds=600 + stimulus.seconds,
            memory_bytes=(2 << 30) + 4 * size,
        )
        outcome = self._runtime.run(command)
        if unsettled := re.search(r"%Error: .*did not converge.*", outcome.log):
            fault = f"has a combinational loop that never settles: {unsettled[0]}"
            return Execution("fault", 0, outcome.seconds, fault=fault, log=outcome.log)
        status, cycles, fault = _read_result(folder, outcome)
        images = _read_memories(design, stimulus, folder)
        waves = folder / "waves.fst" if self._waves else None
        return Execution(
            status, cycles, outcome.seconds, images, fault, outcome.log, waves, read_written(folder)
        )

    def _recipe(self, design: Design) -> VerilatorRecipe:
        return _recipe(self._waves, self._quick_build or design.quick_build)


def _model_name(design: Design) -> str:
    """What picks the design in an executable that holds several."""
    return f"{MODEL}_{_sources_key(design)[:16]}"


def _sources(design: Design) -> tuple[str, str]:
    verilog = tie_off_undriven(design.verilog)
    return f"{verilog}\n{write_wrapper(design)}", (_SOURCES / "clock.cpp").read_text()


def _sources_key(design: Design) -> str:
    """A hash of all that `_sources` reads, which costs far less than those do."""
    return hash_fields(design.verilog, write_wrapper(design), design.memories, _edition())


@cache
def _edition() -> list[str]:
    files = __file__, _SOURCES / "clock.cpp", verilog_reader.__file__
    return [hash_file(Path(file)) for file in files]


def _read_result(
    folder: Path, outcome: ProcessResult
) -> tuple[Literal["done", "hang", "fault"], int, str]:
    """How the run ended. Only a whole result file counts, whatever the exit status says."""
    path = folder / "result.txt"
    lines = path.read_text(errors="replace").split("\n") if path.exists() else []
    if outcome.exit_code != 0 or lines[-1:] != ["end"]:
        raise InfrastructureError(
            f"the simulator ended with status {outcome.exit_code} and no result; "
            f"check free disk and memory\n{outcome.log[-2000:]}"
        )
    status = msgspec.convert(lines[0], Literal["done", "hang", "fault"])
    return status, int(lines[1]), " ".join(" ".join(lines[2:-1]).split())


def _read_memories(design: Design, stimulus: Stimulus, folder: Path) -> dict[str, Image]:
    images = {}
    for memory in design.memories:
        words = len(stimulus.images[memory.name])
        if memory.role == "input":
            continue
        if design.ports:
            image = np.fromfile(folder / f"{memory.name}.bin", np.uint32)
            images[memory.name] = image.reshape(words, memory.chunks)
        else:
            images[memory.name] = read_hex(folder / f"{memory.name}.out", memory, words)
    return images
