"""The hardware that the farm generates, which baselines and bitstreams are found by."""

import pytest

from tests.golden import internals
from tests.golden.released import INPUTS, digest, released, within

EXPECTED = released("hardware")
VERILOG = (INPUTS / "ports.sv").read_text()
MEMORIES = [
    {"name": "operand0", "width": 16, "role": "input"},
    {"name": "result", "width": 40, "role": "output"},
]


def layer_digests(model, schedule):
    """For each layer, a hash of its tiles' Calyx text and one of their settings."""
    layers = {}
    for layer, text, settings in internals.lowered_tiles({"model": model, "schedule": schedule}):
        layers.setdefault(layer, []).append((text, settings))
    return {
        layer: " ".join(digest(part) for part in zip(*tiles, strict=True))
        for layer, tiles in layers.items()
    }


def command_board_job(brief):
    description, files = internals.command_board_job(VERILOG, MEMORIES, brief, 3, 1000)
    return {"job.json": description, "files": files}


@pytest.mark.parametrize(
    ("model", "schedule"),
    [(model, schedule) for schedule, models in EXPECTED["zoo"].items() for model in models],
)
def test_a_zoo_model_lowers_to_the_same_text_and_settings(model, schedule):
    assert layer_digests(model, schedule) == EXPECTED["zoo"][schedule][model]


@pytest.mark.parametrize("kind", EXPECTED["bitstreams"])
def test_a_design_finds_the_bitstream_that_was_built_for_it(kind):
    assert internals.bitstream_identity(VERILOG, MEMORIES, kind) == EXPECTED["bitstreams"][kind]


@pytest.mark.parametrize("length", ["brief", "long"])
def test_a_command_board_knows_a_design_that_it_has_synthesized(length):
    old, new = EXPECTED["command boards"][length], command_board_job(brief=length == "brief")
    assert within(old["job.json"], new["job.json"]) == old["job.json"]
    assert set(old["files"]) <= set(new["files"])
