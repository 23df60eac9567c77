"""The Docker engine: the connection, its errors, and the removal of leftover containers."""

import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from farm.errors import InfrastructureError
from farm.toolchain.cancellation import current_owner

if TYPE_CHECKING:
    from docker import APIClient

OWNER_LABEL = "calyx-farm.owner"
HOST_LABEL = "calyx-farm.host"
PROCESS_LABEL = "calyx-farm.process"

_REMOVAL_SECONDS = 30
_PROBE_SECONDS = 10
_CALL_SECONDS = 120


class NoEngineError(InfrastructureError):
    """No Docker engine answers."""


def connect() -> "APIClient":
    """The engine that the `docker` command would use."""
    # The SDK's SSH transport doubles its import time, and a remote engine cannot mount our folders.
    sys.modules.setdefault("docker.transport.sshconn", None)  # type: ignore[arg-type]
    import docker

    try:
        # The SDK fills a new pool for every URL, so a large one costs more than the call.
        client = docker.from_env(timeout=_PROBE_SECONDS, max_pool_size=4).api
    except (docker.errors.DockerException, OSError) as error:
        denied = "Permission denied" in str(error)
        raise NoEngineError(
            "the Docker engine refuses this user; join the group `docker`, or use --runtime native"
            if denied
            else "no Docker engine answers; start one, check DOCKER_HOST, or use --runtime native"
        ) from error
    client.timeout = _CALL_SECONDS
    return client


@contextmanager
def engine_errors(purpose: str) -> Iterator[None]:
    """Turn Docker's errors into `Docker cannot PURPOSE: ...`."""
    from docker.errors import DockerException
    from docker.utils.socket import SocketError

    try:
        yield
    except (DockerException, SocketError, OSError) as error:
        raise InfrastructureError(
            f"Docker cannot {purpose}: {getattr(error, 'explanation', None) or error}; "
            "run `farm doctor`, or use --runtime native"
        ) from error


def container_labels() -> dict[str, str]:
    """The labels by which a sweep tells whose a container is."""
    process = _process(os.getpid())
    return {OWNER_LABEL: current_owner(), HOST_LABEL: _host(), PROCESS_LABEL: process}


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
        return sweep(client, owner)


def sweep(client: "APIClient", owner: str | None) -> int:
    """As `sweep_containers`, on a connection that is open."""
    with engine_errors("remove leftover containers"):
        listed = client.containers(all=True, filters={"label": PROCESS_LABEL})
        leftovers = [found["Id"] for found in listed if _is_leftover(found["Labels"], owner)]
        for container in leftovers:
            remove_container(client, container)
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


def remove_container(client: "APIClient", container: str) -> None:
    """Remove a container, and wait until it is gone, even if the engine began that itself."""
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
