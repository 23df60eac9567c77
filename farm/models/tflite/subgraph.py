"""The first subgraph of a TFLite file, as LiteRT's schema reads it."""

from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from farm.errors import InfrastructureError, InputError, UnsupportedError
from farm.graph import MAX_ELEMENTS, MAX_NODES, Shape
from farm.toolchain import Command, LimitError, last_line, optional_python, run_process

_SECONDS = 120
_DAMAGED = "convert the model again"


class TfliteTensor(Struct, frozen=True):
    """A tensor, in which images are channels last."""

    name: str
    shape: Shape
    signature: Shape
    """The shape with -1 for each open dimension, if there is one."""
    dtype: str
    place: tuple[int, int]
    """Where a constant's bytes start in the file, and how many they are."""
    scales: list[float]
    zero_points: list[int]
    axis: int
    is_plain: bool
    """False if it is sparse, a variable, in another file, or quantized in blocks."""

    def contents(self, file: bytes) -> NDArray[Any]:
        (start, size), count = self.place, prod(self.shape)
        if not 0 <= min(self.shape, default=0) <= count <= MAX_ELEMENTS:
            raise UnsupportedError(
                f"tensor {self.name!r} has shape {list(self.shape)}; "
                f"the limit is {MAX_ELEMENTS:,} elements"
            )
        is_packed = self.dtype == "int4"
        dtype = np.dtype("int8" if is_packed else self.dtype)
        needed = -(-count // 2) if is_packed else count * dtype.itemsize
        if size < needed or start + size > len(file):
            raise InputError(f"tensor {self.name!r} lacks some of its values; {_DAMAGED}")
        values = np.frombuffer(file, dtype, needed // dtype.itemsize, start)
        if is_packed:
            values = (np.stack([values << 4, values], -1) >> 4).reshape(-1)[:count]
        return values.reshape(self.shape).copy()


class TfliteOperator(Struct, frozen=True):
    """A node. Its tensors are positions in the subgraph, and -1 is an operand left out."""

    op: str
    inputs: list[int]
    outputs: list[int]
    options: dict[str, Any]


class Subgraph(Struct, frozen=True):
    """Tensors, and operators in execution order."""

    tensors: list[TfliteTensor]
    operators: list[TfliteOperator]
    inputs: list[int]
    outputs: list[int]
    problem: str = ""
    """Why LiteRT cannot load the file."""


def read_subgraph(content: bytes) -> Subgraph:
    if content[4:8] != b"TFL3":
        raise InputError(f"its {len(content):,} bytes are truncated, or not TFLite; {_DAMAGED}")
    script = Path(__file__).with_name("unpacker.py")
    argv = [str(optional_python("litert")), "-I", str(script), str(MAX_NODES)]
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.tflite").write_bytes(content)
        try:
            ended = run_process(Command(argv, folder, seconds=_SECONDS, memory_bytes=8 << 30))
        except LimitError:
            raise UnsupportedError(
                f"LiteRT cannot load it in {_SECONDS} seconds and 8 GiB; submit it in parts"
            ) from None
        problem = last_line(ended.log) if ended.exit_code else ""
        if "Traceback (most recent call last)" in ended.log:
            raise InfrastructureError(f"LiteRT failed: {problem}; please report it")
        if ended.exit_code < 0:
            problem = f"LiteRT died on signal {-ended.exit_code} as it loaded the file; {_DAMAGED}"
        if not (description := folder / "subgraph.json").exists():
            raise InputError(problem)
        graph = msgspec.json.decode(description.read_bytes(), type=Subgraph, strict=False)
    named = {*graph.inputs, *graph.outputs}
    for operator in graph.operators:
        named.update(operator.outputs, set(operator.inputs) - {-1})
    if not graph.outputs or not named <= set(range(len(graph.tensors))):
        raise InputError(f"it has no output, or uses a tensor that it lacks; {_DAMAGED}")
    return structs.replace(graph, problem=problem)
