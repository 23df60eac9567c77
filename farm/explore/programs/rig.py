"""Compiles, simulates and judges many generated programs at a time, and keeps nothing of them."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct, structs

from farm.artifacts import Artifacts, Workspace
from farm.calyx import Calyx, PassCatalog, Program, Stepper, trace
from farm.design import Memory, to_image
from farm.errors import BuildError, UnsupportedError
from farm.execute import (
    Context,
    Observation,
    compile_design,
    judge_simulation,
    local_compiler,
    run_task,
    write_test,
)
from farm.explore.language.interpreter import Answer, interpret
from farm.explore.language.printer import calyx_source
from farm.explore.language.tree import ProgramTree
from farm.plan import Binding, Bits, Build, BuildResult, Simulate, Tile
from farm.reference import Reference
from farm.targets import TargetSpec
from farm.toolchain import Compiler, Convoy, runaways_refused
from farm.verdict import Failure, Verdict
from farm.verilog import without_unused_modules

_NAME = "program"
_PATIENCE_SECONDS = 20, 3
"""For a compile that should take a hundredth of a second: at first, and once one has hung."""


class ProgramCase(Struct, frozen=True, dict=True):
    """A generated program, with the flags that it is compiled under."""

    specimen: ProgramTree
    settings: tuple[str, ...] = ()

    @cached_property
    def answer(self) -> Answer:
        """Raises IllDefinedError if it has none."""
        return interpret(self.specimen)

    @cached_property
    def source(self) -> str:
        return calyx_source(self.specimen)

    @property
    def flags(self) -> str:
        return " ".join(self.settings)

    @property
    def cycle_limit(self) -> int:
        """Room for a handshake around every step, and for a division of 64 bits in each."""
        slow = any(name in self.source for name in ("div_pipe", "sqrt"))
        return 100 + self.answer.steps * (60 if slow else 16)

    def simulation(self, compiler: Compiler, target: TargetSpec, artifacts: Artifacts) -> Simulate:
        memories, bindings = [], []
        for part in self.specimen.memories:
            kind: Literal["seq", "comb"] = "seq" if part.kind == "seq_mem" else "comb"
            memories.append(Memory(part.name, part.width, "free", part.shape, kind))
            images = (
                to_image(np.array(words, np.uint64), part.width)
                for words in (part.contents, self.answer.memories[part.name])
            )
            load, expect = (Bits(image=artifacts.put_array(i), shape=part.shape) for i in images)
            bindings.append(Binding(words=len(part.contents), load=load, expect=expect))
        source = artifacts.put_bytes(self.source.encode())
        program = Program(source=source, memories=tuple(memories), ports=False, quick_build=True)
        # Calyx does not always emit the same hardware for one program, so nothing is reused.
        build = Build(
            program=program, compiler=compiler, flags=self.flags, target=target, reuse=False
        )
        tile = Tile(
            layer=_NAME,
            program=_NAME,
            bindings=tuple(bindings),
            cycle_limit=self.cycle_limit,
            seconds=0.01,
            expected_cycles=self.answer.latency or None,
        )
        return Simulate(build=build, tile=tile)


class Rig:
    """Runs programs in Icarus, in a store of its own and with few containers."""

    def __init__(self, context: Context, runtime: str, folder: Path) -> None:
        self._convoy = Convoy(context.runtime(runtime), folder)
        self._context = Context(Workspace(folder), context.tvm, 1, tools=self._convoy)
        self._target = TargetSpec(name="icarus", runtime=runtime, needs_reset=True)
        self._patience = _PATIENCE_SECONDS[0]
        self.contained = self._convoy.name != "native"
        """Whether each call costs containers, however few its programs."""

    def observe(self, cases: Sequence[ProgramCase], compiler: Compiler) -> list[Observation]:
        def run(case: ProgramCase) -> Observation:
            work = self._simulation(case, compiler)
            return self._judged(work, self._verilog(work))

        return self._convoy.map(run, cases)

    def compare(
        self, cases: Sequence[ProgramCase], compiler: Compiler, base: Compiler | None
    ) -> list[tuple[Observation, Observation | None] | None]:
        """Each case under the compiler and under any base, or None if their Verilog is the same."""
        if base is None:
            return [(seen, None) for seen in self.observe(cases, compiler)]

        def run(case: ProgramCase) -> tuple[Observation, Observation | None] | None:
            ours, theirs = self._simulation(case, compiler), self._simulation(case, base)
            new, old = self._verilog(ours), self._verilog(theirs)
            if isinstance(new, str) and new == old:
                return None
            return self._judged(ours, new), self._judged(theirs, old)

        return self._convoy.map(run, cases)

    def changing_passes(
        self, cases: Sequence[ProgramCase], compiler: Compiler, catalog: PassCatalog
    ) -> set[str]:
        """The passes that change at least one of the programs."""
        calyx = Calyx(compiler, catalog, self._convoy, self._context.artifacts)

        def run(case: ProgramCase) -> set[str]:
            program = self._simulation(case, compiler).build.program
            try:
                return {s.name for s in trace(Stepper(calyx, program, case.flags)) if s.changed}
            except (BuildError, UnsupportedError):
                return set()

        return set().union(*self._convoy.map(run, cases))

    def _simulation(self, case: ProgramCase, compiler: Compiler) -> Simulate:
        return case.simulation(compiler, self._target, self._context.artifacts)

    def _verilog(self, work: Simulate) -> str | Failure:
        started = time.monotonic()
        try:
            with runaways_refused(self._patience):
                verilog = compile_design(work.build, self._context).verilog
        except BuildError as error:
            if time.monotonic() - started > self._patience:
                self._patience = _PATIENCE_SECONDS[1]
            return Failure(Verdict.BUILD_ERROR, str(error))
        return self._context.artifacts.put_bytes(without_unused_modules(verilog).encode())

    def _judged(self, work: Simulate, verilog: str | Failure) -> Observation:
        if isinstance(verilog, Failure):
            return judge_simulation(_NAME, work, verilog)
        # A lock of its own for each build, since a thread that waited for one would hold its turn.
        context = replace(self._context, turns=defaultdict(threading.Lock))
        result = run_task(structs.replace(work.build, verilog=verilog), {}, context)
        if isinstance(result, BuildResult):
            result = run_task(work, {_NAME: result}, context)
        return judge_simulation(_NAME, work, result)


def write_case(case: ProgramCase, compiler: Compiler, context: Context, stem: Path) -> None:
    """Writes STEM.futil, STEM.futil.data and STEM.expect."""
    with context.artifacts.scratch() as folder:
        artifacts = Artifacts(folder)
        write_test(
            case.simulation(compiler, TargetSpec(), artifacts), Reference({}), artifacts, stem
        )


@contextmanager
def open_rig(
    context: Context, runtime: str, compiler: Compiler, base: Compiler | None = None
) -> Iterator[tuple[Rig, Compiler, Compiler | None]]:
    """A rig, and the compilers as this host has them."""
    artifacts = context.artifacts
    with artifacts.scratch() as folder, ExitStack() as stack:
        compiler = stack.enter_context(local_compiler(compiler, artifacts))
        base = base and stack.enter_context(local_compiler(base, artifacts))
        yield Rig(context, runtime, folder), compiler, base
