"""The build task, cached in two stages: Calyx to Verilog, and Verilog to what the target runs."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct, structs

from farm.artifacts import Artifacts
from farm.design import Design
from farm.hashing import hash_fields
from farm.plan import BuildResult
from farm.targets import Target
from farm.toolchain import Compiler, release_folder, resolve_compiler


def binary_key(design: Design, target: Target) -> str:
    return hash_fields("binary", target.build_key(design))


def build_design(
    design: Design, target: Target, artifacts: Artifacts, reuse: bool = True
) -> BuildResult:
    key = binary_key(design, target)
    verilog = artifacts.put_bytes(design.verilog.encode())
    if reuse and (binary := artifacts.recall(key, str)):
        return BuildResult(verilog=verilog, binary=binary, key=key, seconds=0, reused=True)
    started = time.monotonic()
    with artifacts.scratch() as folder:
        binary = artifacts.put_file(target.build(design, folder))
    artifacts.remember(key, binary, [binary])
    seconds = time.monotonic() - started
    return BuildResult(verilog=verilog, binary=binary, key=key, seconds=seconds, reused=False)


class Bundle(Struct, frozen=True):
    binary: str
    library: dict[str, str]
    """Artifacts, by their path in the library."""


def pack_compiler(compiler: Compiler, artifacts: Artifacts) -> str | None:
    """The artifact that holds a `Bundle`. A wrapper has none, since what it runs is unknown."""
    binary, library = Path(compiler.path), Path(compiler.library)
    key = f"compiler{compiler.digest}"
    if (bundle := artifacts.recall(key, Bundle)) is None:
        walk = os.walk(library / "primitives", followlinks=True)
        files = [Path(folder, name) for folder, _, names in walk for name in names]
        bundle = Bundle(
            artifacts.put_file(binary),
            {str(f.relative_to(library)): artifacts.put_file(f) for f in files if f.is_file()},
        )
        # A wrapper's digest is new each time, and so is that of a compiler rebuilt meanwhile.
        if resolve_compiler(compiler.path).digest != compiler.digest:
            return None
        artifacts.remember(key, bundle, [bundle.binary, *bundle.library.values()])
    return artifacts.put_record(bundle)


@contextmanager
def local_compiler(compiler: Compiler, bundle: str, artifacts: Artifacts) -> Iterator[Compiler]:
    """The same compiler on this host: its own install of that release, or the bundle, unpacked."""
    if (release_folder(compiler.version) / "bin/calyx").is_file():
        installed = resolve_compiler(compiler.version)
        if installed.digest == compiler.digest:
            yield installed
            return
    contents = artifacts.record(bundle, Bundle)
    with artifacts.scratch() as folder:
        for name, digest in contents.library.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(artifacts.path(digest), folder / name)
        # A copy could be open for writing in a child forked meanwhile, and so refuse to run.
        (folder / "calyx").symlink_to(artifacts.path(contents.binary))
        yield structs.replace(compiler, path=str(folder / "calyx"), library=str(folder))
