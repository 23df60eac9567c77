"""Runs the function of an MLIR file as MLIR's own passes and JIT compile it."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import ReferenceRunError
from farm.toolchain import Command, last_line, optional_python, run_process

_SECONDS = 6 * 3600


def run_mlir(content: bytes, sources: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The results of an MLIR `Original` on the graph's sources, under the graph's tensor names.

    `content` is an .npz file. Its `job` is JSON with the function's `text`, the source that each
    argument takes, the variables that were `accepted`, and the one that each tensor is `shown` by.
    Arguments that are no sources are beside it.
    """
    with np.load(io.BytesIO(content)) as stored, TemporaryDirectory(prefix="farm-mlir-") as name:
        job, folder = json.loads(stored["job"].tobytes()), Path(name)
        for position, source in enumerate(job["sources"]):
            if (array := sources[source] if source else stored.get(str(position))) is not None:
                np.save(folder / f"{position}.npy", array)
        wanted = sorted({shown["variable"] for shown in job["shown"].values()})
        variables = {"accepted": job["accepted"], "shown": wanted}
        (folder / "function.mlir").write_text(job["text"], encoding="utf-8")
        (folder / "variables.json").write_text(json.dumps(variables))
        argv = [str(optional_python("mlir")), "-I", str(Path(__file__).with_name("mlir_jit.py"))]
        ended = run_process(Command(argv, folder, seconds=_SECONDS, memory_bytes=16 << 30))
        if ended.exit_code:
            reason = last_line(ended.log) or f"exit code {ended.exit_code}"
            raise ReferenceRunError(f"MLIR cannot run the file: {reason:.300}; please report it")
        return {
            name: _as_shown(np.load(folder / f"result{shown['variable']}.npy"), shown)
            for name, shown in job["shown"].items()
        }


def _as_shown(array: NDArray[Any], shown: dict[str, Any]) -> NDArray[Any]:
    """A variable as the graph holds it: its axes in the graph's order, and no repeats."""
    repeated = [axis for axis in range(array.ndim) if axis not in shown["axes"]]
    first = array.transpose([*repeated, *shown["axes"]])[(0,) * len(repeated)]
    return np.asarray(first).reshape(shown["shape"]).astype(shown["dtype"])
