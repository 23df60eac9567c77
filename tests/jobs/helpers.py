import json
import os
import subprocess
from textwrap import dedent

import pytest
from click.testing import CliRunner

from farm.cli.main import farm
from farm.store import job_report, list_job_runs

on_both_databases = pytest.mark.parametrize("home", ["sqlite", "postgresql"], indirect=True)

ADDER = """\
import "primitives/core.futil";
import "primitives/memories/comb.futil";
component main() -> () {
  cells {
    @external x = comb_mem_d1(32, 1, 1);
    @external y = comb_mem_d1(32, 1, 1);
    add = std_add(32);
  }
  wires {
    group increment {
      x.addr0 = 1'd0;
      y.addr0 = 1'd0;
      add.left = x.read_data;
      add.right = 32'd1;
      y.write_data = add.out;
      y.write_en = 1'd1;
      increment[done] = y.done;
    }
  }
  control { increment; }
}
"""


def write_adder(folder, name="adder", expected=42):
    """A snapshot test, which needs no TVM."""
    number = {"numeric_type": "bitnum", "is_signed": False, "width": 32}
    data = {"x": {"data": [41], "format": number}, "y": {"data": [0], "format": number}}
    (folder / f"{name}.futil").write_text(ADDER)
    (folder / f"{name}.futil.data").write_text(json.dumps(data))
    (folder / f"{name}.expect").write_text(json.dumps({"x": [41], "y": [expected]}))


def write_job(folder, text, name="job"):
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}.toml"
    path.write_text(dedent(text).lstrip("\n"))
    return path


def command(*arguments):
    """Runs in this process, so a FarmError is raised."""
    return CliRunner().invoke(farm, list(map(str, arguments)), catch_exceptions=False)


def document(*arguments, exit_code=0):
    done = command(*arguments, "--json")
    assert done.exit_code == exit_code, done.output
    return json.loads(done.stdout)


def stored_job_runs(database):
    with database.read() as connection:
        return list_job_runs(connection)[::-1]


def report_of(database, job_run):
    with database.read() as connection:
        return job_report(connection, job_run)


def verdicts(report):
    return {cell.cell: cell.verdict for cell in report.cells}


class GitRepository:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        return subprocess.run(
            ["git", *identity, *arguments],
            cwd=self.path,
            env={"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"},
            capture_output=True,
            text=True,
            check=True,
        ).stdout.strip()

    def commit(self, files, message="Change"):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--message", message)
        return self.git("rev-parse", "HEAD")
