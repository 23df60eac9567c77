"""Runs commands on the host, in the pinned toolchain."""

import dataclasses

from farm.hashing import hash_fields
from farm.toolchain.environment import command_environment, processor_features, shown_versions
from farm.toolchain.install import ensure_toolchain, toolchain_folder
from farm.toolchain.plain_paths import plain_path
from farm.toolchain.processes import run_process
from farm.toolchain.runtime import Command, ProcessResult


class NativeRuntime:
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
