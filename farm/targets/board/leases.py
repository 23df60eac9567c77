"""A place in a board's queue, which becomes the right to run one job on it."""

import contextvars
import getpass
import os
import secrets
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from farm.design import Execution
from farm.errors import FarmError, InfrastructureError
from farm.targets.board.agent import Agent
from farm.targets.board.command import command_job
from farm.targets.board.config import MIB, Board
from farm.targets.board.jobs import BoardJob, Work, sha256, shell_job
from farm.toolchain import Link, current_owner, last_line

QUEUE_POLL_SECONDS = 0.2


def job_for(board: Board, work: Work) -> BoardJob:
    """The work as this kind of board takes it."""
    return command_job(board, work) if board.kind == "command" else shell_job(board, work)


class Lease:
    """A place in a board's queue. It lapses unless renewed, so a crash leaves no lock."""

    def __init__(self, board: Board, patience: float = 0) -> None:
        self.board = board
        self._agent = Agent(board, patience)
        self._token = secrets.token_hex(12)
        self._terms = {"token": self._token, "seconds": board.timeouts.lease}
        self._renewed = 0.0
        self._locked_since: float | None = None

    def try_acquire(self) -> bool:
        reply = self._agent.ask("acquire", owner=_owner(), **self._terms)
        now = time.monotonic()
        self._locked_since = (self._locked_since or now) if reply.get("locked") else None
        if now - (self._locked_since or now) > 3 * self.board.timeouts.stall:
            raise InfrastructureError("an earlier job does not let go of the board; reboot it")
        return bool(reply["granted"])

    def release(self) -> None:
        """Stops the job, if one runs. If the board is out of reach, the lease lapses instead."""
        try:
            # In a new context, which a cancellation does not reach.
            contextvars.Context().run(self._leave)
        finally:
            self._agent.close()

    def run(self, job: BoardJob) -> Execution:
        """Run a job. After a lost link, it finds the same job and does not restart it."""
        timeouts = self.board.timeouts
        self._agent.patience = timeouts.lease
        seconds = timeouts.job or job.seconds
        digests = {name: sha256(data) for name, data in job.files.items()}
        blobs = {digests[name]: data for name, data in job.files.items()}
        self._agent.persist(partial(self._upload, blobs))
        spec = {**job.settings, "files": digests, "outputs": job.outputs}
        spec |= {"seconds": seconds, "stall_seconds": timeouts.stall}
        _held(self._agent.ask("submit", job=spec, **self._terms))
        # The agent keeps the deadline. This one is for an agent that does not.
        give_up = time.monotonic() + seconds + 3 * timeouts.stall + timeouts.boot
        wait = min(1, timeouts.lease / 8)
        while not (result := _held(self._agent.ask("poll", wait=wait, **self._terms))["result"]):
            if time.monotonic() > give_up:
                raise InfrastructureError("the agent overran the job's deadline; reboot the board")
        if "failure" in result:
            line = last_line(result["log"])[:200]
            said = f" ({line})" if line and not result["failure"].startswith(line) else ""
            raise InfrastructureError(f"{result['failure']}{said}; check the board")
        returned = {
            name: self._agent.persist(partial(self._download, name, digest))
            for name, digest in result["outputs"].items()
            if name in job.outputs
        }
        execution = job.read(result, returned)
        heading = f"ran on board {self.board.name} ({self.board.kind})\n"
        return replace(execution, log=heading + result["log"] + execution.log)

    def _leave(self) -> None:
        self._agent.patience = 0
        # The first try may meet a link that a cancellation has closed.
        for _ in range(2 if self._agent.reachable else 0):
            with suppress(FarmError):
                self._agent.ask(
                    "release", token=self._token, wait=min(self.board.timeouts.stall, 5)
                )
                return

    def _upload(self, blobs: Mapping[str, bytes | memoryview], link: Link) -> None:
        sizes = {digest: len(data) for digest, data in blobs.items()}
        limit = self.board.capacity.uploads_mib * MIB
        reply = self._agent.ask_once("prepare", sizes=sizes, limit=limit, **self._terms)
        for digest in _held(reply)["missing"]:
            link.put(bytes(blobs[digest]), f"{self._agent.folder}/blobs/{digest}", self._renew)

    def _download(self, name: str, digest: str, link: Link) -> bytes:
        content = link.read(f"{self._agent.folder}/jobs/{self._token}/work/{name}", self._renew)
        if sha256(content) != digest:
            raise InfrastructureError(f"{name} was damaged on the board's disk; check its card")
        return content

    def _renew(self) -> None:
        if time.monotonic() - self._renewed > self.board.timeouts.lease / 4:
            _held(self._agent.ask_once("renew", **self._terms))
            self._renewed = time.monotonic()


def _held(reply: dict[str, Any]) -> dict[str, Any]:
    if not reply["held"]:
        raise InfrastructureError(
            "the board rebooted, or was out of reach until the lease lapsed; "
            "check its power and the network"
        )
    return reply


def _owner() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = str(os.getuid())
    return f"{user}@{socket.gethostname()} {current_owner() or f'process {os.getpid()}'}"
