"""The build task, cached in two stages: Calyx to Verilog, and Verilog to what the target runs."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct, structs

from farm.artifacts import Artifacts
from farm.calyx import compile_program, parse_flags, recall_program, write_files
from farm.design import Design
from farm.errors import BuildError, UnsupportedError
from farm.execute.runner import Context, Needs
from farm.hashing import hash_fields
from farm.plan import Build, BuildResult
from farm.targets import Target
from farm.toolchain import Compiler, primitive_files, release_folder, resolve_compiler
from farm.verilog import memory_ports


def build(work: Build, needs: Needs, context: Context) -> BuildResult:
    """Compiles a program, and builds its Verilog for the target."""
    design, target = compile_design(work, context), context.target(work.target)
    try:
        with context.turns[binary_key(design, target)]:
            built = build_design(design, target, context.artifacts, work.reuse)
    except UnsupportedError:
        _raise_if_memory_lost(design, work)
        raise
    runtime = context.runtime(work.target.runtime)
    return structs.replace(built, versions={**runtime.versions, "runtime": runtime.name})


def _raise_if_memory_lost(design: Design, work: Build) -> None:
    """Planning saw each memory in the source, so one that the usual passes lose is their fault."""
    if {"-p", "--pass"}.isdisjoint(parse_flags(work.flags)):
        try:
            memory_ports(design)
        except UnsupportedError as error:
            reason = str(error).partition(";")[0]
            raise BuildError(f"Calyx lost a part of the program: {reason}") from None


def compile_design(work: Build, context: Context) -> Design:
    """The first half of a build: the program's Verilog. Raises BuildError."""
    artifacts, flags = context.artifacts, parse_flags(work.flags)
    if failure := work.failure:
        raise BuildError(failure.message, artifacts.text(failure.log) if failure.log else "")
    if work.verilog:
        return work.program.design(artifacts.text(work.verilog))
    if work.reuse and (known := recall_program(work.program, work.compiler, flags, artifacts)):
        return known
    artifacts.require_writable()
    runtime = context.runtime(work.target.runtime)
    with local_compiler(work.compiler, artifacts) as compiler:
        return compile_program(work.program, compiler, flags, runtime, artifacts, reuse=False)


def binary_key(design: Design, target: Target) -> str:
    return hash_fields("binary", target.build_key(design))


def build_design(
    design: Design, target: Target, artifacts: Artifacts, reuse: bool = True
) -> BuildResult:
    """The second half of a build: what the target runs. Raises BuildError."""
    key = binary_key(design, target)
    verilog = artifacts.put_bytes(design.verilog.encode())
    if reuse and (binary := artifacts.recall(key, str)):
        return BuildResult(verilog=verilog, binary=binary, key=key, seconds=0, reused=True)
    started = time.monotonic()
    with artifacts.scratch() as folder:
        write_files(design.data, artifacts, folder)
        binary = artifacts.put_file(target.build(design, folder))
    artifacts.remember(key, binary, [binary])
    seconds = time.monotonic() - started
    return BuildResult(verilog=verilog, binary=binary, key=key, seconds=seconds, reused=False)


class CompilerBundle(Struct, frozen=True):
    """A compiler in the store, which carries it from the host that submits to those that work."""

    binary: str
    library: dict[str, str]
    """Artifacts, by their path in the library."""


def pack_compiler(compiler: Compiler, artifacts: Artifacts) -> Compiler:
    """The compiler with its `bundle`. A wrapper gets none, since what it runs is unknown."""
    if compiler.bundle:
        return compiler
    binary, library = Path(compiler.path), Path(compiler.library)
    key = f"compiler{compiler.digest}"
    if (bundle := artifacts.recall(key, CompilerBundle)) is None:
        bundle = CompilerBundle(
            artifacts.put_file(binary),
            {name: artifacts.put_file(file) for name, file in primitive_files(library).items()},
        )
        # A wrapper's digest is new each time, and so is that of a compiler rebuilt meanwhile.
        if resolve_compiler(compiler.path).digest != compiler.digest:
            return compiler
        artifacts.remember(key, bundle, [bundle.binary, *bundle.library.values()])
    return structs.replace(compiler, bundle=artifacts.put_record(bundle))


@contextmanager
def local_compiler(compiler: Compiler, artifacts: Artifacts) -> Iterator[Compiler]:
    """The same compiler on this host: its own install of that release, or the bundle, unpacked."""
    if compiler.bundle is None:
        yield compiler
        return
    if (release_folder(compiler.version) / "bin/calyx").is_file():
        installed = resolve_compiler(compiler.version)
        if installed.digest == compiler.digest:
            yield installed
            return
    contents = artifacts.record(compiler.bundle, CompilerBundle)
    with artifacts.scratch() as folder:
        for name, digest in contents.library.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(artifacts.path(digest), folder / name)
        # A copy could be open for writing in a child forked meanwhile, and so refuse to run.
        (folder / "calyx").symlink_to(artifacts.path(contents.binary))
        yield structs.replace(
            compiler, path=str(folder / "calyx"), library=str(folder), bundle=None
        )
