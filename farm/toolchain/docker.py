"""Runs each command in a container of its own, made from the toolchain image."""

import os
import secrets
import selectors
import socket
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farm.errors import InfrastructureError
from farm.hashing import hash_fields
from farm.toolchain.cancellation import current_owner, raise_if_cancelled
from farm.toolchain.engine import NoEngineError, connect, engine_errors
from farm.toolchain.environment import command_environment, processor_features
from farm.toolchain.image import IMAGE_PREFIX, ensure_image, image_tag
from farm.toolchain.limits import (
    POLL_SECONDS,
    BoundedLog,
    Deadline,
    cannot_start,
    out_of_memory,
    program_name,
)
from farm.toolchain.mounts import SANDBOX_ID, bind_mounts
from farm.toolchain.runtime import Command, ProcessResult

if TYPE_CHECKING:
    from docker import APIClient

OWNER_LABEL = "calyx-farm.owner"
HOST_LABEL = "calyx-farm.host"
PROCESS_LABEL = "calyx-farm.process"

_MOST_PROCESSES = 1024
_REMOVAL_SECONDS = 30
_REPORT_STREAM = 2


class DockerRuntime:
    name = "docker"

    def __init__(self) -> None:
        self._client = connect()
        self._image = image_tag()
        receipt = ensure_image(self._client)
        self.identity = hash_fields(receipt.identity, processor_features())
        self.versions = receipt.versions
        self.verilator_root = IMAGE_PREFIX / "share/verilator"
        with engine_errors("describe itself"):
            rootless = "name=rootless" in (self._client.info()["SecurityOptions"] or ())
        self._as_sandbox = os.getuid() == 0 and not rootless
        if self._as_sandbox:
            self._user = f"{SANDBOX_ID}:{SANDBOX_ID}"
        else:
            # A rootless engine maps its root to the user, and any other id to a stranger.
            self._user = "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"
        _sweep(self._client, None)

    def run(self, command: Command) -> ProcessResult:
        raise_if_cancelled()
        deadline = Deadline(command)
        # Named in advance, so that it can be removed even if its creation is interrupted.
        name = f"calyx-farm-{secrets.token_hex(8)}"
        with engine_errors(f"run {program_name(command)}"), ExitStack() as stack:
            mounts = stack.enter_context(
                bind_mounts(command.folder, command.readable, as_sandbox=self._as_sandbox)
            )
            stack.callback(_remove, self._client, name)
            self._client.create_container_from_config(self._config(command, mounts), name)
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            attachment: Any = self._client.attach_socket(name, streams)
            stack.enter_context(closing(attachment._response))
            self._client.start(name)
            log, report = _follow(attachment, deadline)
        return ProcessResult(_exit_code(command, report), log, deadline.elapsed)

    def _config(self, command: Command, mounts: list[dict[str, object]]) -> Any:
        folder = command.folder.absolute()
        environment = command_environment(IMAGE_PREFIX, folder) | dict(command.environment)
        entry = [str(IMAGE_PREFIX / "bin/python"), "-I", "-S", "/entry.py"]
        return {
            "Image": self._image,
            "Cmd": [*entry, command.stdout or "", *command.argv],
            "WorkingDir": str(folder),
            "Env": [f"{name}={value}" for name, value in environment.items()],
            "User": self._user,
            "Labels": {
                OWNER_LABEL: current_owner(),
                HOST_LABEL: _host(),
                PROCESS_LABEL: _process(os.getpid()),
            },
            # The entry script ends the container when this process lets go of its input.
            "OpenStdin": True,
            "StdinOnce": True,
            "NetworkDisabled": True,
            "HostConfig": {
                "AutoRemove": True,
                "NetworkMode": "none",
                "ReadonlyRootfs": True,
                "CapDrop": ["ALL"],
                "SecurityOpt": ["no-new-privileges"],
                "GroupAdd": [] if self._user == "0:0" or self._as_sandbox else _groups(),
                "Memory": command.memory_bytes,
                "MemorySwap": command.memory_bytes,
                "PidsLimit": _MOST_PROCESSES,
                "Ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
                "Mounts": mounts,
                "Tmpfs": {"/tmp": "exec,mode=1777"},
                "LogConfig": {"Type": "none"},
            },
        }


def sweep_containers(owner: str | None = None) -> int:
    """Remove the containers of `owner`, and those of this host's farm processes that have died.

    An owner must be unique among the farms that share an engine.
    Returns their number, which is 0 without an engine.
    """
    try:
        client = connect()
    except NoEngineError:
        return 0
    with closing(client):
        return _sweep(client, owner)


def _sweep(client: "APIClient", owner: str | None) -> int:
    with engine_errors("remove leftover containers"):
        listed = client.containers(all=True, filters={"label": PROCESS_LABEL})
        leftovers = [found["Id"] for found in listed if _is_leftover(found["Labels"], owner)]
        for container in leftovers:
            _remove(client, container)
    return len(leftovers)


def _is_leftover(labels: dict[str, str], owner: str | None) -> bool:
    if owner and labels.get(OWNER_LABEL) == owner:
        return True
    pid = labels[PROCESS_LABEL].partition("@")[0]
    on_this_host = labels.get(HOST_LABEL) == _host() and pid.isdecimal()
    return on_this_host and _process(int(pid)) != labels[PROCESS_LABEL]


def _host() -> str:
    """Names all whose processes this one can see: farms in containers may share an engine."""
    return f"{socket.gethostname()}/{Path('/proc/self/ns/pid').stat().st_ino}/{os.getuid()}"


def _process(pid: int) -> str:
    """With the clock tick of its start, since ids are reused. Empty once the process is dead."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return ""
    return "" if fields[0] == b"Z" else f"{pid}@{int(fields[19])}"


def _groups() -> list[str]:
    return [str(group) for group in os.getgroups() if group != 0]


def _follow(attachment: Any, deadline: Deadline) -> tuple[str, str]:
    """The command's log, and the entry script's report."""
    from docker.utils.socket import next_frame_header, read_exactly

    log, report = BoundedLog(), b""
    with selectors.DefaultSelector() as selector:
        selector.register(attachment, selectors.EVENT_READ)
        while True:
            deadline.check()
            if not selector.select(POLL_SECONDS):
                continue
            stream, size = next_frame_header(attachment)
            if size < 0:
                return log.text(), report.decode(errors="replace").strip()
            if stream == _REPORT_STREAM:
                report += read_exactly(attachment, size)
            else:
                log.append(read_exactly(attachment, size))


def _exit_code(command: Command, report: str) -> int:
    kind, _, detail = report.partition(" ")
    if kind == "exit":
        return int(detail)
    if kind == "memory":
        raise out_of_memory(command)
    if kind == "error":
        raise cannot_start(command, detail)
    raise InfrastructureError(
        f"the container of {program_name(command)} ended early: {report or 'it was killed'}; "
        "check the Docker engine and the machine's free memory"
    )


def _remove(client: "APIClient", container: str) -> None:
    """Returns once the container is gone, whether this call or the engine removed it."""
    from docker.errors import APIError, NotFound

    give_up = time.monotonic() + _REMOVAL_SECONDS
    with suppress(NotFound):
        while True:
            try:
                return client.remove_container(container, force=True)
            except APIError as error:
                # A conflict means that the engine's own removal is under way.
                if error.status_code != 409 or time.monotonic() > give_up:
                    raise
                time.sleep(0.01)
