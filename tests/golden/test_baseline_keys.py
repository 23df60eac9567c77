"""A run must find the baselines that the release stored. With another key it would set new ones."""

import shutil

import pytest

from tests.golden import internals
from tests.golden.released import INPUTS, released

DESIGN = {"design": "adder.futil"}
REQUESTS = {
    "mlp": {"model": "mlp"},
    "mlp, sequential": {"model": "mlp", "schedule": "sequential"},
    "mlp, whole": {"model": "mlp", "whole": True},
    "mlp, whole and sequential": {"model": "mlp", "whole": True, "schedule": "sequential"},
    "mlp, not fused": {"model": "mlp", "fuse": False},
    "mlp, narrow": {"model": "mlp", "format": "q8.8", "lanes": 4},
    "mlp, one layer": {"model": "mlp", "layer": "fc2"},
    "lenet": {"model": "lenet"},
    "divider": {"model": "quotient.json", "schedule": "sequential"},
    "divider, seed 1": {"model": "quotient.json", "schedule": "sequential", "seed": 1},
    "divider, given data": {"model": "quotient.json", "schedule": "sequential", "input": "a.data"},
    "design, integers": {"model": "double-int32.json", **DESIGN},
    "design, floats": {"model": "double-float32.json", "format": "q24.8", "seed": 3, **DESIGN},
    "design, under cocotb": {"model": "double-int32.json", "target": "cocotb", **DESIGN},
    "snapshot": {"model": "adder.futil"},
    "snapshot, under cocotb": {"model": "adder.futil", "target": "cocotb"},
    "snapshot with an import and an extern": {"model": "imports/twice.futil"},
    "snapshot saved on Windows": {"model": "windows.futil"},
    "snapshot suite": {"model": "."},
    "cocotb": {"model": "mlp", "target": "cocotb"},
    "cocotb with Verilator": {"model": "mlp", "target": "cocotb", "simulator": "verilator"},
    "emulated board": {"model": "mlp", "target": "board:emulated"},
    "emulated board, sequential": {
        "model": "mlp",
        "target": "board:emulated",
        "schedule": "sequential",
    },
    "PYNQ-Z2": {"model": "mlp", "target": "board:z2"},
    "KV260": {"model": "mlp", "target": "board:kria"},
    "command board": {"model": "mlp", "target": "board:scripted"},
}
GIVEN_DATA = """{"a": {
    "data": [[7, -8, 9], [100, 0, -3]],
    "format": {"numeric_type": "bitnum", "is_signed": true, "width": 32}
}}"""


def write_inputs(folder):
    shutil.copytree(INPUTS, folder, dirs_exist_ok=True)
    (folder / "a.data").write_text(GIVEN_DATA)
    for ending in (".futil", ".futil.data", ".expect"):
        text = (INPUTS / f"adder{ending}").read_text()
        (folder / f"windows{ending}").write_text(text, encoding="utf-8-sig", newline="\r\n")


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    """The files are in a new folder each time, since no key may depend on where they are."""
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FARM_BOARDS", str(tmp_path / "boards.toml"))


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_has_the_keys_that_it_had(name):
    assert internals.baseline_keys(REQUESTS[name]) == released("baseline_keys")[name]
