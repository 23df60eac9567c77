"""Cuts a link that has fallen silent, or whose work was cancelled."""

import contextvars
import threading
import time
from contextlib import suppress

import paramiko

from farm.errors import CancelledError
from farm.toolchain.cancellation import raise_if_cancelled
from farm.toolchain.command import POLL_SECONDS

FAILURES = (OSError, EOFError, paramiko.SSHException, paramiko.SFTPError)


class Watchdog:
    """Closes a silent or cancelled link, which is the only way to wake a waiting thread."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.transports: list[paramiko.Transport] = []
        """One for each hop, the host's last."""
        self._closed = threading.Event()
        self._heard = time.monotonic()
        self._silent = False

    def watch(self) -> None:
        self.hear()
        in_callers_scope = contextvars.copy_context().run
        threading.Thread(target=in_callers_scope, args=[self._watch], daemon=True).start()

    def ping(self) -> None:
        """Start asking the host for replies, to tell one that is quiet from one that is gone."""
        threading.Thread(target=self._ping, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._cut()

    def hear(self) -> None:
        self._heard = time.monotonic()

    def is_silent(self) -> bool:
        self._silent |= time.monotonic() - self._heard >= self.seconds
        return self._silent

    def echo(self) -> bool:
        """Paramiko's own keepalives ask for no reply, so they prove nothing."""
        transport = self.transports[-1]
        with suppress(*FAILURES):
            transport.global_request("keepalive@openssh.com", wait=True)
        return transport.is_active()

    def _ping(self) -> None:
        while not self._closed.wait(self.seconds / 4) and self.echo():
            self.hear()

    def _watch(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            try:
                raise_if_cancelled()
            except CancelledError:
                self._cut()
            if self.is_silent():
                self._cut()

    def _cut(self) -> None:
        for transport in self.transports:
            with suppress(*FAILURES):
                transport.close()
