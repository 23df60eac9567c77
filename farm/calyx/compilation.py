"""Compiles a Calyx program to Verilog, through the cache."""

import re
import secrets
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from msgspec import structs

from farm.artifacts import Artifacts
from farm.calyx.program import Program
from farm.calyx.source import Source, read_source
from farm.design import Design
from farm.errors import BuildError, InputError, UnsupportedError
from farm.hashing import hash_fields
from farm.toolchain import Compiler, Runtime, run_calyx
from farm.verilog import in_fixed_order, reads_unknown

_FARMS_OWN_FLAGS = ("-o", "--output", "-b", "--backend", "-l", "--lib-path")

_OLD_NAMES = {
    **dict.fromkeys(
        ("primitives/std.lib", "primitives/std.futil"),
        'import "primitives/core.futil" and "primitives/binary_operators.futil" in place of std',
    ),
    **dict.fromkeys(
        (f"std_mem_d{rank}" for rank in "1234"),
        'rename std_mem_dN to comb_mem_dN, and import "primitives/memories/comb.futil"',
    ),
    "static latency_annotation": "write `static<N> group NAME` for `static group NAME<N>`",
    "primitives/memories.futil": 'import "primitives/memories/seq.futil", not memories.futil',
    **dict.fromkeys(
        ("seq_mem read_en", "seq_mem read_done", "seq_mem write_done"),
        "on a seq_mem, rename read_en to content_en, rename read_done and write_done to done, "
        "and set content_en wherever write_en is set",
    ),
    **dict.fromkeys(
        ("seq_mem in", "seq_mem out"), "on a seq_mem, rename in to write_data and out to read_data"
    ),
}
"""What to write today, for each thing that Calyx dropped. A key ends as Calyx's error names it."""

_EMPTY_PROGRAM = """import "primitives/core.futil";
component main() -> () { cells {} wires { done = go; } control {} }
"""


class OlderCalyxError(BuildError, UnsupportedError):
    """Calyx refused a program for its age, which is no fault of the hardware or the compiler."""


def parse_flags(text: str) -> list[str]:
    """The words of `--calyx-flags`."""
    try:
        flags = shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot read --calyx-flags {text!r}: {error}; fix the quotes") from None
    for flag in set(flags) & set(_FARMS_OWN_FLAGS):
        raise InputError(f"--calyx-flags cannot hold {flag}, which the farm sets itself; drop it")
    return flags


def check_flags(text: str, compiler: Compiler, runtime: Runtime, artifacts: Artifacts) -> None:
    """Refuses a misspelt flag, which would otherwise look like a design that Calyx refuses."""
    with artifacts.scratch() as folder:
        (folder / "empty.futil").write_text(_EMPTY_PROGRAM)
        try:
            run_calyx(runtime, compiler, ["empty.futil", *parse_flags(text)], folder)
        except BuildError as error:
            if any(
                word in error.log for word in ("Unknown pass", "Unrecognized", "No value provided")
            ):
                reason = str(error).partition(": ")[2]
                raise InputError(
                    f"Calyx does not take --calyx-flags {text!r}: {reason}; see `calyx pass-help`"
                ) from None


def calyx_arguments(program: Program, flags: Sequence[str]) -> list[str]:
    """Calyx's command line. With ports, the harness has the memories, and the checks on them."""
    arguments = [program.file, "-b", "verilog", *flags]
    if program.ports:
        own_pipeline = not {"-p", "--pass"}.isdisjoint(flags)
        arguments += ["-p", "externalize" if own_pipeline else "external"]
        arguments += [flag for flag in ("--synthesis", "--disable-verify") if flag not in flags]
    return arguments


def write_sources(program: Program, artifacts: Artifacts, folder: Path) -> None:
    write_files(program.files, artifacts, folder)


def write_files(files: Mapping[str, str], artifacts: Artifacts, folder: Path) -> None:
    """Copies artifacts to their paths under `folder`."""
    for name, digest in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(artifacts.path(digest), folder / name)


def run_on_program(
    program: Program,
    compiler: Compiler,
    arguments: Sequence[str],
    runtime: Runtime,
    artifacts: Artifacts,
) -> str:
    """What Calyx prints, when it is run among the program's files. Raises BuildError."""
    with artifacts.scratch() as folder:
        if program.library:
            library = folder / program.library
            shutil.copytree(
                Path(compiler.library, "primitives"),
                library / "primitives",
                copy_function=shutil.copyfile,
                ignore_dangling_symlinks=True,
            )
            compiler = structs.replace(compiler, library=str(library))
        write_sources(program, artifacts, folder)
        try:
            text = run_calyx(runtime, compiler, arguments, folder)
        except BuildError as error:
            _explain_old_names(error, map(artifacts.text, program.files.values()))
            raise
    # Calyx names an extern by its absolute path, in a folder that is now gone.
    top = "../" * len(Path(program.file).parent.parts)
    return text.replace(f'extern "{folder}/', f'extern "{top}')


def compile_program(
    program: Program,
    compiler: Compiler,
    flags: Sequence[str],
    runtime: Runtime,
    artifacts: Artifacts,
    reuse: bool = True,
) -> Design:
    """The program's Verilog, whose text differs whenever anything that it reads may differ."""
    if reuse and (known := recall_program(program, compiler, flags, artifacts)):
        return known
    text = run_on_program(program, compiler, calyx_arguments(program, flags), runtime, artifacts)
    stored = artifacts.put_bytes(in_fixed_order(text).encode())
    artifacts.remember(_verilog_key(program, compiler, flags), stored, [stored])
    return _design(program, stored, artifacts)


def recall_program(
    program: Program, compiler: Compiler, flags: Sequence[str], artifacts: Artifacts
) -> Design | None:
    """What `compile_program` gives, if that is cached."""
    stored = artifacts.recall(_verilog_key(program, compiler, flags), str)
    return _design(program, stored, artifacts) if stored else None


def _verilog_key(program: Program, compiler: Compiler, flags: Sequence[str]) -> str:
    arguments = calyx_arguments(program, flags)
    return hash_fields("verilog", program.files, program.library, compiler.digest, arguments)


def _design(program: Program, stored: str, artifacts: Artifacts) -> Design:
    verilog = program.resolve(artifacts.text(stored), artifacts)
    if reads_unknown(verilog):
        # Every later key holds the Verilog, so no build and no execution of it is found again.
        verilog += f"\n// It reads what no key can hold: {secrets.token_hex(8)}\n"
    return program.design(verilog)


def _explain_old_names(error: BuildError, texts: Iterable[str]) -> None:
    """Raises OlderCalyxError if Calyx stopped at a name that it once had."""
    sources = [read_source(text) for text in texts]
    used = {name for source in sources for name in _names_used(source)}
    changes = {old: new for old, new in _OLD_NAMES.items() if old in used}
    named = {str(error).split()[-1], *re.findall(r"`([^`']*)", str(error))}
    if any(old.split()[-1] in named for old in changes):
        raise OlderCalyxError(
            f"the program is written for a Calyx older than 0.7 ({str(error).partition(': ')[2]}); "
            + "; ".join(dict.fromkeys(changes.values())),
            error.log,
        ) from None


def _names_used(source: Source) -> Iterator[str]:
    """Its imports, primitives, ports of `seq_mem`s and static groups, as `_OLD_NAMES` has them."""
    yield from (statement.name for statement in source.definitions("import"))
    for component in source.definitions("component"):
        cells = [statement.cell for statement in component.within("cells") if statement.cell]
        yield from (cell.prototype for cell in cells)
        memories = {cell.name for cell in cells if cell.prototype.startswith("seq_mem")}
        for statement in component.walk():
            if statement.text.startswith("static group "):
                yield "static latency_annotation"
            words = statement.words
            invoked = memories & {after for word, after in pairwise(words) if word == "invoke"}
            yield from (f"seq_mem {b}" for a, b in pairwise(words) if invoked or a in memories)
