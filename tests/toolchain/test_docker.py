import json
import os
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from farm.errors import InfrastructureError
from farm.toolchain import (
    Command,
    cancel_scope,
    mounts,
    open_runtime,
    runtime,
    survey_machine,
    sweep_containers,
)
from farm.toolchain.docker import DockerRuntime
from farm.toolchain.engine import HOST_LABEL, OWNER_LABEL, PROCESS_LABEL, connect
from farm.toolchain.image import image_tag
from tests.toolchain.helpers import wait_until

LOOK_AROUND = """
import json, os, socket, sys
status = dict(line.rstrip("\\n").split(":\\t", 1) for line in open("/proc/self/status"))
print(json.dumps({
    "root": 0 in (os.getuid(), os.getgid(), *os.getgroups()),
    "capabilities": int(status["CapBnd"], 16),
    "may gain privileges": status["NoNewPrivs"] == "0",
    "interfaces": [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))],
    "read-only": [bool(os.statvfs(p).f_flag & os.ST_RDONLY) for p in ("/", "../input", ".")],
    "visible": sorted(os.listdir("..")),
}))
"""


@pytest.fixture
def engine(docker_runtime):
    with closing(connect()) as client:
        yield client


def owned(engine, owner):
    return engine.containers(all=True, filters={"label": f"{OWNER_LABEL}={owner}"})


@contextmanager
def sleeping(runtime, folder, owner):
    event = threading.Event()

    def run():
        with cancel_scope(event, owner):
            runtime.run(Command(["sh", "-c", f"touch {owner}; sleep 600"], folder))

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run)
        try:
            wait_until((folder / owner).exists)
            yield future
        finally:
            event.set()


def test_auto_takes_the_engine(docker_runtime, native):
    assert open_runtime("auto").identity == docker_runtime.identity != native.identity
    assert docker_runtime.versions == native.versions


def test_a_command_is_confined(docker_runtime, tmp_path):
    for name in ("work", "input", "expected"):
        (tmp_path / name).mkdir()
    command = Command(["python", "-c", LOOK_AROUND], tmp_path / "work", [tmp_path / "input"])
    assert json.loads(docker_runtime.run(command).log) == {
        "root": False,
        "capabilities": 0,
        "may gain privileges": False,
        "interfaces": [],
        "read-only": [True, True, False],
        "visible": ["input", "work"],
    }


def test_private_inputs_are_read_and_stay_private(docker_runtime, tmp_path):
    work, inputs = tmp_path / "work", tmp_path / "inputs"
    work.mkdir(mode=0o700)
    inputs.mkdir(mode=0o700)
    files = [work / "a", inputs / "b", tmp_path / "c"]
    for file in files:
        file.write_text(file.name)
        file.chmod(0o600)
    (tmp_path / "link").symlink_to("c")
    argv = ["cat", *map(str, files), "../link"]
    readable = [inputs, inputs / "b", tmp_path / "link", docker_runtime.verilator_root]
    assert docker_runtime.run(Command(argv, work, readable)).log == "abcc"
    for file in files[1:]:
        assert (file.stat().st_mode & 0o777, file.stat().st_uid) == (0o600, os.getuid())


def test_no_container_is_left_however_a_command_ends(docker_runtime, engine, tmp_path):
    owner = secrets.token_hex(8)
    with cancel_scope(threading.Event(), owner):
        docker_runtime.run(Command(["false"], tmp_path))
        assert not owned(engine, owner)
        with pytest.raises(InfrastructureError, match="time limit"):
            docker_runtime.run(Command(["sleep", "600"], tmp_path, seconds=0.1))
        assert not owned(engine, owner)
        with pytest.raises(InfrastructureError, match=r"^Docker cannot run true: .*absent"):
            docker_runtime.run(Command(["true"], tmp_path, [tmp_path.parent / "absent"]))
        assert not owned(engine, owner)
    with sleeping(docker_runtime, tmp_path, owner):
        assert owned(engine, owner)
    assert not owned(engine, owner)


def test_a_sweep_takes_one_owner_and_spares_another(docker_runtime, engine, tmp_path):
    swept, spared = secrets.token_hex(8), secrets.token_hex(8)
    with (
        sleeping(docker_runtime, tmp_path, swept) as victim,
        sleeping(docker_runtime, tmp_path, spared),
    ):
        sweep_containers(swept)
        assert not owned(engine, swept)
        assert owned(engine, spared)
        with pytest.raises(InfrastructureError, match=r"^the container of sh ended early"):
            victim.result()


def test_a_sweep_takes_what_a_dead_farm_left_on_this_host(docker_runtime, engine, tmp_path):
    owner = secrets.token_hex(8)
    with sleeping(docker_runtime, tmp_path, owner):
        labels = owned(engine, owner)[0]["Labels"]
    # This process's id with another start time is what a reused id looks like.
    dead = {**labels, PROCESS_LABEL: f"{os.getpid()}@0"}
    foreign = engine.create_container(image_tag(), labels={**dead, HOST_LABEL: "elsewhere"})["Id"]
    try:
        engine.create_container(image_tag(), labels=dead)
        sweep_containers()
        assert [container["Id"] for container in owned(engine, owner)] == [foreign]
    finally:
        sweep_containers(owner)


@pytest.fixture
def started(docker_runtime, tmp_path, monkeypatch):
    """The commands that containers have run, in a new FARM_HOME."""
    commands, run = [], DockerRuntime.run
    monkeypatch.setenv("FARM_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(DockerRuntime, "run", lambda *given: commands.append(given) or run(*given))
    return commands


def test_auto_tries_one_container_for_each_store(started, tmp_path, monkeypatch):
    assert [open_runtime("auto").name for _ in range(3)] == ["docker"] * 3
    assert len(started) == 1
    monkeypatch.setenv("FARM_STORE", str(tmp_path / "elsewhere"))
    open_runtime("auto")
    assert len(started) == 2


@pytest.mark.parametrize("seen", ["nothing", "another folder", "a read-only folder"])
def test_an_engine_that_cannot_use_the_store_is_passed_over(started, tmp_path, monkeypatch, seen):
    assert open_runtime("auto").name == "docker"
    mount, other = mounts._mount, tmp_path / "other"
    if seen == "another folder":
        other.mkdir()
        other.chmod(0o777)

    def as_the_engine_sees_it(source, target, *, read_only):
        if read_only or seen == "a read-only folder":
            return mount(source, target, read_only=True)
        return mount(other, target, read_only=False)

    notices = []
    monkeypatch.setattr(mounts, "_mount", as_the_engine_sees_it)
    monkeypatch.setattr(runtime.logger, "warning", lambda text, why: notices.append(text % why))
    survey = survey_machine()
    assert (survey.runtime, survey.docker.present, survey.image.present) == ("native", False, True)
    assert survey.docker.remedy.startswith(f"a container cannot work in {tmp_path}/home/store (")
    assert [open_runtime(c).name for c in ("auto", "auto", "docker")] == ["native"] * 2 + ["docker"]
    (notice,) = notices
    assert notice.startswith("running natively, since a container cannot work in ")
