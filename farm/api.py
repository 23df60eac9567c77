"""The farm from Python. docs/integration.md has an example."""

import os
from typing import Any

import msgspec
from numpy.typing import NDArray

from farm.errors import FarmError, InputError
from farm.execute import hardware_outputs
from farm.plan import Request
from farm.scheduler import Session, load_graph, task_results
from farm.store import get_run
from farm.verdict import LayerResult, RunResult, Verdict

__all__ = [
    "FarmError",
    "InputError",
    "LayerResult",
    "RunResult",
    "Verdict",
    "outputs",
    "show",
    "submit",
]


def submit(model: str | os.PathLike[str], **options: Any) -> RunResult:
    """Do what `farm submit` does, and wait. Options have its names, with `_` for `-`.

    A refusal raises InputError. Every other ending is a verdict of the result.
    """
    given = {"model": model, **options}
    fields = {key: os.fspath(v) if isinstance(v, os.PathLike) else v for key, v in given.items()}
    try:
        request = msgspec.convert(fields, Request)
    except msgspec.ValidationError as error:
        raise InputError(f"bad option: {error}; see `farm submit --help`") from None
    with Session() as session:
        return session.wait(session.submit(request))


def show(run: str = "last") -> RunResult:
    """A stored run, by its id, the start of its id, or `last`."""
    with Session() as session:
        return session.result(session.find(run))


def outputs(run: str = "last") -> dict[str, NDArray[Any]]:
    """What the hardware computed, as real values under the model's output names."""
    with Session() as session:
        run_id = session.find(run)
        with session.database.read() as connection:
            stored, results = get_run(connection, run_id), task_results(connection, run_id)
        if stored.plan is None:
            return {}
        plan = load_graph(session.workspace.artifacts, stored).plan
        return hardware_outputs(plan, results, session.workspace)
