"""TVM's integer run of single layers on stress data, alongside its run of the model.

A network that is within the tolerance of its float run hardly saturates or ties, and gives no
negative input to a layer after a ReLU. Hardware that is wrong only there would pass on its data.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.artifacts import Artifacts
from farm.graph import Graph, Node, Tensor, find_op, index_limits
from farm.hashing import hash_fields
from farm.numerics import to_raw
from farm.reference.machine import CompiledNodes
from farm.reference.records import ReferenceSpec

# Softmax tabulates gaps of up to about twice this, and the other tables are flat beyond it.
_TABLE_REACH = 12


class StressRun:
    """Runs the stressed layers on drawn inputs, and stores the tensors that hardware needs."""

    def __init__(
        self, spec: ReferenceSpec, graph: Graph, machine: CompiledNodes, artifacts: Artifacts
    ) -> None:
        """`graph` is the integer form of the spec's."""
        self._spec, self._graph, self._machine, self._artifacts = spec, graph, machine, artifacts
        self._layers = {name: layer for layer, names in spec.stressed.items() for name in names}
        self._producers, self._activations = graph.producers(), graph.downstream(graph.inputs)
        self._limits = index_limits(graph)
        self._values: dict[str, dict[str, NDArray[Any]]] = {layer: {} for layer in spec.stressed}
        self.stored: dict[str, dict[str, str]] = {layer: {} for layer in spec.stressed}

    def follow(self, node: Node, ordinary: Mapping[str, NDArray[Any]]) -> None:
        """Runs `node` again if its layer is stressed. Weights come from `ordinary`."""
        if (layer := self._layers.get(node.output)) is None:
            return
        values, operands = self._values[layer], {}
        for name in node.inputs:
            home = self._home(name, values)
            if home not in values and home in self._activations:
                self._keep(layer, home, self._draw(layer, home))
            shape = self._graph.tensors[name].shape
            operands[name] = values[home].reshape(shape) if home in values else ordinary[name]
        self._keep(layer, node.output, self._machine.run(self._graph, node, operands)[0])
        if node.output == self._spec.stressed[layer][-1]:
            values.clear()

    def _home(self, name: str, values: Mapping[str, NDArray[Any]]) -> str:
        """The tensor whose memory a view shares, since that is what hardware is given."""
        while not (name in values or name in self._spec.keep):
            producer = self._producers[name]
            assert find_op(producer.op).view, f"{name} is neither stored nor a view"
            name = producer.inputs[0]
        return name

    def _keep(self, layer: str, name: str, raw: NDArray[Any]) -> None:
        self._values[layer][name] = raw
        if name in self._spec.keep:
            self.stored[layer][name] = self._artifacts.put_array(raw)

    def _draw(self, layer: str, name: str) -> NDArray[Any]:
        random = np.random.default_rng(int(hash_fields(self._spec.seed, layer, name), 16))
        tensor = self._graph.tensors[name]
        nodes = (self._producers[output] for output in self._spec.stressed[layer])
        if name in self._limits:
            real = random.uniform(-1, self._limits[name], tensor.shape)
        elif any(find_op(node.op).reads_tables for node in nodes):
            real = random.uniform(-_TABLE_REACH, _TABLE_REACH, tensor.shape)
        else:
            real = _extremes(tensor, random)
        return to_raw(np.asarray(real), tensor.number)[0]


def _extremes(tensor: Tensor, random: np.random.Generator) -> NDArray[np.float64]:
    """Random values so large that about a fifth of a layer's sums saturate.

    They are multiples of a half, so that half of the sums are ties for rounding.
    """
    dtype = tensor.number
    reach = (dtype.highest - dtype.lowest) / 2
    raw = random.normal(dtype.lowest + reach, reach, tensor.shape).clip(dtype.lowest, dtype.highest)
    half = 1 << max(dtype.fraction - 1, 0)
    return np.asarray(raw // half * half * dtype.step)
