"""Runs a part of one program's pipeline, and says how to run the rest."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath

from farm.artifacts import Artifacts
from farm.calyx.compilation import calyx_arguments, parse_flags, write_sources
from farm.calyx.passes import Flags, PassCatalog, discover_passes
from farm.calyx.program import Program
from farm.toolchain import Compiler, Runtime, run_calyx

# Calyx prints the attributes that are its own bookkeeping, and refuses to read them.
_INTERNAL = re.compile(r"@[A-Z_]+\b(?:\(\d+\))? *")
GROUP = re.compile(r"^    (?:\S+ +)?group (\w+).*\n(?:      .*\n)*    \}\n", re.MULTILINE)
_GROUPS = re.compile(f"(?:{GROUP.pattern})+", re.MULTILINE)
_HOLE = re.compile(r"(\w+)\[(?:go|done)\]")


@dataclass(frozen=True)
class Calyx:
    """A compiler with the passes that it has, and a place to run it."""

    compiler: Compiler
    catalog: PassCatalog
    runtime: Runtime
    artifacts: Artifacts


def open_calyx(compiler: Compiler, runtime: Runtime, artifacts: Artifacts) -> Calyx:
    """Raises UnsupportedError if the compiler does not list its passes."""
    return Calyx(compiler, discover_passes(compiler, runtime), runtime, artifacts)


@dataclass(frozen=True)
class Stepper:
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
        with calyx.artifacts.scratch() as folder:
            write_sources(self.program, calyx.artifacts, folder)
            text = run_calyx(calyx.runtime, calyx.compiler, arguments, folder)
        # The program's own Verilog is named by its absolute path, in a folder that is now gone.
        top = "../" * len(PurePosixPath(self.program.file).parent.parts)
        return _INTERNAL.sub("", text).replace(f'extern "{folder}/', f'extern "{top}')

    def source_after(self, count: int) -> str:
        """Source that Calyx can take up from, after that many passes. Raises BuildError.

        It imports nothing, since the passes have changed imported components too.
        """
        text = self.run(self._own(self.pipeline[:count]), "calyx", "-m", "project")
        return _GROUPS.sub(lambda run: _in_order_of_use(run[0]), text)

    def flags_for(self, passes: Sequence[str]) -> str:
        """The `--calyx-flags` that run just `passes`."""
        return shlex.join(self._flags.running(self._own(passes)))

    def _own(self, passes: Sequence[str]) -> list[str]:
        """The farm appends `externalize` itself, so memories must stay memories until then."""
        return [name for name in passes if name != "externalize" or not self.program.ports]


def _in_order_of_use(text: str) -> str:
    """Calyx may print a group before one that it starts, and cannot read that back."""
    groups = {found[1]: found[0] for found in GROUP.finditer(text)}
    started = {
        name: [other for other in _HOLE.findall(body) if other != name and other in groups]
        for name, body in groups.items()
    }
    try:
        return "".join(groups[name] for name in TopologicalSorter(started).static_order())
    except CycleError:
        return text
