"""A board on loopback: a real sshd, the real agent and real PYNQ, over the Verilated shell."""

import atexit
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from farm.errors import InfrastructureError
from farm.targets.board.config import EMULATED, Board, Timeouts
from farm.targets.board.emulated_tools import (
    ACCOUNT_LIBRARY,
    PYNQ_RELEASES,
    emulator_folder,
    ensure_emulated_tools,
)
from farm.targets.board.health import HealthRecord, PrivateHealth
from farm.toolchain import Command, last_line, run_process

_IDLE_SECONDS = 60
_SSHD_OPTIONS = (
    "AuthenticationMethods=publickey",
    "StrictModes=no",
    "Subsystem=sftp internal-sftp",
)


class EmulatedBoard:
    """A running emulated board. After `stop` or this process's death, nothing of it is left."""

    def __init__(self, parent: Path, pynq: str = PYNQ_RELEASES[0]) -> None:
        self._tools = ensure_emulated_tools()
        try:
            parent.mkdir(parents=True, exist_ok=True)
            self.folder = Path(tempfile.mkdtemp(prefix="emulated-", dir=parent))
            try:
                with socket.create_server(("127.0.0.1", 0), backlog=128) as listener:
                    self.port: int = listener.getsockname()[1]
                    self._write_keys()
                    self._write_image(pynq)
                    self._process = self._start(listener)
            except BaseException:
                shutil.rmtree(self.folder, ignore_errors=True)
                raise
        except OSError as error:
            raise InfrastructureError(
                f"cannot start the emulated board in {parent}: {error}; check the disk"
            ) from error

    @property
    def board(self) -> Board:
        environment = {
            "PATH": f"{self.folder / 'bin'}:/usr/bin:/bin",
            "PYTHONPATH": emulator_folder() / "site",
            "PYTHONDONTWRITEBYTECODE": 1,
            "OPENBLAS_NUM_THREADS": 1,
            "FARM_BOARD_FOLDER": self.folder,
            "FARM_PROFILES": self.folder,
        }
        settings = (f"{name}={value}" for name, value in environment.items())
        return Board(
            name=EMULATED,
            origin=self.folder,
            host="127.0.0.1",
            port=self.port,
            user="xilinx",
            kind="emulated",
            ssh_config=str(self.folder / "ssh_config"),
            power=("sh", "-c", f"kill -s USR1 {self._process.pid}"),
            launcher=("env", *settings, "farm-launcher"),
            lock_folder=str(self.folder / "run"),
            timeouts=Timeouts(boot=10),
        )

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        with self._process:
            self._process.terminate()

    def make_key(self, name: str) -> str:
        """Make an SSH key pair, and return its public half."""
        (self.folder / name).unlink(missing_ok=True)
        self._run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name)
        return (self.folder / f"{name}.pub").read_text()

    def _run(self, program: str, *arguments: str) -> None:
        argv = [str(self._tools / "bin" / program), *arguments]
        outcome = run_process(Command(argv, self.folder, seconds=60))
        if outcome.exit_code != 0:
            raise InfrastructureError(
                f"{program} failed: {last_line(outcome.log)}; run `farm doctor`"
            )

    def _write_image(self, release: str) -> None:
        """Lay out what a PYNQ image has: a virtual environment with PYNQ, and two profiles."""
        self._run("python", "-Im", "venv", "--system-site-packages", "--without-pip", "pynq-venv")
        (packages,) = self.folder.glob("pynq-venv/lib/*/site-packages")
        installed, pynq = self._tools / f"pynq-{release}/pynq", packages / "pynq"
        # PYNQ keeps its global state in this package's folder, so each board needs its own.
        shutil.copytree(installed / "pl_server", pynq / "pl_server", copy_function=os.symlink)
        for part in installed.iterdir():
            if part.name != "pl_server":
                (pynq / part.name).symlink_to(part)
        activate = shlex.quote(str(self.folder / "pynq-venv/bin/activate"))
        (self.folder / "pynq_venv.sh").write_text(f"source {activate}\n")
        (self.folder / "xrt_setup.sh").write_text("export XILINX_XRT=/usr\n")
        (self.folder / "bin").mkdir()
        sources = emulator_folder()
        for program in (sources.parent / "farm-launcher", *sources.glob("bin/*")):
            Path(shutil.copy(program, self.folder / "bin")).chmod(0o755)

    def _write_keys(self) -> None:
        (self.folder / "home/.ssh").mkdir(parents=True)
        files = {
            "home/.ssh/authorized_keys": self.make_key("user_key"),
            "known_hosts": f"emulated {self.make_key('host_key')}",
            "ssh_config": "HostKeyAlias emulated\n"
            f"IdentityFile {_ssh_quoted(self.folder / 'user_key')}\n"
            f"UserKnownHostsFile {_ssh_quoted(self.folder / 'known_hosts')}\n",
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def _start(self, listener: socket.socket) -> subprocess.Popen[bytes]:
        sshd = ["env", f"LD_PRELOAD={self._tools / ACCOUNT_LIBRARY}"]
        sshd += [f"FARM_BOARD_HOME={self.folder / 'home'}", str(self._tools / "bin/sshd")]
        sshd += ["-i", "-f", os.devnull, "-h", "host_key", "-E", "sshd.log"]
        sshd += [f"-o{option}" for option in _SSHD_OPTIONS]
        machine = [str(self._tools / "bin/python"), "-I", str(emulator_folder() / "machine.py")]
        # Not through `run_process`: it has to outlive the farm for long enough to clean up.
        return subprocess.Popen(
            [*machine, str(self.folder), str(listener.fileno()), *sshd],
            cwd=self.folder,
            env={"PATH": os.defpath},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )


def _ssh_quoted(path: Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


class _SharedMachine:
    """The one emulated board of this process, which stops when it has been idle for a while."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._machine: EmulatedBoard | None = None
        self._health = PrivateHealth()
        self._users = 0
        self._timer: threading.Timer | None = None

    @contextmanager
    def use(self, parent: Path) -> Iterator[tuple[Board, HealthRecord]]:
        ensure_emulated_tools()
        with self._lock:
            if self._machine is None or not self._usable(self._machine):
                self._stop()
                self._machine, self._health = EmulatedBoard(parent), PrivateHealth()
                self._health.register(EMULATED, EMULATED)
            current = self._machine.board, self._health
            self._users += 1
        try:
            yield current
        finally:
            with self._lock:
                self._users -= 1
                if self._timer:
                    self._timer.cancel()
                self._timer = threading.Timer(_IDLE_SECONDS, self.stop_if_idle)
                self._timer.daemon = True
                self._timer.start()

    def stop_if_idle(self) -> None:
        with self._lock:
            if not self._users:
                self._stop()

    def _usable(self, machine: EmulatedBoard) -> bool:
        quarantined = self._health.get(EMULATED).state == "quarantined"
        return machine.running and machine.folder.exists() and not quarantined

    def _stop(self) -> None:
        if self._machine:
            self._machine.stop()
        self._machine = None


shared_machine = _SharedMachine()
atexit.register(shared_machine.stop_if_idle)
