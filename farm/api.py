"""The farm from Python. docs/integration.md has an example."""

import os
import sys
from typing import TYPE_CHECKING, Any

import msgspec
from numpy.typing import NDArray

from farm.toolchain import check_platform

check_platform()  # The modules below need Linux even to be imported.
# ruff: noqa: E402

from farm.artifacts import Workspace
from farm.errors import FarmError, InputError
from farm.execute import hardware_outputs
from farm.models import export_module
from farm.plan import Request
from farm.resources import expand_home
from farm.scheduler import Session, load_plan, task_results
from farm.store import get_run
from farm.verdict import LayerResult, RunResult, Verdict

if TYPE_CHECKING:
    from torch.nn import Module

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

_PATHS = ("model", "input", "weights", "calibration", "design", "expect", "calyx", "cocotb_tests")


def submit(model: "str | os.PathLike[str] | Module", **options: Any) -> RunResult:
    """Do what `farm submit` does, and wait. Options have its names, with `_` for `-`.

    They are those that say what to check, so not `priority`, `time_limit`, `detach`, `here`,
    `outputs` or `waves`. A refusal raises InputError. Every other ending is a verdict.

    `model` may be a PyTorch module. `input` is then its argument, or a tuple or a dict of them.
    """
    if (torch := sys.modules.get("torch")) and isinstance(model, torch.nn.Module):
        options = _exported(model, options)
        model = options.pop("model")
    fields = {name: _given(name, value) for name, value in {"model": model, **options}.items()}
    try:
        request = msgspec.convert(fields, Request)
    except msgspec.ValidationError as error:
        raise InputError(f"bad option: {error}; see `farm submit --help`") from None
    with Session() as session:
        return session.wait(session.submit(request))


def show(run: str = "last") -> RunResult:
    """A stored run, by its id, the start of its id, or `last`."""
    with Session() as session:
        return session.result(session.find(_given("run", run)))


def outputs(run: str = "last") -> dict[str, NDArray[Any]]:
    """What the hardware computed, as real values under the model's output names."""
    with Session() as session:
        run_id = session.find(_given("run", run))
        with session.database.read() as connection:
            stored, results = get_run(connection, run_id), task_results(connection, run_id)
        if stored.plan is None:
            return {}
        plan = load_plan(session.workspace.artifacts, stored)
        return hardware_outputs(plan, results, session.workspace.artifacts)


def _exported(module: "Module", options: dict[str, Any]) -> dict[str, Any]:
    """The options that check a module's export against its own eager result."""
    if options.get("input") is None or options.keys() & {"weights", "expect"}:
        raise InputError(
            "a module has its own weights and results; give input=, and no weights= or expect="
        )
    files = export_module(module, options["input"], Workspace().home / "exports")
    expect = None if options.get("supported_part") else files.outputs
    return options | {"model": files.model, "input": files.inputs, "expect": expect}


def _given(name: str, value: Any) -> Any:
    """An argument as the command line would take it: never blank, and with `~` expanded."""
    if isinstance(value, list | tuple | set | frozenset):
        return [_given(name, item) for item in value]
    if not isinstance(value, str | os.PathLike):
        return value
    if not (text := os.fsdecode(value)).strip() and name != "calyx_flags":
        raise InputError(f"{name} is empty; give it a value, or leave it out")
    return expand_home(text) if name in _PATHS else text
