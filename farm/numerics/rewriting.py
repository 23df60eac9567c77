"""Builds a model anew from an old one, with new tensors and constants beside the old."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.graph import FLOAT, DType, Graph, GraphBuilder, Node, Tensor, parse_dtype

REAL = parse_dtype(FLOAT)


class Rewrite:
    """The new graph. A tensor keeps its name only if it keeps its values."""

    def __init__(self, model: Graph, formats: Mapping[str, DType]) -> None:
        """`formats` has other types for some of the inputs. Parameters are added by `constant`."""
        self._model, self._builder = model, GraphBuilder()
        self._taken = set(model.tensors)
        self.values: dict[str, NDArray[Any]] = {}
        """Those of the new constants."""
        for name in model.inputs:
            tensor = model.tensors[name]
            self._builder.input(name, tensor.shape, str(formats.get(name, tensor.dtype)))

    @property
    def tensors(self) -> Mapping[str, Tensor]:
        return self._builder.tensors

    def fresh_name(self, stem: str) -> str:
        name, count = stem, 1
        while name in self._taken:
            count += 1
            name = f"{stem}{count}"
        self._taken.add(name)
        return name

    def constant(self, name: str, values: NDArray[Any], dtype: DType) -> str:
        self.values[name] = np.array(values, order="C")
        return self._builder.parameter(name, values.shape, str(dtype))

    def emit(
        self, op: str, *inputs: str, name: str, dtype: DType, like: Node, **attributes: Any
    ) -> str:
        """Adds a node that does the work of `like`, or a part of it."""
        part_of = None if like.origin == name else like.origin
        return self._builder.emit(
            op, *inputs, name=name, dtype=str(dtype), part_of=part_of, **attributes
        )

    def part(self, op: str, *inputs: str, dtype: DType, like: Node, **attributes: Any) -> str:
        """Adds a node whose values the old graph lacks."""
        name = self.fresh_name(f"{like.output}.{op.removeprefix('nn.')}")
        return self.emit(op, *inputs, name=name, dtype=dtype, like=like, **attributes)

    def copy(self, node: Node, dtype: DType | None = None) -> str:
        dtype = dtype or self._model.tensors[node.output].number
        return self.emit(
            node.op, *node.inputs, name=node.output, dtype=dtype, like=node, **node.attributes
        )

    def finish(self) -> Graph:
        return self._builder.finish(*self._model.outputs)
