"""Nights on a board that need no person. Vivado is a stand-in, and no board is an FPGA."""

import shlex
import subprocess
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from farm.errors import InputError
from farm.fpga import VIVADO_POOL, read_manifest
from farm.graph import GraphBuilder
from farm.jobs import read_job
from farm.jobs.cells import Cells
from farm.models import Model, save_graph
from farm.scheduler import Session
from tests.jobs.helpers import GitRepository, command, document, write_job
from tests.monitoring import servers
from tests.support import FARM
from tests.targets.shell.stand_in import StandIn
from tests.toolchain.helpers import wait_until

NIGHT = """
[[matrix]]
model = "sum.json"
target = "board:overnight"
runtime = "native"
lanes = 1
calyx = "main"

[compilers.main]
repository = "calyx"
build = "install -D script bin/calyx"
"""
BREAKAGE = "$signed(left + right)", "$signed(left | right)"
ABSENT = '[boards.z2]\nhost = "127.0.0.1"\nkind = "pynq-z2"\ntags = ["overnight"]\n'


@pytest.fixture
def calyx(tmp_path, compiler):
    repository, library = GitRepository(tmp_path / "calyx"), Path(compiler.library)
    files = {str(p.relative_to(library)): p.read_text() for p in library.glob("primitives/**/*.*")}
    script = f'#!/bin/sh\nexec {shlex.quote(compiler.path)} "$@"\n'
    repository.commit(files | {"script": script}, "Start")
    return repository


@pytest.fixture
def vivado(tmp_path, home, workspace, monkeypatch):
    stand_in = StandIn(tmp_path / "the tools")
    monkeypatch.setenv("FARM_VIVADO", stand_in.program)
    builder = GraphBuilder()
    total = builder.emit("add", *(builder.input(name, (2, 4), "int32") for name in "ab"))
    save_graph(Model("sum", builder.finish(total)), tmp_path / "sum.json")
    home.home.mkdir()
    # The tests share their simulators, and not their bitstreams.
    workspace.artifacts.root.mkdir(parents=True, exist_ok=True)
    (home.home / "store").symlink_to(workspace.artifacts.root)
    (home.home / "boards.toml").write_text(ABSENT)
    # Drained, so that nothing connects to it.
    command("board", "drain", "z2")
    return stand_in


def edit_primitives(calyx, old, new, message):
    files = {
        str(p.relative_to(calyx.path)): p.read_text() for p in calyx.path.glob("primitives/*.*")
    }
    return calyx.commit({name: text.replace(old, new) for name, text in files.items()}, message)


@contextmanager
def emulated_board(*options):
    """Gives what `farm board emulate` prints, which ends with an empty line."""
    argv = [FARM, "board", "emulate", *options]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield "".join(iter(lambda: process.stdout.readline().lstrip("\n"), ""))
        finally:
            process.terminate()
    assert process.returncode == 0


def test_a_job_builds_what_it_lacks_at_a_clock_that_the_design_meets(vivado, calyx, home, tmp_path):
    vivado.behave(fmax=40)
    job = write_job(tmp_path, NIGHT)
    (cell,) = document("run", job, exit_code=3)["cells"]
    assert "it is drained" in cell["result"]["message"]
    bundles = home.bitstreams.glob("*.zip")
    assert [read_manifest(bundle).clock_mhz for bundle in bundles] == [38, 38]
    assert len(vivado.builds) == 4

    edit_primitives(calyx, "endmodule", "// The end.\nendmodule", "Say where modules end")
    assert "it is drained" in document("run", job, exit_code=3)["cells"][0]["result"]["message"]
    assert len(vivado.builds) == 4


def test_a_design_that_vivado_refuses_is_tried_once_for_all_cells(vivado, calyx, tmp_path):
    vivado.behave(progress="60%")
    job = write_job(tmp_path, NIGHT.replace("lanes = 1", "lanes = 1\nseed = [1, 2]"))
    for cell in document("run", job, exit_code=1)["cells"]:
        assert "Vivado refused the design" in cell["result"]["message"]
    assert len(vivado.builds) == 2


def test_a_submit_builds_only_when_asked_and_only_what_is_right(vivado, tmp_path):
    submit = "submit", tmp_path / "sum.json", "--target=board:z2", "--runtime=native", "--lanes=1"
    assert "there is no pynq-z2 bitstream" in document(*submit, exit_code=2)["message"]
    hung = document(*submit, "--cycle-limit=3", "--build-bitstreams", exit_code=1)
    assert (hung["verdict"], hung["target"], vivado.builds) == ("hang", "verilator", [])
    assert (
        hung["notices"][0] == "no board ran this: it fails in verilator, so no bitstream was built"
    )
    assert "it is drained" in document(*submit, "--build-bitstreams", exit_code=3)["message"]
    assert len(vivado.builds) == 2


def test_only_a_worker_that_has_vivado_builds_and_into_the_store(vivado, tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_STORE", str(tmp_path / "shared"))
    queued = "bitstream", "known-answer", "--kind=kv260", "--queue"
    with subprocess.Popen([FARM, "worker"]) as worker:
        try:
            monkeypatch.delenv("FARM_VIVADO")
            monkeypatch.setenv("PATH", "/usr/bin:/bin")
            with Session() as session:
                wait_until(lambda: session.offers(VIVADO_POOL))
            bundle = Path(document(*queued)["bitstreams"][0]["bundle"])
            assert list((tmp_path / "shared/bitstreams").iterdir()) == [bundle]
        finally:
            worker.terminate()
    with pytest.raises(InputError, match="no worker offers Vivado"):
        command(*queued)


def test_a_head_start_builds_before_the_window_and_leaves_the_boards_alone(
    vivado, calyx, tmp_path, monkeypatch
):
    opens, closes = (datetime.now(UTC) + timedelta(hours=hours) for hours in (2, 4))
    window = f'window = "{opens:%H:%M}-{closes:%H:%M}"\n'
    with pytest.raises(InputError, match="may run only in its window"):
        command("run", write_job(tmp_path, window + NIGHT))
    for wrong in ('head_start = "1h"\n', window + 'head_start = "22h"\n'):
        with pytest.raises(InputError, match="head_start needs a window, and the two must"):
            read_job(write_job(tmp_path, wrong + NIGHT))

    seen, is_open = [], Cells._is_open

    def opening_at_the_third_look(cells):
        seen.append((is_open(cells), len(vivado.builds), len(cells.runs())))
        return len(seen) >= 3

    monkeypatch.setattr(Cells, "_is_open", opening_at_the_third_look)
    job = write_job(tmp_path, window + 'head_start = "3h"\n' + NIGHT)
    assert "it is drained" in document("run", job, exit_code=3)["cells"][0]["result"]["message"]
    assert seen == [(False, 2, 0)] * 3


def test_an_emulated_board_lasts_until_it_is_stopped(home):
    with emulated_board("--name=bench.1", "--tag=a", "--tag=b") as declaration:
        (home.home / "boards.toml").write_text(declaration)
        (board,) = document("board", "list")["boards"]
        assert (board["name"], board["tags"]) == ("bench.1", ["a", "b"])
        assert board["use"]["error"] is None
    assert not any((home.home / "boards").iterdir())


@pytest.mark.full
@pytest.mark.timeout(1200)
def test_the_morning_names_the_commit_that_broke_the_night(vivado, calyx, home, tmp_path):
    vivado.emulate()
    job, token = write_job(tmp_path, NIGHT, "night"), "a-token-for-the-tests"
    (tmp_path / "token").write_text(token)
    with ExitStack() as stack:
        start = stack.enter_context
        # Declared as a real kind, so that it needs Vivado's bitstreams.
        declaration = start(emulated_board()).replace('kind = "emulated"', 'kind = "pynq-z2"')
        (home.home / "boards.toml").write_text(declaration)
        (cell,) = document("run", job)["cells"]
        assert (cell["result"]["target"], len(vivado.builds)) == ("board:pynq-z2", 2)

        edit_primitives(calyx, "endmodule", "// The end.\nendmodule", "docs: say where modules end")
        assert document("run", job)["cells"][0]["result"]["target"] == "board:pynq-z2"
        assert document("board", "list")["boards"][0]["jobs"] >= 2

        calyx.commit({"README": "a"}, "docs: a typo")
        bad = edit_primitives(calyx, *BREAKAGE, "Add without carries")
        calyx.commit({"README": "b"}, "docs: another typo")
        (cell,) = document("run", job, exit_code=1)["cells"]
        assert (cell["verdict"], len(vivado.builds)) == ("mismatch", 2)

        receiver, delivered = start(servers.webhook())
        manager = start(servers.alertmanager(tmp_path, receiver))
        options = "--no-jobs", "--token-file", tmp_path / "token"
        server = start(servers.farm_server(home.home, *options))
        start(servers.prometheus(tmp_path, server, tmp_path / "token", manager))

        def alerts(status):
            named = (alert for alert in delivered if alert["labels"]["alertname"] == "FarmMismatch")
            return [alert["annotations"] for alert in named if alert["status"] == status]

        wait_until(lambda: alerts("firing"))
        named, alert = (
            f"the first bad commit is {bad[:12]}: Add without carries",
            alerts("firing")[0],
        )
        assert alert["description"] == f"layer {cell['result']['layers'][0]['name']}; {named}"
        assert named in servers.fetch(alert["page"], Authorization=f"Bearer {token}")[1]

        calyx.git("revert", "--no-edit", bad)
        document("run", job)
        wait_until(lambda: alerts("resolved"))
