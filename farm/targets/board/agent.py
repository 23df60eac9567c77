"""The farm's end of a conversation with the agent in boards/agent, and a board's failures."""

import functools
import hashlib
import io
import json
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import paramiko

from farm.errors import InfrastructureError
from farm.resources import resource_folder
from farm.targets.board.config import Board, split
from farm.toolchain import (
    POLL_SECONDS,
    AccessError,
    BoundedLog,
    ChangedKeyError,
    Host,
    JumpHostError,
    Link,
    LinkError,
    connect,
    last_line,
    raise_if_cancelled,
)

LAUNCHER = "/usr/local/sbin/farm-launcher"

_MARK = b"farm-agent: "
_REPLY_SECONDS = 120
_RETRY_SECONDS = 1
_T = TypeVar("_T")


class BoardError(InfrastructureError):
    """One board failed, which another might not."""

    def __init__(self, board: Board, reason: str, cause: Exception | None = None) -> None:
        super().__init__(f"board {board.name}: {reason}")
        self.board, self.reason, self.cause = board, reason, cause

    @property
    def blameless(self) -> bool:
        """Whether the cause lies elsewhere, as with a user's missing key or a jump host."""
        return type(self.cause) in (AccessError, JumpHostError, NoBoardError)


class NoBoardError(InfrastructureError):
    """None of the boards is in service."""


@contextmanager
def blaming(board: Board) -> Iterator[None]:
    """Turn an infrastructure fault inside the block into this board's `BoardError`."""
    try:
        yield
    except InfrastructureError as error:
        raise BoardError(board, str(error), error) from error


@functools.cache
def agent_archive() -> bytes:
    """The agent as one file that Python can run. The same sources give the same bytes."""
    sources = sorted((resource_folder("boards") / "agent/farm_agent").glob("*.py"))
    files = {f"farm_agent/{path.name}": path.read_text() for path in sources}
    files["__main__.py"] = "from farm_agent.main import main\n\nmain()\n"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return buffer.getvalue()


def pause(seconds: float) -> None:
    """Sleep, unless the work is cancelled."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        raise_if_cancelled()
        time.sleep(POLL_SECONDS)


class Agent:
    """A connection to a board's agent, made at first use and retried for `patience` seconds."""

    def __init__(self, board: Board, patience: float = 0) -> None:
        self.board = board
        self.patience = patience
        self.folder = (board.folder or f".cache/calyx-farm/{board.name}").removeprefix("~/")
        self.reachable = False
        self._link: Link | None = None
        self._channel: paramiko.Channel | None = None
        self._unread = b""

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link, self._channel, self._unread = None, None, b""

    def ask(self, request: str, **arguments: object) -> dict[str, Any]:
        return self.persist(lambda _: self.ask_once(request, **arguments))

    def ask_once(self, request: str, **arguments: object) -> dict[str, Any]:
        """Send one request and return its reply, with no retry. Use it inside `persist`."""
        assert self._link is not None
        assert self._channel is not None
        with self._link.guard("talk to the agent"):
            self._channel.settimeout(None)
            self._channel.sendall(json.dumps({"request": request, **arguments}).encode() + b"\n")
            self._channel.settimeout(POLL_SECONDS)
            reply = self._reply(self._channel)
        if "error" in reply:
            raise InfrastructureError(f"the agent failed: {reply['error']}; check the board's disk")
        return reply

    def persist(self, action: Callable[[Link], _T]) -> _T:
        """Does `action`, which must be safe to repeat, over as many connections as it takes."""
        give_up = None
        while True:
            try:
                return action(self._link or self._open())
            except BaseException as error:
                # A reply may be on its way, and would be taken for that to the next request.
                self.close()
                # A system that is still booting refuses logins.
                passing = isinstance(error, LinkError | AccessError)
                self.reachable &= not passing
                give_up = give_up or time.monotonic() + self.patience
                if not passing or isinstance(error, ChangedKeyError) or time.monotonic() >= give_up:
                    raise
            pause(_RETRY_SECONDS)

    def _open(self) -> Link:
        board = self.board
        config = board.local_path(board.ssh_config) if board.ssh_config else None
        host = Host(board.host, board.user, board.port, config)
        link = self._link = connect(host, board.timeouts.silence)
        agent = f"{self.folder}/agent-{hashlib.sha256(agent_archive()).hexdigest()[:16]}.pyz"
        link.make_folder(f"{self.folder}/blobs")
        if link.size(agent) != len(agent_archive()):
            link.put(agent_archive(), agent)
        if board.kind == "command":
            launcher, locks = ["python3"], f"/run/lock/calyx-farm-{board.name}"
        else:
            launcher, locks = ["sudo", "-n", LAUNCHER], "/run/calyx-farm"
        argv = [*(split(board.launcher) or launcher), agent, "session", board.lock_folder or locks]
        self._channel = link.start(argv, join_streams=True)
        with link.guard("start the agent"):
            self._reply(self._channel, starting=True)
        self.reachable = True
        return link

    def _reply(self, channel: paramiko.Channel, starting: bool = False) -> dict[str, Any]:
        noise, end = BoundedLog(), time.monotonic() + _REPLY_SECONDS
        while time.monotonic() < end:
            line, newline, rest = self._unread.partition(b"\n")
            if newline:
                self._unread = rest
                if line.startswith(_MARK):
                    with suppress(ValueError):
                        return dict(json.loads(line.removeprefix(_MARK)))
                noise.append(line + newline)
                continue
            with suppress(TimeoutError):
                chunk = channel.recv(1 << 16)
                self._unread += chunk
                if not chunk:
                    channel.status_event.wait(1)
                    if starting and channel.exit_status >= 0:
                        said = last_line(noise.text() + line.decode(errors="replace"))
                        raise AccessError(
                            f"the agent does not start: {said or 'its launcher ended'}; "
                            "set the board up as `farm board setup --help` says"
                        )
                    raise EOFError
        raise EOFError(f"the agent said nothing for {_REPLY_SECONDS} s")
