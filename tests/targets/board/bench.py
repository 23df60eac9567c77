"""Emulated boards that tests declare in TOML, each behind a cable that they can pull."""

import json
import select
import socket
import subprocess
import threading
import time
from contextlib import closing, suppress

import psutil
import pytest

from farm.errors import InfrastructureError
from farm.targets import Agent, EmulatedBoard, select_boards
from tests.targets.exerciser import random_stimulus

PATIENCE = 60
"""No wait in a test is longer, however busy the machine is."""

GIVEN = random_stimulus(1, 500, words=64)


def story(health, name="first"):
    record = health.get(name)
    return record.state, record.faults, record.power_cycles


def quarantined(reason):
    return f"board first: it is quarantined: {reason}, then run `farm board check first`"


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.03)


def toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml_value(each)}" for key, each in value.items()) + "}"
    return json.dumps(value)


def processes_under(folder):
    """Everything on an emulated board has its working directory in the board's folder."""
    found = psutil.process_iter(["cwd", "cmdline", "name"])
    return [each for each in found if (each.info["cwd"] or "").startswith(str(folder))]


def agents_under(folder):
    return [each for each in processes_under(folder) if "resident" in (each.info["cmdline"] or ())]


def failure_of(action, *arguments, kind=InfrastructureError):
    with pytest.raises(kind) as caught:
        action(*arguments)
    return str(caught.value)


class Cable:
    """A TCP relay on loopback."""

    def __init__(self, port):
        self.plugged = True
        self.connections = 0
        self.uploaded = 0
        self.drop_after = None
        """Drops the link once, when so many bytes have gone up."""
        self._far_port = port
        self._peers, self._silent = {}, set()
        self._far_ends = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._open = True
        self._thread = threading.Thread(target=self._relay, daemon=True)
        self._thread.start()

    def drop(self):
        for end in list(self._peers):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def silence(self):
        """The open connections stay open, and carry nothing ever again."""
        self._silent |= set(self._peers)

    def close(self):
        self._open = False
        self._thread.join()
        for end in (self._listener, *self._peers):
            end.close()

    def _relay(self):
        while self._open:
            live = [end for end in self._peers if end not in self._silent]
            for end in select.select([self._listener, *live], [], [], 0.05)[0]:
                if end is self._listener:
                    self._accept()
                elif end in self._peers and end not in self._silent:
                    self._carry(end)

    def _accept(self):
        near, far = self._listener.accept()[0], socket.socket()
        self.connections += 1
        far.connect(("127.0.0.1", self._far_port))
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._far_ends.add(far)
        self._peers |= {near: far, far: near}
        if not self.plugged:
            self._silent |= {near, far}

    def _carry(self, end):
        with suppress(OSError):
            if data := end.recv(1 << 16):
                self._peers[end].sendall(data)
                self.uploaded += 0 if end in self._far_ends else len(data)
                if self.drop_after is not None and self.uploaded > self.drop_after:
                    self.drop_after = None
                    self.drop()
                return
        self._peers.pop(self._peers.pop(end)).close()
        end.close()


class BenchBoard:
    def __init__(self, name, machine: EmulatedBoard, home):
        self.name, self.machine, self.home = name, machine, home
        self.folder = machine.folder
        self.cable = Cable(machine.port)

    def declaration(self, cured_by_power=True, **changes):
        board = self.machine.board
        cure = 'rm -f "$0/fault"; ' if cured_by_power else ""
        fields = {
            "host": "127.0.0.1",
            "port": self.cable.port,
            "user": board.user,
            "kind": "emulated",
            "tags": ["bench"],
            "ssh_config": board.ssh_config,
            "launcher": board.launcher,
            "lock_folder": board.lock_folder,
            "power": ["sh", "-c", cure + board.power[-1], str(self.folder)],
        } | changes
        lines = (f"{key} = {toml_value(value)}\n" for key, value in fields.items())
        return f"[boards.{self.name}]\n{''.join(lines)}"

    def inject(self, fault):
        (self.folder / "fault").write_text(fault)

    def reboot(self):
        subprocess.run(self.machine.board.power, check=True)

    def wait_for_job(self):
        wait_until((self.folder / "run/unsettled.json").exists)

    def status(self):
        """Past the cable."""
        with closing(Agent(self.machine.board)) as agent:
            return agent.ask("status")

    def is_free(self):
        return self.status() == {"holder": None, "waiting": 0, "locked": False}

    def blobs(self):
        return self.folder / f"home/.cache/calyx-farm/{self.name}/blobs"

    @property
    def board(self):
        return select_boards(self.name, self.home)[0]
