"""Builds bundles with Vivado, here or over SSH, and keeps them by their projects' content."""

import logging
import re
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock
from msgspec import Struct

from farm.design import Design
from farm.errors import BuildError, InfrastructureError, InputError
from farm.fpga.bundles import Manifest, Timing, read_manifest
from farm.fpga.installation import VivadoSetup
from farm.fpga.kinds import BoardKind
from farm.fpga.library import find_bundles
from farm.fpga.project import (
    PRODUCTS,
    RESULT,
    SCRIPT,
    is_built_from,
    judge_project,
    pack_project,
    project_files,
    write_project,
)
from farm.fpga.wrapper import design_identity, wrap
from farm.hashing import hash_fields
from farm.resources import expand_home
from farm.text import decode
from farm.toolchain import Command, Host, ProcessResult, connect, run_process

logger = logging.getLogger(__name__)

_BUILD_SECONDS = 6 * 3600
_IN_FOLDER = ("sh", "-c", 'cd "$0" && exec "$@"')
_TIMED_OUT = 124
_SILENCE_SECONDS = 120
_GRACE_SECONDS = 60

_SETUP_TROUBLE = re.compile(
    r"(?<=^FARM SETUP: ).*|^ERROR:.*(?:[Ll]icense|No space left|[Oo]ut of memory).*", re.MULTILINE
)


class BuildHost(Protocol):
    """A machine that runs Vivado."""

    @property
    def name(self) -> str: ...

    def run(self, argv: Sequence[str], folder: Path, seconds: float) -> ProcessResult:
        """Run among the folder's files. A project's products end up in the folder."""


class ThisMachine:
    """The `BuildHost` that the farm itself runs on."""

    name = "this machine"

    def run(self, argv: Sequence[str], folder: Path, seconds: float) -> ProcessResult:
        if not (program := shutil.which(argv[0])):
            return ProcessResult(127, "", 0)
        argv = [str(Path(program).absolute()), *argv[1:]]
        return run_process(Command(argv, folder, seconds=seconds, memory_bytes=1 << 40))


class SshHost:
    """A `BuildHost` over SSH. Each command gets a copy of the folder, removed afterwards."""

    def __init__(self, host: Host, scratch: str = ".cache/calyx-farm/vivado") -> None:
        self.name = host.name
        self._host, self._scratch = host, scratch

    def run(self, argv: Sequence[str], folder: Path, seconds: float) -> ProcessResult:
        remote = f"{self._scratch}/{secrets.token_hex(8)}"
        # The host enforces the limit itself, since a dropped link stops nothing there.
        limit = ["timeout", f"--kill-after={_GRACE_SECONDS}", str(seconds)]
        with connect(self._host, _SILENCE_SECONDS) as link:
            link.make_folder(remote)
            try:
                for file in filter(Path.is_file, folder.iterdir()):
                    link.put(file, f"{remote}/{file.name}")
                command = [*_IN_FOLDER, remote, *limit, *argv]
                outcome = link.run(command, seconds + 2 * _GRACE_SECONDS)
                for name in PRODUCTS:
                    if link.exists(f"{remote}/{name}"):
                        link.get(f"{remote}/{name}", folder / name)
            finally:
                with suppress(InfrastructureError):
                    link.run(["rm", "-rf", "--", remote], 300)
        if outcome.exit_code == _TIMED_OUT:
            raise InfrastructureError(
                f"{argv[0]} on {self.name} passed its time limit of {seconds:g} s; check that host"
            )
        return outcome


class Bitstream(Struct, frozen=True):
    """A project and, once it is built, its bundle and timing."""

    project: str
    bundle: str | None = None
    timing: Timing | None = None
    reused: bool = False


class Vivado:
    """Builds bundles on a `BuildHost`, and reuses those that `library` already has."""

    def __init__(
        self,
        program: str,
        host: BuildHost,
        library: Path,
        reuse: bool = True,
        board_files: str | None = None,
        shared: Path | None = None,
    ) -> None:
        """Projects are built in `library`. Their bundles go to `shared`, if there is one."""
        self._shared = shared or library
        self._arguments = ["-tclargs", board_files] if board_files else []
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
        bundle, folder = self._shared / f"{name}.zip", self._library / "projects" / name
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            tool, libraries = f"Vivado {self.version}", [self._shared, self._library]
            for found in find_bundles(design, kind, libraries if self._reuse else []):
                with suppress(InputError):
                    manifest = read_manifest(found)
                    if (manifest.clock_mhz, manifest.tool) == (clock_mhz, tool):
                        # Of a design's bundles, runs take the one that was asked for last.
                        with suppress(PermissionError):
                            found.touch()
                        return Bitstream(str(folder), str(found), manifest.timing, reused=True)
            logger.info("running Vivado on %s, for %s", self._host.name, folder)
            write_project(files, folder)
            manifest = self._run(folder)
            pack_project(folder, manifest, bundle)
            shutil.rmtree(folder / "project", ignore_errors=True)
        return Bitstream(str(folder), str(bundle), manifest.timing)

    def _run(self, folder: Path) -> Manifest:
        argv = [self._program, "-mode", "batch", "-notrace", "-nojournal", "-nolog"]
        argv += ["-source", SCRIPT, *self._arguments]
        outcome = self._host.run(argv, folder, _BUILD_SECONDS)
        log = folder / "vivado.log"
        log.write_text(outcome.log)
        if outcome.exit_code == 0 and (folder / RESULT).exists():
            return judge_project(folder)
        if trouble := _SETUP_TROUBLE.search(outcome.log):
            raise InfrastructureError(f"{trouble[0]}; fix that on {self._host.name}")
        if refusal := re.search(r"^ERROR: (.*)", outcome.log, re.MULTILINE):
            raise BuildError(f"Vivado refused the design: {refusal[1]}; see {log}", outcome.log)
        raise InfrastructureError(
            f"Vivado ended with status {outcome.exit_code} and no result; see {log}"
        )


def open_vivado(setup: VivadoSetup, library: Path, shared: Path, reuse: bool) -> Vivado:
    if setup.host:
        config = Path(expand_home(setup.ssh_config)) if setup.ssh_config else None
        machine = SshHost(Host(setup.host, ssh_config=config))
        return Vivado(setup.program, machine, library, reuse, setup.board_files, shared)
    boards = setup.board_files and str(Path(expand_home(setup.board_files)).absolute())
    return Vivado(expand_home(setup.program), ThisMachine(), library, reuse, boards, shared)


class HandBuilt:
    """Writes projects for a Vivado that the farm cannot reach, and packs the finished ones."""

    def __init__(self, projects: Path, library: Path) -> None:
        self._projects, self._library = projects, library

    def build(self, design: Design, kind: BoardKind, clock_mhz: int) -> Bitstream:
        files = project_files(design, kind, clock_mhz)
        name = _stem(design, kind, hash_fields(files))
        # A project that an earlier release wrote has another name, and took hours all the same.
        alike = sorted(self._projects.glob(_stem(design, kind, "*")))
        folder = next((f for f in alike if is_built_from(f, files)), self._projects / name)
        if not (folder / RESULT).exists():
            write_project(files, folder)
            return Bitstream(str(folder))
        # The identity in the bitstream would no longer be that of its hardware.
        for source in wrap(design, kind):
            if decode((folder / source).read_bytes()) != files[source]:
                raise InputError(
                    f"{folder / source} was edited; remove the project and start again"
                )
        manifest = judge_project(folder)
        bundle = pack_project(folder, manifest, self._library / f"{name}.zip")
        return Bitstream(str(folder), str(bundle), manifest.timing)


def _stem(design: Design, kind: BoardKind, key: str) -> str:
    return f"{kind.name}-{design_identity(design, kind)[:12]}-{key[:12]}"
