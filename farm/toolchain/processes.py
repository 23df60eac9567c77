"""The one way in which the farm starts a process on the host."""

import os
import selectors
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

import psutil

from farm.toolchain.cancellation import raise_if_cancelled
from farm.toolchain.command import (
    POLL_SECONDS,
    BoundedLog,
    Command,
    Deadline,
    LimitError,
    ProcessResult,
    cannot_start,
    out_of_memory,
)

_GRACE_SECONDS = 2
_MEMORY_POLL_SECONDS = 0.5
_PIPE_BYTES = 1 << 16

# The read returns when the farm's end of the pipe closes, which happens however the farm dies.
# The kernel's parent-death signal would reach only the command, and not its children.
_WATCHDOG = ("/bin/sh", "-c", "trap '' TERM HUP; read line; kill -s KILL 0")


def run_process(command: Command, *, inherit_environment: bool = True) -> ProcessResult:
    """Run a command to its end. No process that it started outlives this call, or the farm.

    Raises InfrastructureError when it cannot start or passes a limit, CancelledError on request.
    """
    raise_if_cancelled()
    environment = {**(os.environ if inherit_environment else {}), **command.environment}
    deadline = Deadline(command)
    with ExitStack() as stack:
        try:
            group = stack.enter_context(_process_group())
            output = None
            if command.stdout is not None:
                output = stack.enter_context((command.folder / command.stdout).open("wb"))
            process = subprocess.Popen(
                command.argv,
                cwd=command.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output or subprocess.PIPE,
                stderr=subprocess.PIPE if output else subprocess.STDOUT,
                process_group=group,
            )
        except OSError as error:
            raise cannot_start(command, error.strerror) from error
        pipe = process.stdout or process.stderr
        assert pipe is not None
        stack.enter_context(pipe)
        stack.callback(_stop, process, group)
        log = BoundedLog()
        try:
            _follow(process, pipe, command, deadline, log)
        except LimitError as error:
            error.log = log.text()
            raise
        return ProcessResult(process.returncode, log.text(), deadline.elapsed)


@contextmanager
def _process_group() -> Iterator[int]:
    """A process group that is killed on leaving, and when this process dies."""
    with subprocess.Popen(
        _WATCHDOG,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={},
        process_group=0,
    ) as watchdog:
        try:
            yield watchdog.pid
        finally:
            with suppress(ProcessLookupError):
                os.killpg(watchdog.pid, signal.SIGKILL)


def _follow(
    process: subprocess.Popen[bytes],
    pipe: IO[bytes],
    command: Command,
    deadline: Deadline,
    log: BoundedLog,
) -> None:
    next_memory_check = _MEMORY_POLL_SECONDS
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while process.poll() is None:
            deadline.check()
            if deadline.elapsed > next_memory_check:
                next_memory_check = deadline.elapsed + _MEMORY_POLL_SECONDS
                if _private_memory(process.pid) > command.memory_bytes:
                    raise out_of_memory(command)
            if not selector.get_map():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
            elif selector.select(POLL_SECONDS):
                if chunk := os.read(pipe.fileno(), _PIPE_BYTES):
                    log.append(chunk)
                else:
                    selector.unregister(pipe)
        # One read empties the pipe. A stray child may hold it open, so its end is not awaited.
        if selector.select(0):
            log.append(os.read(pipe.fileno(), 16 * _PIPE_BYTES))


def _family(pid: int) -> list[psutil.Process]:
    try:
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    except psutil.Error:
        return []


def _private_memory(pid: int) -> int:
    """Mapped files are left out, since the kernel can drop them."""
    total = 0
    for member in _family(pid):
        with suppress(psutil.Error):
            memory = member.memory_info()
            total += memory.rss - memory.shared
    return total


def _stop(process: subprocess.Popen[bytes], group: int) -> None:
    if process.poll() is not None:
        return
    # Listed first: a descendant that left the group cannot be found once its parent is gone.
    family = _family(process.pid)
    try:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(group, signal.SIGTERM)
            process.wait(_GRACE_SECONDS)
    finally:
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        process.wait()
