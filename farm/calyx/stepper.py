"""Runs a part of one program's pipeline, and says how to run the rest."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from farm.artifacts import Artifacts
from farm.calyx.compilation import calyx_arguments, parse_flags, run_on_program
from farm.calyx.passes import Flags, PassCatalog, discover_passes
from farm.calyx.program import Program
from farm.calyx.source import Statement, parse_source
from farm.toolchain import Compiler, Runtime

# Calyx prints the attributes that are its own bookkeeping, and refuses to read them.
_INTERNAL = re.compile(
    r'@[A-Z_]+\b(?:\(\d+\))? *|<(?:"[A-Z_]+"=\d+(?:, )?)+>|"[A-Z_]+"=\d+, |, "[A-Z_]+"=\d+'
)
_HOLE = re.compile(r"(\w+)\[(?:go|done)\]")
_DONE_REGISTER = re.compile(r"(wrapper_\w+)\[done\] = .*\b(signal_reg\d*)\.out")
_START = re.compile(r"(\w+)\[go\] = (.*)")
_FINISHED = re.compile(r"(?<![!\w])(\w+)\[done\]")


@dataclass(frozen=True)
class Calyx:
    """A compiler with the passes that it has, and a place to run it."""

    compiler: Compiler
    catalog: PassCatalog
    runtime: Runtime
    artifacts: Artifacts


def open_calyx(compiler: Compiler, runtime: Runtime, artifacts: Artifacts) -> Calyx:
    """Asks the compiler for its passes. Raises UnsupportedError if it does not list them."""
    return Calyx(compiler, discover_passes(compiler, runtime), runtime, artifacts)


@dataclass(frozen=True)
class Stepper:
    """One program under one compiler and its flags."""

    calyx: Calyx
    program: Program
    calyx_flags: str = ""

    @cached_property
    def _flags(self) -> Flags:
        _, *flags = calyx_arguments(self.program, parse_flags(self.calyx_flags))
        return Flags(flags, self.calyx.catalog)

    @property
    def pipeline(self) -> list[str]:
        return self._flags.pipeline

    def run(self, passes: Sequence[str], backend: str, *more: str) -> str:
        """What Calyx prints. Raises BuildError."""
        calyx = self.calyx
        arguments = [self.program.file, *self._flags.running(passes), "-b", backend, *more]
        text = run_on_program(
            self.program, calyx.compiler, arguments, calyx.runtime, calyx.artifacts
        )
        return _INTERNAL.sub("", text)

    def source_after(self, count: int) -> str:
        """Source that Calyx can take up from, after that many passes. Raises BuildError.

        It imports nothing, since the passes have changed imported components too.
        """
        text = self.run(self._own(self.pipeline[:count]), "calyx", "-m", "project")
        # Calyx prints a double negation, and cannot read one.
        text = re.sub(r"(?<!!)(?:!!)+", "", text)
        if not (source := parse_source(text)):
            return text
        for block in source.root.walk():
            if block.text == "wires" and block.children:
                block.children = _in_order_of_use(block.children)
        return source.write(prune=False)

    def flags_for(self, passes: Sequence[str]) -> str:
        """The `--calyx-flags` that run just `passes`."""
        return shlex.join(self._flags.running(self._own(passes)))

    def _own(self, passes: Sequence[str]) -> list[str]:
        """The passes without `externalize`, where the farm appends that itself."""
        return [name for name in passes if name != "externalize" or not self.program.ports]


def _in_order_of_use(wires: list[Statement]) -> list[Statement]:
    """Sorts the groups. Calyx may print one before another that it starts, and cannot read that."""
    groups = {wire.name: wire for wire in wires if wire.kind == "group"}
    started = {
        group: [groups[n] for s in group.walk() for n in _HOLE.findall(s.text) if n in groups]
        for group in groups.values()
    }
    others = {group: [g for g in named if g is not group] for group, named in started.items()}
    try:
        return [*TopologicalSorter(others).static_order(), *(w for w in wires if w not in started)]
    except CycleError:
        return wires


def without_early_static_starts(text: str) -> str:
    """Takes one known fault out of a compiled program, to see whether anything else is wrong.

    No static group starts while the one before it clears the done register that they share. Nor
    does a `par` that holds such a group. Every other early transition stays.
    """
    if not (source := parse_source(text)):
        return text
    early = [start for part in source.definitions("component") for start in _early_starts(part)]
    return source.write(early, prune=False) if early else text


def _early_starts(component: Statement) -> Iterator[Statement]:
    registers = {m[1]: m[2] for s in component.walk() if (m := _DONE_REGISTER.match(s.text))}
    groups = {wire.name: wire for wire in component.within("wires")}

    def used_by(name: str) -> set[str]:
        if name in registers:
            return {registers[name]}
        inner = {m[1] for s in groups[name].walk() if (m := _START.match(s.text))}
        return {register for other in inner & groups.keys() for register in used_by(other)}

    for statement in component.walk():
        if (start := _START.match(statement.text)) and start[1] in groups:
            clearing = {registers.get(name) for name in _FINISHED.findall(start[2])}
            if clearing & used_by(start[1]):
                yield statement
