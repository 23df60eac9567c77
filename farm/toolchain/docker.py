"""Runs each command in a container of its own, made from the toolchain image."""

import os
import secrets
import selectors
import socket
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from farm.artifacts import Artifacts
from farm.errors import InfrastructureError
from farm.hashing import hash_fields
from farm.toolchain.cancellation import raise_if_cancelled
from farm.toolchain.command import (
    POLL_SECONDS,
    BoundedLog,
    Command,
    Deadline,
    ProcessResult,
    cannot_start,
    out_of_memory,
    program_name,
)
from farm.toolchain.engine import connect, container_labels, engine_errors, remove_container, sweep
from farm.toolchain.environment import command_environment, processor_features
from farm.toolchain.image import IMAGE_PREFIX, ensure_image, image_tag
from farm.toolchain.install import last_line
from farm.toolchain.mounts import SANDBOX_ID, bind_mounts
from farm.toolchain.releases import PINNED_VERSION, release_folder

_MOST_PROCESSES = 1024
_REPORT_STREAM = 2


class DockerRuntime:
    """Runs tools in the toolchain image, which it builds if need be."""

    name = "docker"

    def __init__(self) -> None:
        self._client = connect()
        self._image = image_tag()
        receipt = ensure_image(self._client)
        self.identity = hash_fields(receipt.identity, processor_features())
        self.versions = receipt.versions
        self.verilator_root = IMAGE_PREFIX / "share/verilator"
        with engine_errors("describe itself"):
            info = self._client.info()
        self._engine = [info.get(name) for name in ("ID", "ServerVersion", "SecurityOptions")]
        rootless = "name=rootless" in (info["SecurityOptions"] or ())
        self._as_sandbox = os.getuid() == 0 and not rootless
        if self._as_sandbox:
            self._user = f"{SANDBOX_ID}:{SANDBOX_ID}"
        else:
            # A rootless engine maps its root to the user, and any other id to a stranger.
            self._user = "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"
        sweep(self._client, None)

    def run(self, command: Command) -> ProcessResult:
        raise_if_cancelled()
        deadline = Deadline(command)
        # Named in advance, so that it can be removed even if its creation is interrupted.
        name = f"calyx-farm-{secrets.token_hex(8)}"
        with engine_errors(f"run {program_name(command)}"), ExitStack() as stack:
            mounts = stack.enter_context(
                bind_mounts(command.folder, command.readable, as_sandbox=self._as_sandbox)
            )
            stack.callback(remove_container, self._client, name)
            self._client.create_container_from_config(self._config(command, mounts), name)
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            attachment: Any = self._client.attach_socket(name, streams)
            stack.enter_context(closing(attachment._response))
            self._client.start(name)
            log, report = _follow(attachment, deadline)
        return ProcessResult(_exit_code(command, report), log, deadline.elapsed)

    def trouble(self, artifacts: Artifacts, *, afresh: bool = False) -> str | None:
        """Why a container cannot use the farm's folders, or None if it can.

        An engine may answer and yet see other files (snap's /tmp, a remote engine) or be denied
        ours (SELinux, NFS with root_squash). So a container reads from each place that tasks
        mount, and writes to the store. A success is remembered, unless `afresh`.
        """
        places = release_folder(PINNED_VERSION) / "primitives/core.futil", Path(__file__)
        files = [path for path in places if path.is_file()]
        user = self._user, os.getgroups(), socket.gethostname()
        with artifacts.scratch() as folder:
            disks = [(ascii(path), path.stat().st_dev) for path in (*files, artifacts.root)]
            key = hash_fields("mounts", self._engine, self._image, user, disks)
            if not afresh and artifacts.recall(key, bool):
                return None
            copy, expected = folder / "copy", b"".join(map(Path.read_bytes, files))
            try:
                argv = ["cat", *map(str, files)]
                log = self.run(Command(argv, folder, files, stdout=copy.name, seconds=120)).log
                whole = copy.is_file() and copy.read_bytes() == expected
                reason = None if whole else last_line(log) or "the engine sees other files there"
            except InfrastructureError as error:
                reason = str(error).rpartition("; ")[0] or str(error)
        artifacts.remember(key, reason is None)
        return reason and f"a container cannot work in {artifacts.root} ({reason})"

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
            "Labels": container_labels(),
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
