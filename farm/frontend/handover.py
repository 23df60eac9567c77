"""The files that describe one layer to a front end. They hold shapes and types, and no values."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from msgspec import Struct

from farm.errors import UnsupportedError
from farm.frontend.pieces import Piece
from farm.graph import FLOAT, DType, Graph, GraphBuilder, Tensor, parse_dtype
from farm.hashing import hash_fields
from farm.models import Model, save_graph

FORMAT = 1
_RESULT = "out0"


class Handover(Struct, frozen=True, dict=True):
    """A layer of one op. Its tensors have standard names, so that equal layers are equal."""

    graph: Graph
    memories: dict[str, Tensor]
    """The operands and then the result, with the types in which the hardware holds them."""

    @classmethod
    def of(cls, piece: Piece, types: Sequence[DType]) -> Self:
        """`types` are those of the memories of the piece's operands, and then its result's."""
        builder, shapes = GraphBuilder(), piece.shapes
        *given, wanted = (str(dtype) if dtype.wraps else FLOAT for dtype in types)
        names = [builder.input(f"in{at}", shapes[at], dtype) for at, dtype in enumerate(given)]
        names.append(builder.emit(piece.op, *names, name=_RESULT, dtype=wanted, **piece.attributes))
        assert builder.shape(_RESULT) == shapes[-1]
        memories = zip(names, shapes, types, strict=True)
        return cls(builder.finish(_RESULT), {n: Tensor(s, str(t)) for n, s, t in memories})

    @cached_property
    def key(self) -> str:
        return hash_fields(self)

    def write(self, folder: Path) -> None:
        """Writes job.json, and the layer in each format that can express it."""
        # Every plan imports this module, and ONNX is slow to load.
        from farm.models import to_linalg, to_onnx, to_relay

        model = Model("layer", self.graph)
        types = {name: parse_dtype(memory.dtype) for name, memory in self.memories.items()}
        writers: dict[str, Callable[[], bytes]] = {
            "layer.relay": lambda: to_relay(self.graph).encode(),
            "layer.onnx": lambda: to_onnx(model).SerializeToString(),
            "layer.mlir": lambda: to_linalg(self.graph, types).encode(),
        }
        save_graph(model, folder / "layer.json")
        left_out = {}
        for file, writer in writers.items():
            try:
                (folder / file).write_bytes(writer())
            except UnsupportedError as error:
                left_out[file] = str(error).partition(";")[0]
        memories = [
            {
                "name": name,
                "shape": memory.shape or (1,),
                "width": memory.number.width,
                "role": "output" if name == _RESULT else "input",
                "type": memory.dtype,
                "signed": memory.number.signed,
                "fraction": memory.number.fraction,
            }
            for name, memory in self.memories.items()
        ]
        job = {"format": FORMAT, "memories": memories, "left_out": left_out}
        (folder / "job.json").write_text(json.dumps(job, indent=2) + "\n")
