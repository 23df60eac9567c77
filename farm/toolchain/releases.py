"""Builds releases of Calyx from cargo's registry."""

import logging
import os
import shutil
from pathlib import Path

from farm.errors import InfrastructureError, InputError
from farm.hashing import hash_file
from farm.toolchain.command import Command, ProcessResult
from farm.toolchain.install import (
    Receipt,
    ensure_installed,
    optional_environment,
    read_specs,
    tools_folder,
)
from farm.toolchain.processes import run_process

logger = logging.getLogger(__name__)

PINNED_VERSION = "0.7.1"


def release_folder(version: str) -> Path:
    """Holds bin/calyx and primitives/, once the release is built."""
    return tools_folder() / "calyx" / version


def ensure_release(version: str) -> Path:
    folder = release_folder(version)
    ensure_installed(folder, lambda: _build(version, folder))
    return folder


def _build(version: str, folder: Path) -> Receipt:
    # Kept until the build succeeds, so that an interrupted one carries on.
    work = folder.with_name(f"{version}.build")
    work.mkdir(exist_ok=True)
    logger.info("building Calyx %s, which takes a minute or two", version)
    arguments = ["install", "calyx", "--version", f"={version}", "--locked"]
    _cargo([*arguments, "--root", str(folder), "--target-dir", "objects"], version, work)
    _install_library(version, folder, work)
    shutil.rmtree(work)
    return Receipt(hash_file(folder / "bin/calyx"), {"calyx": version})


def _install_library(version: str, folder: Path, work: Path) -> None:
    """The 0.7.1 crate installs the primitives of 0.6.1. Its own are in calyx-stdlib 0.7.1."""
    sources = crate_sources("calyx-stdlib", f"<={version}", work)
    shutil.rmtree(folder / "primitives", ignore_errors=True)
    (sources / "calyx-stdlib/primitives").rename(folder / "primitives")


def crate_sources(crate: str, versions: str, work: Path) -> Path:
    """A folder under `work` with the source of a crate, and of each that it depends on."""
    work.mkdir(parents=True, exist_ok=True)
    (work / "Cargo.toml").write_text(
        '[package]\nname = "sources"\nversion = "0.0.0"\n[lib]\npath = "none.rs"\n[workspace]\n'
        f'[dependencies]\n{crate} = "{versions}"\n'
    )
    _cargo(["vendor", "--respect-source-config", "sources"], versions.lstrip("<="), work)
    # Or cargo would take these crates for members of its workspace.
    (work / "Cargo.toml").unlink()
    return work / "sources"


def rust_environment() -> dict[str, str]:
    """The variables under which `cargo` is the pinned Rust's, which is installed if need be."""
    # This Rust links against the image's C library, so one build serves both runtimes.
    rust = optional_environment("rust", read_specs("rust.txt"), read_specs("conda.lock"))
    linker = str(rust / "bin/x86_64-conda-linux-gnu-cc")
    return {
        "PATH": f"{rust / 'bin'}:{os.environ.get('PATH', os.defpath)}",
        "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER": linker,
        "CC": linker,
        "RUSTC": str(rust / "bin/rustc"),
        # Overrides the user's flags, which may name a linker or a processor.
        "CARGO_ENCODED_RUSTFLAGS": "--cap-lints=allow",
    }


def run_cargo(arguments: list[str], work: Path, library: Path) -> ProcessResult:
    """Runs the pinned Rust's cargo. A build of Calyx writes its primitives under `library`."""
    # Without it, the build replaces whatever the user has in ~/.calyx.
    environment = rust_environment() | {"CALYX_PRIMITIVES_DIR": str(library)}
    argv = ["cargo", "--color=never", *arguments]
    return run_process(
        Command(argv, work, environment=environment, seconds=3600, memory_bytes=64 << 30)
    )


def _cargo(arguments: list[str], version: str, work: Path) -> None:
    outcome = run_cargo(arguments, work, release_folder(version))
    if "could not find `calyx` in registry" in outcome.log:
        shutil.rmtree(work)
        raise InputError(
            f"Calyx has no release {version}; "
            f"name a release such as {PINNED_VERSION}, or the path of a built compiler"
        )
    if outcome.exit_code != 0:
        log = work / "cargo.log"
        log.write_text(outcome.log)
        raise InfrastructureError(f"cargo cannot install Calyx {version}; see {log}")
