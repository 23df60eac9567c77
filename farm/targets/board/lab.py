"""Finds a board for each piece of work, and decides whether a failure is the board's."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farm.design import Execution
from farm.errors import InfrastructureError, UnsupportedError
from farm.targets.board.agent import BoardError, NoBoardError, blaming, pause
from farm.targets.board.config import Board
from farm.targets.board.examination import examine, wrong_answer
from farm.targets.board.health import Health, HealthRecord
from farm.targets.board.jobs import Work
from farm.targets.board.leases import QUEUE_POLL_SECONDS, Lease, job_for

logger = logging.getLogger(__name__)

_TRIES_PER_BOARD = 2


@dataclass(frozen=True)
class Lab:
    """Boards of one kind, any of which may take the work."""

    boards: Sequence[Board]
    health: HealthRecord
    known_answer: Callable[[Board], Work]
    home: Path

    def __post_init__(self) -> None:
        for board in self.boards:
            self.health.register(board.name, board.kind)

    def run(self, work: Work) -> tuple[Board, Execution]:
        """Run work on a free board. A hang or a fault is returned only if the board is sound."""
        tries: Counter[str] = Counter()
        given_up: dict[str, str] = {}
        while True:
            try:
                board, execution = self._run_on_any(self.boards, work, given_up)
                if execution.status != "done":
                    self._clear(board, work, execution)
                return board, execution
            except BoardError as error:
                tries[error.board.name] += 1
                if not self._recover(error) or tries[error.board.name] == _TRIES_PER_BOARD:
                    given_up[error.board.name] = error.reason

    def confirm(self, board: Board, work: Work, execution: Execution) -> None:
        """Raises InfrastructureError unless the board is cleared of blame for a wrong result."""
        try:
            self._clear(board, work, execution)
        except BoardError as error:
            self._recover(error)
            raise

    def check(self, board: Board) -> Health:
        """Judge a board on request, which is the only way out of quarantine."""
        question = self.known_answer(board)
        while not examine(board, self.health, question, 0, self.home, lift=True):
            pause(QUEUE_POLL_SECONDS)
        return self.health.get(board.name)

    def _run_on_any(
        self, boards: Sequence[Board], work: Work, given_up: dict[str, str]
    ) -> tuple[Board, Execution]:
        lease = self._acquire(boards, given_up)
        try:
            job = job_for(lease.board, work)
            with blaming(lease.board):
                execution = lease.run(job)
        finally:
            lease.release()
        self.health.count(lease.board.name, "jobs")
        return lease.board, execution

    def _acquire(self, boards: Sequence[Board], given_up: dict[str, str]) -> Lease:
        """Queues at every board that is in service, and takes the first to come free."""
        queued: dict[str, Lease] = {}
        start = time.monotonic()
        try:
            while True:
                reasons = {}
                for board in boards:
                    health = self.health.get(board.name)
                    if reason := _out_of_service(board, health) or given_up.get(board.name):
                        reasons[board.name] = reason
                    if reason or health.state == "checking":
                        if board.name in queued:
                            queued.pop(board.name).release()
                        continue
                    lease = queued.setdefault(board.name, Lease(board))
                    with blaming(board):
                        if lease.try_acquire():
                            return queued.pop(board.name)
                if len(reasons) == len(boards):
                    lines = (f"board {name}: {reason}" for name, reason in reasons.items())
                    raise NoBoardError("\n".join(lines))
                if time.monotonic() - start > (limit := max(b.timeouts.queue for b in boards)):
                    raise InfrastructureError(
                        f"no board came free in {limit:g} s; see `farm board list`"
                    )
                pause(QUEUE_POLL_SECONDS)
        finally:
            for lease in queued.values():
                lease.release()

    def _clear(self, board: Board, work: Work, execution: Execution) -> None:
        """Look for a lasting defect by the known answer, and a passing one by a rerun."""
        try:
            question = self.known_answer(board)
        except UnsupportedError as error:
            raise InfrastructureError(
                f"board {board.name} gave a failure, but without the known-answer design the farm "
                f"cannot tell whether the board is to blame: {error}"
            ) from error
        try:
            if wrong := wrong_answer(self._run_on_any([board], question, {})[1]):
                raise BoardError(board, wrong)
            again = self._run_on_any([board], work, {})[1]
        except NoBoardError as error:
            reason = "it left service before it could confirm a failure; submit again"
            raise BoardError(board, reason, error) from error
        if not _alike(execution, again):
            raise BoardError(
                board, "the same design and data gave two results; check its power and its clock"
            )

    def _recover(self, error: BoardError) -> bool:
        """Whether the board is worth another try."""
        board = error.board
        logger.warning("%s", error)
        if error.blameless:
            return False
        self.health.count(board.name, "faults")
        try:
            question = self.known_answer(board)
        except UnsupportedError as missing:
            logger.warning("board %s cannot be checked: %s", board.name, missing)
            return True
        # One that has worked before may be rebooting.
        before = self.health.get(board.name)
        patience = board.timeouts.boot if before.jobs or before.state == "healthy" else 0
        examine(board, self.health, question, patience, self.home, lift=False)
        return True


def _out_of_service(board: Board, health: Health) -> str:
    if health.drained:
        return f"it is drained; run `farm board drain --undo {board.name}`"
    if health.state == "quarantined":
        return f"it is quarantined: {health.reason}, then run `farm board check {board.name}`"
    return ""


def _alike(first: Execution, second: Execution) -> bool:
    if (first.status, first.cycles, first.fault) != (second.status, second.cycles, second.fault):
        return False
    return first.status != "done" or all(
        np.array_equal(image, second.images[name]) for name, image in first.images.items()
    )
