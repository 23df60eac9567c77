"""Runs a TFLite file in LiteRT, which is installed at first use and has a Python of its own."""

import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from farm.errors import ReferenceRunError
from farm.toolchain import Command, last_line, optional_python, run_process


def run_tflite(content: bytes, sources: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The results of a TFLite `Original` on the graph's sources, under the graph's tensor names."""
    original = msgspec.msgpack.decode(content)
    model = bytearray(original["model"])
    for name, (start, dtype) in original["constants"].items():
        # The user may have given other weights.
        held = np.frombuffer(model, dtype, sources[name].size, start)
        held[:] = sources[name].reshape(-1)
    script = Path(__file__).with_name("litert_interpreter.py")
    command = [str(optional_python("litert")), "-I", str(script)]
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.tflite").write_bytes(model)
        (folder / "wanted.json").write_text(
            json.dumps([at for at, _ in original["results"].values()])
        )
        given: Any = {str(at): sources[name] for name, at in original["inputs"].items()}
        np.savez(folder / "inputs.npz", **given)
        ended = run_process(Command(command, folder, memory_bytes=16 << 30))
        if ended.exit_code:
            reason = last_line(ended.log) if ended.exit_code > 0 else f"signal {-ended.exit_code}"
            raise ReferenceRunError(f"LiteRT cannot run the model ({reason:.300}); check the file")
        with np.load(folder / "results.npz") as results:
            return {
                name: results[str(at)].transpose(0, 3, 1, 2) if is_transposed else results[str(at)]
                for name, (at, is_transposed) in original["results"].items()
            }
