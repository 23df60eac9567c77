"""Every use that the golden tests make of the farm's internal modules.

When code moves or changes shape, this file follows it, and no other file of the folder changes.
Each function takes and returns plain data, and must call the code that the product itself uses.
"""

import json
from itertools import chain, islice
from pathlib import Path

import msgspec
import numpy as np

from farm.artifacts import Workspace
from farm.calyx import discover_passes
from farm.cli.main import farm
from farm.design import Design, Memory, Stimulus
from farm.errors import UnsupportedError
from farm.execute import judge_run as judge
from farm.execute import judge_simulation
from farm.execute.build import CompilerBundle
from farm.explore import Exploration, PassMatrix
from farm.explore.networks import case_family
from farm.explore.settings import default_settings
from farm.fpga import KINDS, design_identity
from farm.fpga.bundles import Manifest
from farm.jobs import Job
from farm.models import load_model
from farm.numerics import generate, source_roles
from farm.plan import ConfigWords, Request, TaskResult, make_plan
from farm.plan import read_plan as read_stored_plan
from farm.reference import Reference
from farm.scheduler import run_columns
from farm.scheduler.queues import AttemptResult
from farm.store.job_runs import JobProgress
from farm.targets import Board
from farm.targets.board.command import command_job
from farm.targets.board.jobs import Work
from farm.toolchain import open_runtime, resolve_compiler
from farm.verdict import AreaReport, Bisection, Blame, Reduction, RunResult, signature_of

_RECORDS = {
    "request": Request,
    "task result": TaskResult,
    "attempt": AttemptResult,
    "reference": Reference,
    "run result": RunResult,
    "blame": Blame,
    "reduction": Reduction,
    "bisection": Bisection,
    "area": AreaReport,
    "job": Job,
    "job progress": JobProgress,
    "compiler bundle": CompilerBundle,
    "bitstream manifest": Manifest,
    "pass matrix": PassMatrix,
    "exploration": Exploration,
}
# The ops that the release drew its random networks from, in its order.
_RELEASED_OPS = """
nn.conv2d nn.max_pool2d nn.avg_pool2d nn.adaptive_avg_pool2d linear matmul sum max mean add
subtract maximum minimum multiply divide negative abs astype sqrt nn.relu clip nn.softmax
nn.batch_norm nn.lrn nn.leakyrelu nn.hardswish sigmoid tanh exp reshape permute_dims concat
nn.pad strided_slice
"""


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


def calyx_release(version):
    """The folder that holds `bin/calyx` and `primitives` of an installed release."""
    return Path(resolve_compiler(version).library)


def _plain(value):
    """A record as JSON-like data under its stored names, with its tag and all of its defaults."""
    if isinstance(value, msgspec.Struct):
        config, fields = value.__struct_config__, msgspec.structs.fields(value)
        tag = {config.tag_field: config.tag} if config.tag else {}
        return tag | {field.encode_name: _plain(getattr(value, field.name)) for field in fields}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return msgspec.to_builtins(value)


def _decode(kind, document):
    return msgspec.json.decode(json.dumps(document), type=_RECORDS[kind])


def read_record(kind, document):
    """What the farm takes a stored record to say."""
    return _plain(_decode(kind, document))


def _load_plan(document):
    artifacts = Workspace().artifacts
    return read_stored_plan(artifacts, artifacts.put_bytes(json.dumps(document).encode()))


def read_plan(document):
    """What the farm takes a stored plan to say, in the release's layout."""
    plan = _load_plan(document)
    tests = {name: at for b in plan.builds.values() for name, at in b.target.tests.items()}
    return _plain(plan) | {
        "reference": _plain(plan.reference),
        "programs": _plain(plan.programs),
        "tiles": _plain(plan.tiles),
        "stress_tiles": {
            n: _plain(work.tile) for n, work in plan.simulations.items() if work.stress
        },
        "tasks": [_plain(task) | {"kind": task.kind} for task in plan.tasks],
        "cocotb_tests": tests,
    }


def run_identity(options):
    """The series, the stored request and the command of a run with these options."""
    columns = run_columns(msgspec.convert(options, Request), None)
    return columns["series"], json.loads(columns["request"]), columns["command"]


def judge_run(plan, results):
    """The result and the signature of a run, from its stored plan and its tasks' results."""
    decoded = {task: _decode("task result", result) for task, result in results.items()}
    result = judge(_load_plan(plan), decoded, Workspace().artifacts)
    return _plain(result), signature_of(result)


def judge_rerun(plan, tile, result):
    """The verdict that diagnosis gives one tile, and whether it is about values, and cycles."""
    seen = judge_simulation(
        tile, _load_plan(plan).simulations[tile], _decode("task result", result)
    )
    return seen.symptom.verdict.value, seen.symptom.is_about_values, seen.symptom.is_about_cycles


def generated_data(model, seed):
    """The arrays that a seed gives a model's inputs and parameters, before any scaling."""
    graph = load_model(model, None, None).graph
    roles = source_roles(graph)
    return {name: generate(name, graph.tensors[name], roles[name], seed) for name in graph.sources}


def explored_cases(seed, count):
    """The first cases of `farm explore`, each as its graph, arrays, options and Calyx flags."""
    catalog = discover_passes(resolve_compiler("0.7.1"), open_runtime("native"))
    flags = [setting.flags for setting in default_settings(catalog)]
    families = (
        case_family(seed, family, Request(model="random"), flags, _RELEASED_OPS.split())
        for family in range(count)
    )
    for case in islice(chain.from_iterable(families), count):
        model = case.model()
        yield _plain(model.graph), model.values, _plain(case.request), list(case.settings)
