"""Runs a model file in its format's own runtime, which alone can show that it was misread."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import ReferenceRunError
from farm.graph import Graph, Node, find_op, maskable_tensors
from farm.numerics import find_masked, relative_error

RUNTIMES = {
    "onnxruntime": "farm.reference.onnx_runtime:run_onnx",
    "MLIR": "farm.reference.mlir_runtime:run_mlir",
    "LiteRT": "farm.reference.litert_runtime:run_tflite",
}
"""By its name in messages, each runtime's function. It is imported on first use."""

# Two float32 runs that sum in different orders stay well within this.
_FLOAT_AGREEMENT = 1e-3
# A code is within half a step of its unrounded value, on either side at a tie. Beyond that, how
# many steps a runtime may be off, and what share of the codes' range. LiteRT rounds twice, and has
# coarse multipliers and tables for 16 bits. For 8 bits neither reaches a whole step.
_STEP_SLACK = {"onnxruntime": (0.02, 4e-6), "LiteRT": (0.4, 2e-4)}
# Codes that differ at ties move those of every later layer.
_DRIFT = 0.1
_MISREAD = "the farm may have misread the model, so please report it"

_Arrays = Mapping[str, NDArray[Any]]


def run_original(runtime: str, content: bytes, sources: _Arrays) -> _Arrays:
    """The outputs and whatever else the runtime shows, under the graph's tensor names."""
    results: _Arrays = resolve_name(RUNTIMES[runtime])(content, sources)
    return results


def require_agreement(
    graph: Graph, ours: _Arrays, theirs: _Arrays, witness: str, advice: str = _MISREAD
) -> None:
    """Raises at the first tensor where TVM's run and the witness's differ.

    For the codes of a quantized model, `ours` has the values before they are rounded.
    """
    maskable, producers = maskable_tensors(graph), graph.producers()
    for name, node in producers.items():
        if name not in theirs and name not in graph.outputs:
            continue
        if name not in theirs or theirs[name].shape != ours[name].shape:
            raise ReferenceRunError(f"{witness} gives {name!r} another shape, or none")
        if find_op(node.op).codes == "makes":
            steps = np.abs(ours[name] - theirs[name].astype(np.float64)).max()
            if not steps <= _allowed_steps(node, producers.get(node.inputs[0]), witness):
                raise ReferenceRunError(
                    f"TVM and {witness} disagree at {name!r} by {steps:.3g} steps of its scale; "
                    f"{advice}"
                )
            continue
        allowed = 0 if graph.tensors[name].number.wraps else _FLOAT_AGREEMENT
        # A mask's size would hide any difference in the logits beside it.
        kept = ~find_masked(ours[name], theirs[name]) if name in maskable else ...
        error = relative_error(ours[name][kept], theirs[name][kept])
        # Values next to zero have no meaningful relative error.
        if error > allowed and not np.allclose(
            ours[name], theirs[name], 1e-5 * bool(allowed), 1e-6, True
        ):
            raise ReferenceRunError(
                f"TVM and {witness} disagree at {name!r} by a relative error of {error:.2g}; "
                f"{advice}"
            )


def _allowed_steps(rounding: Node, source: Node | None, witness: str) -> float:
    slack, share = _STEP_SLACK[witness]
    span = min(rounding.attributes["max"] - rounding.attributes["min"], 1 << 16)
    # LiteRT's mean over an image cuts its zero point's share down to whole steps.
    truncates = witness == "LiteRT" and source is not None and source.op == "mean"
    return float(0.5 + slack + share * span + truncates)


def require_near(graph: Graph, ours: _Arrays, theirs: _Arrays, witness: str, advice: str) -> None:
    """Raises unless a quantized model's outputs agree as far as two runs with other ties can."""
    for name in graph.outputs:
        # The zero point is no part of an output's size.
        centre = np.median(theirs[name]) if graph.tensors[name].number.wraps else np.float64(0)
        error = relative_error(ours[name] - centre, theirs[name] - centre)
        if not error <= _DRIFT:
            raise ReferenceRunError(
                f"TVM and {witness} disagree at {name!r} by a relative error of {error:.2g}; "
                f"{advice}"
            )
