"""Builds bundles with Vivado, and keeps them by the content of their projects."""

import logging
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from farm.design import Design
from farm.errors import BuildError, InfrastructureError, InputError
from farm.fpga.bundles import Manifest, Timing, read_manifest
from farm.fpga.kinds import BoardKind
from farm.fpga.project import (
    RESULT,
    SCRIPT,
    judge_project,
    pack_project,
    project_files,
    write_project,
)
from farm.fpga.wrapper import design_identity, wrap
from farm.hashing import hash_fields
from farm.text import decode
from farm.toolchain import Command, ProcessResult, run_process

logger = logging.getLogger(__name__)

_BUILD_SECONDS = 6 * 3600
_SETUP_TROUBLE = re.compile(
    r"(?<=^FARM SETUP: ).*|^ERROR:.*(?:[Ll]icense|No space left|[Oo]ut of memory).*", re.MULTILINE
)


class BuildHost(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, argv: Sequence[str], folder: Path, seconds: float) -> ProcessResult:
        """Run among the folder's files. A project's products end up in the folder."""


class ThisMachine:
    name = "this machine"

    def run(self, argv: Sequence[str], folder: Path, seconds: float) -> ProcessResult:
        if not (program := shutil.which(argv[0])):
            return ProcessResult(127, "", 0)
        argv = [str(Path(program).absolute()), *argv[1:]]
        return run_process(Command(argv, folder, seconds=seconds, memory_bytes=1 << 40))


@dataclass(frozen=True)
class Bitstream:
    project: Path
    bundle: Path | None = None
    timing: Timing | None = None
    reused: bool = False


class Vivado:
    def __init__(self, program: str, host: BuildHost, library: Path, reuse: bool = True) -> None:
        self._program, self._host, self._library, self._reuse = program, host, library, reuse
        with tempfile.TemporaryDirectory() as folder:
            outcome = host.run([program, "-version"], Path(folder), 300)
        version = re.search(r"^vivado (?:\S+ )?v(\d\S*)", outcome.log, re.I | re.MULTILINE)
        if outcome.exit_code != 0 or not version:
            raise InputError(
                f"{program} does not start Vivado on {host.name}; give its path with --vivado, "
                "a machine that has it with --host, or write the projects out with --projects"
            )
        self.version = version[1]

    def build(self, design: Design, kind: BoardKind, clock_mhz: int) -> Bitstream:
        files = project_files(design, kind, clock_mhz)
        name = _stem(design, kind, hash_fields(files, self.version))
        bundle, folder = self._library / f"{name}.zip", self._library / "projects" / name
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if self._reuse:
                with suppress(InputError):
                    timing = read_manifest(bundle).timing
                    # Of a design's bundles, runs take the one that was asked for last.
                    bundle.touch()
                    return Bitstream(folder, bundle, timing, reused=True)
            logger.info("running Vivado on %s, for %s", self._host.name, folder)
            write_project(files, folder)
            manifest = self._run(folder)
            pack_project(folder, manifest, bundle)
            shutil.rmtree(folder / "project", ignore_errors=True)
        return Bitstream(folder, bundle, manifest.timing)

    def _run(self, folder: Path) -> Manifest:
        argv = [self._program, "-mode", "batch", "-notrace", "-nojournal", "-nolog"]
        outcome = self._host.run([*argv, "-source", SCRIPT], folder, _BUILD_SECONDS)
        log = folder / "vivado.log"
        log.write_text(outcome.log)
        if outcome.exit_code == 0 and (folder / RESULT).exists():
            return judge_project(folder)
        if trouble := _SETUP_TROUBLE.search(outcome.log):
            raise InfrastructureError(f"{trouble[0]}; mend that on {self._host.name}")
        if refusal := re.search(r"^ERROR: (.*)", outcome.log, re.MULTILINE):
            raise BuildError(f"Vivado refused the design: {refusal[1]}; see {log}", outcome.log)
        raise InfrastructureError(
            f"Vivado ended with status {outcome.exit_code} and no result; see {log}"
        )


class HandBuilt:
    """For a Vivado that the farm cannot reach: writes projects, and collects the finished ones."""

    def __init__(self, projects: Path, library: Path) -> None:
        self._projects, self._library = projects, library

    def build(self, design: Design, kind: BoardKind, clock_mhz: int) -> Bitstream:
        files = project_files(design, kind, clock_mhz)
        name = _stem(design, kind, hash_fields(files))
        folder = self._projects / name
        if not (folder / RESULT).exists():
            write_project(files, folder)
            return Bitstream(folder)
        # The identity in the bitstream would no longer be that of its hardware.
        for source in wrap(design, kind):
            if decode((folder / source).read_bytes()) != files[source]:
                raise InputError(
                    f"{folder / source} was edited; remove the project and start again"
                )
        manifest = judge_project(folder)
        bundle = pack_project(folder, manifest, self._library / f"{name}.zip")
        return Bitstream(folder, bundle, manifest.timing)


def _stem(design: Design, kind: BoardKind, key: str) -> str:
    return f"{kind.name}-{design_identity(design, kind)[:12]}-{key[:12]}"
