"""Runs a model file in its format's own runtime, which alone can show that it was misread."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import ReferenceRunError
from farm.graph import Graph, maskable_tensors
from farm.numerics import find_masked, relative_error

RUNTIMES = {
    "onnxruntime": "farm.reference.onnx_runtime:run_onnx",
    "MLIR": "farm.reference.mlir_runtime:run_mlir",
}
"""By its name in messages, each runtime's function. It is imported on first use."""

# Two float32 runs that sum in different orders stay well within this.
_FLOAT_AGREEMENT = 1e-3
_MISREAD = "the farm may have misread the model, so please report it"

_Arrays = Mapping[str, NDArray[Any]]


def run_original(runtime: str, content: bytes, sources: _Arrays) -> _Arrays:
    """The outputs and whatever else the runtime shows, under the graph's tensor names."""
    results: _Arrays = resolve_name(RUNTIMES[runtime])(content, sources)
    return results


def require_agreement(
    graph: Graph, ours: _Arrays, theirs: _Arrays, witness: str, advice: str = _MISREAD
) -> None:
    """Raises at the first tensor where TVM's run and the witness's differ."""
    allowed = _FLOAT_AGREEMENT if graph.is_float else 0
    maskable = maskable_tensors(graph) if graph.is_float else set()
    for name in graph.producers():
        if name not in theirs and name not in graph.outputs:
            continue
        if name not in theirs or theirs[name].shape != ours[name].shape:
            raise ReferenceRunError(f"{witness} gives {name!r} another shape, or none")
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
