import json
import secrets
import subprocess
import zipfile

import pytest
from click.testing import CliRunner
from msgspec import structs

from farm.cli.board import board
from farm.errors import InputError
from farm.fpga import KINDS, read_manifest
from farm.fpga.bundles import write_bundle
from farm.fpga.emulator import build_emulator
from farm.plan import Request
from farm.targets import known_answer_design
from tests.checks import check
from tests.support import ROOT, farm
from tests.targets.board.bench import failure_of
from tests.targets.exerciser import DESIGN, simple

pytestmark = [pytest.mark.xdist_group("boards"), pytest.mark.timeout(300)]


@pytest.fixture
def command(home):
    def command(*arguments, exit_code=0):
        runner = CliRunner(env={"FARM_HOME": str(home)}, catch_exceptions=False)
        result = runner.invoke(board, arguments)
        assert result.exit_code == exit_code, result.output
        return result.stdout

    return command


def test_check_imposes_and_lifts_a_quarantine(first, second, declare, command):
    declare(first.declaration(power=[]), second.declaration())
    first.inject("flipped-bit")
    bad, good = command("check", exit_code=3).splitlines()
    assert bad.startswith("first: quarantined: the known-answer design got ")
    assert good == "second: healthy"
    listed = json.loads(command("list", "--json"))["boards"]
    assert [(each["name"], each["state"]) for each in listed] == [
        ("first", "quarantined"),
        ("second", "healthy"),
    ]
    first.inject("")
    assert json.loads(command("check", "first", "--json")) == {
        "boards": [{"name": "first", "state": "healthy", "reason": ""}]
    }


def test_a_real_kind_takes_a_prebuilt_bundle(first, declare, command, home, native, tmp_path):
    """The Z2's own shell, Verilated, stands in for what Vivado would make of it."""
    declare(first.declaration(kind="pynq-z2", bitstreams=["z2.zip"], power=[]))
    bundle = build_emulator(known_answer_design(), KINDS["pynq-z2"], tmp_path, native)
    with zipfile.ZipFile(bundle) as archive:
        files = archive.read("shell.bit"), archive.read("shell.hwh")
    write_bundle(home / "z2.zip", read_manifest(bundle), *files)
    assert (
        "pynq-z2 bitstream"
        in CliRunner(env={"FARM_HOME": str(home)}).invoke(board, ["check"]).output
    )
    write_bundle(home / "z2.zip", structs.replace(read_manifest(bundle), emulated=False), *files)
    assert command("check") == "first: healthy\n"


def test_a_drained_board_takes_no_work(first, declare, command, bundle, health, tmp_path):
    target = declare(first.declaration())
    assert command("drain", "bench", "--wait", "--reason", "new \x1b[2Jfan") == "first: drained\n"
    assert command("list") == (
        "board  kind      host       tags   health            jobs  faults  use\n"
        "first  emulated  127.0.0.1  bench  unknown, drained  0     0       idle\n"
        "\nfirst: new \\x1b[2Jfan\n"
    )
    assert failure_of(target.run, DESIGN, bundle, simple(), tmp_path) == (
        "board first: it is drained; run `farm board drain --undo first`"
    )
    command("drain", "first", "--undo")
    assert target.run(DESIGN, bundle, simple(), tmp_path).status == "done"
    command("forget", "first")
    assert health.get("first").jobs == 0


def test_a_board_that_is_not_set_up_says_so(first, declare, command):
    declare(first.declaration(launcher="sh -c 'echo a password is required; exit 1'"))
    assert command("check", exit_code=3) == (
        "first: unchecked: the agent does not start: a password is required; "
        "set the board up as `farm board setup --help` says\n"
    )


def test_setup_prints_a_script_that_holds_the_launcher(command):
    script = command("setup", "--user", "lab-1")
    assert (ROOT / "boards/agent/farm-launcher").read_text() in script
    assert '"lab-1" ALL=(root) NOPASSWD: /usr/local/sbin/farm-launcher' in script
    subprocess.run(["sh", "-n"], input=script, text=True, check=True)
    assert failure_of(command, "setup", "--user", "a b", kind=InputError) == (
        "'a b' is not the name of an account; use letters, digits, . _ and -"
    )


def test_a_wrong_file_ends_the_command_with_status_2(home):
    (home / "boards.toml").write_text("[boards.a]\nhots = 1")
    done = farm("board", "list", home=home)
    assert (done.returncode, done.stderr) == (
        2,
        f"farm: {home}/boards.toml:2: unknown key 'hots' in boards.a; did you mean 'host'?\n",
    )


def test_a_boards_wrong_bits_are_no_mismatch(first, second, workspace, tmp_path, monkeypatch):
    """Through the whole pipeline. The scheduler's retry is the second call."""
    # The shared FARM_HOME may remember an earlier run's quarantine.
    first.name = f"first-{secrets.token_hex(4)}"
    (tmp_path / "lab.toml").write_text(first.declaration(power=[]) + second.declaration())
    monkeypatch.setenv("FARM_BOARDS", str(tmp_path / "lab.toml"))
    request = Request(model="lenet", layer="pool2", target="board:bench", runtime="native")
    first.inject("flipped-bit")
    assert failure_of(check, request, workspace).startswith(f"board {first.name}: the known-answer")
    result = check(request, workspace).result
    assert (result.verdict, result.target) == ("pass", "board:emulated")


def test_a_submit_to_a_dead_board_ends_as_infrastructure(first, declare, home, workspace):
    declare(first.declaration(power=[], timeouts={"silence": 0.5}))
    first.cable.plugged = False
    options = ["--layer", "pool2", "--target", "board:first", "--runtime", "native", "--json"]
    store = str(workspace.home / "store")
    done = farm("submit", "lenet", *options, home=home, FARM_STORE=store)
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"]) == (3, "infrastructure")
    assert "board first: it is quarantined: 127.0.0.1: cannot connect" in result["message"]
