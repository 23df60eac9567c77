import json
import re
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from farm.errors import InfrastructureError
from farm.toolchain import Receipt, ensure_installed, plain_path, tools_folder
from farm.toolchain.install import read_specs
from tests.support import ROOT, farm

RECEIPT = Receipt("identity", {"tool": "1"})


def test_an_interrupted_installation_starts_clean(tmp_path):
    folder = tmp_path / "tool"

    def interrupted():
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ensure_installed(folder, interrupted)
    assert ensure_installed(folder, lambda: RECEIPT) == RECEIPT
    assert not (folder / "half").exists()


def test_rivals_install_once(tmp_path):
    installed = []

    def install():
        installed.append(subprocess.call(["sleep", "0.2"]))
        return RECEIPT

    with ThreadPoolExecutor(4) as pool:
        receipts = pool.map(lambda _: ensure_installed(tmp_path / "tool", install), range(4))
    assert (list(receipts), len(installed)) == ([RECEIPT] * 4, 1)


def test_an_unusable_tools_folder_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InfrastructureError, match="set FARM_TOOLS to a folder that you can write"):
        ensure_installed(tmp_path / "file/tool", lambda: RECEIPT)


def test_the_tools_do_not_move_with_farm_home(tmp_path, monkeypatch):
    before = tools_folder()
    monkeypatch.setenv("FARM_HOME", str(tmp_path))
    assert tools_folder() == before


def test_a_path_with_spaces_gets_a_lasting_plain_name(tmp_path):
    folder = tmp_path / "my tools"
    link = plain_path(folder)
    link.unlink()
    assert plain_path(folder) == link
    assert (link.readlink(), " " in str(link)) == (folder, False)
    link.unlink()


def test_the_python_lock_meets_every_requirement():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    locked = dict(re.findall(r"^([\w-]+)==(\S+)", (ROOT / "requirements.lock").read_text(), re.M))
    for line in project["project"]["dependencies"] + project["dependency-groups"]["dev"]:
        wanted = Requirement(line)
        version = locked.get(canonicalize_name(wanted.name))
        assert version is not None, f"{line} is not locked; run `make lock`"
        assert wanted.specifier.contains(version), f"{line} is locked at {version}"


def test_the_conda_lock_meets_every_spec():
    locked = dict(line.split(" ==") for line in read_specs("conda.lock"))
    for spec in read_specs("toolchain.txt") + read_specs("base.txt") + read_specs("rust.txt"):
        name, _, version = spec.partition("=")
        assert locked[name].startswith(version)


def test_each_optional_tool_is_locked_as_it_is_pinned():
    for path in (ROOT / "images/optional").glob("*.txt"):
        lock = path.with_suffix(".lock").read_text()
        locked = dict(re.findall(r"^([\w-]+)==(\S+)", lock, re.M))
        for wanted in map(Requirement, read_specs(f"optional/{path.name}")):
            assert wanted.specifier.contains(locked[canonicalize_name(wanted.name)]), path


def test_doctor_names_a_compiler_that_runs(compiler, native, tmp_path):
    survey = json.loads(farm("doctor", "--json", home=tmp_path).stdout)
    assert "0.7.1" in subprocess.check_output([survey["calyx"]["path"], "--version"], text=True)
    assert survey["native"]["versions"] == native.versions


def test_doctor_gives_remedies_and_installs_nothing(tmp_path):
    bare = {"FARM_TOOLS": str(tmp_path / "tools"), "DOCKER_HOST": f"unix://{tmp_path}/absent"}
    report = farm("doctor", home=tmp_path, **bare).stdout
    assert "calyx   missing  run `farm setup`" in report
    assert "docker  missing  no Docker engine answers; start one" in report
    assert report.endswith("Not ready. The default runtime is native.\n")
    assert not list(tmp_path.iterdir())


def test_setup_has_nothing_to_do_twice(compiler, native, tmp_path):
    done = farm("setup", "--runtime", "native", home=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("The native runtime is ready: calyx 0.7.1, verilator 5.052")
