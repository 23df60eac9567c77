"""Puts the model's outputs together from what the hardware wrote."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from farm.artifacts import Artifacts
from farm.design import from_image
from farm.errors import InfrastructureError, InputError
from farm.graph import holds_scores, is_classifier, is_quantized, parse_dtype
from farm.lowering import TensorSlice
from farm.models import write_npz
from farm.numerics import to_real
from farm.plan import Output, Plan, SimulationResult, TaskResult
from farm.reference import Reference
from farm.verdict import Agreement, Guess, Ranking

_TOP = 5
_MOST_SAMPLES = 16


def hardware_outputs(
    plan: Plan, results: Mapping[str, TaskResult], artifacts: Artifacts
) -> dict[str, NDArray[Any]]:
    """Real values by output name. An output that hardware did not finish is left out."""
    found = {
        name: _assemble(output, plan, results, artifacts) for name, output in plan.outputs.items()
    }
    return {name: values for name, values in found.items() if values is not None}


def _assemble(
    output: Output, plan: Plan, results: Mapping[str, TaskResult], artifacts: Artifacts
) -> NDArray[Any] | None:
    dtype = parse_dtype(output.dtype)
    raw, written = np.zeros(output.shape, np.int64), np.zeros(output.shape, bool)
    for task_id in plan.tiles:
        result = results.get(task_id)
        if not isinstance(result, SimulationResult) or result.status != "done":
            continue
        images = {comparison.memory: comparison.image for comparison in result.comparisons}
        for memory, binding in plan.simulations[task_id].bindings:
            window = binding.expect
            if (
                isinstance(window, TensorSlice)
                and window.tensor == output.storage
                and not window.packing
                and memory.name in images
            ):
                values = from_image(
                    artifacts.array(images[memory.name]), memory.width, dtype.signed
                )
                raw.reshape(window.whole)[window.box] = values.reshape(window.shape)
                written.reshape(window.whole)[window.box] = True
    if not written.all():
        return None
    return raw.astype(np.int32).view(np.float32) if dtype.kind == "float" else to_real(raw, dtype)


def rank_classes(
    plan: Plan, results: Mapping[str, TaskResult], reference: Reference, artifacts: Artifacts
) -> tuple[tuple[Ranking, ...], tuple[Agreement, ...]]:
    """The top classes for the user's own input, where an output looks like class scores."""
    if not (plan.reference and plan.request.input) or plan.request.layer:
        return (), ()
    classifies = is_classifier(plan.reference.graph)
    witness = plan.reference.runtime if is_quantized(plan.reference.graph) else "float"
    rankings, agreements = [], []
    for name, output in plan.outputs.items():
        stored = reference.tensors[output.storage].raw if reference.tensors else None
        if (
            not (stored and classifies and holds_scores(output.shape))
            or (scores := _assemble(output, plan, results, artifacts)) is None
        ):
            continue
        expected = to_real(artifacts.array(stored), parse_dtype(output.dtype))
        ours, theirs = (x.reshape(output.shape[:2]) for x in (scores, expected))
        witnessed = None
        if name in reference.scores:
            witnessed = artifacts.array(reference.scores[name]).reshape(ours.shape)
            count = int(np.count_nonzero(ours.argmax(1) == witnessed.argmax(1)))
            agreements.append(Agreement(name, witness, samples=len(ours), agreeing=count))
        for sample in range(min(len(ours), _MOST_SAMPLES)):
            ranking = Ranking(
                output=name,
                sample=sample,
                hardware=_top(ours[sample]),
                reference=_top(theirs[sample]),
            )
            if witnessed is not None:
                ranking = structs.replace(
                    ranking, witness=witness, witnessed=_top(witnessed[sample])
                )
            rankings.append(ranking)
    return tuple(rankings), tuple(agreements)


def _top(scores: NDArray[Any]) -> tuple[Guess, ...]:
    order = np.argsort(-scores.astype(np.float64), kind="stable")[:_TOP]
    return tuple(Guess(int(label), float(scores[label])) for label in order)


def check_outputs_path(plan: Plan, path: Path) -> None:
    if not plan.outputs:
        raise InputError("this run has no model outputs to save; drop --outputs")
    if path.is_dir() or not os.access(path.absolute().parent, os.W_OK):
        raise InputError(
            f"cannot write --outputs {path}; name a file in a folder that you can write"
        )
    request = plan.request
    given = (request.input, request.weights, request.calibration, request.model)
    if any(file and Path(file).resolve() == path.resolve() for file in given):
        raise InputError(f"--outputs {path} is also read by this run; choose another file")


def save_outputs(
    plan: Plan, results: Mapping[str, TaskResult], artifacts: Artifacts, path: Path
) -> None:
    """Writes the complete outputs to an .npz file. With none, it writes nothing."""
    outputs = hardware_outputs(plan, results, artifacts)
    if not outputs:
        return
    try:
        write_npz(path, outputs)
    except OSError as error:
        raise InfrastructureError(f"cannot write {path}: {error}; free some space") from error
