"""Where pinned tools run: on the host or in Docker, and the choice between the two."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from farm.artifacts import Workspace
from farm.errors import InputError
from farm.hashing import hash_fields
from farm.toolchain.command import Command, ProcessResult
from farm.toolchain.engine import NoEngineError
from farm.toolchain.environment import (
    check_platform,
    command_environment,
    plain_path,
    processor_features,
    shown_versions,
)
from farm.toolchain.install import ensure_toolchain, toolchain_folder
from farm.toolchain.processes import run_process

logger = logging.getLogger(__name__)

RUNTIME_CHOICES = ("auto", "docker", "native")

_noticed: set[Path] = set()
"""The stores for which this process has said that it falls back from Docker."""


class Runtime(Protocol):
    """A place where the pinned tools can be run."""

    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        """Changes with anything that a built simulator depends on: tools and CPU features."""

    @property
    def versions(self) -> Mapping[str, str]:
        """Tool names and versions, for people."""

    @property
    def verilator_root(self) -> Path:
        """The folder that holds Verilator's `include`, as commands see it."""

    def run(self, command: Command) -> ProcessResult:
        """Run a command. Raises InfrastructureError at a limit, and CancelledError on request."""


class NativeRuntime:
    """Runs tools on the host, from the pinned toolchain, which it installs if need be."""

    name = "native"

    def __init__(self) -> None:
        receipt = ensure_toolchain()
        self._folder = toolchain_folder()
        prefix = plain_path(self._folder)
        # A built program finds the C++ library by the prefix's path.
        self.identity = hash_fields(receipt.identity, str(prefix), processor_features())
        self.versions = shown_versions(receipt.versions)
        self.verilator_root = prefix / "share/verilator"

    def run(self, command: Command) -> ProcessResult:
        prefix = plain_path(self._folder)  # Anew, since /tmp may have been cleaned.
        environment = command_environment(prefix, command.folder) | dict(command.environment)
        return run_process(
            dataclasses.replace(command, environment=environment), inherit_environment=False
        )


def open_runtime(choice: str = "auto") -> Runtime:
    """The runtime of that name, installed. `auto` is Docker if a container works, else native."""
    if choice not in RUNTIME_CHOICES:
        raise InputError(f"there is no runtime {choice!r}; use {', '.join(RUNTIME_CHOICES)}")
    check_platform(for_tools=True)
    if choice == "native":
        return NativeRuntime()
    # Imported late, since commands that only read results also load this module.
    from farm.toolchain.docker import DockerRuntime

    try:
        docker = DockerRuntime()
    except NoEngineError as error:
        if choice == "docker":
            raise
        logger.debug("running natively: %s", error)
        return NativeRuntime()
    artifacts = Workspace().artifacts
    if choice == "docker" or (trouble := docker.trouble(artifacts)) is None:
        return docker
    if artifacts.root not in _noticed:
        _noticed.add(artifacts.root)
        logger.warning("running natively, since %s; --runtime native skips this trial", trouble)
    return NativeRuntime()
