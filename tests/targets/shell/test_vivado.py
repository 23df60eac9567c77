import json
import subprocess
import zipfile
from pathlib import Path

import pytest
from msgspec import structs

from farm.errors import BuildError, InfrastructureError, InputError, UnsupportedError
from farm.fpga import (
    KINDS,
    HandBuilt,
    Timing,
    bundle_key,
    design_identity,
    logic_identity,
    obtain_bundle,
    read_manifest,
)
from farm.fpga.vivado import SshHost, ThisMachine, Vivado
from farm.targets import EmulatedBoard
from farm.toolchain import Host
from tests.targets.exerciser import DESIGN

Z2 = KINDS["pynq-z2"]


@pytest.fixture
def library(tmp_path):
    return tmp_path / "the bitstreams"


@pytest.fixture
def build(stand_in, library):
    def build(design=DESIGN, kind=Z2, clock_mhz=50):
        return Vivado(stand_in.program, ThisMachine(), library).build(design, kind, clock_mhz)

    return build


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("pynq-z2", ["pynq-z2:part0:1.10", "HP0_DATA_WIDTH 64", "PERIPHERAL_FREQMHZ 42"]),
        ("kv260", ["kv260_som:part0:1.10", "SAXIGP2__DATA_WIDTH 128", "CTRL__FREQMHZ 42"]),
    ],
)
def test_the_script_wires_every_pin_and_leaves_a_bundle(build, name, settings):
    built = build(kind=KINDS[name], clock_mhz=42)
    manifest = read_manifest(Path(built.bundle))
    assert manifest.identity == design_identity(DESIGN, KINDS[name])
    assert (manifest.kind, manifest.emulated, manifest.tool) == (name, False, "Vivado 2022.1")
    assert (manifest.clock_mhz, manifest.timing) == (42, Timing(1.5, 0.04, 23.81))
    with zipfile.ZipFile(Path(built.bundle)) as archive:
        properties = archive.read("shell.bit").decode()
    assert "-fileset constrs_1 -norecurse timing.xdc" in properties
    assert "create_generated_clock -name core_clk" in properties
    assert [setting for setting in settings if setting not in properties] == []


def test_a_bundle_is_reused_until_what_made_it_changes(build, stand_in):
    assert [build().reused, build().reused] == [False, True]
    assert not build(clock_mhz=40).reused
    assert not build(
        structs.replace(DESIGN, verilog=DESIGN.verilog + "\nmodule more; endmodule")
    ).reused
    stand_in.behave(version="2024.1")
    assert not build().reused
    Path(build().bundle).write_bytes(b"damaged")
    assert not build().reused
    assert len(stand_in.builds) == 5


@pytest.mark.parametrize(
    ("scenario", "error", "message"),
    [
        ({"setup": -5}, BuildError, "setup timing by 5 ns at 50 MHz; build it with --clock-mhz 40"),
        ({"hold": -0.01}, BuildError, "misses hold timing by 0.01 ns"),
        ({"setup": ""}, BuildError, "Vivado timed no path"),
        ({"unclocked": 7}, BuildError, "Vivado left 7 pins untimed"),
        ({"pulse_width": -0.2}, BuildError, "pulses are too short for the device"),
        ({"progress": "60%"}, BuildError, "refused the design: implementation stopped: place_"),
        ({"boards": 0}, InfrastructureError, "Vivado has no board files for tul.com.tw:pynq-z2"),
        ({"crash": 1}, InfrastructureError, "Vivado ended with status 139 and no result"),
    ],
)
def test_a_failed_build_leaves_no_bundle(build, stand_in, library, scenario, error, message):
    stand_in.behave(**scenario)
    with pytest.raises(error, match=message):
        build()
    assert list(library.glob("*.zip")) == []


@pytest.mark.parametrize(("pll", "highest"), [(0.8, 40), (1.25, 50)])
def test_a_board_gets_no_faster_clock_than_was_asked_or_timed(build, stand_in, pll, highest):
    stand_in.behave(pll=pll)
    assert read_manifest(Path(build().bundle)).highest_mhz == highest


def test_board_files_are_looked_for_where_the_user_says(stand_in, library):
    stand_in.behave(boards="/opt/the boards")
    vivado = Vivado(stand_in.program, ThisMachine(), library, board_files="/opt/the boards")
    assert Path(vivado.build(DESIGN, Z2, 50).bundle).exists()


def test_a_bundle_that_another_script_made_is_reused(build, library):
    old = Path(build().bundle).rename(library / "pynq-z2-of-the-first-release.zip")
    assert (Path(build().bundle), build().reused) == (old, True)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("wire a;", "  wire /* why */ a;  // a note\n\n// and another", True),
        ("wire a;", "wire b;", False),
        ("wire a;", "// synthesis translate_off\nwire a;", False),
        ("wire a;", "wire a /* synthesis keep */;", False),
        ('parameter p = "a // b";', 'parameter p = "a // c";', False),
        ('parameter p = "a b";', 'parameter p = "a  b";', False),
        ("wire \\a//b ;", "wire \\a//c ;", False),
        ("`define A\nwire a;", "`define A wire a;", False),
    ],
)
def test_only_a_change_of_the_hardware_costs_a_bitstream(old, new, same):
    def logic(text):
        verilog = f"{DESIGN.verilog}\nmodule more;\n{text}\nendmodule"
        return logic_identity(structs.replace(DESIGN, verilog=verilog), Z2)

    assert (logic(old) == logic(new)) == same


def test_a_bundle_of_the_first_release_is_found_by_its_identity(build, library, native, tmp_path):
    bundle = Path(build().bundle)
    with zipfile.ZipFile(bundle) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(files["manifest.json"])
    del manifest["logic"]
    with zipfile.ZipFile(bundle, "w") as archive:
        for name, data in (files | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)
    assert (
        obtain_bundle(DESIGN, Z2, tmp_path, native, [library]).read_bytes() == bundle.read_bytes()
    )


def test_a_missing_vivado_names_the_ways_out(library):
    with pytest.raises(InputError, match="no-vivado does not start Vivado on this machine; give"):
        Vivado("no-vivado", ThisMachine(), library)


def test_a_project_can_be_built_by_hand(stand_in, library, tmp_path):
    builder = HandBuilt(tmp_path / "the projects", library)
    waiting = builder.build(DESIGN, Z2, 50)
    assert waiting.bundle is None
    # As a release with another script would have named it.
    project = Path(waiting.project).rename(f"{waiting.project}0")
    subprocess.run([stand_in.program, "-source", project / "build.tcl"], cwd=tmp_path, check=True)
    # As a trip to Windows leaves them.
    for file in (project / "result.txt", project / "design.sv"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    manifest = read_manifest(Path(builder.build(DESIGN, Z2, 50).bundle))
    assert manifest.identity == design_identity(DESIGN, Z2)

    # As the first release's script wrote it.
    (project / "result.txt").write_text("2022.1\n1.5\n0.04\nend\n")
    assert builder.build(DESIGN, Z2, 50).timing == Timing(1.5, 0.04)

    (project / "result.txt").write_text("2022.1\n1.5\n")
    with pytest.raises(InputError, match="is not a finished project"):
        builder.build(DESIGN, Z2, 50)
    (project / "design.sv").write_text("module main; endmodule")
    with pytest.raises(InputError, match=r"design\.sv was edited; remove the project"):
        builder.build(DESIGN, Z2, 50)


def test_a_build_host_gets_the_project_and_keeps_nothing(stand_in, library, tmp_path):
    machine = EmulatedBoard(tmp_path)
    try:
        board = machine.board
        host = SshHost(Host(board.host, board.user, board.port, Path(board.ssh_config)))
        vivado = Vivado(stand_in.program, host, library)
        assert read_manifest(Path(vivado.build(DESIGN, Z2, 50).bundle)).tool == "Vivado 2022.1"
        stand_in.behave(progress="1%")
        with pytest.raises(BuildError, match="implementation stopped"):
            vivado.build(DESIGN, Z2, 51)
        scratch = machine.folder / "home/.cache/calyx-farm/vivado"
        assert {Path(folder).parent for folder in stand_in.builds} == {scratch}
        assert list(scratch.iterdir()) == []
    finally:
        machine.stop()


def test_a_run_takes_the_prebuilt_bundle_of_its_own_hardware(build, library, native, tmp_path):
    bundle = Path(build().bundle)
    (library / "notes.zip").write_text("not a bundle")
    for libraries in ([bundle], [tmp_path / "absent", library]):
        found = obtain_bundle(DESIGN, Z2, tmp_path, native, libraries)
        assert found.read_bytes() == bundle.read_bytes()
    with pytest.raises(UnsupportedError, match="build it with `farm bitstream MODEL --kind kv260`"):
        obtain_bundle(DESIGN, KINDS["kv260"], tmp_path, native, [library])
    before = bundle_key(DESIGN, Z2, native, [library])
    build(clock_mhz=25)
    assert bundle_key(DESIGN, Z2, native, [library]) != before


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("shell.bit", b"other", "shell.bit is not the file that its manifest names"),
        ("shell.hwh", None, "it has no shell.hwh"),
        ("manifest.json", b'{"format": 2}', "Invalid enum value 2"),
        ("manifest.json", b" " * (2 << 20), "its manifest.json is larger than 1 MiB"),
    ],
    ids=["swapped", "missing", "newer", "huge"],
)
def test_a_damaged_bundle_is_refused(build, native, tmp_path, name, content, reason):
    bundle = Path(build().bundle)
    with zipfile.ZipFile(bundle) as archive:
        files = {file: archive.read(file) for file in archive.namelist()} | {name: content}
    with zipfile.ZipFile(bundle, "w") as archive:
        for file, data in files.items():
            if data is not None:
                archive.writestr(file, data)
    with pytest.raises(InputError, match=f"cannot read the bundle .*: {reason}"):
        obtain_bundle(DESIGN, Z2, tmp_path, native, [bundle])
