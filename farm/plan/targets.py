"""Finds the target that a request names, and what it asks of a plan."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

from farm.artifacts import Workspace
from farm.errors import InputError, UnsupportedError
from farm.fpga import BoardKind
from farm.lowering import TileLimits
from farm.models import ZOO
from farm.plan.records import Plan
from farm.plan.request import DEFAULT_LANES, Request
from farm.plan.snapshots import is_snapshot
from farm.targets import CocotbTarget, HealthRecord, Selection, Target, VerilatorTarget, check_size
from farm.toolchain import Runtime

_BOARD = "board:"
_LIMITS = TileLimits(steps=1 << 24, memory_bytes=64 << 20)


@dataclass(frozen=True)
class Profile:
    kind: str
    lanes: int = DEFAULT_LANES
    limits: TileLimits = _LIMITS
    needs_ports: bool = False


def find_profile(request: Request, workspace: Workspace) -> Profile:
    if request.target == "cocotb":
        return Profile(CocotbTarget.kind)
    if request.target != "verilator" and not request.target.startswith(_BOARD):
        raise InputError(f"unknown target {request.target!r}; use verilator, cocotb or board:NAME")
    if request.cocotb_tests:
        raise InputError("--cocotb-tests run only under cocotb; add --target cocotb, or drop them")
    if request.target == "verilator":
        return Profile(VerilatorTarget.kind)
    if request.window:
        raise InputError("a board records no waves; use --target verilator or cocotb")
    boards = _selection(request, workspace)
    return _board_profile(boards.kind, boards.lanes, boards.tile_macs, boards.tile_bytes)


def profile_of_kind(kind: BoardKind) -> Profile:
    """That of a board of this kind which declares no capacity of its own."""
    return _board_profile(_BOARD + kind.name, kind.lanes, kind.tile_macs, kind.tile_bytes)


def open_target(plan: Plan, workspace: Workspace, runtime: Runtime) -> Target:
    request = plan.request
    waves = request.window is not None
    if request.target == "cocotb":
        # Blame drops the tests from the request, to see whether only they fail.
        stored = plan.cocotb_tests if request.cocotb_tests else {}
        tests = {name: workspace.artifacts.path(at).read_bytes() for name, at in stored.items()}
        users_own = bool(request.design) or (request.model not in ZOO and is_snapshot(request))
        return CocotbTarget(runtime, request.simulator, tests, waves, needs_reset=users_own)
    if not request.target.startswith(_BOARD):
        return VerilatorTarget(runtime, waves)
    # Here, so that a simulation does not pay for importing Fabric.
    from farm.targets import BoardTarget

    declared = _selection(request, workspace).boards
    health = _shared_health(workspace.home, os.environ.get("FARM_DATABASE")) if declared else None
    return BoardTarget(request.target.removeprefix(_BOARD), workspace.home, runtime, health)


def check_plan(plan: Plan, workspace: Workspace) -> None:
    """Refuse what is too big for the plan's target."""
    if plan.request.target == "cocotb":
        cycles = sum(tile.estimated_cycles for tile in (plan.tiles | plan.stress_tiles).values())
        check_size(plan.request.simulator, cycles, sum(layer.macs for layer in plan.layers))
    elif plan.request.target.startswith(_BOARD):
        boards = _selection(plan.request, workspace)
        for tile in plan.tiles.values():
            program = plan.programs[tile.program]
            words = {m.name: b.words for m, b in zip(program.memories, tile.bindings, strict=True)}
            try:
                boards.check_memories(program.memories, words, program.ports)
            except UnsupportedError as error:
                raise UnsupportedError(f"{tile.layer}: {error}") from error


def _selection(request: Request, workspace: Workspace) -> Selection:
    return Selection(request.target.removeprefix(_BOARD), workspace.home)


def _board_profile(kind: str, lanes: int, tile_macs: int, tile_bytes: int) -> Profile:
    limits = TileLimits(
        min(_LIMITS.steps, tile_macs // lanes), min(_LIMITS.memory_bytes, tile_bytes)
    )
    return Profile(kind, lanes, limits, needs_ports=True)


@functools.cache
def _shared_health(home: Path, _address: str | None) -> HealthRecord:
    """One pool of connections for each database, however many tasks a worker runs."""
    from farm.store import BoardHealthStore, open_database

    return BoardHealthStore(open_database(home))
