"""Runs Vivado on another machine, over SSH."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from farm.errors import InfrastructureError
from farm.fpga.project import PRODUCTS
from farm.toolchain import Host, ProcessResult, connect

_IN_FOLDER = ("sh", "-c", 'cd "$0" && exec "$@"')
_TIMED_OUT = 124
_SILENCE_SECONDS = 120
_GRACE_SECONDS = 60


class SshHost:
    def __init__(self, host: Host, scratch: str = ".cache/calyx-farm/vivado") -> None:
        self.name = host.name
        self._host, self._scratch = host, scratch

    def run(self, argv: Sequence[str], folder: Path, seconds: float) -> ProcessResult:
        remote = f"{self._scratch}/{secrets.token_hex(8)}"
        # The host enforces the limit itself, since a dropped link stops nothing there.
        limit = ["timeout", f"--kill-after={_GRACE_SECONDS}", str(seconds)]
        with connect(self._host, _SILENCE_SECONDS) as link:
            link.make_folder(remote)
            try:
                for file in filter(Path.is_file, folder.iterdir()):
                    link.put(file, f"{remote}/{file.name}")
                command = [*_IN_FOLDER, remote, *limit, *argv]
                outcome = link.run(command, seconds + 2 * _GRACE_SECONDS)
                for name in PRODUCTS:
                    if link.exists(f"{remote}/{name}"):
                        link.get(f"{remote}/{name}", folder / name)
            finally:
                with suppress(InfrastructureError):
                    link.run(["rm", "-rf", "--", remote], 300)
        if outcome.exit_code == _TIMED_OUT:
            raise InfrastructureError(
                f"{argv[0]} on {self.name} passed its time limit of {seconds:g} s; check that host"
            )
        return outcome
