"""Commands and files over a Fabric connection, which never waits on a dead link."""

import io
import logging
import secrets
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

import paramiko

from farm.errors import InfrastructureError
from farm.toolchain.cancellation import raise_if_cancelled
from farm.toolchain.command import POLL_SECONDS, BoundedLog, ProcessResult
from farm.toolchain.ssh.login import log_in
from farm.toolchain.ssh.openssh import (
    AccessError,
    ChangedKeyError,
    Hop,
    Host,
    JumpHostError,
    LinkError,
    route_to,
)
from farm.toolchain.ssh.watchdog import FAILURES, Watchdog

# Paramiko's thread logs a traceback for each failure that the caller is also told about.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False


def connect(host: Host, silence_seconds: float = 20) -> "Link":
    """Open a link to a host. It fails once the host has not answered for `silence_seconds`."""
    link = Link(host.name, silence_seconds)
    try:
        link.open(route_to(host))
    except BaseException:
        link.close()
        raise
    return link


class Link:
    """One thread's connection. Relative remote paths start at the user's home."""

    def __init__(self, name: str, silence_seconds: float) -> None:
        self.name = name
        self._watchdog = Watchdog(silence_seconds)
        self._cleanup = ExitStack()
        self._connection: Any = None

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def open(self, hops: Sequence[Hop]) -> None:
        self._watchdog.watch()
        for hop in hops:
            try:
                with self.guard(f"connect to {hop.key_name}"):
                    self._connection = log_in(hop, self._connection, self._watchdog, self._cleanup)
            except (LinkError, ChangedKeyError) as error:
                if hop is hops[-1]:
                    raise
                kind = JumpHostError if isinstance(error, LinkError) else AccessError
                raise kind(str(error)) from error
        self._watchdog.ping()

    def close(self) -> None:
        self._watchdog.close()
        self._cleanup.close()

    def run(self, argv: Sequence[str], seconds: float = 60) -> ProcessResult:
        """Run a command. At the time limit it is abandoned, not killed: use `timeout` for that."""
        log, start = BoundedLog(), time.monotonic()
        with self.guard(f"run {argv[0]}"), self.start(argv, join_streams=True) as channel:
            channel.shutdown_write()
            while time.monotonic() - start < seconds:
                with suppress(TimeoutError):
                    if chunk := channel.recv(1 << 16):
                        log.append(chunk)
                    elif channel.status_event.wait(POLL_SECONDS):
                        if channel.exit_status < 0:
                            raise EOFError("it was killed, or the link dropped")
                        return ProcessResult(
                            channel.exit_status, log.text(), time.monotonic() - start
                        )
        raise InfrastructureError(
            f"{argv[0]} on {self.name} passed its time limit of {seconds:g} s; check that host"
        )

    def start(self, argv: Sequence[str], join_streams: bool = False) -> paramiko.Channel:
        """A running command, whose reads time out often. Use it inside `guard`."""
        with self.guard(f"run {argv[0]}"):
            channel: paramiko.Channel = self._connection.create_session()
            channel.set_combine_stderr(join_streams)
            channel.exec_command(shlex.join(argv))
            channel.settimeout(POLL_SECONDS)
            return channel

    def size(self, remote: str) -> int | None:
        """The size of a remote file, or None if there is none."""
        with self.guard(f"look for {remote}"):
            try:
                return int(self._connection.sftp().stat(remote).st_size)
            except FileNotFoundError:
                return None

    def exists(self, remote: str) -> bool:
        return self.size(remote) is not None

    def make_folder(self, remote: str) -> None:
        if self.exists(remote):
            return
        self.make_folder(str(PurePosixPath(remote).parent))
        with self.guard(f"make the folder {remote}"):
            try:
                self._connection.sftp().mkdir(remote)
            except OSError:
                if not self.exists(remote):
                    raise

    def put(
        self, source: Path | bytes, remote: str, progress: Callable[[], None] | None = None
    ) -> None:
        """Upload a file, which appears whole or not at all."""
        partial = f"{remote}.{secrets.token_hex(4)}.partial"
        file = source.open("rb") if isinstance(source, Path) else io.BytesIO(source)
        with file, self.guard(f"upload {remote}"):
            self._connection.sftp().putfo(file, partial, callback=self._callback(progress))
            self._connection.sftp().posix_rename(partial, remote)

    def get(self, remote: str, local: Path) -> None:
        local.write_bytes(self.read(remote))

    def read(self, remote: str, progress: Callable[[], None] | None = None) -> bytes:
        content = io.BytesIO()
        with self.guard(f"download {remote}"):
            # With prefetching, Paramiko leaves a thread that prints a traceback if the link dies.
            self._connection.sftp().getfo(remote, content, self._callback(progress), False)
        return content.getvalue()

    @contextmanager
    def guard(self, purpose: str) -> Iterator[None]:
        """Turns the many errors of Paramiko and of sockets into the farm's."""
        raise_if_cancelled()
        try:
            yield
        except FAILURES as error:
            raise_if_cancelled()
            reason = getattr(error, "strerror", None) or str(error) or "the link dropped"
            if self._watchdog.is_silent():
                reason = f"no answer for {self._watchdog.seconds:g} s"
            message = f"{self.name}: cannot {purpose}: {reason}"
            if isinstance(error, OSError) and self._is_up():
                raise InfrastructureError(f"{message}; check its disk and permissions") from error
            raise LinkError(f"{message}; check its power and the network") from error
        self._watchdog.hear()

    def _callback(self, progress: Callable[[], None] | None) -> Callable[[int, int], None]:
        def callback(_done: int, _total: int) -> None:
            self._watchdog.hear()
            if progress:
                progress()

        return callback

    def _is_up(self) -> bool:
        if self._connection is None or not self._connection.is_connected:
            return False
        return self._watchdog.echo() and not self._watchdog.is_silent()
