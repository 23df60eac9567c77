"""Compiles a Calyx program to Verilog, through the cache."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from farm.artifacts import Artifacts
from farm.calyx.program import Program
from farm.design import Design
from farm.errors import BuildError, InputError
from farm.hashing import hash_fields
from farm.toolchain import Compiler, Runtime, run_calyx
from farm.verilog import in_fixed_order

_FARMS_OWN_FLAGS = ("-o", "--output", "-b", "--backend", "-l", "--lib-path")

_EMPTY_PROGRAM = """import "primitives/core.futil";
component main() -> () { cells {} wires { done = go; } control {} }
"""


def parse_flags(text: str) -> list[str]:
    try:
        flags = shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot read --calyx-flags {text!r}: {error}; fix the quotes") from None
    for flag in set(flags) & set(_FARMS_OWN_FLAGS):
        raise InputError(f"--calyx-flags cannot hold {flag}, which the farm sets itself; drop it")
    return flags


def check_flags(text: str, compiler: Compiler, runtime: Runtime, artifacts: Artifacts) -> None:
    """A misspelt flag is bad input, and should not look like a design that Calyx refuses."""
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
    """With ports, the memories are the harness's, and so are the checks on them."""
    arguments = [program.file, "-b", "verilog", *flags]
    if program.ports:
        own_pipeline = not {"-p", "--pass"}.isdisjoint(flags)
        arguments += ["-p", "externalize" if own_pipeline else "external"]
        arguments += [flag for flag in ("--synthesis", "--disable-verify") if flag not in flags]
    return arguments


def write_sources(program: Program, artifacts: Artifacts, folder: Path) -> None:
    for name, digest in {program.file: program.source, **program.imports}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(artifacts.path(digest).read_bytes())


def compile_program(
    program: Program,
    compiler: Compiler,
    flags: Sequence[str],
    runtime: Runtime,
    artifacts: Artifacts,
    reuse: bool = True,
) -> Design:
    arguments = calyx_arguments(program, flags)
    key = hash_fields("verilog", program.source, program.imports, compiler.digest, arguments)
    if not (reuse and (verilog := artifacts.recall(key, str))):
        with artifacts.scratch() as folder:
            write_sources(program, artifacts, folder)
            text = run_calyx(runtime, compiler, arguments, folder)
        verilog = artifacts.put_bytes(in_fixed_order(text).encode())
        artifacts.remember(key, verilog, [verilog])
    return program.design(artifacts.text(verilog))
