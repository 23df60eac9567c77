"""Stored runs, for tests that query them."""

import msgspec

from farm.store import add_run, finish_run, get_run, judge_cycles
from farm.toolchain import PINNED_VERSION
from farm.verdict import LayerResult, RunResult, Verdict, worst


def layer(name, cycles, verdict=Verdict.PASS, **fields):
    fields = {"baseline_key": f"key-{name}", **fields}
    return LayerResult(name=name, verdict=verdict, cycles=cycles, **fields)


def queued_run(connection, model="mlp", **columns):
    defaults = {
        "request": msgspec.json.encode({"model": model}).decode(),
        "command": f"farm submit {model}",
        "target": "verilator",
        "schedule": "pipelined",
        "seed": "0",
        "series": model,
        "compiler_release": PINNED_VERSION,
    }
    return add_run(connection, model=model, **defaults | columns)


def finished_run(connection, *layers, model="mlp", **columns):
    """Judged against the baselines, as the scheduler does it."""
    run = get_run(connection, queued_run(connection, model, **columns))
    result = RunResult(
        run=run.id,
        model=model,
        verdict=worst(layer.verdict for layer in layers),
        cycles=sum(layer.cycles for layer in layers),
        layers=layers,
    )
    result = judge_cycles(connection, run, result)
    finish_run(connection, result)
    return result
