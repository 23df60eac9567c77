"""The real boards' shells, in four states, against an AXI model that is not the farm's."""

import json
import shutil
from pathlib import Path

import pytest
from msgspec import structs

from farm.fpga import KINDS, interpret, lay_out, registers
from farm.fpga.wrapper import TOP, write_sources
from farm.targets.cocotb.modules import read_results
from farm.targets.cocotb.simulators import Simulator
from tests.targets import lookup
from tests.targets.exerciser import DESIGN, assert_exact, random_stimulus

BASE = 0x8_0000_3000


def run_with_back_pressure(design, kind, given, runtime, folder):
    simulator = Simulator("icarus")
    built = simulator.build(runtime, folder, TOP, write_sources(design, kind, folder))
    arena = lay_out(design, given, kind.arena_bytes)
    ddr = bytearray(arena.size)
    for segment in arena.segments:
        ddr[segment.offset : segment.offset + len(segment.data)] = segment.data.tobytes()
    (folder / "arena.bin").write_bytes(ddr)
    base = (registers.ARENA_BASE, BASE % 2**32), (registers.ARENA_BASE + 4, BASE >> 32)
    writes = [*base, *arena.settings, (registers.CONTROL, registers.START)]
    job = {"base": BASE, "writes": writes, "idle": registers.IDLE, "report": [*registers.REPORT]}
    (folder / "job.json").write_text(json.dumps(job))
    shutil.copy(Path(__file__).with_name("axi_bench.py"), folder)

    outcome = runtime.run(simulator.command(runtime, folder, built, TOP, ["axi_bench"]))
    assert [case.failure for case in read_results(folder) or ()] == [None], outcome.log
    report = dict(json.loads((folder / "report.json").read_text()))
    ddr = (folder / "arena.bin").read_bytes()
    contents = {s.name: ddr[s.offset : s.offset + len(s.data)] for s in arena.segments}
    for segment in arena.segments:
        assert segment.read_back or contents[segment.name] == segment.data.tobytes()
    assert report[registers.STALLS] > 0
    return interpret(design, arena, report, contents, 0)


@pytest.mark.parametrize("name", ["pynq-z2", "kv260"])
def test_back_pressure_changes_neither_bits_nor_cycles(native, tmp_path, name):
    kind = structs.replace(KINDS[name], cache_bytes=0)
    given = random_stimulus(3, 80, words=256, results=9)
    assert_exact(run_with_back_pressure(DESIGN, kind, given, native, tmp_path), given)


def test_calyxs_own_schedule_survives_late_memory(native, compiler, tmp_path):
    design = lookup.design(native, compiler, tmp_path, ports=True)

    def run(columns):
        given = lookup.stimulus(columns)
        return run_with_back_pressure(design, KINDS["pynq-z2"], given, native, tmp_path)

    lookup.assert_looked_up(run([2, 0, 1, 2]), [2, 0, 1, 2])
    assert run([0, 3, 0, 0]).fault == "used an index outside a dimension of grid"
