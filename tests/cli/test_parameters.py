"""What holds for the options of every command: blank values, `~`, and report files."""

import click
import pytest

from farm import api
from farm.artifacts import Workspace
from farm.cli.main import COMMANDS, farm
from farm.errors import InputError
from farm.targets import boards_file
from farm.toolchain import tools_folder
from tests.jobs.helpers import command, write_adder, write_job


def all_commands():
    for name in COMMANDS:
        found = farm.get_command(click.Context(farm), name)
        yield from getattr(found, "commands", {name: found}).values()


@pytest.mark.parametrize("blank", ["", " \t"])
def test_no_parameter_takes_a_blank_value_unless_that_is_its_default(blank):
    taken = set()
    for each in all_commands():
        for parameter in (p for p in each.params if not getattr(p, "is_flag", False)):
            try:
                parameter.type.convert(blank, parameter, click.Context(each))
            except (InputError, click.BadParameter):
                continue
            taken.add(parameter.name)
    assert taken == {"calyx_flags", "reason"}


def test_the_refusal_names_the_option():
    with pytest.raises(InputError, match=r"^--design is empty; give it a value, or leave it out$"):
        command("submit", "mlp", "--design", "")


@pytest.mark.parametrize(
    "options", [{"design": ""}, {"weights": " "}, {"layer": ""}, {"cocotb_tests": [""]}]
)
def test_the_api_refuses_a_blank_keyword(options):
    with pytest.raises(api.InputError, match=f"^{next(iter(options))} is empty"):
        api.submit("mlp", **options)


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home folder, away from the working one."""
    monkeypatch.setenv("FARM_TOOLS", str(tools_folder()))
    for folder in ("user", "work"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.chdir(tmp_path / "work")
    yield tmp_path / "user"
    assert list((tmp_path / "work").iterdir()) == []


def test_a_tilde_is_the_home_folder_in_options(user):
    write_adder(user)
    done = command("submit", "~/adder.futil", "--expect=~/adder.expect", "--runtime", "native")
    assert done.exit_code == 0
    command("report", "last", "--junit=~/a.xml", "--output=~/a.html")
    command("metrics", "--no-jobs", "--output=~/a.prom")
    command("export", "mlp", "--output=~/a.json")
    assert {file.suffix for file in user.glob("a.*")} >= {".xml", ".html", ".prom", ".json"}
    assert api.submit("~/adder.futil", runtime="native").verdict == "pass"


@pytest.mark.parametrize("start", ["~", "~no-such-user"])
def test_a_tilde_is_expanded_in_variables_as_a_shell_would(user, monkeypatch, start):
    for name in ("HOME", "STORE", "BOARDS", "TOOLS"):
        monkeypatch.setenv(f"FARM_{name}", f"{start}/{name}")
    found = [Workspace().home, Workspace().artifacts.root, boards_file(user), tools_folder()]
    assert {path.parent for path in found} == {
        user if start == "~" else user.with_name("work") / start
    }


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "no-such-job"],
        ["run", "smoke", "--no-such-option"],
        ["run", "smoke", "--jobs", ""],
        ["run", "one", "too-many"],
        ["report", "no-such-run"],
        ["report"],
    ],
)
def test_old_reports_are_emptied_whatever_fails(tmp_path, arguments):
    files = [tmp_path / "junit.xml", tmp_path / "summary.md"]
    for file in files:
        file.write_text("pass")
    try:
        code = command(*arguments, f"--junit={files[0]}", "--markdown", files[1]).exit_code
    except InputError:
        code = 2
    assert (code, [file.read_text() for file in files]) == (2, ["", ""])


def test_a_job_file_is_never_taken_for_a_report(tmp_path):
    job = write_job(tmp_path, '[[matrix]]\nmodel = "mlp"\n')
    with pytest.raises(InputError, match="is the job file"):
        command("run", "--junit", job)
    assert "mlp" in job.read_text()
