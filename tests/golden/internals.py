"""Every use that the golden tests make of the farm's internal modules.

When code moves or changes shape, this file follows it, and no other file of the folder changes.
Each function takes and returns plain data, and must call the code that the product itself uses.
"""

import json
from pathlib import Path

import msgspec
import numpy as np

from farm.artifacts import Workspace
from farm.cli.main import farm
from farm.design import Design, Memory, Stimulus
from farm.errors import UnsupportedError
from farm.fpga import KINDS, design_identity
from farm.plan import ConfigWords, Request, make_plan
from farm.targets import Board
from farm.targets.board.command import command_job
from farm.targets.board.jobs import Work


def command_line():
    """The click group behind `farm`."""
    return farm


def unsupported_error():
    return UnsupportedError


def request_defaults():
    """The options of `api.submit` that have a default, with it."""
    options = msgspec.structs.fields(Request)
    return {option.name: option.default for option in options if not option.required}


def _plan(options):
    return make_plan(msgspec.convert(options, Request), Workspace())


def baseline_keys(options):
    """The key of each layer that has a baseline, for the options of `api.submit`."""
    return {layer.name: layer.baseline_key for layer in _plan(options).layers if layer.baseline_key}


def lowered_tiles(options):
    """For each tile in order: its layer, its Calyx text, and the words of its settings memories."""
    plan, artifacts = _plan(options), Workspace().artifacts
    return [
        (
            tile.layer,
            artifacts.text(plan.programs[tile.program].source),
            [list(b.load.words) for b in tile.bindings if isinstance(b.load, ConfigWords)],
        )
        for tile in plan.tiles.values()
    ]


def _design(verilog, memories, brief=False):
    return Design(verilog, tuple(msgspec.convert(m, Memory) for m in memories), True, brief)


def bitstream_identity(verilog, memories, kind):
    """What finds the bitstream of a design whose memories are behind ports."""
    return design_identity(_design(verilog, memories), KINDS[kind])


def command_board_job(verilog, memories, brief, words, cycle_limit):
    """The `job.json` that a `command` board's script gets, and the names of the files with it."""
    design = _design(verilog, memories, brief)
    images = {m.name: np.zeros((words, m.chunks), np.uint32) for m in design.memories}
    board = Board(name="lab", origin=Path(), host="127.0.0.1", kind="command", command="run")
    job = command_job(board, Work(design, Path(), Stimulus(images, cycle_limit, 1.0)))
    return json.loads(job.files["job.json"]), sorted(job.files)
