"""Restores the home that the release left behind, and runs commands in it."""

import json
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

from blake3 import blake3
from click.testing import CliRunner

from tests.golden import internals
from tests.golden.released import FOLDER
from tests.support import FARM

OLD_HOME = FOLDER / "old_home"
RUNS = {
    "passed": "53c4e8ef0321",
    "mismatched": "9acac3248942",
    "snapshot": "627c48bcfbd7",
    "hung": "815539cd1273",
    "cancelled": "efa620add708",
    "killed": "3977a5ef51d8",
    "queued design": "32e63052f82c",
    "queued cocotb": "d46af6dfe209",
    "job cell done": "0783d641a72e",
    "job cell running": "d3f11ce3d5cc",
}
_IDLE_SECONDS = 600
_TIMES = {
    "runs": ("created", "started", "finished"),
    "job_runs": ("created", "expires"),
    "workers": ("heartbeat", "expires"),
}
_OUTSIDE_SERIES = ("seed", "calyx", "calyx_flags", "runtime", "cache", "tolerance")


def content_hash(data):
    return blake3(data).hexdigest(20)


def fields_hash(*fields):
    """The release's hash of JSON-like values."""
    text = json.dumps(fields, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return content_hash(text.encode())


class Lab:
    """The old home in `folder`, with its artifacts in `store`, which labs may share."""

    def __init__(self, folder, store):
        self.files, self.home, self.store = folder / "files", folder / "home", store
        self.environment = {"FARM_HOME": str(self.home), "FARM_STORE": str(store)}
        shutil.copytree(OLD_HOME / "files", self.files)
        self.home.mkdir()
        self._replacements = {"@FILES@": str(self.files), **self._restore_compiler()}
        self._restore_store()
        self._restore_database()

    def put(self, data):
        """Store an artifact as the release did, and return its name."""
        name = content_hash(data)
        if not (path := self.artifact(name)).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            path.chmod(0o555)
        return name

    def artifact(self, name):
        return self.store / "objects" / name[:2] / name

    def stored(self, query, *values):
        """Rows as the release wrote them, whatever has since been done to the home's database."""
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.executescript(self._dump)
            connection.row_factory = sqlite3.Row
            return list(map(dict, connection.execute(query, values)))

    def stored_plan(self, name):
        (run,) = self.stored("SELECT plan FROM runs WHERE id = ?", RUNS[name])
        return json.loads(self.artifact(run["plan"]).read_text())

    def read(self, *arguments):
        """The output of a quick command, which runs in this process."""
        done = CliRunner().invoke(
            internals.command_line(), arguments, env=self.environment, catch_exceptions=False
        )
        return done.stdout

    def document(self, *arguments):
        return json.loads(self.read(*arguments, "--json"))

    def start(self, *arguments, **environment):
        return subprocess.Popen(
            [FARM, *arguments],
            env=os.environ | self.environment | environment,
            cwd=self.files,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, exit_code=0, **environment):
        """The output of a command that does work, which runs in a process of its own."""
        with self.start(*arguments, **environment) as process:
            try:
                output, errors = process.communicate(timeout=600)
            finally:
                process.kill()
        assert process.returncode == exit_code, output + errors
        return output

    def result(self, *arguments, exit_code=0):
        return json.loads(self.run(*arguments, "--json", exit_code=exit_code))

    def _restore_compiler(self):
        """This machine's build of Calyx 0.7.1, with the digest and bundle of the release's rule."""
        folder = internals.calyx_release("0.7.1")
        binary = self.put((folder / "bin/calyx").read_bytes())
        library = {
            str(file.relative_to(folder)): self.put(file.read_bytes())
            for file in sorted((folder / "primitives").rglob("*"))
            if file.is_file()
        }
        return {
            "@CALYX@": str(folder),
            "@COMPILER@": fields_hash(binary, library),
            "@BUNDLE@": self.put(json.dumps({"binary": binary, "library": library}).encode()),
        }

    def _restore_store(self):
        for file in (OLD_HOME / "store").iterdir():
            data = file.read_bytes()
            if file.suffix != ".npy":
                data = self._filled(data.decode()).encode()
            # An artifact that holds a path has another name on each machine.
            if (name := self.put(data)) != file.stem:
                self._replacements[file.stem] = name

    def _restore_database(self):
        self._dump = self._filled((OLD_HOME / "farm.sql").read_text())
        # A series is a hash of a request, which holds paths.
        for run in self.stored("SELECT request, series FROM runs"):
            request = json.loads(run["request"])
            series = fields_hash({k: v for k, v in request.items() if k not in _OUTSIDE_SERIES})
            self._dump = self._dump.replace(run["series"], series)
        with closing(sqlite3.connect(self.home / "farm.sqlite")) as connection:
            connection.executescript(self._dump)
            connection.execute("PRAGMA journal_mode = WAL")
            # A server gives up a job run that is two days old, and the metrics leave out a
            # submitted run after one, so the crash must be recent.
            (crash,) = connection.execute("SELECT max(heartbeat) FROM workers").fetchone()
            later = time.time() - _IDLE_SECONDS - crash
            for table, columns in _TIMES.items():
                moved = ", ".join(f"{column} = {column} + {later}" for column in columns)
                connection.executescript(f"UPDATE {table} SET {moved}")

    def _filled(self, text):
        for placeholder, value in self._replacements.items():
            text = text.replace(placeholder, value)
        return text
