"""Judges a board by the known answer, with one power cycle before a quarantine."""

import contextvars
import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from farm.errors import FarmError, InfrastructureError
from farm.targets.board.agent import pause
from farm.targets.board.board_errors import BoardError, blaming
from farm.targets.board.config import Board, split
from farm.targets.board.health import HealthRecord, State
from farm.targets.board.jobs import Work
from farm.targets.board.known_answer import wrong_answer
from farm.targets.board.leases import QUEUE_POLL_SECONDS, Lease, job_for
from farm.toolchain import AccessError, Command, last_line, run_process

logger = logging.getLogger(__name__)

_CLAIM_SECONDS = 60


def examine(
    board: Board, health: HealthRecord, question: Work, patience: float, *, lift: bool
) -> bool:
    """False if it is not for this caller to check the board now."""
    if health.get(board.name).drained and not lift:
        return False  # Someone may be working on it, and would not welcome a power cycle.
    token = secrets.token_hex(8)
    if not health.claim(board.name, token, _CLAIM_SECONDS, lift=lift):
        return False
    verdict: tuple[State, str] | None = None
    try:
        with _prolonging(board, health, token):
            failure = _ask(board, question, patience)
            if failure and split(board.power) and _power_may_cure(failure):
                health.count(board.name, "power_cycles")
                failure = _power_cycle(board) or _ask(board, question, board.timeouts.boot)
        if failure is None:
            verdict = ("healthy", "")
        elif not failure.blameless:
            verdict = ("quarantined", failure.reason)
            logger.warning("board %s is quarantined: %s", board.name, failure.reason)
        elif lift:
            raise failure
    finally:
        health.conclude(board.name, token, verdict)
    return True


def _ask(board: Board, question: Work, patience: float) -> BoardError | None:
    lease, job = Lease(board, patience), job_for(board, question)
    try:
        with blaming(board):
            # No new job starts during a check, so the wait is for one job at most.
            while not lease.try_acquire():
                pause(QUEUE_POLL_SECONDS)
            wrong = wrong_answer(lease.run(job))
    except BoardError as error:
        return error
    finally:
        lease.release()
    return BoardError(board, wrong) if wrong else None


def _power_cycle(board: Board) -> BoardError | None:
    logger.warning("cycling the power of board %s", board.name)
    try:
        # Out of a cancellation's reach, which could otherwise leave the board switched off.
        command = Command(split(board.power), board.origin, seconds=120)
        outcome = contextvars.Context().run(run_process, command)
    except InfrastructureError as error:
        return BoardError(board, f"its power command failed: {error}")
    if outcome.exit_code == 0:
        return None
    said = last_line(outcome.log) or f"status {outcome.exit_code}"
    return BoardError(board, f"its power command failed: {said}; cycle its power by hand")


@contextmanager
def _prolonging(board: Board, health: HealthRecord, token: str) -> Iterator[None]:
    """The claim is short, so that a checker that crashes does not keep the board."""
    over = threading.Event()

    def prolong() -> None:
        while not over.wait(_CLAIM_SECONDS / 4):
            with suppress(FarmError):
                health.claim(board.name, token, _CLAIM_SECONDS, lift=False)

    thread = threading.Thread(target=prolong, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _power_may_cure(failure: BoardError) -> bool:
    return not failure.blameless and not isinstance(failure.cause, AccessError)
