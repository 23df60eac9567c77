"""Turns Verilog and a C++ harness into one program or library, through Verilator.

Verilator's makefiles refuse a folder with a space in its path, so the compiler is called directly.
"""

import logging
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.errors import BuildError, InfrastructureError
from farm.hashing import hash_fields
from farm.toolchain.command import Command, ProcessResult
from farm.toolchain.install import Receipt, ensure_installed, tools_folder
from farm.toolchain.runtime import Runtime

logger = logging.getLogger(__name__)

MODEL = "Vtop"
"""The C++ class of a design, and the start of every other name that Verilator gives it."""
TRANSLATED = "model.cpp"
"""The file that includes all of a design's C++."""

_VERILATOR_FLAGS = (
    *("--cc", "-O3", "--Mdir", "model", "--output-split", "0"),
    # GCC's time grows faster than a function's length, and a whole network would be one function.
    *("--output-split-cfuncs", "8000"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style"),
)
_COMPILER_FLAGS = ("-std=gnu++20", "-fcf-protection=none", "-w", "-pipe", "-pthread")
# With glibc's defaults, Verilator spends a third of its time in `malloc`.
_ALLOCATOR = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=60000:glibc.malloc.top_pad=33554432"}
_REFUSAL = re.compile(r"(%Error|\berror:|ERROR:|sorry:|syntax error|Segmentation fault).*")
_MACHINE_TROUBLE = re.compile(r"No space left|Disk quota|Killed signal|[Oo]ut of memory|bad_alloc")


def require_success(tool: str, outcome: ProcessResult) -> None:
    """Tells a tool's refusal of the design from trouble with the machine."""
    if outcome.exit_code == 0:
        return
    found = _REFUSAL.search(outcome.log)
    reason = found[0] if found else f"it ended with status {outcome.exit_code}"
    if _MACHINE_TROUBLE.search(outcome.log) or not found:
        raise InfrastructureError(f"{tool} could not finish: {reason}; check free disk and memory")
    raise BuildError(f"{tool} refused the design: {reason}", outcome.log)


def _run(script: str, name: str, runtime: Runtime, folder: Path, *readable: Path) -> ProcessResult:
    """Steps share a shell, since each command would start a container."""
    argv = ["sh", "-c", script]
    return runtime.run(
        Command(argv, folder, readable, environment=_ALLOCATOR, memory_bytes=8 << 30, name=name)
    )


@dataclass(frozen=True)
class VerilatorRecipe:
    """The flags of Verilator and of the C++ compiler for one kind of build."""

    verilator: tuple[str, ...]
    compiler: tuple[str, ...]
    parts: tuple[str, ...] = ()
    """The optional parts of Verilator's runtime, such as `verilated_vpi`."""
    header: str = '#include "verilated.h"\n'
    library: str = ""
    """C++ that no design changes. It is compiled once, with Verilator's runtime."""

    def build(
        self, runtime: Runtime, folder: Path, sources: Sequence[str], harness: str, *linking: str
    ) -> Path:
        """Build the sources with `harness`, C++ that knows the model as `Vtop`."""
        (folder / "unit.cpp").write_text(f'#include "{TRANSLATED}"\n{harness}\n')
        script = f"{self._translation(sources, MODEL)} && {self._compilation(runtime, linking)}"
        outcome = _run(script, "Verilator's build", runtime, folder, self.support(runtime))
        tool = "the C++ compiler" if (folder / TRANSLATED).exists() else "Verilator"
        require_success(tool, outcome)
        return folder / "built"

    def translate(self, runtime: Runtime, folder: Path, sources: Sequence[str], model: str) -> None:
        """The first half of `build`: writes TRANSLATED, with the C++ of the class `model`."""
        script = self._translation(sources, model)
        require_success("Verilator", _run(script, "Verilator", runtime, folder))

    def compile(self, runtime: Runtime, folder: Path, unit: str) -> Path:
        """The second half: builds one translation unit, in which a harness can inline its model."""
        (folder / "unit.cpp").write_text(unit)
        tool, script = "the C++ compiler", self._compilation(runtime, ())
        require_success(tool, _run(script, tool, runtime, folder, self.support(runtime)))
        return folder / "built"

    def _translation(self, sources: Sequence[str], model: str) -> str:
        argv = ["verilator_bin", *_VERILATOR_FLAGS, "--prefix", model, *self.verilator, *sources]
        includes = f"printf '#include \"%s\"\\n' model/*.cpp >{TRANSLATED}"
        # The `verilator` script does little but raise this limit, and takes as long as a container.
        return f"(ulimit -s $(ulimit -Hs); exec {shlex.join(argv)}) && {includes}"

    def _compilation(self, runtime: Runtime, linking: Sequence[str]) -> str:
        support = self.support(runtime)
        argv = [*self._compiler(runtime), "-Imodel", "-include", str(support / "runtime.h")]
        argv += ["unit.cpp", str(support / "runtime.o"), "-o", "built", "-s", *linking]
        return shlex.join(argv)

    def identity(self, runtime: Runtime) -> str:
        return hash_fields(runtime.identity, self, _VERILATOR_FLAGS, _COMPILER_FLAGS)

    def _compiler(self, runtime: Runtime) -> list[str]:
        """A precompiled header is used only under the flags that it was made with."""
        include = runtime.verilator_root / "include"
        return ["c++", *_COMPILER_FLAGS, *self.compiler, f"-I{include}", f"-I{include / 'vltstd'}"]

    def support(self, runtime: Runtime) -> Path:
        """Verilator's runtime, compiled once and kept, since it takes longer than a kernel."""
        identity = hash_fields(
            runtime.identity, self._compiler(runtime), self.parts, self.header, self.library
        )
        folder = tools_folder() / f"verilated-{identity[:12]}"
        work = folder / "build"

        def install() -> Receipt:
            logger.info("compiling Verilator's runtime in %s", folder)
            work.mkdir()
            parts = ("verilated", "verilated_threads", *self.parts)
            includes = ["runtime.h", *(f"{part}.cpp" for part in parts)]
            source = "".join(f'#include "{name}"\n' for name in includes) + self.library
            (work / "runtime.h").write_text(self.header)
            (work / "runtime.cpp").write_text(source)
            for step in (["-O1", "-c", "runtime.cpp"], ["-x", "c++-header", "runtime.h"]):
                outcome = runtime.run(Command([*self._compiler(runtime), *step], work))
                if outcome.exit_code != 0:
                    raise InfrastructureError(
                        "cannot compile Verilator's runtime; run `farm doctor`\n"
                        + outcome.log[-2000:]
                    )
            return Receipt(identity, {})

        ensure_installed(folder, install)
        return work
