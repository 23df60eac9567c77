import os
import re
import shutil
import subprocess
from pathlib import Path

import click
import yaml

from farm.cli.main import farm
from tests.support import FARM, ROOT, unavailable

DEPLOY = ROOT / "deploy"


def assert_is_a_command(name, *arguments):
    with click.Context(farm) as parent:
        farm.get_command(parent, name).make_context(name, list(arguments), parent)


def test_compose_accepts_the_file_and_all_that_it_names_exists():
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(compose[0]) or subprocess.run([*compose, "version"]).returncode:
        unavailable("Docker Compose is not installed")
    resolved = subprocess.check_output(
        [*compose, "-f", DEPLOY / "compose.yaml", "config"],
        env={**os.environ, "POSTGRES_PASSWORD": "secret"},
    )
    services = yaml.safe_load(resolved)["services"]
    for name in ("server", "worker"):
        assert_is_a_command(*services[name]["command"])
        assert services[name]["environment"]["FARM_DATABASE"].endswith(":secret@postgres/farm")
        targets = str(services[name]["volumes"])
        assert Path(services[name]["environment"]["FARM_BOARDS"]).parent.as_posix() in targets
        assert "/home/farm/.ssh" in targets
    assert [name for name, service in services.items() if "build" in service] == ["server"]
    mounted = re.findall(r"- (\.\./[^:]+):", (DEPLOY / "compose.yaml").read_text())
    assert mounted
    assert [path for path in mounted if not (DEPLOY / path).exists()] == []


def test_systemd_accepts_the_units(tmp_path):
    if not shutil.which("systemd-analyze"):
        unavailable("systemd-analyze is not installed")
    for unit in DEPLOY.glob("farm-*"):
        text = unit.read_text()
        for command in re.findall(r"^Exec\w+=\S+/farm (.*)", text, re.MULTILINE):
            assert_is_a_command(*command.split())
        installed = text.replace("/opt/calyx-farm/.venv/bin/farm", f'"{FARM}"')
        Path(tmp_path, unit.name).write_text(installed)
    done = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True)
    assert (done.returncode, b"farm-" in done.stderr) == (0, False), done.stderr
