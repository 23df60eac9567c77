"""Real `farm` processes, and a way to hold their work still while a test acts on it."""

import json
import os
import shlex
import subprocess
from contextlib import ExitStack, closing

from farm.store import Database, find_run, load_result, open_database, select_tasks
from farm.store.database import postgresql_url
from farm.store.schema import tasks
from tests.support import FARM, farm
from tests.toolchain.helpers import wait_until


class Lab(ExitStack):
    """A FARM_HOME of a test's own. Its processes are killed on leaving."""

    def __init__(self, folder, store, database_url=None):
        super().__init__()
        self.home = folder / "my home"
        self.environment = {"FARM_STORE": str(store), "FARM_DATABASE": database_url or ""}
        opened = (
            Database(postgresql_url(database_url)) if database_url else open_database(self.home)
        )
        self.database = self.enter_context(closing(opened))

    def run(self, *arguments, **options):
        return farm(*arguments, home=self.home, **self.environment | options)

    def json(self, *arguments, exit_code=0, **options):
        done = self.run(*arguments, "--json", **options)
        assert done.returncode == exit_code, done.stdout + done.stderr
        return json.loads(done.stdout)

    def start(self, *arguments, **environment):
        process = subprocess.Popen(
            [FARM, *map(str, arguments)],
            env={**os.environ, "FARM_HOME": str(self.home), **self.environment, **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def tasks(self, **columns):
        with self.database.read() as connection:
            return select_tasks(connection, *(tasks.c[name] == columns[name] for name in columns))

    def result(self, name="last"):
        with self.database.read() as connection:
            return load_result(connection, find_run(connection, name).id)


class HeldCompiler:
    """A wrapper of the real compiler, which waits before compiling until it is released."""

    def __init__(self, folder, compiler):
        self.folder = folder / "held"
        self.folder.mkdir()
        self.folder.chmod(0o777)
        self.path = self.folder / "calyx"
        here = shlex.quote(str(self.folder))
        self.path.write_text(
            "#!/bin/sh\n"
            'if [ "$1" != --version ]; then\n'
            f'  echo $$ >> {here}/pids; echo "$MARK" >> {here}/marks\n'
            f"  until [ -e {here}/released ]; do sleep 0.1; done\n"
            "fi\n"
            f'exec {shlex.quote(compiler.path)} "$@"\n'
        )
        self.path.chmod(0o755)

    def lines(self, name):
        file = self.folder / name
        return file.read_text().splitlines() if file.exists() else []

    def wait_for_calls(self, count):
        wait_until(lambda: len(self.lines("marks")) >= count, seconds=300)

    def release(self):
        (self.folder / "released").touch()


def findings(result):
    """What must not depend on who did the work, or on what disturbed them."""
    layers = [
        (x.name, x.verdict, x.cycles, x.compared, x.mismatches, x.error) for x in result.layers
    ]
    return result.verdict, result.cycles, layers, result.rankings
