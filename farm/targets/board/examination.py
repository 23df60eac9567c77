"""Checks a board with a design whose result is known, and quarantines one that fails."""

import contextvars
import hashlib
import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path

import numpy as np

from farm.design import Design, Execution, Image, Memory, Stimulus, poison
from farm.errors import CancelledError, FarmError, InfrastructureError
from farm.targets.board.agent import BoardError, blaming, pause
from farm.targets.board.config import Board, split
from farm.targets.board.health import HealthRecord, State
from farm.targets.board.jobs import Work
from farm.targets.board.leases import QUEUE_POLL_SECONDS, Lease, job_for
from farm.toolchain import AccessError, Command, cancel_scope, current_owner, last_line, run_process

logger = logging.getLogger(__name__)

_CLAIM_SECONDS = 60
_CONSOLE_LOGS_KEPT = 100
_WORDS = 4096
_STRIDE = 1237
_MULTIPLIER = 16777619
_CYCLES = 2 * _WORDS
_QUESTION = Memory("question", 32, "input", (_WORDS,))
_ANSWER = Memory("answer", 32, "output", (_WORDS,))


def examine(
    board: Board, health: HealthRecord, question: Work, patience: float, home: Path, *, lift: bool
) -> bool:
    """Check a board, with one power cycle if need be. False if the check cannot be claimed."""
    if health.get(board.name).drained and not lift:
        return False  # Someone may be working on it, and would not welcome a power cycle.
    token = secrets.token_hex(8)
    if not health.claim(board.name, token, _CLAIM_SECONDS, lift=lift):
        return False
    verdict: tuple[State, str] | None = None
    try:
        with _prolonging(board, health, token), _recording_console(board, home):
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
    """Keep renewing a check's claim, which is short so that a crash does not hold the board."""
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


def console_logs(board: Board, home: Path) -> list[Path]:
    """What the board's console said during each check from this host, oldest first."""
    return sorted((home / "boards/consoles" / board.name).glob("*.log"))


@contextmanager
def _recording_console(board: Board, home: Path) -> Iterator[None]:
    """Run the board's `console` command beside the block. Its failure does not fail a check."""
    if not split(board.console):
        yield
        return
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    log, over = home / "boards/consoles" / board.name / f"{stamp}.log", threading.Event()

    def record() -> None:
        try:
            log.parent.mkdir(parents=True, exist_ok=True)
            for old in console_logs(board, home)[: 1 - _CONSOLE_LOGS_KEPT]:
                old.unlink(missing_ok=True)
            command = Command(split(board.console), board.origin, stdout=str(log), seconds=86400)
            with cancel_scope(over, current_owner()):
                outcome = run_process(command)
            if outcome.exit_code != 0:
                raise InfrastructureError(last_line(outcome.log) or f"status {outcome.exit_code}")
        except CancelledError:
            pass
        except (FarmError, OSError) as error:
            logger.warning("the console command of board %s failed: %s", board.name, error)

    thread = threading.Thread(target=record, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        logger.info("the console of board %s is in %s", board.name, log)


def _power_may_cure(failure: BoardError) -> bool:
    return not failure.blameless and not isinstance(failure.cause, AccessError)


def known_answer_design() -> Design:
    """A design whose result is known, so that any other result is the board's fault."""
    verilog = Path(__file__).with_name("known_answer.sv").read_text()
    return Design(verilog, (_QUESTION, _ANSWER), ports=True)


def known_answer_stimulus() -> Stimulus:
    images = {_QUESTION.name: _question(), _ANSWER.name: poison(_ANSWER, _WORDS)}
    return Stimulus(images, cycle_limit=2 * _CYCLES, seconds=1)


def wrong_answer(execution: Execution) -> str:
    """What is wrong with a run of the design, or the empty string."""
    question = _question()[np.arange(_WORDS) * _STRIDE % _WORDS, 0].tolist()
    expected = list(accumulate(question, lambda total, word: (total * _MULTIPLIER + word) % 2**32))
    if execution.status != "done":
        what = f"met a fault ({execution.fault})" if execution.fault else "hung"
    elif wrong := np.count_nonzero(execution.images[_ANSWER.name][:, 0] != expected):
        what = f"got {wrong} of its {_WORDS} words wrong"
    elif execution.cycles != _CYCLES:
        what = f"took {execution.cycles} cycles, not {_CYCLES}"
    else:
        return ""
    return f"the known-answer design {what}; check the board"


def _question() -> Image:
    noise = hashlib.shake_128(b"known answer").digest(4 * _WORDS)
    return np.frombuffer(noise, "<u4").reshape(-1, 1)
