"""`--target board:NAME`."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self

from farm.artifacts import Workspace
from farm.design import Design, Execution, Stimulus
from farm.errors import InfrastructureError, UnsupportedError
from farm.fpga import bundle_key, check_fit, obtain_bundle, prebuilt_bundle
from farm.hashing import hash_fields
from farm.store import BoardHealthStore, open_database
from farm.targets.board.command import VERILOG
from farm.targets.board.config import Board
from farm.targets.board.emulated import shared_machine
from farm.targets.board.examination import known_answer_design, known_answer_stimulus
from farm.targets.board.health import Health, HealthRecord, PrivateHealth
from farm.targets.board.jobs import Work
from farm.targets.board.lab import Lab
from farm.targets.board.selection import Selection
from farm.targets.target import Capacity, Target, TargetSpec, TileSize
from farm.toolchain import Runtime, installation_lock


@dataclass(frozen=True, kw_only=True)
class BoardExecution(Execution):
    board: str
    work: Work = field(repr=False, compare=False)


class BoardTarget(Target):
    """FPGA boards behind SSH. It starts nothing until it runs a design, and needs no closing."""

    repeatable = False

    def __init__(
        self,
        selector: str,
        home: Path,
        runtime: Runtime,
        health: HealthRecord | None = None,
        shared: Path | None = None,
    ) -> None:
        """`selector` is a board's name, a tag or `emulated`. `shared` is the store's bundles."""
        self._home = home
        self._runtime = runtime
        self._health = health or PrivateHealth()
        self._selection = Selection(selector, home)
        self.kind = self._selection.kind
        self._boards, self._shell = self._selection.boards, self._selection.shell
        self._libraries = [home / "bitstreams", *filter(None, [shared])]
        self._libraries += [b.local_path(path) for b in self._boards for path in b.bitstreams]

    @classmethod
    def open(cls, spec: TargetSpec, workspace: Workspace, runtime: Runtime) -> Self:
        home, declared = workspace.home, Selection(spec.argument, workspace.home).boards
        health = _shared_health(home, os.environ.get("FARM_DATABASE")) if declared else None
        return cls(spec.argument, home, runtime, health, workspace.bitstreams)

    @classmethod
    def capacity(cls, spec: TargetSpec, workspace: Workspace) -> Capacity:
        return Selection(spec.argument, workspace.home).capacity

    @classmethod
    def check_size(
        cls, spec: TargetSpec, workspace: Workspace, tiles: Sequence[TileSize], macs: int
    ) -> None:
        boards = Selection(spec.argument, workspace.home)
        for tile in tiles:
            try:
                boards.check_memories(tile.memories, tile.words, tile.ports)
            except UnsupportedError as error:
                raise UnsupportedError(f"{tile.layer}: {error}") from error

    def build_key(self, design: Design) -> str:
        if self._shell:
            return bundle_key(design, self._shell, self._runtime, self._libraries)
        return hash_fields(self.kind, design)

    def lacks_bitstream(self, design: Design) -> bool:
        if not self._shell or self._shell.emulated:
            return False
        check_fit(design, self._shell)
        return prebuilt_bundle(design, self._shell, self._libraries) is None

    def build(self, design: Design, folder: Path) -> Path:
        if self._shell:
            return obtain_bundle(design, self._shell, folder, self._runtime, self._libraries)
        (folder / VERILOG).write_text(design.verilog)
        return folder / VERILOG

    def run(self, design: Design, built: Path, stimulus: Stimulus, folder: Path) -> Execution:
        words = {name: len(image) for name, image in stimulus.images.items()}
        self._selection.check_memories(design.memories, words, design.ports)
        work = Work(design, built, stimulus)
        with self._lab() as lab:
            board, execution = lab.run(work)
        return BoardExecution(**vars(execution), board=board.name, work=work)

    def confirm_healthy(self, execution: Execution) -> None:
        """For a mismatch in what `run` returned. Raises InfrastructureError if the board erred."""
        assert isinstance(execution, BoardExecution)
        with self._lab() as lab:
            board = next(board for board in lab.boards if board.name == execution.board)
            lab.confirm(board, execution.work, execution)

    def check(self) -> dict[str, Health]:
        """Runs the known-answer design on each board, and lifts or imposes a quarantine."""
        with self._lab() as lab:
            return {board.name: lab.check(board) for board in lab.boards}

    @contextmanager
    def _lab(self) -> Iterator[Lab]:
        if self._boards:
            yield Lab(self._boards, self._health, self._known_answer, self._home)
            return
        # Nobody else can reach this board, so its health is not shared.
        with shared_machine.use(self._home / "boards") as (board, health):
            yield Lab([board], health, self._known_answer, self._home)

    def _known_answer(self, board: Board) -> Work:
        design = known_answer_design()
        built = self._home / "boards/known-answer" / self.build_key(design)
        try:
            built.parent.mkdir(parents=True, exist_ok=True)
            with installation_lock(built), tempfile.TemporaryDirectory(dir=built.parent) as folder:
                if not built.exists():
                    shutil.move(self._build_known_answer(board, design, Path(folder)), built)
        except OSError as error:
            raise InfrastructureError(
                f"cannot write in {built.parent}: {error.strerror}; check FARM_HOME's disk"
            ) from error
        return Work(design, built, known_answer_stimulus())

    def _build_known_answer(self, board: Board, design: Design, folder: Path) -> Path:
        try:
            return self.build(design, folder)
        except UnsupportedError as error:
            raise UnsupportedError(
                f"there is no {board.kind} bitstream of the known-answer design; "
                f"build it with `farm bitstream known-answer --kind {board.kind}`"
            ) from error


@cache
def _shared_health(home: Path, _address: str | None) -> HealthRecord:
    """The boards' health in the database, on one pool of connections for all tasks."""
    return BoardHealthStore(open_database(home))
