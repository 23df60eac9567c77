import json
from contextlib import closing
from pathlib import Path

import pytest

from farm.artifacts import Workspace
from farm.execute import open_context, run_task
from farm.fpga import read_manifest
from farm.fpga.yosys import area_of
from farm.plan import Request, make_plan
from farm.store import load_areas, open_database
from farm.verdict import Area
from tests.support import farm

LAYER = ("lenet", "--layer", "fc3", "--runtime", "native")


def test_bitstream_builds_once_what_a_run_on_the_board_needs(stand_in, tmp_path):
    home = tmp_path / "home"
    options = ("--kind", "pynq-z2", "--vivado", stand_in.program)
    first = farm("bitstream", *LAYER, *options, "--output", tmp_path / "out", "--json", home=home)
    assert first.returncode == 0, first.stderr
    entries = json.loads(first.stdout)["bitstreams"]
    assert [entry["layers"] for entry in entries] == [["known-answer"], ["fc3"]]
    for entry in entries:
        assert Path(entry["bundle"]).parent == tmp_path / "out"
        assert read_manifest(Path(entry["bundle"])).identity == entry["identity"]

    again = farm("bitstream", "known-answer", *options, home=home)
    assert again.stdout.splitlines()[1].split()[:3] == ["reused", "1.5", "ns"]
    assert len(stand_in.builds) == 2

    # Building for a board only finds its bundle, so nothing connects to this one.
    (home / "boards.toml").write_text(
        '[boards.z2]\nhost = "127.0.0.1"\nuser = "xilinx"\nkind = "pynq-z2"\n'
    )
    request = Request(model="lenet", layer="fc3", runtime="native", target="board:z2")
    workspace = Workspace(home)
    plan = make_plan(request, workspace)
    with open_context(workspace) as context:
        built = run_task(next(iter(plan.builds.values())), {}, context)
    assert read_manifest(workspace.artifacts.path(built.binary)).identity == entries[1]["identity"]


def test_bitstream_fails_on_timing_and_refuses_what_does_not_fit(stand_in, tmp_path):
    options = ("--kind", "pynq-z2", "--vivado", stand_in.program)
    large = farm("bitstream", *LAYER, "--lanes", 64, *options, home=tmp_path / "home")
    assert (large.returncode, stand_in.builds) == (2, [])
    assert "needs about 256 DSP slices" in large.stderr
    other = farm("bitstream", *LAYER, "--target", "cocotb", *options, home=tmp_path / "home")
    assert "--target cocotb is not a pynq-z2; change it or --kind" in other.stderr
    stand_in.behave(setup=-1)
    slow = farm("bitstream", "known-answer", *options, home=tmp_path / "home")
    assert slow.returncode == 1
    assert "build it with --clock-mhz 47" in slow.stderr


def test_memory_made_of_luts_counts_as_luts():
    cells = {"LUT2": 3, "INV": 1, "RAM64M": 2, "FDRE": 5, "FDSE": 1, "RAMB18E1": 3, "CARRY4": 9}
    assert area_of(cells) == Area(luts=12, flip_flops=6, dsps=0, block_rams=1.5)


@pytest.mark.full
def test_a_kernel_is_real_hardware_alone_and_inside_the_shell(workspace, tmp_path):
    def measure(*options):
        store = str(workspace.artifacts.root)
        done = farm("area", *LAYER, "--lanes", 2, *options, home=tmp_path, FARM_STORE=store)
        assert done.returncode == 0, done.stderr
        return done.stdout

    alone, inside = (
        json.loads(measure("--json", *shell)) for shell in ([], ["--shell", "pynq-z2"])
    )
    # A 32-bit product takes four slices.
    assert alone["total"]["dsps"] == inside["total"]["dsps"] == 2 * 4
    assert alone["total"]["block_rams"] == 0
    assert 64 < inside["total"]["block_rams"] <= 112, "the caches should be block RAM"
    assert 0 < alone["total"]["flip_flops"] < inside["total"]["flip_flops"] < 10_000
    assert 0 < alone["total"]["luts"] < inside["total"]["luts"] < 10_000

    with closing(open_database(tmp_path)) as database, database.read() as connection:
        stored = load_areas(connection, [alone["run"], inside["run"]])
    assert list(stored) == [alone["run"]]
    (kernel,) = stored[alone["run"]].kernels
    assert (kernel.layers, kernel.area.luts) == (("fc3",), alone["total"]["luts"])
    assert measure().splitlines()[1].split()[:2] == [f"{kernel.cycles:,}", f"{kernel.area.luts:,}"]
